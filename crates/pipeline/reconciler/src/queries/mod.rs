//! What reconcilers share: each endpoint's cursor, the questions about orders, and the rate limits.
//!
//! Work is leased with `SKIP LOCKED` and not held under a lock, because it waits for a gateway. Work
//! that is done twice comes to no harm.

pub mod budgets;
pub mod exports;
pub mod passes;
pub mod questions;

use shiponce_domain::{EndpointName, GatewayName, Tenant, Time};
use shiponce_postgres::{Database, Result};

/// An endpoint, and the account that it is for.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub tenant: &'a Tenant,
    pub endpoint: &'a EndpointName,
    pub gateway: &'a GatewayName,
}

/// The times that say whose a payment is, if no webhook has said so.
#[derive(Clone, Copy, Debug)]
pub struct Milestones {
    /// In whole seconds, as gateways give times.
    pub installed_at: Time,
    /// Absent unless the endpoint is known to be in `enforce`.
    pub enforced_since: Option<Time>,
}

pub async fn milestones(database: &Database, place: Place<'_>) -> Result<Milestones> {
    let query = sqlx::query_as!(
        Milestones,
        r#"select (select date_trunc('second', min(installed_on)) from shiponce.migrations) as "installed_at!",
                  (select enforced_since from shiponce.endpoints where tenant = $1 and name = $2)"#,
        place.tenant.as_str(),
        place.endpoint.as_str()
    );
    Ok(query.fetch_one(database).await?)
}
