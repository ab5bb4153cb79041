//! What any long-running process needs. It knows nothing of payments.

mod backoff;
pub mod http_client;
pub mod http_server;
mod log_throttle;
mod poll;
pub mod probes;
pub mod prometheus;
mod signals;
pub mod telemetry;
mod tenant_semaphore;
pub mod trace;
pub mod troubles;

pub use crate::{
    backoff::Backoff,
    log_throttle::LogThrottle,
    poll::{Poller, Remaining, retry},
    signals::stop_signal,
    tenant_semaphore::{TenantPermit, TenantSemaphore},
};
