//! What each configured queue holds, and the refill of one that was lost. `functions/queues.sql` has the rules.
//!
//! A relay reads the records, then asks the broker, and then writes what it found together with the
//! version that it read. Of several relays that find the same thing, only the first has any effect.

use std::time::Duration;

use serde_json::{Value, json};
use shiponce_broker::{Counts, QueueSettings};
use shiponce_domain::Time;
use shiponce_postgres::{Database, Limits, Result};
use shiponce_service::Remaining;

const ROWS_IN_A_STEP: i64 = 2000;
/// New batches wait behind a refill that waits for its lock. A batch starts waves for one second.
const REFILL_LIMITS: Limits = Limits {
    lock: Duration::from_millis(1500),
    ..Limits::BRIEF
};

pub struct Record {
    pub name: String,
    pub version: i64,
    /// A broker has had it.
    pub is_known: bool,
    /// It was found missing, and has not been seen since.
    pub is_missing: bool,
    /// It was found missing, and its refill has not ended.
    pub is_owed: bool,
    pub has_redrives: bool,
    /// It may have held a message since it was last proved empty, so a count of nothing is not to be believed.
    pub needs_proof: bool,
    /// By the database's clock, which also dates the outbox.
    pub read_at: Time,
}

/// What the broker has for a queue.
pub struct Contents {
    pub counts: Counts,
    pub dead_letters: u32,
    /// A refill leaves out all that was published before the queue was last proved empty.
    pub is_proved_empty: bool,
}

impl Contents {
    /// For a queue that is not kept at the broker.
    pub const NONE: Self = Self {
        counts: Counts {
            messages: 0,
            consumers: 0,
        },
        dead_letters: 0,
        is_proved_empty: true,
    };
}

/// Notes the queues' settings, and returns a record for each.
pub async fn records(database: &Database, queues: &[QueueSettings]) -> Result<Vec<Record>> {
    let settings = queues.iter().map(|queue| {
        json!({
            "name": queue.name,
            "key_regex": queue.key_regex(),
            "acknowledge_within": queue.acknowledge_within().map(|time| format!("{} ms", time.as_millis())),
            "watches_all_types": queue.watches_all_types(),
            "is_delivered": queue.deliver_to.is_some(),
        })
    });
    let mut tx = database.begin(Limits::BRIEF).await?;
    let query = sqlx::query_as!(
        Record,
        r#"select name as "name!", version as "version!", is_known as "is_known!", is_missing as "is_missing!",
                  is_owed as "is_owed!", has_redrives as "has_redrives!", now() as "read_at!",
                  needs_proof as "needs_proof!"
           from shiponce.note_queue_settings($1)"#,
        Value::from_iter(settings)
    );
    let records = query.fetch_all(&mut tx).await?;
    tx.commit().await?;
    Ok(records)
}

pub async fn note_contents(database: &Database, record: &Record, contents: Contents) -> Result<()> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    sqlx::query!(
        "select from shiponce.note_queue_contents($1, $2, $3, $4, $5, $6, $7)",
        record.name,
        record.version,
        record.read_at,
        i64::from(contents.counts.messages),
        i64::from(contents.counts.consumers),
        i64::from(contents.dead_letters),
        contents.is_proved_empty
    )
    .execute(&mut tx)
    .await?;
    tx.commit().await
}

/// Returns false, and notes nothing, if the record has changed since it was read.
pub async fn note_missing(database: &Database, record: &Record) -> Result<bool> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let query = sqlx::query_scalar!(
        r#"select shiponce.note_queue_missing($1, $2) as "is_noted!""#,
        record.name,
        record.version
    );
    let is_noted = query.fetch_one(&mut tx).await?;
    tx.commit().await?;
    Ok(is_noted)
}

/// Makes pending the next of the rows that the queue may have held or missed, and returns how many.
/// Returns nothing if another relay is at it.
pub async fn refill_step(database: &Database, record: &Record) -> Result<Option<i64>> {
    let mut tx = database.begin(REFILL_LIMITS).await?;
    let query = sqlx::query_scalar!(
        "select shiponce.refill_queue($1, $2, $3)",
        record.name,
        record.version,
        ROWS_IN_A_STEP
    );
    let moved = query.fetch_one(&mut tx).await?;
    tx.commit().await?;
    Ok(moved)
}

/// One step of the search for messages that a watched queue has not acknowledged in time.
pub async fn find_unacknowledged(database: &Database) -> Result<Remaining> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let query = sqlx::query_scalar!(
        r#"select shiponce.advance_watches($1) as "has_more!""#,
        ROWS_IN_A_STEP
    );
    let has_more = query.fetch_one(&mut tx).await?;
    tx.commit().await?;
    Ok(Remaining::more_if(has_more))
}
