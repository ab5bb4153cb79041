//! The counts behind `status` and the gauges. Each comes from a partial index, so its cost does not
//! grow with the rows kept.

use std::collections::BTreeMap;

use serde::Serialize;
use shiponce_postgres::{Database, Limits};
use utoipa::ToSchema;

use crate::Result;

/// Counting stops here, which keeps a scrape cheap.
pub(crate) const MAX_COUNT: i64 = 1_000_000;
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

impl Queue {
    pub fn has_unfinished_messages(&self) -> bool {
        self.unacknowledged + self.undelivered > 0
    }

    pub fn lacks_consumer(&self) -> bool {
        self.messages > 0 && self.consumers == 0
    }
}

/// The whole status, as the API and the command line give it.
pub async fn now(database: &Database, tenant: Option<&str>) -> Result<Status> {
    let mut status = counts(database, tenant).await?;
    if tenant.is_some() {
        // Another tenant's queue is not this one's to know of.
        status.queues.retain(Queue::has_unfinished_messages);
    }
    let unrouted = unrouted_types(database, tenant, UNROUTED_ROWS_READ).await?;
    status.unrouted_types = unrouted.into_iter().collect();
    Ok(status)
}

/// The same counts as [`now`], for a caller that picks what to show. `unrouted_types` is not read,
/// and `queues` lists every queue, even for one tenant.
pub async fn counts(database: &Database, tenant: Option<&str>) -> Result<Status> {
    let mut tx = database
        .begin(Limits {
            pins_plans: true,
            ..Limits::PATIENT
        })
        .await?;
    let query = sqlx::query!(
        r#"with outbox as not materialized (select * from shiponce.fulfilment_outbox where $1::text is null or tenant = $1),
                receipts as not materialized (
                    select outcome, received_at from shiponce.webhook_receipts where $1 is null or tenant = $1),
                deliveries as not materialized (select receipt_id, outcome, received_at
                    from shiponce.webhook_deliveries where $1 is null or tenant = $1)
           select
             (select count(*) from (select from outbox where state = 'pending' order by due_at limit $2) s) as "pending!",
             greatest(0, extract(epoch from now() - least(
                 (select min(due_at) from outbox where state = 'pending'),
                 (select min(queued_at) from outbox where state = 'pending' and due_at > queued_at)
             )))::float8 as "oldest_pending_seconds!",
             (select count(*) from (select from outbox where state = 'dead' order by id limit $2) s) as "dead!",
             (select count(*) from (select from outbox where state = 'held' limit $2) s) as "held!",
             (select count(*) from (select from receipts where outcome = 'waiting' limit $2) s) as "waiting!",
             greatest(0, extract(epoch from now() - (select min(received_at) from receipts where outcome = 'waiting')
             ))::float8 as "oldest_waiting_seconds!",
             (select count(*) from (select from receipts where outcome = 'unmatched' limit $2) s) as "unmatched!",
             (select count(*) from (select from receipts where outcome = 'error' limit $2) s) as "errors!",
             (select count(*) from shiponce.reviews where resolution is null and ($1 is null or tenant = $1))
                 as "open_reviews!",
             (select count(*) from (select from deliveries
                 where outcome = 'conflict' and received_at > now() - interval '1 day' limit $2) s) as "recent_conflicts!",
             (select count(*) from (select distinct receipt_id from (
                      select receipt_id from deliveries where outcome = 'duplicate'
                        and received_at > now() - interval '1 hour' order by received_at desc limit 5000) s) again
              where exists (select from shiponce.webhook_deliveries d where d.receipt_id = again.receipt_id offset 5))
                 as "repeated_events!",
             greatest(0, extract(epoch from now() - (
                 select min(xact_start) from pg_stat_activity
                 where datname = current_database() and backend_type = 'client backend'
             )))::float8 as "oldest_transaction_seconds!",
             unknown_order_payments as "unknown_order_payments!",
             no_order_payments as "no_order_payments!",
             unshipped_parts as "unshipped_parts!",
             unrouted_renewals as "unrouted_renewals!",
             oldest_own_waiting_seconds as "oldest_own_waiting_seconds!",
             unjudged_orders as "unjudged_orders!",
             open_conflicts as "open_conflicts!",
             refused_modes as "refused_modes!",
             unaccepted_orders as "unaccepted_orders!",
             payments_without_webhook as "payments_without_webhook!",
             failing_reconciliations as "failing_reconciliations!",
             reconciler_behind_seconds as "reconciler_behind_seconds!"
           from shiponce.count_resting_money($1, $2), shiponce.count_stalled($1, $2), shiponce.count_reconciling($1, $2)"#,
        tenant,
        MAX_COUNT
    );
    let row = query.fetch_one(&mut tx).await?;
    tx.commit().await?;
    let queues = queues(database, tenant).await?;
    let total = |count: fn(&Queue) -> i64| queues.iter().map(count).sum();
    Ok(Status {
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
    })
}

pub async fn queues(database: &Database, tenant: Option<&str>) -> Result<Vec<Queue>> {
    let queues = sqlx::query_as!(
        Queue,
        r#"select name as "name!", messages as "messages!", consumers as "consumers!", dead_letters as "dead_letters!",
                  unacknowledged as "unacknowledged!", undelivered as "undelivered!",
                  oldest_undelivered_seconds as "oldest_undelivered_seconds!"
           from shiponce.count_queues($1, $2)"#,
        tenant,
        MAX_COUNT
    );
    Ok(queues.fetch_all(database).await?)
}

/// How many of the newest `limit` unrouted rows each type has.
pub(crate) async fn unrouted_types(
    database: &Database,
    tenant: Option<&str>,
    limit: i64,
) -> shiponce_postgres::Result<Vec<(String, i64)>> {
    let query = sqlx::query!(
        r#"select event_type, count(*) as "count!" from (
               select event_type from shiponce.fulfilment_outbox
               where state = 'unrouted' and ($1::text is null or tenant = $1) order by id desc limit $2) newest
           group by 1 order by 1"#,
        tenant,
        limit
    );
    let rows = query.fetch_all(database).await?;
    Ok(rows
        .into_iter()
        .map(|row| (row.event_type, row.count))
        .collect())
}
