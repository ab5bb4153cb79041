//! Closes the unmatched receipts of payments that name no order, at an endpoint that has since been
//! declared a shared account. Those that expire after the declaration are closed as they expire.

use shiponce_postgres::{Database, Limits, Result};
use shiponce_service::Remaining;

use crate::Ingest;

pub(super) const SOMEONE_ELSES: &str = "it names no order, and the account is shared";

const AT_ONCE: i64 = 1000;

pub(super) async fn step(ingest: &Ingest) -> Result<Remaining> {
    let catalog = ingest.catalog();
    if !catalog
        .usable()
        .any(|endpoint| endpoint.settings.shared_account)
    {
        return Ok(Remaining::Nothing);
    }
    let closed = close(&ingest.database, AT_ONCE).await?;
    Ok(Remaining::more_if(closed > 0))
}

/// Closes unmatched receipts that are someone else's. Returns how many.
async fn close(database: &Database, limit: i64) -> Result<u64> {
    let mut tx = database
        .begin(Limits {
            pins_plans: true,
            ..Limits::PATIENT
        })
        .await?;
    let closed = sqlx::query!(
        "update shiponce.webhook_receipts set outcome = 'ignored', reason = $2 where id = any(array(
             select id from shiponce.webhook_receipts
             where outcome = 'unmatched' and retry_at is null
               and shiponce.is_someone_elses(tenant, endpoint, gateway, payment_id)
             limit $1 for no key update skip locked))",
        limit,
        SOMEONE_ELSES
    );
    let closed = closed.execute(&mut tx).await?.rows_affected();
    tx.commit().await?;
    Ok(closed)
}
