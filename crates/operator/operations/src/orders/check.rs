//! The call for a thank-you page: have the gateways asked about an order, and wait for its payment.
//!
//! A reconciler does the asking. All who wait for one order share a [`Poller`], so their number
//! changes neither how often Postgres is read nor how often a gateway is asked.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use serde::Serialize;
use shiponce_domain::{OrderKey, OrderStatus};
use shiponce_postgres::{Database, DatabaseError, Limits};
use tokio::time::{Instant, sleep, timeout_at};
use utoipa::ToSchema;

use super::{
    Order,
    answers::{self, AnswerState, GatewayAnswer},
    record,
};
use crate::{Actor, Result, orders};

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

/// How long a call goes on waiting for the gateways' answers once the order has changed.
const LAST_ANSWERS: Duration = Duration::from_millis(500);

/// An order, and what each of its tenant's gateways has said of it.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Checked {
    #[serde(flatten)]
    pub order: Order,
    pub gateways: Vec<GatewayAnswer>,
}

/// Whom a check is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asker {
    /// A buyer does not wait for answers about an order that is paid.
    Buyer,
    Operator,
}

/// How a question is put.
#[derive(Clone, Copy)]
struct Question {
    /// It is not put if the last was this long ago, times the checks so far.
    gap: Duration,
    is_thorough: bool,
}

impl Checked {
    async fn load(database: &Database, key: &OrderKey) -> Result<Self> {
        // In this order, so that the order shows whatever an answer has brought.
        let gateways = answers::load(database, key).await?;
        Ok(Self {
            order: orders::get(database, key).await?,
            gateways,
        })
    }

    fn awaits_answer(&self) -> bool {
        self.gateways
            .iter()
            .any(|gateway| gateway.state == AnswerState::Waiting)
    }
}

#[derive(Default)]
pub struct Checks(Mutex<HashMap<OrderKey, Weak<SharedPoller>>>);

type SharedPoller = tokio::sync::Mutex<Poller>;

/// What all the callers who wait for one order share.
#[derive(Default)]
struct Poller {
    /// The order, and when it was read.
    seen: Option<(Checked, Instant)>,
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

/// An operator's question, which is put whatever the order's status, and is on the record. Returns once every
/// gateway has answered, or after `wait`.
pub async fn ask(
    database: &Database,
    key: &OrderKey,
    wait: Duration,
    actor: &Actor,
) -> Result<Checked> {
    let deadline = Instant::now() + wait;
    let mut tx = database.begin(Limits::BRIEF).await?;
    record(&mut tx, key, "orders.ask", actor).await?;
    tx.commit().await?;
    hurry(
        database,
        key,
        Question {
            gap: Duration::ZERO,
            is_thorough: true,
        },
    )
    .await?;
    loop {
        let checked = Checked::load(database, key).await?;
        if !checked.awaits_answer() || Instant::now() > deadline {
            return Ok(checked);
        }
        sleep(LOOK_EVERY).await;
    }
}

impl Checks {
    /// Returns as soon as the order is paid or otherwise changes its status, and at the latest after `wait`.
    /// For an order that is paid already, an operator's call returns once the gateways have answered.
    pub async fn check(
        &self,
        database: &Database,
        key: &OrderKey,
        wait: Duration,
        asker: Asker,
    ) -> Result<Checked> {
        let came_at = Instant::now();
        let deadline = came_at + wait.min(LONGEST_WAIT);
        let (poller, has_room) = self.poller(key);
        let look = async || {
            poller
                .lock()
                .await
                .look(database, key, came_at, asker)
                .await
        };
        let first = timeout_at(came_at + FIRST_LOOK_DEADLINE, look()).await;
        let mut checked = first
            .map_err(|_| DatabaseError::GaveUp("Postgres did not answer in time".to_owned()))??;
        let first_status = checked.order.status;
        let was_open = may_yet_be_paid(&checked.order);
        let mut wait_while = async |deadline, goes_on: &(dyn Fn(&Checked) -> bool + Sync)| {
            let waiting = async {
                while goes_on(&checked) && has_room {
                    sleep(LOOK_EVERY).await;
                    // What was last read is a true answer, if Postgres has gone meanwhile.
                    if let Ok(newer) = look().await {
                        checked = newer;
                    }
                }
            };
            let _ = timeout_at(deadline, waiting).await;
        };
        if was_open {
            wait_while(deadline, &|now| {
                may_yet_be_paid(&now.order) && now.order.status == first_status
            })
            .await;
            wait_while(
                deadline.min(Instant::now() + LAST_ANSWERS),
                &Checked::awaits_answer,
            )
            .await;
        } else if asker == Asker::Operator {
            wait_while(deadline, &Checked::awaits_answer).await;
        }
        Ok(checked)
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
        asker: Asker,
    ) -> Result<Checked> {
        if let Some((checked, seen_at)) = &self.seen
            && *seen_at >= came_at
            && seen_at.elapsed() < LOOK_EVERY
        {
            return Ok(checked.clone());
        }
        let now = Instant::now();
        let mut checked = Checked::load(database, key).await?;
        let is_owed = self
            .asked_at
            .is_none_or(|asked_at| asked_at + SAME_MOMENT < came_at);
        let question = match (may_yet_be_paid(&checked.order), asker) {
            (true, _) => Question {
                gap: GAP,
                is_thorough: false,
            },
            (false, Asker::Buyer) => Question {
                gap: LONGEST_GAP,
                is_thorough: false,
            },
            (false, Asker::Operator) => Question {
                gap: Duration::ZERO,
                is_thorough: true,
            },
        };
        if is_owed && hurry(database, key, question).await? {
            self.asked_at = Some(now);
            checked.gateways = answers::load(database, key).await?;
        } else if is_owed && checked.awaits_answer() {
            // Another caller's question is as good.
            self.asked_at = Some(now).filter(|_| !may_yet_be_paid(&checked.order));
        }
        self.seen = Some((checked.clone(), now));
        Ok(checked)
    }
}

/// Has each of the tenant's gateways asked now, unless that was done too lately. Returns whether an answer is on its way.
async fn hurry(database: &Database, order: &OrderKey, question: Question) -> Result<bool> {
    // A paid order has no row between its questions, so its last answer says when it was asked about.
    let hurried = sqlx::query!(
        "insert into shiponce.questions as q (tenant, endpoint, reference, is_urgent, is_thorough, times_checked, checked_at)
         select tenant, endpoint, $2, true, $5, 1, now() from shiponce.reconciliations c
         where tenant = $1 and (
             exists (select from shiponce.questions k where (k.reference, k.tenant, k.endpoint) = ($2, $1, c.endpoint))
             or not exists (select from shiponce.answers a where (a.reference, a.tenant, a.endpoint) = ($2, $1, c.endpoint)
                                                             and a.answered_at > now() - make_interval(secs => $3)))
         order by endpoint
         on conflict (reference, tenant, endpoint) do update
         set is_urgent = true, is_thorough = $5, times_checked = q.times_checked + 1, checked_at = now(),
             due_at = case when q.is_urgent then q.due_at else now() end
         where case when q.is_urgent then $5 and not q.is_thorough
                    else q.checked_at is null
                      or q.checked_at + make_interval(secs => least($3::float8 * q.times_checked, $4)) <= now() end",
        order.tenant.as_str(),
        order.reference.as_str(),
        question.gap.as_secs_f64(),
        LONGEST_GAP.as_secs_f64(),
        question.is_thorough
    );
    Ok(hurried.execute(database).await?.rows_affected() > 0)
}
