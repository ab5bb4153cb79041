//! The call for a thank-you page: have the gateways asked about an order, and wait for its payment.
//!
//! A reconciler does the asking. All who wait for one order share a [`Watch`], so their number
//! changes neither how often Postgres is read nor how often a gateway is asked.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use shiponce_domain::{OrderKey, OrderStatus};
use shiponce_postgres::{Database, DatabaseError, Limits, audit};
use tokio::time::{Instant, sleep, timeout_at};

use crate::{
    Actor, OperationError, Result,
    orders::{self, Order},
    queries::checks,
};

const LONGEST_WAIT: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_millis(200);
/// A question this much older than a call is still as good as a new one.
const SAME_MOMENT: Duration = Duration::from_secs(1);
/// Between the first two questions about an order. It grows by as much with each.
const GAP: Duration = Duration::from_secs(5);
const LONGEST_GAP: Duration = Duration::from_secs(60);
/// With more orders than this being watched, a call is answered after one look.
const MAX_WATCHES: usize = 200;
/// For the first look, which even a call with no wait must have.
const FIRST_LOOK_DEADLINE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Checks(Mutex<HashMap<OrderKey, Weak<SharedWatch>>>);

type SharedWatch = tokio::sync::Mutex<Watch>;

#[derive(Default)]
struct Watch {
    /// The order, and when it was read.
    seen: Option<(Order, Instant)>,
    /// When this process last had the gateways asked.
    asked_at: Option<Instant>,
}

/// A cancelled order counts too.
fn may_yet_be_paid(order: &Order) -> bool {
    match order.status {
        OrderStatus::PaymentPending
        | OrderStatus::Authorized
        | OrderStatus::PartiallyPaid
        | OrderStatus::Cancelled => true,
        OrderStatus::Paid | OrderStatus::PartiallyRefunded | OrderStatus::Refunded => false,
    }
}

/// An operator's question, which is put whatever the order's status. Returns whether every gateway
/// has answered within `wait`.
pub async fn ask(
    database: &Database,
    key: &OrderKey,
    wait: Duration,
    actor: &Actor,
) -> Result<bool> {
    let deadline = Instant::now() + wait;
    checks::hurry(database, key, Duration::ZERO, Duration::ZERO).await?;
    if !checks::is_any_enrolled(database, &key.tenant).await? {
        return Err(OperationError::Conflict(
            "no reconciler asks this tenant's gateways; give an endpoint `api`, and run `shiponce reconciler`".to_owned(),
        ));
    }
    let mut tx = database.begin(Limits::BRIEF).await?;
    audit::record(
        &mut tx,
        actor,
        "orders.ask",
        Some(&key.tenant),
        key.reference.as_str(),
    )
    .await?;
    tx.commit().await?;
    while checks::is_urgent(database, key).await? {
        if Instant::now() > deadline {
            return Ok(false);
        }
        sleep(LOOK_EVERY).await;
    }
    Ok(true)
}

impl Checks {
    /// Returns as soon as the order is paid or otherwise changes its status, and at the latest after `wait`.
    pub async fn check(
        &self,
        database: &Database,
        key: &OrderKey,
        wait: Duration,
    ) -> Result<Order> {
        let came_at = Instant::now();
        let (watch, has_room) = self.watch(key);
        let look = async || watch.lock().await.look(database, key, came_at).await;
        let first = timeout_at(came_at + FIRST_LOOK_DEADLINE, look()).await;
        let mut order = first
            .map_err(|_| DatabaseError::GaveUp("Postgres did not answer in time".to_owned()))??;

        let first_status = order.status;
        let waiting = async {
            while may_yet_be_paid(&order) && order.status == first_status && has_room {
                sleep(LOOK_EVERY).await;
                // What was last read is a true answer, if Postgres has gone meanwhile.
                if let Ok(newer) = look().await {
                    order = newer;
                }
            }
        };
        let _ = timeout_at(came_at + wait.min(LONGEST_WAIT), waiting).await;
        Ok(order)
    }

    fn watch(&self, key: &OrderKey) -> (Arc<SharedWatch>, bool) {
        let mut watches = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(watch) = watches.get(key).and_then(Weak::upgrade) {
            return (watch, true);
        }
        watches.retain(|_, watch| watch.strong_count() > 0);
        let watch = Arc::default();
        let has_room = watches.len() < MAX_WATCHES;
        if has_room {
            watches.insert(key.clone(), Arc::downgrade(&watch));
        }
        (watch, has_room)
    }
}

impl Watch {
    /// Each caller is owed one question that is no older than its call.
    async fn look(
        &mut self,
        database: &Database,
        key: &OrderKey,
        came_at: Instant,
    ) -> Result<Order> {
        if let Some((order, seen_at)) = &self.seen
            && *seen_at >= came_at
            && seen_at.elapsed() < LOOK_EVERY
        {
            return Ok(order.clone());
        }
        let now = Instant::now();
        let order = orders::get(database, &key.tenant, &key.reference).await?;
        let is_owed = self
            .asked_at
            .is_none_or(|asked_at| asked_at + SAME_MOMENT < came_at);
        if is_owed
            && may_yet_be_paid(&order)
            && checks::hurry(database, key, GAP, LONGEST_GAP).await?
        {
            self.asked_at = Some(now);
        }
        self.seen = Some((order.clone(), now));
        Ok(order)
    }
}
