//! Running a duty for each tenant that has work.
//!
//! What is due falls into lanes: each tenant has one for fresh work, and one for work that has failed
//! before. A lane needs a permit for each step, and a semaphore serves its waiters in order, so tenants take
//! turns. Each kind of lane has its own semaphore, so fresh work never waits for an old failure.

use std::collections::HashSet;

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use shiponce_domain::Tenant;
use shiponce_postgres::{DatabaseError, Result};
use shiponce_service::{Poller, Remaining};
use tokio::sync::{Semaphore, mpsc};

const FRESH_AT_ONCE: usize = 6;
const FAILED_AT_ONCE: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    pub tenant: Tenant,
    pub has_failed: bool,
}

/// Runs until it is dropped. A lane ends when its step finds nothing or fails, and a later poll starts it again.
pub(super) async fn run<Finding, Step>(
    poller: Poller<'_>,
    find_due: impl Fn() -> Finding,
    step: impl Fn(Lane) -> Step,
) where
    Finding: Future<Output = Result<Vec<Lane>>>,
    Step: Future<Output = Result<Remaining>>,
{
    let fresh = Semaphore::new(FRESH_AT_ONCE);
    let failed = Semaphore::new(FAILED_AT_ONCE);
    let running = Mutex::new(HashSet::new());
    let (start, mut started) = mpsc::unbounded_channel();
    let find = || async {
        for lane in find_due().await? {
            if running.lock().insert(lane.clone()) {
                start.send(lane).expect("the receiving end lives as long");
            }
        }
        Ok::<_, DatabaseError>(Remaining::Nothing)
    };
    let drain = async |lane: Lane| {
        let semaphore = if lane.has_failed { &failed } else { &fresh };
        let mut result = Ok(Remaining::More);
        while matches!(result, Ok(Remaining::More)) {
            let _permit = semaphore.acquire().await;
            result = step(lane.clone()).await;
        }
        if let Err(error) = result {
            tracing::warn!(%error, tenant = %lane.tenant, "a background step failed; will try again");
        }
        running.lock().remove(&lane);
    };
    let lanes = stream::poll_fn(|context| started.poll_recv(context));
    tokio::join!(poller.run(find), lanes.for_each_concurrent(None, &drain));
}
