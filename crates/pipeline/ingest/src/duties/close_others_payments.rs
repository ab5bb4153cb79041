//! Closes the unmatched receipts of payments that name no order, at an endpoint that has since been
//! declared a shared account. Those that expire after the declaration are closed as they expire.

use shiponce_postgres::Result;

use super::Backlog;
use crate::{Ingest, duties::queries};

const AT_ONCE: i64 = 1000;

pub(super) async fn step(ingest: &Ingest) -> Result<Backlog> {
    if !ingest
        .sources
        .all()
        .iter()
        .any(|source| source.is_shared_account)
    {
        return Ok(Backlog::Empty);
    }
    let closed = queries::close_others_payments(&ingest.database, AT_ONCE).await?;
    Ok(Backlog::more_if(closed > 0))
}
