//! Decides which outbox rows a relay sends next. It has no I/O, no clock and no randomness.
//!
//! Each route that has pending rows is swept from its first id to its last, a range at a time, and
//! then again. A turn takes one range from each route that has waited longest. Of each key met
//! there it takes the earliest unfinished rows, whatever their routes, so no row overtakes another.
//! A route that the broker turns away is parked, and sends one row now and then as a probe. A relay
//! that finds rows locked goes on from a random point of its sweep, which spreads the replicas out.
//!
//! The relay calls these in order, and tells [`Scheduler::elapse`] of the time that passes:
//!
//! | Call                     | After the relay has                         |
//! |--------------------------|---------------------------------------------|
//! | [`Scheduler::see`]       | listed the routes with pending rows         |
//! | [`Scheduler::next_turn`] |                                             |
//! | [`Scheduler::plan`]      | read the heads of  the turn's keys          |
//! | [`Scheduler::claimed`]   | locked what it could of the plan            |
//! | [`Scheduler::answered`]  | heard from the broker                       |
//! | [`Scheduler::ended`]     | written down what became of the batch       |
//!
//! If that writing fails, the batch ends all the same. Its rows stay in flight from
//! [`Scheduler::unmarked`] until [`Scheduler::marked`], and only their routes wait.

mod plan;
mod route;
mod route_state;
mod sweep;
mod turns;

pub use plan::{KeyHead, Plan, ScanResult, Unfinished};
pub use route::{PendingRoute, Priority, Route};
pub use turns::{Answers, Batch, IdRange, Scheduler, Sizes, Turn};
