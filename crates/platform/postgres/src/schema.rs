//! Creating and upgrading the schema.
//!
//! One transaction applies the numbered migrations that are missing, and then the current
//! `functions`. Traffic sees the old schema or the new one, and never a mix. What reads a whole
//! table comes before it, for a large outbox, or afterwards, from `indexes` and `backfill`.
//!
//! A program works only on the schema that it brings. Each transaction begins with [`REQUIRE`], so a
//! process that is left running after a newer `migrate` takes no more work.

use std::{sync::LazyLock, time::Duration};

use sqlx::{
    AssertSqlSafe, Executor, PgConnection, Postgres, Transaction,
    migrate::{MigrateError, Migrator},
};

use crate::{
    Database, DatabaseError, Limits, Result, functions,
    indexes::{self, SMALL_TABLE_BYTES},
};

/// Any number that the shop's own advisory locks are unlikely to use: "shiponce" in ASCII.
pub(crate) const MIGRATION_LOCK: i64 = 0x7368_6970_6f6e_6365;
const DEADLINE: Duration = Duration::from_secs(30 * 60);

const OLD_DUMP: &str = "the schema came from an older release's schema-only dump; drop it, or dump a database that has been migrated";

/// Traffic queues behind a migration that waits for a table, so it must not wait long. And once a
/// shop's transaction has waited `deadlock_timeout`, Postgres may end it to break a deadlock. With a
/// seventh of that for each table, a migration that locks six has given way by then.
pub const GIVE_WAY: &str = "
    select set_config('lock_timeout', least(setting::integer / 7 + 1, 500)::text, true)
    from pg_settings where name = 'deadlock_timeout'";

/// `if not exists` would need the right to create one even where it exists.
const CREATE_SCHEMA: &str = "
    do $$ begin
        if to_regnamespace('shiponce') is null then
            create schema shiponce;
        end if;
    exception when insufficient_privilege then
        raise insufficient_privilege using message = format(
            'this user may not create a schema; have one who may run: create schema shiponce authorization %I',
            current_user);
    end $$";

fn migrator() -> Migrator {
    let mut migrator = sqlx::migrate!("../../../migrations");
    // A table of our own, because the shop may run sqlx migrations in the same database.
    migrator.dangerous_set_table_name("shiponce.migrations");
    // sqlx's lock belongs to a session, which PgBouncer does not keep.
    migrator.set_locking(false);
    migrator
}

/// The version that this program brings.
fn latest_version() -> i64 {
    migrator()
        .iter()
        .map(|migration| migration.version)
        .max()
        .unwrap_or_default()
}

/// A statement that gives no row, and fails unless the schema is this program's.
pub(crate) static REQUIRE: LazyLock<String> = LazyLock::new(|| {
    let (version, revision) = (latest_version(), functions::REVISION);
    format!("select where not shiponce.require_schema({version}, {revision})")
});

/// Applies what is missing, all or nothing.
pub async fn migrate(database: &Database) -> Result<()> {
    let mut connection = database.unpooled().await?;
    let work = async {
        copy_large_outbox(&mut connection).await?;
        let mut tx = begin(&mut connection).await?;
        tx.execute(CREATE_SCHEMA).await?;
        let revision = functions::installed_revision(&mut tx).await?;
        if revision > functions::REVISION {
            return Ok(Err(DatabaseError::NewerSchema));
        }
        // A schema-only dump has the tables, and lacks the rows that `migrate` writes.
        let is_dump = is_schema_only(&mut tx).await?;
        if is_dump && revision != functions::REVISION {
            return Ok(Err(DatabaseError::GaveUp(OLD_DUMP.to_owned())));
        }
        migrator().run_direct(None, &mut *tx, is_dump).await?;
        if is_dump || revision < functions::REVISION {
            functions::install(&mut tx).await?;
        }
        indexes::build_on_small_tables(&mut tx).await?;
        tx.commit().await.map(Ok)
    };
    match shiponce_dialer::within(DEADLINE, work).await {
        Err(sqlx::Error::Migrate(error)) => Err(match *error {
            MigrateError::VersionMissing(_) => DatabaseError::NewerSchema,
            other => DatabaseError::Migration(other),
        }),
        result => result?,
    }
}

/// A transaction that holds the migration's lock.
async fn begin(connection: &mut PgConnection) -> sqlx::Result<Transaction<'_, Postgres>> {
    let begin = "begin isolation level read committed; set local client_min_messages = warning";
    let mut tx = sqlx::Connection::begin_with(connection, begin).await?;
    sqlx::query!("select from pg_advisory_xact_lock($1)", MIGRATION_LOCK)
        .execute(&mut *tx)
        .await?;
    tx.execute("set local statement_timeout = 0").await?;
    tx.execute(GIVE_WAY).await?;
    Ok(tx)
}

/// Does the long part of splitting an outbox of schema 4 or 5 while payments go on. It changes nothing
/// that a process of those releases reads, and each step is safe to repeat.
async fn copy_large_outbox(connection: &mut PgConnection) -> sqlx::Result<()> {
    let is_large = format!(
        "select exists (select from pg_class where oid = to_regclass('shiponce.fulfilment_outbox')
                          and relkind = 'r' and pg_relation_size(oid) > {SMALL_TABLE_BYTES})"
    );
    for step in [
        include_str!("../../../../migrations/ahead/track_outbox.sql"),
        include_str!("../../../../migrations/0007_settled_messages.sql"),
    ] {
        let mut tx = begin(connection).await?;
        let query = sqlx::query_scalar(AssertSqlSafe(is_large.as_str()));
        if query.fetch_one(&mut *tx).await? {
            tracing::info!("preparing the outbox; payments go on");
            tx.execute(step).await?;
        }
        tx.commit().await?;
    }
    Ok(())
}

async fn is_schema_only(connection: &mut PgConnection) -> sqlx::Result<bool> {
    let has_tables = "select to_regclass('shiponce.migrations') is not null and to_regclass('shiponce.orders') is not null";
    if !sqlx::query_scalar(has_tables)
        .fetch_one(&mut *connection)
        .await?
    {
        return Ok(false);
    }
    let is_empty = "select not exists (select from shiponce.migrations)";
    sqlx::query_scalar(is_empty).fetch_one(connection).await
}

/// The version in the database, if that is this program's.
pub async fn check(database: &Database) -> Result<i64> {
    database.begin(Limits::BRIEF).await?.commit().await?;
    Ok(latest_version())
}
