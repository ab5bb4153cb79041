//! The inbox table, and the transaction that writes to it.
//!
//! The message's id is inserted in the transaction that the handler then works in, so the record
//! and the effect commit together. If the id is already there, the handler is not called.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures_util::FutureExt;
use sqlx::{
    AssertSqlSafe, Connection, Executor, PgConnection, PgPool, Postgres, pool::PoolConnection,
};
use tokio::time::timeout;

use crate::{Failure, Message};

/// For your own migrations, where the consumer may not create tables.
pub const CREATE_TABLE: &str = "\
create table if not exists shiponce_inbox (
    consumer     text        not null,
    message_id   text        not null,
    processed_at timestamptz not null default now(),
    primary key (consumer, message_id)
);
create index if not exists shiponce_inbox_by_age on shiponce_inbox (consumer, processed_at);";

/// For the inbox's own statements.
const DEADLINE: Duration = Duration::from_secs(15);
const PRUNED_AT_ONCE: u32 = 5000;
/// The SQLSTATE that `shiponce.acknowledge` raises for an id that it does not know.
const NO_SUCH_MESSAGE: &str = "P0002";

pub(crate) struct Inbox {
    pub pool: PgPool,
    pub consumer: String,
    pub handler_deadline: Duration,
    /// The queue in whose name each message is also acknowledged to shiponce.
    pub acknowledges_for: Option<String>,
}

/// Closes its connection unless told that it is sound. The pool would wait for ever on a silent one.
struct Borrowed {
    connection: PoolConnection<Postgres>,
    is_sound: bool,
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        if !self.is_sound {
            self.connection.close_on_drop();
        }
    }
}

/// A step of the inbox's own. Whatever stops it would stop every message alike, so it counts as an
/// outage, and uses none of this message's attempts.
async fn own<T>(step: impl Future<Output = sqlx::Result<T>>) -> Result<T, Failure> {
    timeout(DEADLINE, step)
        .await
        .map_err(Failure::outage)?
        .map_err(Failure::outage)
}

impl Inbox {
    async fn borrow(&self) -> Result<Borrowed, Failure> {
        Ok(Borrowed {
            connection: own(self.pool.acquire()).await?,
            is_sound: false,
        })
    }

    pub async fn prepare(&self) -> Result<(), Failure> {
        // The lock is for two consumers that start at once.
        let create = format!(
            "do $$ begin if to_regclass('shiponce_inbox') is null then
                 perform pg_advisory_xact_lock(hashtext('shiponce_inbox')); {CREATE_TABLE}
             end if; end $$"
        );
        let mut borrowed = self.borrow().await?;
        own(borrowed.connection.execute(AssertSqlSafe(create))).await?;
        Ok(())
    }

    /// Does nothing for a message that has been applied before.
    pub async fn apply(
        &self,
        message: &Message,
        handler: &impl AsyncFn(&mut PgConnection, &Message) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let mut borrowed = self.borrow().await?;
        let limit = self.handler_deadline.as_millis();
        let begin = format!(
            "begin isolation level read committed; set local statement_timeout = {limit};
             set local idle_in_transaction_session_timeout = {}",
            limit + DEADLINE.as_millis()
        );
        let mut tx = own(borrowed.connection.begin_with(AssertSqlSafe(begin))).await?;
        // First, so that a copy with another consumer waits here for this one's commit or rollback.
        let record = "insert into shiponce_inbox (consumer, message_id) values ($1, $2) on conflict do nothing";
        let record = sqlx::query(record).bind(&self.consumer).bind(&message.id);
        let mut is_new = own(record.execute(&mut *tx)).await?.rows_affected() == 1;
        if let Some(queue) = &self.acknowledges_for {
            is_new &= acknowledge(&mut tx, queue, &message.id).await?;
        }
        if is_new {
            let handling = AssertUnwindSafe(handler(&mut tx, message)).catch_unwind();
            let handled = timeout(self.handler_deadline, handling)
                .await
                .map_err(|_| Failure::retry("the handler timed out"))?;
            handled.map_err(|_| Failure::retry("the handler panicked"))??;
            // After an error that the handler swallowed, a commit would roll back and report success.
            timeout(DEADLINE, tx.execute("select 1"))
                .await
                .map_err(Failure::outage)??;
        } else {
            tracing::info!(id = message.id, "already applied");
        }
        timeout(DEADLINE, tx.commit())
            .await
            .map_err(Failure::outage)??;
        borrowed.is_sound = true;
        Ok(())
    }

    pub async fn prune(&self, retention: Duration) -> Result<(), Failure> {
        let mut borrowed = self.borrow().await?;
        let delete = "delete from shiponce_inbox where ctid = any(array(
                          select ctid from shiponce_inbox
                          where consumer = $1 and processed_at < now() - make_interval(secs => $2) limit $3))";
        loop {
            let query = sqlx::query(delete)
                .bind(&self.consumer)
                .bind(retention.as_secs_f64())
                .bind(i64::from(PRUNED_AT_ONCE));
            let deleted = own(query.execute(&mut *borrowed.connection)).await?;
            if deleted.rows_affected() < PRUNED_AT_ONCE.into() {
                return Ok(());
            }
        }
    }
}

/// False if the queue has acknowledged it before. A message that shiponce has pruned is left to the inbox.
async fn acknowledge(tx: &mut PgConnection, queue: &str, id: &str) -> Result<bool, Failure> {
    let is_pruned = |error: &sqlx::Error| {
        error
            .as_database_error()
            .and_then(|error| error.code())
            .as_deref()
            == Some(NO_SUCH_MESSAGE)
    };
    own(async {
        let mut savepoint = tx.begin().await?;
        let call = sqlx::query_scalar("select shiponce.acknowledge($1, $2)")
            .bind(queue)
            .bind(id);
        match call.fetch_one(&mut *savepoint).await {
            Ok(is_first) => savepoint.commit().await.map(|()| is_first),
            Err(error) if is_pruned(&error) => {
                tracing::warn!(
                    id,
                    "shiponce no longer knows this message, so it is not acknowledged"
                );
                savepoint.rollback().await.map(|()| true)
            }
            Err(error) => Err(error),
        }
    })
    .await
}

/// Refuses what Postgres could never record, which would otherwise look like an endless outage.
pub(crate) fn read(body: &[u8]) -> Result<Message, Failure> {
    let message = Message::parse(body).map_err(Failure::poison)?;
    let fits = (1..=255).contains(&message.id.len()) && !message.id.contains('\0');
    if !fits {
        return Err(Failure::poison("the id is not 1 to 255 bytes with no NUL"));
    }
    Ok(message)
}
