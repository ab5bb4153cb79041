//! The call for a thank-you page: have the gateways asked about an order, and wait for its payment.
//!
//! A reconciler does the asking. All who wait for one order share a [`Poller`], so their number
//! changes neither how often Postgres is read nor how often a gateway is asked.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use shiponce_domain::{OrderKey, OrderStatus, Tenant};
use shiponce_postgres::{Database, DatabaseError, Limits};
use tokio::time::{Instant, sleep, timeout_at};

use super::{Order, record};
use crate::{Actor, OperationError, Result, orders};

const LONGEST_WAIT: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_millis(200);
/// A question this much older than a call is still as good as a new one.
const SAME_MOMENT: Duration = Duration::from_secs(1);
/// The time between the first two questions about an order. It grows by as much with each question.
const GAP: Duration = Duration::from_secs(5);
const LONGEST_GAP: Duration = Duration::from_secs(60);
/// With more orders than this being polled, a call is answered after one look.
const MAX_POLLERS: usize = 200;
/// How long the first read of the order may take. Even a call with no wait must have that read.
const FIRST_LOOK_DEADLINE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Checks(Mutex<HashMap<OrderKey, Weak<SharedPoller>>>);

type SharedPoller = tokio::sync::Mutex<Poller>;

/// What all the callers who wait for one order share.
#[derive(Default)]
struct Poller {
    /// The order, and when it was read.
    seen: Option<(Order, Instant)>,
    /// When this process last had the gateways asked.
    asked_at: Option<Instant>,
}

/// A cancelled order may yet be paid too. A buyer who has begun a trial waits for nothing.
fn may_yet_be_paid(order: &Order) -> bool {
    match order.status {
        OrderStatus::PaymentPending
        | OrderStatus::Authorized
        | OrderStatus::PartiallyPaid
        | OrderStatus::Cancelled => !order.has_plan_with_access(),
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
    hurry(database, key, Duration::ZERO, Duration::ZERO).await?;
    if !is_any_enrolled(database, &key.tenant).await? {
        return Err(OperationError::Conflict(
            "no reconciler asks this tenant's gateways; give an endpoint `api`, and run `shiponce reconciler`".to_owned(),
        ));
    }
    let mut tx = database.begin(Limits::BRIEF).await?;
    record(&mut tx, key, "orders.ask", actor).await?;
    tx.commit().await?;
    while is_urgent(database, key).await? {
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
        let (poller, has_room) = self.poller(key);
        let look = async || poller.lock().await.look(database, key, came_at).await;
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

    fn poller(&self, key: &OrderKey) -> (Arc<SharedPoller>, bool) {
        let mut pollers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(poller) = pollers.get(key).and_then(Weak::upgrade) {
            return (poller, true);
        }
        pollers.retain(|_, poller| poller.strong_count() > 0);
        let poller = Arc::default();
        let has_room = pollers.len() < MAX_POLLERS;
        if has_room {
            pollers.insert(key.clone(), Arc::downgrade(&poller));
        }
        (poller, has_room)
    }
}

impl Poller {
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
        let order = orders::get(database, key).await?;
        let is_owed = self
            .asked_at
            .is_none_or(|asked_at| asked_at + SAME_MOMENT < came_at);
        if is_owed && may_yet_be_paid(&order) && hurry(database, key, GAP, LONGEST_GAP).await? {
            self.asked_at = Some(now);
        }
        self.seen = Some((order.clone(), now));
        Ok(order)
    }
}

/// Has each of the tenant's gateways asked now, unless that was done too lately: `gap` ago, times
/// the checks so far, and at most `longest_gap`. Returns whether an answer is on its way.
async fn hurry(
    database: &Database,
    order: &OrderKey,
    gap: Duration,
    longest_gap: Duration,
) -> Result<bool> {
    let hurried = sqlx::query!(
        "insert into shiponce.questions as q (tenant, endpoint, reference, is_urgent, times_checked, checked_at)
         select tenant, endpoint, $2, true, 1, now() from shiponce.reconciliations where tenant = $1 order by endpoint
         on conflict (reference, tenant, endpoint) do update
         set is_urgent = true, due_at = now(), times_checked = q.times_checked + 1, checked_at = now()
         where not q.is_urgent and (q.checked_at is null
             or q.checked_at + make_interval(secs => least($3::float8 * q.times_checked, $4)) <= now())",
        order.tenant.as_str(),
        order.reference.as_str(),
        gap.as_secs_f64(),
        longest_gap.as_secs_f64()
    );
    Ok(hurried.execute(database).await?.rows_affected() > 0)
}

/// Whether any of the tenant's gateways has still to be asked what [`hurry`] wanted to know.
async fn is_urgent(database: &Database, order: &OrderKey) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select exists (select from shiponce.questions where reference = $2 and tenant = $1 and is_urgent)
               as "is_urgent!""#,
        order.tenant.as_str(),
        order.reference.as_str()
    );
    Ok(query.fetch_one(database).await?)
}

async fn is_any_enrolled(database: &Database, tenant: &Tenant) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select exists (select from shiponce.reconciliations where tenant = $1) as "is_enrolled!""#,
        tenant.as_str()
    );
    Ok(query.fetch_one(database).await?)
}
