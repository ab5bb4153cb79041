//! Shares a duty between tenants.
//!
//! What is due falls into lanes: each tenant has one for fresh work, and one for what has failed
//! before. A lane takes one bounded step at a time, and then goes to the back of the line. The two
//! kinds have separate lines, so fresh work never waits for an old failure.

use std::collections::HashSet;

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use shiponce_postgres::Result;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{Backlog, Duty};
use crate::duties::queries::Lane;

const FRESH_AT_ONCE: usize = 6;
const FAILED_AT_ONCE: usize = 3;

struct Lines {
    /// The lanes that are in a line or at work. None is there twice, which bounds the lines.
    known: Mutex<HashSet<Lane>>,
    fresh: UnboundedSender<Lane>,
    failed: UnboundedSender<Lane>,
}

impl Duty<'_> {
    pub(super) async fn repeat_in_lanes<Finding, Step>(
        self,
        find_due: impl Fn() -> Finding,
        step: impl Fn(Lane) -> Step,
    ) where
        Finding: Future<Output = Result<Vec<Lane>>>,
        Step: Future<Output = Result<Backlog>>,
    {
        let (fresh, fresh_line) = unbounded_channel();
        let (failed, failed_line) = unbounded_channel();
        let lines = Lines {
            known: Mutex::default(),
            fresh,
            failed,
        };
        let name = self.name;
        let find = || async {
            for lane in find_due().await? {
                lines.join(lane);
            }
            Ok(Backlog::Empty)
        };
        let serve = |lane: Lane| async {
            let result = step(lane.clone()).await;
            lines.known.lock().remove(&lane);
            match result {
                Ok(Backlog::More) => lines.join(lane),
                Ok(Backlog::Empty) => {}
                // The next poll finds the lane again.
                Err(error) => {
                    tracing::warn!(%error, tenant = %lane.tenant, "cannot {name}; will try again")
                }
            }
        };
        tokio::join!(
            self.repeat(find),
            in_turn(fresh_line).for_each_concurrent(FRESH_AT_ONCE, serve),
            in_turn(failed_line).for_each_concurrent(FAILED_AT_ONCE, serve),
        );
    }
}

impl Lines {
    fn join(&self, lane: Lane) {
        if self.known.lock().insert(lane.clone()) {
            let line = if lane.has_failed {
                &self.failed
            } else {
                &self.fresh
            };
            line.send(lane).expect("a line lasts as long as its duty");
        }
    }
}

fn in_turn(mut line: UnboundedReceiver<Lane>) -> impl stream::Stream<Item = Lane> {
    stream::poll_fn(move |context| line.poll_recv(context))
}
