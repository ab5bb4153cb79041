//! How the installation stands, and how it has gone.

pub mod clock;
pub mod history;
pub mod liveness;
pub(crate) mod server;
pub mod status;
