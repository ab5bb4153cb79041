//! Finds what webhooks missed, in a gateway's read API or in an export from its dashboard.
//!
//! | Step                                                          | Modules               |
//! |---------------------------------------------------------------|-----------------------|
//! | Say which window to list, or which order to ask about, and when | `service`, `schedule` |
//! | List it, and fetch the whole of each payment that may be news | `inquiry`, `api`      |
//! | Hold back history, and hand the news to `ingest`              | `recorder`            |
//!
//! `export` reads a file instead, and ends in the same `recorder`. Nothing here writes to a gateway.

mod access;
mod account;
mod api;
mod client;
mod error;
pub mod export;
mod findings;
mod inquiry;
mod queries;
mod recorder;
mod schedule;
mod service;

pub use crate::{
    access::Access,
    account::Account,
    api::Window,
    error::{AskError, Result},
    findings::{Findings, Found},
    inquiry::Inquiry,
    recorder::{Options, Recorder},
    service::{Asked, run},
};
