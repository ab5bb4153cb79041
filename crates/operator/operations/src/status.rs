//! How things stand, and how they have gone: the figures behind `status`, the gauges and the charts.

use std::collections::BTreeMap;

use serde::Serialize;
use shiponce_domain::Time;
use shiponce_postgres::Database;
use utoipa::ToSchema;

use crate::{Result, convert, queries::health as rows};

const UNROUTED_ROWS_READ: i64 = 10_000;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Status {
    pub pending: i64,
    pub oldest_pending_seconds: f64,
    pub dead: i64,
    pub held: i64,
    pub waiting: i64,
    pub oldest_waiting_seconds: f64,
    pub unmatched: i64,
    pub errors: i64,
    pub open_reviews: i64,
    /// Conflicting deliveries in the last day.
    pub recent_conflicts: i64,
    /// Events that came again in the last hour, and have come more than five times in all.
    pub repeated_events: i64,
    pub oldest_transaction_seconds: f64,
    /// Captures that name an order that is not registered.
    pub unknown_order_payments: i64,
    /// Captures that name no order at all, except at an endpoint that is a shared account.
    pub no_order_payments: i64,
    /// Orders in parts that have had money for 30 days, and have shipped nothing.
    pub unshipped_parts: i64,
    /// `order.renewed` messages that no queue took.
    pub unrouted_renewals: i64,
    /// Like `oldest_waiting_seconds`, without others' payments on a shared account.
    pub oldest_own_waiting_seconds: f64,
    /// Orders that the shop has changed, whose judging has failed or is overdue.
    pub unjudged_orders: i64,
    /// Events with a conflict that no operator has acknowledged.
    pub open_conflicts: i64,
    /// Endpoints with a `dedupe` override and no old handler.
    pub refused_modes: i64,
    /// Paid orders of the old handler's that it is not known to have accepted.
    pub unaccepted_orders: i64,
    /// Captures that were found by asking in the last day, and whose webhook has still not come.
    pub payments_without_webhook: i64,
    /// Endpoints whose gateway could not be read in the last pass.
    pub failing_reconciliations: i64,
    /// How long the most overdue pass has been due.
    pub reconciler_behind_seconds: f64,
    /// Messages that a watched queue has not acknowledged in time.
    pub unacknowledged: i64,
    /// Messages in dead-letter queues. `dead` counts something else: rows that the broker refuses.
    pub dead_letters: i64,
    /// Queues that have messages and no consumer.
    pub unconsumed_queues: i64,
    /// Messages that `deliver` has taken, and that have had no 2xx.
    pub undelivered: i64,
    pub queues: Vec<Queue>,
    /// Each type of message that no queue took, with its count among the newest 10,000 such.
    pub unrouted_types: BTreeMap<String, i64>,
}

/// The broker's counts are as a relay last saw them, and 0 where one tenant is asked for.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Queue {
    pub name: String,
    pub messages: i64,
    pub consumers: i64,
    pub dead_letters: i64,
    pub unacknowledged: i64,
    pub undelivered: i64,
    pub oldest_undelivered_seconds: f64,
}

impl From<rows::Queue> for Queue {
    fn from(row: rows::Queue) -> Self {
        Self {
            name: row.name,
            messages: row.messages,
            consumers: row.consumers,
            dead_letters: row.dead_letters,
            unacknowledged: row.unacknowledged,
            undelivered: row.undelivered,
            oldest_undelivered_seconds: row.oldest_undelivered_seconds,
        }
    }
}

impl Queue {
    pub fn has_unfinished_messages(&self) -> bool {
        self.unacknowledged + self.undelivered > 0
    }

    pub fn lacks_consumer(&self) -> bool {
        self.messages > 0 && self.consumers == 0
    }
}

impl Status {
    fn new(row: rows::Status, queues: Vec<Queue>) -> Self {
        let total = |count: fn(&Queue) -> i64| queues.iter().map(count).sum();
        Self {
            pending: row.pending,
            oldest_pending_seconds: row.oldest_pending_seconds,
            dead: row.dead,
            held: row.held,
            waiting: row.waiting,
            oldest_waiting_seconds: row.oldest_waiting_seconds,
            unmatched: row.unmatched,
            errors: row.errors,
            open_reviews: row.open_reviews,
            recent_conflicts: row.recent_conflicts,
            repeated_events: row.repeated_events,
            oldest_transaction_seconds: row.oldest_transaction_seconds,
            unknown_order_payments: row.unknown_order_payments,
            no_order_payments: row.no_order_payments,
            unshipped_parts: row.unshipped_parts,
            unrouted_renewals: row.unrouted_renewals,
            oldest_own_waiting_seconds: row.oldest_own_waiting_seconds,
            unjudged_orders: row.unjudged_orders,
            open_conflicts: row.open_conflicts,
            refused_modes: row.refused_modes,
            unaccepted_orders: row.unaccepted_orders,
            payments_without_webhook: row.payments_without_webhook,
            failing_reconciliations: row.failing_reconciliations,
            reconciler_behind_seconds: row.reconciler_behind_seconds,
            unacknowledged: total(|queue| queue.unacknowledged),
            dead_letters: total(|queue| queue.dead_letters),
            unconsumed_queues: total(|queue| queue.lacks_consumer().into()),
            undelivered: total(|queue| queue.undelivered),
            queues,
            unrouted_types: BTreeMap::new(),
        }
    }
}

/// One stretch of time in the console's charts.
#[derive(Debug)]
pub struct Bucket {
    pub start: Time,
    pub deliveries: i64,
    pub duplicates: i64,
    /// Rows that were waiting for the relay at its end.
    pub backlog: i64,
}

impl From<rows::Bucket> for Bucket {
    fn from(row: rows::Bucket) -> Self {
        Self {
            start: row.start,
            deliveries: row.deliveries,
            duplicates: row.duplicates,
            backlog: row.backlog,
        }
    }
}

/// How far back the charts go.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub bucket_seconds: i32,
    pub buckets: i32,
}

/// The whole status, as the API and the command line give it.
pub async fn now(database: &Database, tenant: Option<&str>) -> Result<Status> {
    let mut status = counts(database, tenant).await?;
    if tenant.is_some() {
        // Another tenant's queue is not this one's to know of.
        status.queues.retain(Queue::has_unfinished_messages);
    }
    let unrouted = rows::unrouted_types(database, tenant, UNROUTED_ROWS_READ).await?;
    status.unrouted_types = unrouted.into_iter().collect();
    Ok(status)
}

/// The same counts as [`now`], for a caller that picks what to show. `unrouted_types` is not read,
/// and `queues` lists every queue, even for one tenant.
pub async fn counts(database: &Database, tenant: Option<&str>) -> Result<Status> {
    let row = rows::status(database, tenant).await?;
    Ok(Status::new(row, queues(database, tenant).await?))
}

pub async fn queues(database: &Database, tenant: Option<&str>) -> Result<Vec<Queue>> {
    Ok(convert(rows::queues(database, tenant).await?))
}

/// Oldest first.
pub async fn history(database: &Database, tenant: Option<&str>, span: Span) -> Result<Vec<Bucket>> {
    Ok(convert(
        rows::buckets(database, tenant, span.bucket_seconds, span.buckets).await?,
    ))
}
