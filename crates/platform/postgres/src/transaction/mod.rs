//! A transaction that cannot hang, and cannot be mistaken for committed.
//!
//! Every statement has two deadlines: the server's own, set for the transaction, and a later one
//! here for a server that has gone silent. A connection whose statement was cut short is closed and
//! never returns to the pool.

mod executor;
mod limits;
mod statement;

use std::time::Duration;

use deadpool::managed::Object;
use futures_util::TryStreamExt;
use shiponce_dialer::within;
use sqlx::{
    AssertSqlSafe, Connection, Either, Execute, Executor, Postgres,
    postgres::{PgArguments, PgQueryResult, PgRow},
    query::Map,
};

pub use self::limits::Limits;
use self::statement::Statement;
use crate::{Database, Result, database::Pooled, error::calls_for_new_connection, schema};

/// Rolls back when dropped.
#[derive(Debug)]
pub struct Tx {
    /// Out of here while a statement runs, so that a cancelled one never returns to the pool.
    connection: Option<Pooled>,
    deadline: Duration,
    has_failed: bool,
    commands: &'static Commands,
}

/// The SQL that begins and ends a [`Tx`].
#[derive(Debug)]
struct Commands {
    begin: &'static str,
    commit: &'static str,
    rollback: &'static str,
}

const REAL: Commands = Commands {
    begin: "begin isolation level read committed",
    commit: "commit",
    rollback: "rollback",
};

/// Deferred triggers run where the commit would be, so they can refuse a rehearsal too.
const REHEARSED: Commands = Commands {
    begin: "savepoint step",
    commit: "set constraints all immediate; set constraints all deferred; release savepoint step",
    rollback: "rollback to savepoint step; release savepoint step",
};

/// Closes its connection when dropped, unless it has been taken back.
struct InUse(Option<Pooled>);

impl Drop for InUse {
    fn drop(&mut self) {
        drop(self.0.take().map(Object::take));
    }
}

/// What a statement yields: each of its rows, and then its count.
type Step = Either<PgQueryResult, PgRow>;

fn rows(steps: Vec<Step>) -> Vec<PgRow> {
    steps.into_iter().filter_map(Either::right).collect()
}

/// Runs one statement. Gives the connection back if it is still good.
async fn run<'q>(
    slot: &mut Option<Pooled>,
    deadline: Duration,
    query: impl Execute<'q, Postgres> + 'q,
) -> sqlx::Result<Vec<Step>> {
    let statement = Statement {
        query,
        is_kept: false,
    };
    run_statement(slot, deadline, statement).await
}

async fn run_statement<'q>(
    slot: &mut Option<Pooled>,
    deadline: Duration,
    mut statement: Statement<impl Execute<'q, Postgres> + 'q>,
) -> sqlx::Result<Vec<Step>> {
    let mut in_use = InUse(slot.take());
    let connection = in_use.0.as_mut().ok_or(sqlx::Error::PoolClosed)?;
    statement.is_kept &= connection.is_direct;
    let result = within(
        deadline,
        connection.postgres.fetch_many(statement).try_collect(),
    )
    .await;
    if result.as_ref().is_err_and(calls_for_new_connection) {
        // Its idle siblings lead to the same server, and each would cost another deadline.
        Object::pool(connection).inspect(|pool| drop(pool.retain(|_, _| false)));
    } else {
        *slot = in_use.0.take();
    }
    result
}

/// Gives the connection back to the pool, without the room that a large body has made it take.
fn release(slot: &mut Option<Pooled>) {
    if let Some(mut connection) = slot.take() {
        connection.postgres.shrink_buffers();
    }
}

/// Runs a statement that stays prepared, where the connection allows it. That saves a round trip. Its
/// plan is kept too, so it must be one that stays good as the tables grow.
#[derive(Debug)]
pub struct Prepared<'t>(pub &'t mut Tx);

impl Prepared<'_> {
    async fn run<'q>(self, query: impl Execute<'q, Postgres> + 'q) -> sqlx::Result<Vec<Step>> {
        let tx = self.0;
        let statement = Statement {
            query,
            is_kept: true,
        };
        run_statement(&mut tx.connection, tx.deadline, statement)
            .await
            .inspect_err(|_| tx.has_failed = true)
    }
}

impl Tx {
    /// Runs `first`, which may be empty, in the same round trip.
    pub(crate) async fn begin(
        connection: Pooled,
        limits: Limits,
        first: &str,
        deadline: Duration,
    ) -> sqlx::Result<(Self, Vec<PgRow>)> {
        let commands = if connection.is_rehearsal {
            &REHEARSED
        } else {
            &REAL
        };
        let mut tx = Self {
            commands,
            connection: Some(connection),
            deadline: limits.answer(),
            has_failed: false,
        };
        let statements = AssertSqlSafe(format!(
            "{}; {}; {first}",
            commands.begin,
            limits.settings()
        ));
        let steps = run(&mut tx.connection, deadline, statements).await?;
        Ok((tx, rows(steps)))
    }

    /// Runs `last` and commits, in one round trip. Postgres skips the commit if `last` fails.
    pub async fn commit_with(self, last: &str) -> Result<()> {
        let statements = format!("{last}; {}", self.commands.commit);
        Ok(self.finish(AssertSqlSafe(statements)).await?)
    }

    /// Postgres runs a deferred trigger at the commit, where no statement limit holds. This runs it first.
    /// It also looks at the schema again, because the transaction may have waited for a migration's locks.
    pub async fn commit_within_limits(self) -> Result<()> {
        let last = format!("set constraints all immediate; {}", *schema::REQUIRE);
        self.commit_with(&last).await
    }

    /// After an `Unavailable` error, nobody knows whether it committed.
    pub async fn commit(self) -> Result<()> {
        Ok(self.try_commit().await?)
    }

    async fn try_commit(self) -> sqlx::Result<()> {
        let commit = self.commands.commit;
        self.finish(commit).await
    }

    async fn finish<'q>(mut self, commit: impl Execute<'q, Postgres> + 'q) -> sqlx::Result<()> {
        // Postgres would roll back and report no error.
        if self.has_failed {
            return Err(sqlx::Error::Protocol(
                "cannot commit after a failed statement".into(),
            ));
        }
        run(&mut self.connection, self.deadline, commit).await?;
        release(&mut self.connection);
        Ok(())
    }

    /// Shows the server that this process is not frozen.
    pub async fn keep_alive(&mut self) -> Result<()> {
        Ok(self.execute("select 1").await.map(drop)?)
    }

    async fn run<'q>(&mut self, query: impl Execute<'q, Postgres> + 'q) -> sqlx::Result<Vec<Step>> {
        run(&mut self.connection, self.deadline, query)
            .await
            .inspect_err(|_| self.has_failed = true)
    }
}

impl Drop for Tx {
    fn drop(&mut self) {
        let mut in_use = InUse(self.connection.take());
        let deadline = self.deadline;
        let rollback = self.commands.rollback;
        if in_use.0.is_some()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(async move {
                if run(&mut in_use.0, deadline, rollback).await.is_ok() {
                    release(&mut in_use.0);
                }
                drop(in_use);
            });
        }
    }
}

impl Database {
    /// One round trip, with no transaction of ours. The query must hold no text from outside.
    pub async fn read(&self, query: String) -> Result<Vec<PgRow>> {
        let mut connection = Some(self.connection().await?);
        let deadline = Limits::BRIEF.answer();
        let steps = run(&mut connection, deadline, AssertSqlSafe(query)).await?;
        Ok(rows(steps))
    }

    /// Hands over each row as it comes, for a result too large to hold. Its connection is its own.
    pub async fn for_each<Row: Send + Unpin>(
        &self,
        query: Map<'_, Postgres, impl FnMut(PgRow) -> sqlx::Result<Row> + Send, PgArguments>,
        mut each: impl FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        let limits = Limits::PATIENT;
        let mut connection = self.unpooled().await?;
        within(
            limits.answer(),
            connection.execute(AssertSqlSafe(format!(
                "{}; {}",
                REAL.begin,
                limits.settings()
            ))),
        )
        .await?;
        let mut rows = query.fetch(&mut connection);
        while let Some(row) = within(limits.answer(), rows.try_next()).await? {
            each(row)?;
        }
        drop(rows);
        within(limits.answer(), connection.execute("commit")).await?;
        Ok(within(limits.answer(), connection.close()).await?)
    }

    /// One statement, as a transaction of its own.
    async fn run<'q>(&self, query: impl Execute<'q, Postgres> + 'q) -> sqlx::Result<Vec<Step>> {
        let mut tx = self.try_begin(self.limits).await?;
        let steps = tx.run(query).await?;
        tx.try_commit().await.map(|()| steps)
    }
}
