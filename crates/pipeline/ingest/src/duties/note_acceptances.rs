//! Notes which suppressed shipments the old handler has accepted. That keeps the list of the others
//! cheap to read, and true after the deliveries have been pruned.

use std::sync::atomic::{AtomicI64, Ordering};

use shiponce_postgres::{Database, Result};

use super::{Backlog, queries};

const AT_ONCE: i64 = 500;

/// `past_id` is how far this round has come.
pub(super) async fn step(database: &Database, past_id: &AtomicI64) -> Result<Backlog> {
    let past = past_id.load(Ordering::Relaxed);
    let last_id = queries::note_acceptances(database, past, AT_ONCE).await?;
    past_id.store(last_id.unwrap_or(0), Ordering::Relaxed);
    Ok(Backlog::more_if(last_id.is_some()))
}
