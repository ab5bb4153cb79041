//! Finds what webhooks missed, in a gateway's read API or in an export from its dashboard.
//!
//! | Step                                                 | Modules                                |
//! |------------------------------------------------------|----------------------------------------|
//! | See which endpoints have work due                    | `service`                              |
//! | Choose the window to list, or the order to look up   | `passes`, `lookups`, `schedule`        |
//! | Fetch the whole of each payment that may be new      | `inquiry`, `pages`, `set_aside`        |
//! | Send each request within the gateway's limits        | `transport`, `rate_limit`, `allowance` |
//! | Hold back history, and hand what is new to `ingest`  | `recorder`                             |
//!
//! `export` reads a file instead, and ends in the same `recorder`. What is particular to a gateway is
//! in `shiponce_gateways`. Nothing here writes to a gateway.

mod account;
mod allowance;
mod error;
pub mod export;
mod findings;
mod inquiry;
mod lookups;
mod order_hints;
mod pages;
mod passes;
mod rate_limit;
mod recorder;
mod schedule;
mod service;
mod set_aside;
mod subscriptions;
mod transport;

pub use shiponce_gateways::api::{Access, Window};

pub use crate::{
    account::Account,
    error::{AskError, Result},
    findings::{Findings, Found},
    inquiry::Inquiry,
    recorder::{Options, Recorder},
    service::run,
};
