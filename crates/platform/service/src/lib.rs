//! What any long-running process needs. It knows nothing of payments.

mod backoff;
pub mod http_client;
mod log_throttle;
mod poll;
pub mod processes;
pub mod trace;

pub use crate::{
    backoff::Backoff,
    log_throttle::LogThrottle,
    poll::{Backlog, Poller, retry},
};
