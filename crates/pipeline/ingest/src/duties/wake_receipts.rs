//! Makes due the receipts that a new order, link or match can help.
//!
//! A waiting receipt lists its leads: whatever could match it to an order. Whatever makes a lead
//! good leaves a wake-up. So the cost follows what changes, and not how many receipts wait.

use shiponce_postgres::Result;

use super::Backlog;
use crate::{Ingest, duties::queries};

const AT_ONCE: i64 = 5000;

pub(super) async fn step(ingest: &Ingest) -> Result<Backlog> {
    let used = queries::wake(&ingest.database, AT_ONCE).await?;
    if used > 0 {
        ingest.receipt_due.notify_one();
    }
    // A few may have been left, for receipts that are being tried.
    Ok(Backlog::more_if(used > AT_ONCE / 2))
}
