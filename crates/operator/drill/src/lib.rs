//! Capturing real webhooks, and replaying them against a handler in the ways that break handlers.
//!
//! An [`Export`] turns stored deliveries into the [`Line`]s of a capture file, and a [`Script`] is
//! that file read back. A [`Drill`] makes a [`Round`] of it for each [`Scenario`]: the round
//! creates the orders, delivers the events, and runs the SQL [`Checks`], each of which gives a
//! [`Mark`]. Nothing here prints.

mod capture;
mod checks;
mod expectation;
mod grouping;
mod round;
mod scenario;
mod script;
mod sender;
mod stored_receipts;
pub mod webhook;

pub use crate::{
    capture::{Export, Line, LineOrder, Scrubbing},
    checks::Checks,
    round::{Drill, Grade, Mark, Options, Round},
    scenario::Scenario,
    script::Script,
    stored_receipts::Selection,
};
