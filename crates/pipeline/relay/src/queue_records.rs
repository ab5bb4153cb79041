//! When each configured queue was last seen, and the refill of one that was missing.
//!
//! A relay reads the records, then asks the broker, and then writes what it found together with the
//! version that it read. Of several relays that find the same thing, only the first has any effect.

use std::time::Duration;

use shiponce_domain::Time;
use shiponce_postgres::{Database, Limits, Result};
use sqlx::Row as _;

const ROWS_IN_A_STEP: i64 = 2000;
/// New batches wait behind a refill that waits for its lock. A batch starts waves for one second.
const REFILL_LIMITS: Limits = Limits {
    lock: Duration::from_millis(1500),
    ..Limits::BRIEF
};

pub struct Records {
    /// By the database's clock, which also dates the outbox.
    pub read_at: Time,
    /// A queue that has never been seen has none.
    pub queues: Vec<Record>,
}

pub struct Record {
    pub name: String,
    pub version: i64,
    /// It was found missing, and has not been seen since.
    pub is_missing: bool,
    /// It was found missing, and its refill has not ended.
    pub is_owed: bool,
    pub should_note_seen: bool,
    /// Absent if they are to be noted afresh.
    pub contents: Option<Contents>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Contents {
    pub messages: i64,
    pub consumers: i64,
    pub dead_letters: i64,
}

pub async fn records(database: &Database, names: &[&str]) -> Result<Records> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let read_at = sqlx::query_scalar("select now()")
        .fetch_one(&mut tx)
        .await?;
    let rows = sqlx::query("select * from shiponce.queue_records($1)")
        .bind(names)
        .fetch_all(&mut tx)
        .await?;
    tx.commit().await?;
    let mut queues = Vec::new();
    for row in rows {
        let contents = Contents {
            messages: row.try_get("messages")?,
            consumers: row.try_get("consumers")?,
            dead_letters: row.try_get("dead_letters")?,
        };
        let wants_count: bool = row.try_get("wants_count")?;
        queues.push(Record {
            contents: (!wants_count).then_some(contents),
            name: row.try_get("name")?,
            version: row.try_get("version")?,
            is_missing: row.try_get("is_missing")?,
            is_owed: row.try_get("is_owed")?,
            should_note_seen: row.try_get("wants_sighting")?,
        });
    }
    Ok(Records { read_at, queues })
}

/// `seen_at` must be from before the broker was asked.
pub async fn note_seen(database: &Database, name: &str, seen_at: Time) -> Result<()> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    sqlx::query("select shiponce.note_queue_seen($1, $2)")
        .bind(name)
        .bind(seen_at)
        .execute(&mut tx)
        .await?;
    tx.commit().await
}

pub async fn note_contents(database: &Database, name: &str, contents: Contents) -> Result<()> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    sqlx::query("select shiponce.note_queue_contents($1, $2, $3, $4)")
        .bind(name)
        .bind(contents.messages)
        .bind(contents.consumers)
        .bind(contents.dead_letters)
        .execute(&mut tx)
        .await?;
    tx.commit().await
}

/// Returns false, and notes nothing, if the record has changed since it was read.
pub async fn note_missing(database: &Database, record: &Record) -> Result<bool> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let is_noted = sqlx::query_scalar("select shiponce.note_queue_missing($1, $2)")
        .bind(&record.name)
        .bind(record.version)
        .fetch_one(&mut tx)
        .await?;
    tx.commit().await?;
    Ok(is_noted)
}

/// Makes pending the next of the rows that the queue missed, and returns how many. Returns nothing if
/// another relay is at it. Each of `key_regexes` is for a routing key with a dot before it.
pub async fn refill_step(
    database: &Database,
    record: &Record,
    seen_at: Time,
    key_regexes: &[String],
) -> Result<Option<i64>> {
    let mut tx = database.begin(REFILL_LIMITS).await?;
    let moved = sqlx::query_scalar("select shiponce.refill_queue($1, $2, $3, $4, $5)")
        .bind(&record.name)
        .bind(record.version)
        .bind(seen_at)
        .bind(key_regexes)
        .bind(ROWS_IN_A_STEP)
        .fetch_one(&mut tx)
        .await?;
    tx.commit().await?;
    Ok(moved)
}
