//! Stops waiting for an order after a day. The receipt becomes `unmatched`, which needs a person.
//! On a shared account, one whose payment names no order is closed instead.

use shiponce_postgres::Result;

use super::Backlog;
use crate::{Ingest, duties::queries};

const AT_ONCE: i64 = 1000;

pub(super) async fn step(ingest: &Ingest) -> Result<Backlog> {
    let expired = queries::expire(&ingest.database, AT_ONCE).await?;
    Ok(Backlog::more_if(expired > 0))
}
