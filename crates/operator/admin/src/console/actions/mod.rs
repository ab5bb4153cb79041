//! Everything that the console can change.
//!
//! An action has one address. GET shows a [`Confirmation`]: how things stand, and a preview. An action with
//! fields is previewed when they are sent. The form posts to the same address with two hidden fields:
//!
//! - `seen` is a digest of how things stood, and of the preview. If either is now otherwise, nothing is done, and the
//!   person gets a fresh look.
//! - `once` is random, and Postgres remembers it. A second click waits for the first, and shows its result.

mod action;
mod confirmation;
pub(super) mod endpoint;
mod endpoint_form;
mod link_target;
pub(super) mod message;
pub(super) mod order;
mod preview;
pub(super) mod problem;
pub(super) mod queue;
pub(super) mod receipt;
pub(super) mod review;
mod submit;
pub(super) mod token;

use axum::{Router, routing::get};

use self::{
    action::Action,
    submit::{confirm, submit},
};
use crate::{access::Allow, state::AppState};

pub(super) fn router() -> Router<AppState> {
    fn route<A: Action>() -> Router<AppState> {
        Router::new().route(A::PATH, get(confirm::<A>).post(submit::<A>).allow(A::ROLES))
    }
    Router::new()
        .merge(route::<review::ReviewAction>())
        .merge(route::<order::OrderAction>())
        .merge(route::<receipt::ReceiptAction>())
        .merge(route::<message::MessageAction>())
        .merge(route::<problem::ProblemAction>())
        .merge(route::<queue::QueueAction>())
        .merge(route::<endpoint::EndpointAction>())
        .merge(route::<token::TokenAction>())
}
