//! The messages that a queue must acknowledge. `functions/consuming.sql` has the mechanism.

use std::time::Duration;

use shiponce_domain::Time;

use crate::{Database, Limits, Result, Tx, columns::column};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Watch {
    pub queue: String,
    pub within: Duration,
}

pub struct Acknowledgement {
    pub queue: String,
    pub message_id: String,
    pub actor: String,
    pub at: Time,
}

/// Each is for the outbox row with that id. With none, this costs nothing.
pub(crate) async fn begin(tx: &mut Tx, watches: &[(i64, &Watch)]) -> Result<()> {
    if watches.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "select from shiponce.begin_watches($1, $2, $3)",
        column(watches, |(id, _)| *id) as _,
        column(watches, |(_, watch)| watch.queue.as_str()) as _,
        column(watches, |(_, watch)| watch.within.as_secs_f64()) as _,
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// Returns how many it looked at.
pub async fn review(database: &Database, limit: i64) -> Result<i64> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let query = sqlx::query_scalar!(r#"select shiponce.review_watches($1) as "count!""#, limit);
    let count = query.fetch_one(&mut tx).await?;
    tx.commit().await?;
    Ok(count)
}

pub async fn acknowledge(tx: &mut Tx, queue: &str, message_id: &str) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select shiponce.acknowledge($1, $2) as "is_first!""#,
        queue,
        message_id
    );
    Ok(query.fetch_one(tx).await?)
}

pub async fn acknowledgements(
    database: &Database,
    message_ids: &[String],
) -> Result<Vec<Acknowledgement>> {
    let query = sqlx::query_as!(
        Acknowledgement,
        "select queue, message_id, actor, at from shiponce.acknowledgements
         where message_id = any($1) order by at",
        message_ids
    );
    Ok(query.fetch_all(database).await?)
}

/// Ends one message's watch, or with none named each that is overdue. Returns how many.
pub async fn end(
    tx: &mut Tx,
    queue: &str,
    tenant: Option<&str>,
    message_id: Option<&str>,
) -> Result<u64> {
    let query = sqlx::query!(
        "delete from shiponce.watches w
         where queue = $1 and ($2::text is null or tenant = $2) and not shiponce.is_finished(w.queue, w.message_id)
           and (message_id = $3 or $3 is null and due_at < now())",
        queue,
        tenant,
        message_id
    );
    Ok(query.execute(tx).await?.rows_affected())
}

/// Forgets old acknowledgements of messages that have been pruned. Returns how many.
pub async fn forget(database: &Database, tenant: Option<&str>, limit: i64) -> Result<u64> {
    let query = sqlx::query!(
        "delete from shiponce.acknowledgements where ctid = any(array(
             select ctid from shiponce.acknowledgements a
             where at < now() - interval '400 days' and ($1::text is null or starts_with(message_id, $1 || ':'))
               and not exists (select from shiponce.fulfilment_outbox o where o.dedupe_key = a.message_id)
             limit $2))",
        tenant,
        limit
    );
    Ok(query.execute(database).await?.rows_affected())
}
