//! The outbox, as the relay works through it.
//!
//! `scan` reads without locks. `lock` locks rows, which stay locked until `settle` commits what
//! became of them. That needs no lease, and frees a killed relay's rows at once.

mod held;
mod lock;
mod scan;
mod settle;

use std::{fmt::Write, time::Duration};

use shiponce_postgres::Limits;

pub use self::{
    held::{hold, release_held},
    lock::{Row, lock},
    scan::{pending_routes, scans},
    settle::{RowUpdate, settle, settle_again},
};

const LIMITS: Limits = Limits {
    statement: Duration::from_secs(10),
    pins_plans: true,
    ..Limits::BRIEF
};

/// An array for a statement that has no parameters.
fn array_literal(numbers: impl IntoIterator<Item = i64>) -> String {
    let mut items = String::new();
    for number in numbers {
        let _ = write!(items, "{number},");
    }
    format!("'{{{}}}'::bigint[]", items.trim_end_matches(','))
}
