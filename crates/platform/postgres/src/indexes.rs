//! The indexes in `migrations/indexes`, which are built while payments go on.
//!
//! On a small table the migration's own transaction builds one, which takes a moment. On any other,
//! [`build`] runs `create index concurrently` afterwards. That statement cannot be in a transaction,
//! and PgBouncer keeps no setting or lock outside one. So a second connection does their work:
//!
//! - It holds the migration's lock until the statement shows in `pg_stat_activity`. Another `migrate`
//!   sees one or the other, and waits without a snapshot. Two builds on one table would deadlock.
//! - It watches what the statement waits for, and cancels it once that has lasted too long.

use std::time::Duration;

use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};
use tokio::time::{Instant, sleep, timeout};

use crate::{Database, DatabaseError, Limits, Result, Tx, schema::MIGRATION_LOCK};

pub(crate) const SMALL_TABLE_BYTES: i64 = 4 << 20;
const BUILD_DEADLINE: Duration = Duration::from_secs(6 * 60 * 60);
/// A pooler with one connection cannot start the statement until the lock's transaction has ended.
const START_DEADLINE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(100);
/// Shorter waits are for ordinary payments, and are not worth a line in the log.
const NOTABLE_WAIT: Duration = Duration::from_secs(1);
/// Opens each concurrent statement, so that it can be found in `pg_stat_activity`.
const MARK: &str = "/* shiponce migrate */";

#[derive(Clone, Copy, Debug)]
pub struct Index {
    pub name: &'static str,
    sql: &'static str,
}

macro_rules! files {
    ($($name:literal),+ $(,)?) => {
        &[$(Index {
            name: $name,
            sql: include_str!(concat!("../../../../migrations/indexes/", $name, ".sql")),
        }),+]
    };
}

/// Those that a payment's transaction needs come first.
const ALL: &[Index] = files![
    "payments_by_invoice",
    "payments_with_money",
    "payments_without_order",
    "refunds_unfolded",
    "receipts_due_by_lane",
    "orders_to_judge_by_lane",
    "receipts_blocked",
    "receipts_unmatched_events",
    "messages_by_key",
    "orders_with_unshipped_parts",
    "orders_by_time",
    "links_by_order",
    "receipts_by_order",
    "receipts_found",
    "refunds_pending",
    "receipts_by_tenant",
    "orders_by_tenant",
    "actions_by_tenant",
    "payments_by_claim",
    "payments_by_dispute",
    "payments_by_unlinked_purchase",
    "refunds_by_merchant_ref",
    "payments_by_capture_time",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Missing,
    /// Its build is under way, or was interrupted.
    Invalid,
    Valid,
}

impl Index {
    fn table(self) -> &'static str {
        let mut words = self.sql.split_whitespace();
        words
            .find(|word| word.starts_with("shiponce."))
            .expect("a test checks that each file names its table")
    }

    async fn state(self, executor: impl sqlx::PgExecutor<'_>) -> sqlx::Result<State> {
        let query =
            "select indisvalid from pg_index where indexrelid = to_regclass('shiponce.' || $1)";
        let is_valid = sqlx::query_scalar(query).bind(self.name);
        Ok(match is_valid.fetch_optional(executor).await? {
            None => State::Missing,
            Some(false) => State::Invalid,
            Some(true) => State::Valid,
        })
    }
}

/// Those that are missing or invalid.
pub async fn unbuilt(database: &Database) -> Result<Vec<Index>> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let mut unbuilt = Vec::new();
    for index in ALL {
        if index.state(&mut tx).await? != State::Valid {
            unbuilt.push(*index);
        }
    }
    tx.commit().await?;
    Ok(unbuilt)
}

/// A step of the migration's transaction.
pub(crate) async fn build_on_small_tables(connection: &mut PgConnection) -> sqlx::Result<()> {
    for index in ALL {
        if index.state(&mut *connection).await? != State::Missing {
            continue;
        }
        let bytes: i64 = sqlx::query_scalar("select pg_relation_size($1::regclass)")
            .bind(index.table())
            .fetch_one(&mut *connection)
            .await?;
        if bytes <= SMALL_TABLE_BYTES {
            let plain = index.sql.replace("index concurrently", "index");
            connection.execute(AssertSqlSafe(plain)).await?;
        }
    }
    Ok(())
}

/// Makes the index valid. Gives up once the same transactions have been in the way for `max_wait`.
pub async fn build(database: &Database, index: Index, max_wait: Duration) -> Result<()> {
    let mut watch = BlockedBuild {
        max_wait,
        blockers: None,
        since: Instant::now(),
        has_warned: false,
    };
    let steps = async {
        while !step(database, index, &mut watch).await? {
            sleep(POLL).await;
        }
        Ok(())
    };
    timeout(BUILD_DEADLINE, steps).await.unwrap_or_else(|_| {
        let cause = format!("it was not built within {BUILD_DEADLINE:?}");
        Err(DatabaseError::GaveUp(cause))
    })
}

/// Runs the next statement, unless another `migrate` is at work. True once the index is valid.
async fn step(database: &Database, index: Index, watch: &mut BlockedBuild) -> Result<bool> {
    let mut lock = database.begin(Limits::BRIEF).await?;
    let has_lock: bool = sqlx::query_scalar("select pg_try_advisory_xact_lock($1)")
        .bind(MIGRATION_LOCK)
        .fetch_one(&mut lock)
        .await?;
    if !has_lock {
        return Ok(false);
    }
    if let Some(other) = builder(&mut lock).await? {
        watch.note(other.blockers)?;
        return Ok(false);
    }
    let statement = match index.state(&mut lock).await? {
        State::Valid => return lock.commit().await.map(|()| true),
        State::Invalid => format!("{MARK} drop index concurrently shiponce.{}", index.name),
        State::Missing => format!("{MARK} {}", index.sql),
    };
    let mut connection = database.unpooled().await?;
    tokio::select! {
        ran = connection.execute(AssertSqlSafe(statement)) => ran?,
        error = supervise(database, lock, watch) => return Err(error),
    };
    // The statement is done, so a lost goodbye costs nothing.
    let _ = timeout(POLL, connection.close()).await;
    Ok(false)
}

/// Ends only if the statement has to be given up.
async fn supervise(database: &Database, lock: Tx, watch: &mut BlockedBuild) -> DatabaseError {
    if let Err(error) = release_once_started(lock).await {
        tracing::warn!(%error, "cannot tell whether the index's build has begun");
    }
    loop {
        sleep(POLL).await;
        let builder = match builder_now(database).await {
            Ok(Some(builder)) => builder,
            Ok(None) => continue,
            Err(error) => {
                tracing::warn!(%error, "cannot watch the index's build");
                continue;
            }
        };
        if let Err(gave_up) = watch.note(builder.blockers) {
            let cancel = sqlx::query("select pg_cancel_backend($1)").bind(builder.pid);
            if let Err(error) = cancel.execute(database).await {
                tracing::warn!(%error, "cannot cancel the index's build");
            }
            return gave_up;
        }
    }
}

async fn release_once_started(mut lock: Tx) -> Result<()> {
    let started = Instant::now();
    while builder(&mut lock).await?.is_none() && started.elapsed() < START_DEADLINE {
        sleep(POLL).await;
    }
    lock.commit().await
}

/// The server process that runs a concurrent statement of any `migrate`.
struct Builder {
    pid: i32,
    /// The transactions that it waits for, in words.
    blockers: Option<String>,
}

async fn builder_now(database: &Database) -> Result<Option<Builder>> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let builder = builder(&mut tx).await?;
    tx.commit().await?;
    Ok(builder)
}

async fn builder(tx: &mut Tx) -> Result<Option<Builder>> {
    // A transaction otherwise keeps seeing the activity that it saw first.
    tx.execute("select pg_stat_clear_snapshot()").await?;
    let query = "
        select a.pid, (
            select string_agg(
                case when pid = 0 then 'a prepared transaction' else 'the transaction of process ' || pid end
                || coalesce(' (' || nullif(concat_ws(', ', b.usename, nullif(b.application_name, ''),
                                                     'open since ' || date_trunc('second', b.xact_start)), '') || ')', ''),
                ' and ' order by pid)
            from unnest(pg_blocking_pids(a.pid)) pid left join pg_stat_activity b using (pid))
        from pg_stat_activity a
        where a.datname = current_database() and a.state = 'active' and a.backend_type = 'client backend'
          and starts_with(a.query, $1)";
    let found = sqlx::query_as(query).bind(MARK).fetch_optional(tx).await?;
    Ok(found.map(|(pid, blockers)| Builder { pid, blockers }))
}

/// How long a build has waited for the same transactions.
struct BlockedBuild {
    max_wait: Duration,
    blockers: Option<String>,
    since: Instant,
    has_warned: bool,
}

impl BlockedBuild {
    fn note(&mut self, blockers: Option<String>) -> Result<()> {
        if blockers != self.blockers {
            self.blockers = blockers;
            self.since = Instant::now();
            self.has_warned = false;
        }
        let Some(blockers) = &self.blockers else {
            return Ok(());
        };
        let waited = self.since.elapsed();
        if waited >= self.max_wait {
            let cause = format!(
                "it waited {:?} for {blockers} to end; end that, or give a longer --wait",
                self.max_wait
            );
            return Err(DatabaseError::GaveUp(cause));
        }
        if waited >= NOTABLE_WAIT && !self.has_warned {
            tracing::warn!("the index's build waits for {blockers} to end; payments go on");
            self.has_warned = true;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_is_listed() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../migrations/indexes");
        let files = std::fs::read_dir(folder).unwrap().count();
        assert_eq!(files, ALL.len(), "add the new file to ALL");
    }

    #[test]
    fn each_file_is_one_concurrent_build_of_the_index_that_it_is_named_for() {
        for index in ALL {
            let opening = format!(
                "index concurrently if not exists {} on {} ",
                index.name,
                index.table()
            );
            assert!(index.sql.contains(&opening), "{}", index.name);
            let code = index.sql.lines().filter(|line| !line.starts_with("--"));
            assert_eq!(code.collect::<String>().matches(';').count(), 1);
        }
    }
}
