//! Moving a queue's dead letters into Postgres, and sending back those that an operator has asked for.
//!
//! Each way, a letter is removed only once the other side has it. So a crash can repeat one, and cannot lose it.

use std::time::Duration;

use shiponce_broker::{BrokerUrls, DeadLetters, Letter, QueueSettings, Topology};
use shiponce_postgres::{Database, Limits};
use shiponce_service::Remaining;
use tokio::time::Instant;

use crate::error::RelayError;

/// A step ends after about this long, to leave the relay's other queues their turn.
const STEP: Duration = Duration::from_secs(1);
const STORED_AT_ONCE: usize = 100;
const BYTES_AT_ONCE: usize = 1 << 20;
const SENT_AT_ONCE: i64 = 20;
const MAX_REASON_CHARS: usize = 300;

/// Takes in all of the queue's dead letters, unless someone else consumes them, and sends back all that are due.
pub async fn move_all(
    database: &Database,
    urls: &BrokerUrls,
    topology: &Topology,
    queue: &QueueSettings,
) -> Result<(), RelayError> {
    let mut letters = DeadLetters::open(urls, topology, queue).await?;
    if letters
        .counts()
        .await?
        .is_some_and(|counts| counts.consumers == 0)
    {
        while collect(database, &mut letters, &queue.name).await? == Remaining::More {}
    }
    while !queue.is_delivered()
        && send_back(database, &mut letters, &queue.name).await? == Remaining::More
    {}
    Ok(letters.close().await?)
}

pub(crate) async fn collect(
    database: &Database,
    letters: &mut DeadLetters<'_>,
    queue: &str,
) -> Result<Remaining, RelayError> {
    let started = Instant::now();
    while started.elapsed() < STEP {
        let mut taken = Vec::new();
        let mut bytes = 0;
        while taken.len() < STORED_AT_ONCE
            && bytes < BYTES_AT_ONCE
            && let Some(letter) = letters.take().await?
        {
            bytes += letter.body.len();
            taken.push(letter);
        }
        if taken.is_empty() {
            return Ok(Remaining::Nothing);
        }
        store(database, queue, &taken).await?;
        letters.remove().await?;
    }
    Ok(Remaining::More)
}

pub(crate) async fn store(
    database: &Database,
    queue: &str,
    letters: &[Letter],
) -> Result<(), RelayError> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    for letter in letters {
        let envelope = letter.envelope();
        let reason: Option<String> = letter.why_dead().map(|reason| {
            reason
                .chars()
                .filter(|c| !c.is_control())
                .take(MAX_REASON_CHARS)
                .collect()
        });
        sqlx::query!(
            "select from shiponce.keep_dead_letter($1, $2, $3, $4, $5, $6)",
            queue,
            envelope.as_ref().map(|envelope| envelope.id.as_str()),
            envelope.as_ref().map(|envelope| envelope.tenant()),
            reason,
            letter.properties_json(),
            letter.body
        )
        .execute(&mut tx)
        .await?;
    }
    Ok(tx.commit().await?)
}

pub(crate) async fn send_back(
    database: &Database,
    letters: &mut DeadLetters<'_>,
    queue: &str,
) -> Result<Remaining, RelayError> {
    let started = Instant::now();
    while started.elapsed() < STEP {
        let query = sqlx::query!(
            r#"select id as "id!", properties as "properties!", body as "body!" from shiponce.lease_redrives($1, $2)"#,
            queue,
            SENT_AT_ONCE
        );
        let leased = query.fetch_all(database).await?;
        if leased.is_empty() {
            return Ok(Remaining::Nothing);
        }
        let ids: Vec<i64> = leased.iter().map(|row| row.id).collect();
        let mut sent_count = 0;
        let sending = async {
            for row in leased {
                letters
                    .send_back(&Letter::from_stored(row.body, &row.properties))
                    .await?;
                sent_count += 1;
            }
            Ok::<(), RelayError>(())
        };
        let result = sending.await;
        let (sent, unsent) = ids.split_at(sent_count);
        sqlx::query!("select from shiponce.finish_redrives($1, $2)", sent, unsent)
            .execute(database)
            .await?;
        result?;
    }
    Ok(Remaining::More)
}
