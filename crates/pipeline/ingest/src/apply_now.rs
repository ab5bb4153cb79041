//! Trying a stored receipt at once, for a person who waits to see what comes of it.

use shiponce_postgres::{Database, Limits, Result};

use crate::{
    Deadlines, Observation,
    fallback_policy::Step,
    job::{Job, Origin},
    transaction,
};

/// The transaction that a receiver would run, with no batch and no fallback. If it fails, the receipt is as it was.
pub async fn apply_now(
    database: &Database,
    receipt_id: i64,
    observation: Observation,
) -> Result<()> {
    let job = Job {
        observation,
        origin: Origin::Retry {
            receipt_id,
            has_failed: false,
        },
        deadlines: Deadlines::for_retry(false),
    };
    let committed = Box::pin(transaction::run(
        database,
        Limits::BRIEF,
        &[&job],
        &Step::WHOLE,
    ))
    .await;
    committed.map(drop).map_err(|failure| failure.error)
}
