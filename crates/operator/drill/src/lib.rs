//! Capturing real webhooks, and replaying them against a handler in the ways that break handlers.
//!
//! An [`Export`] turns stored deliveries into the [`Line`]s of a capture file, and a [`Script`] is
//! that file read back. A [`Drill`] makes a [`Round`] of it for each [`Scenario`]: the round
//! creates the orders, delivers the events, and runs the SQL [`Checks`], each of which gives a
//! [`CheckResult`]. Nothing here prints.

mod capture;
mod checks;
mod deliveries;
mod expectation;
mod grouping;
mod payment_line;
mod round;
mod scenario;
mod script;
mod sender;
pub mod webhook;

pub use crate::{
    capture::{Export, Line, LineOrder, Scrubbing},
    checks::Checks,
    deliveries::Selection,
    round::{CheckResult, CheckStatus, Drill, Options, Round},
    scenario::Scenario,
    script::Script,
};
