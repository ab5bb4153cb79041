//! Whether each kind of process is running, and each endpoint is being heard from.

use shiponce_postgres::Database;

pub use crate::queries::liveness::{Endpoint, Processes};
use crate::{Page, Paging, Result, queries::liveness as rows};

/// A kind that has not run in the last week is absent.
pub async fn processes(database: &Database) -> Result<Vec<Processes>> {
    Ok(rows::processes(database).await?)
}

/// Those in trouble come first.
pub async fn endpoints(
    database: &Database,
    tenant: Option<&str>,
    paging: Paging,
) -> Result<Page<Endpoint>> {
    let found = rows::endpoints(database, tenant, paging.skip(), paging.window().limit).await?;
    Ok(paging.page_by_count(found))
}
