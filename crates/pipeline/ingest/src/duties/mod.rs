//! The background duties, a file for each. Any number of processes may run them at once.
//!
//! A duty is one bounded step, which a `Poller` repeats. Those that can meet a tenant's lock or trigger
//! take their steps in `lanes`.

mod check_captures;
mod close_others_payments;
mod end_plans;
mod expire_receipts;
mod judge_orders;
mod lanes;
mod note_acceptances;
mod retry_receipts;
mod wake_receipts;

use std::{sync::atomic::AtomicI64, time::Duration};

use shiponce_postgres::Limits;
use shiponce_service::{Backoff, Poller};
use tokio::time::sleep;

pub use self::judge_orders::finish_orders;
use crate::Ingest;

const PINNED: Limits = Limits {
    pins_plans: true,
    ..Limits::BRIEF
};

const POLL: Duration = Duration::from_millis(500);
const SLOW_POLL: Duration = Duration::from_secs(2);
const CAPTURE_POLL: Duration = Duration::from_secs(5);
const ACCEPTANCE_POLL: Duration = Duration::from_secs(20);
const RARE_POLL: Duration = Duration::from_secs(300);
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);
/// How soon another process takes up work that this one began and said no more of.
const LEASE: Duration = Duration::from_secs(3);

// The manual promises that what the shop has committed is acted on within five seconds. That may
// take a poll to wake a receipt, a lease that runs out, and a poll to find it due.
const _: () = assert!(POLL.as_millis() * 2 + LEASE.as_millis() < 5000);

pub(crate) async fn run(ingest: &Ingest) {
    let every = |interval, task| {
        Poller::new(task, interval).with_backoff(Backoff::new(POLL, LONGEST_BACKOFF))
    };
    let database = &ingest.database;
    let noted_id = AtomicI64::new(0);
    let unhurried = async {
        // By then the connections that the start has opened are free again, so these need no more.
        sleep(SLOW_POLL).await;
        tokio::join!(
            every(SLOW_POLL, "expire receipts").run(|| expire_receipts::step(ingest)),
            every(CAPTURE_POLL, "check how captures ended").run(|| check_captures::step(database)),
            every(CAPTURE_POLL, "end plans").run(|| end_plans::step(database)),
            every(ACCEPTANCE_POLL, "note acceptances")
                .run(|| note_acceptances::step(database, &noted_id)),
            every(RARE_POLL, "close others' payments")
                .woken_by(&ingest.endpoints_listed)
                .run(|| close_others_payments::step(ingest)),
        )
    };
    tokio::join!(
        ingest.modes.follow(database),
        every(POLL, "wake receipts").run(|| wake_receipts::step(ingest)),
        lanes::run(
            every(POLL, "retry receipts").woken_by(&ingest.receipt_due),
            || retry_receipts::due_lanes(database),
            |lane| retry_receipts::step(ingest, lane)
        ),
        lanes::run(
            every(POLL, "judge orders"),
            || judge_orders::due_lanes(database),
            |lane| judge_orders::step(database, lane)
        ),
        unhurried,
    );
}
