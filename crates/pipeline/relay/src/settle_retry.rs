//! Marking again what the broker has answered and Postgres would not write down.
//!
//! Each tenant is tried by itself, outside any batch. So a trigger that refuses one tenant's rows
//! stops that tenant and no other, and the relay can change brokers meanwhile.

use shiponce_postgres::Database;
use shiponce_service::{
    Backoff,
    troubles::{self, CANNOT_WRITE, Trouble},
};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::{outbox, outbox::RowUpdate};

/// Gives up only when the relay stops. Returns the rows' ids.
pub(crate) async fn mark(
    database: Database,
    updates: Vec<RowUpdate>,
    stop: CancellationToken,
) -> Vec<i64> {
    let mut backoff = Backoff::for_outage();
    let subject = format!(
        "rows from {}",
        updates.first().map_or(0, |update| update.id)
    );
    while let Err(error) = outbox::settle_again(&database, &updates).await {
        if stop.is_cancelled() {
            tracing::warn!(%error, "could not mark some rows; they will be sent again");
            break;
        }
        tracing::warn!(%error, "could not mark some rows; will keep trying, and not send them again");
        Trouble::new(CANNOT_WRITE, &subject, "").raise();
        stop.run_until_cancelled(sleep(backoff.next_wait())).await;
    }
    troubles::clear(CANNOT_WRITE, &subject);
    updates.iter().map(|update| update.id).collect()
}
