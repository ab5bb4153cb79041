//! The JSON API and the web console: two ways to reach [`shiponce_operations`] over HTTP.
//!
//! A handler reads its request, calls an operation and shows the result. It reaches the database only
//! through a `Caller`, which exists only if the request's token has a role that its route allows.

mod access;
mod api;
mod console;
mod error;
mod state;

use std::sync::Arc;

use axum::Router;
use secrecy::SecretString;
use shiponce_operations::endpoints::Endpoints;
use shiponce_postgres::Database;
use tokio::sync::Semaphore;

use crate::{
    access::{Authenticator, Pools},
    state::AppState,
};

/// Each takes a connection of its own, and holds its lists in memory.
const REPORTS_AT_ONCE: usize = 2;

pub fn router(database: &Database, admin_token: &SecretString, endpoints: Endpoints) -> Router {
    let app = AppState {
        authenticator: Arc::new(Authenticator::new(database, admin_token)),
        pools: Arc::new(Pools::new(database)),
        checks: Arc::default(),
        month_totals: Arc::default(),
        endpoints: Arc::new(endpoints),
        reports: Arc::new(Semaphore::new(REPORTS_AT_ONCE)),
    };
    Router::new()
        .nest("/v1", api::router(&app))
        .merge(console::router())
        .with_state(app)
}
