//! The JSON API and the web console: two ways to reach [`shiponce_operations`] over HTTP.
//!
//! A handler reads its request, calls an operation and shows the result. It reaches the database only
//! through a `Caller`, which [`access`] makes once the request's token has the role that its route names.

mod access;
mod api;
mod console;
mod error;

use std::sync::Arc;

use axum::Router;
use secrecy::SecretString;
use shiponce_operations::{check::Checks, endpoints::Endpoints, queues::Broker};
use shiponce_postgres::Database;
use tokio::sync::Semaphore;

use crate::access::Gate;

/// Each takes a connection of its own, and holds its lists in memory.
const REPORTS_AT_ONCE: usize = 2;

#[derive(Clone)]
struct Admin {
    gate: Arc<Gate>,
    checks: Arc<Checks>,
    endpoints: Arc<Endpoints>,
    broker: Arc<Broker>,
    reports: Arc<Semaphore>,
}

pub fn router(
    database: &Database,
    admin_token: &SecretString,
    endpoints: Endpoints,
    broker: Broker,
) -> Router {
    let admin = Admin {
        gate: Arc::new(Gate::new(database, admin_token)),
        checks: Arc::default(),
        endpoints: Arc::new(endpoints),
        broker: Arc::new(broker),
        reports: Arc::new(Semaphore::new(REPORTS_AT_ONCE)),
    };
    Router::new()
        .nest("/v1", api::router(&admin))
        .merge(console::router(&admin))
        .with_state(admin)
}
