//! Decides which outbox rows a relay sends next. It has no I/O, no clock and no randomness.
//!
//! The pending rows stand in one line, by route and then by id, in four lanes: payments and the shop's
//! own messages, each ready or parked. A sweep reads a lane from end to end, a batch at a time, so many
//! small routes cost no more than one. A tenant or a route that fills a batch by itself gets a sweep of
//! its own, and the sweeps take turns. Of each key that a turn meets it takes the earliest unfinished
//! rows, whatever their routes, so no row overtakes another.
//!
//! A row that the broker turns away is parked, and so are the rest of its route and what waits behind
//! it in its key. The first row of each parked route is sent now and then as a probe. If that is taken,
//! the route is swept where it stands.
//!
//! The relay calls these in order, and tells [`Scheduler::elapse`] of the time that passes:
//!
//! | Call                      | After the relay has                      |
//! |---------------------------|------------------------------------------|
//! | [`Scheduler::look_again`] | reason to think that there are new rows  |
//! | [`Scheduler::next_turn`]  |                                          |
//! | [`Scheduler::claimed`]    | read the turn, and locked what it could  |
//! | [`Scheduler::answered`]   | heard from the broker                    |
//! | [`Scheduler::ended`]      | written down what became of the batch    |
//!
//! If that writing fails, the batch ends all the same. Its rows stay in flight from
//! [`Scheduler::unmarked`] until [`Scheduler::marked`], and only their tenants wait.

mod plan;
mod route;
mod sweep;
mod sweeps;
mod turns;

pub use plan::{Front, Scan, SetAside, Stop, Unfinished};
pub use route::{Class, Position, Route, Span};
pub use turns::{Answers, Batch, Claim, Scheduler, Sizes, Turn};
