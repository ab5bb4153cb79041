//! The JSON API and the web console: two ways to reach [`shiponce_operations`] over HTTP.
//!
//! A handler reads its request, calls an operation and shows the result. One token opens both.

mod api;
mod console;
mod error;
mod token;

use std::sync::Arc;

use axum::Router;
use secrecy::SecretString;
use shiponce_operations::check::Checks;
use shiponce_store::Database;

use crate::token::Token;

#[derive(Clone)]
struct Admin {
    database: Database,
    token: Token,
    checks: Arc<Checks>,
}

pub fn router(database: Database, token: &SecretString) -> Router {
    let admin = Admin {
        database,
        token: Token::new(token),
        checks: Arc::default(),
    };
    Router::new()
        .nest("/v1", api::router(&admin))
        .merge(console::router())
        .with_state(admin)
}
