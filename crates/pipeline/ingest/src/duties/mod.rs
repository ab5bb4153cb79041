//! The background duties, a file for each. Any number of processes may run them at once.
//!
//! A duty is one bounded step, which this file repeats: at once while it finds more work, after a
//! pause when it finds none, and with backoff while the database fails. Those that can meet
//! a tenant's lock or trigger take their steps in `lanes`.

mod close_others_payments;
mod expire_receipts;
mod follow_modes;
mod judge_orders;
mod lanes;
mod note_acceptances;
pub mod queries;
mod retry_receipts;
mod wake_receipts;

use std::{sync::atomic::AtomicI64, time::Duration};

use shiponce_postgres::Result;
use shiponce_service::Backoff;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

pub(crate) use self::follow_modes::read_modes;
use crate::Ingest;

const POLL: Duration = Duration::from_millis(500);
const SLOW_POLL: Duration = Duration::from_secs(2);
const ACCEPTANCE_POLL: Duration = Duration::from_secs(20);
const RARE_POLL: Duration = Duration::from_secs(300);
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);
/// How soon another process takes up work that this one began and said no more of.
const LEASE: Duration = Duration::from_secs(3);

// The manual promises that what the shop has committed is acted on within five seconds. That may
// take a poll to wake a receipt, a lease that runs out, and a poll to find it due.
const _: () = assert!(POLL.as_millis() * 2 + LEASE.as_millis() < 5000);

/// Whether a step left work waiting.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Backlog {
    More,
    Empty,
}

impl Backlog {
    fn more_if(has_more: bool) -> Self {
        if has_more { Self::More } else { Self::Empty }
    }
}

struct Duty<'a> {
    /// For the log, after "cannot".
    name: &'static str,
    poll: Duration,
    /// Cuts a pause short.
    hint: Option<&'a Notify>,
}

pub(crate) async fn run(ingest: &Ingest) {
    let duty = |name, poll| Duty {
        name,
        poll,
        hint: None,
    };
    let retrying = Duty {
        hint: Some(&ingest.receipt_due),
        ..duty("retry receipts", POLL)
    };
    let closing = Duty {
        hint: Some(&ingest.listed),
        ..duty("close others' payments", RARE_POLL)
    };
    let database = &ingest.database;
    let noted_id = AtomicI64::new(0);
    tokio::join!(
        follow_modes::run(ingest),
        duty("wake receipts", POLL).repeat(|| wake_receipts::step(ingest)),
        retrying.repeat_in_lanes(
            || queries::due_receipt_lanes(database),
            |lane| retry_receipts::step(ingest, lane)
        ),
        duty("judge orders", POLL).repeat_in_lanes(
            || queries::due_order_lanes(database),
            |lane| judge_orders::step(database, lane)
        ),
        duty("expire receipts", SLOW_POLL).repeat(|| expire_receipts::step(ingest)),
        duty("note acceptances", ACCEPTANCE_POLL)
            .repeat(|| note_acceptances::step(database, &noted_id)),
        closing.repeat(|| close_others_payments::step(ingest)),
    );
}

impl Duty<'_> {
    async fn repeat<Step: Future<Output = Result<Backlog>>>(self, step: impl Fn() -> Step) {
        let mut backoff = Backoff::new(POLL, LONGEST_BACKOFF);
        let mut is_failing = false;
        loop {
            match step().await {
                Ok(backlog) => {
                    is_failing = false;
                    backoff.reset();
                    if backlog == Backlog::Empty {
                        self.pause().await;
                    }
                }
                Err(error) => {
                    if !is_failing {
                        tracing::warn!(%error, "cannot {}; will keep trying", self.name);
                    }
                    is_failing = true;
                    sleep(backoff.next_wait()).await;
                }
            }
        }
    }

    async fn pause(&self) {
        match self.hint {
            Some(hint) => _ = timeout(self.poll, hint.notified()).await,
            None => sleep(self.poll).await,
        }
    }
}
