//! What operators and shops without SQL can do. [`operations`] holds each operation once; the
//! command line, the JSON API and the web console are three ways to reach it.

mod api;
mod console;
mod error;
pub mod operations;
mod token;

use axum::Router;
use secrecy::SecretString;
use shiponce_store::Database;

pub use crate::error::OperationError;
use crate::token::Token;

#[derive(Clone)]
struct Admin {
    database: Database,
    token: Token,
}

pub fn router(database: Database, token: &SecretString) -> Router {
    let admin = Admin {
        database,
        token: Token::new(token),
    };
    Router::new()
        .nest("/v1", api::router(&admin))
        .merge(console::router())
        .with_state(admin)
}
