//! The counts behind `status` and the gauges: the problems, and the backlog that is no problem yet.
//!
//! A count that is a kind of problem comes from that kind's definition, and is `None` if it could not be taken.

use std::collections::BTreeMap;

use serde::Serialize;
use shiponce_postgres::{Database, Limits};
use utoipa::ToSchema;

use crate::{
    Result,
    problems::{self, Counts},
    queues::counts::{self as queue_counts, Queue},
};

/// A count of the backlog stops here, which keeps a scrape cheap.
pub(crate) const MAX_COUNT: i64 = 100_000;
const UNROUTED_ROWS_READ: i64 = 10_000;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Status {
    /// How many problems are on the list.
    pub problems: i64,
    #[serde(skip)]
    pub problem_counts: Counts,
    pub pending: i64,
    pub oldest_pending_seconds: f64,
    pub dead: Option<i64>,
    pub held: i64,
    pub waiting: i64,
    pub oldest_waiting_seconds: f64,
    pub unmatched: i64,
    pub errors: Option<i64>,
    pub open_reviews: Option<i64>,
    /// Conflicting deliveries in the last day.
    pub recent_conflicts: i64,
    /// Events that came again in the last hour, and have come more than five times in all.
    pub repeated_events: i64,
    pub oldest_transaction_seconds: f64,
    /// Captures that name an order that is not registered.
    pub unknown_order_payments: Option<i64>,
    /// Captures that name no order at all, except at an endpoint that is a shared account.
    pub no_order_payments: Option<i64>,
    /// Orders in parts that have had money for 30 days, and have shipped nothing.
    pub unshipped_parts: Option<i64>,
    /// `order.renewed` messages that no queue took.
    pub unrouted_renewals: i64,
    /// Like `oldest_waiting_seconds`, without others' payments on a shared account.
    pub oldest_own_waiting_seconds: f64,
    /// Orders that the shop has changed, whose judging has failed or is overdue.
    pub unjudged_orders: Option<i64>,
    /// Events with a conflict that no operator has acknowledged.
    pub open_conflicts: Option<i64>,
    /// Endpoints with a `dedupe` override and no old handler.
    pub refused_modes: Option<i64>,
    /// Paid orders of the old handler's that it is not known to have accepted.
    pub unaccepted_orders: Option<i64>,
    /// Captures that were found by asking in the last day, and whose webhook has still not come.
    pub payments_without_webhook: i64,
    /// Endpoints whose gateway could not be read in the last pass.
    pub failing_reconciliations: Option<i64>,
    /// How long the most overdue pass has been due.
    pub reconciler_behind_seconds: f64,
    /// Messages that a watched queue has not acknowledged in time.
    pub unacknowledged: i64,
    /// Messages that a consumer has given up on. `dead` counts something else: rows that the broker refuses.
    pub dead_letters: i64,
    /// Queues that have messages and no consumer.
    pub unconsumed_queues: i64,
    /// Messages that `deliver` has taken, and that have had no 2xx.
    pub undelivered: i64,
    pub queues: Vec<Queue>,
    /// Each type of message that no queue took, with its count among the newest 10,000 such.
    pub unrouted_types: BTreeMap<String, i64>,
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
        r#"select pending as "pending!", oldest_pending_seconds as "oldest_pending_seconds!", held as "held!",
                  waiting as "waiting!", oldest_waiting_seconds as "oldest_waiting_seconds!",
                  oldest_own_waiting_seconds as "oldest_own_waiting_seconds!", unmatched as "unmatched!",
                  recent_conflicts as "recent_conflicts!", repeated_events as "repeated_events!",
                  unrouted_renewals as "unrouted_renewals!", payments_without_webhook as "payments_without_webhook!",
                  reconciler_behind_seconds as "reconciler_behind_seconds!",
                  greatest(0, extract(epoch from now() - (
                      select min(xact_start) from pg_stat_activity
                      where datname = current_database() and backend_type = 'client backend'
                  )))::float8 as "oldest_transaction_seconds!"
           from shiponce.count_backlog($1, $2)"#,
        tenant,
        MAX_COUNT
    );
    let row = query.fetch_one(&mut tx).await?;
    tx.commit().await?;
    let queues = queue_counts::recorded(database, tenant).await?;
    let problems = problems::count(database, tenant).await?;
    let total = |count: fn(&Queue) -> i64| queues.iter().map(count).sum();
    Ok(Status {
        pending: row.pending,
        oldest_pending_seconds: row.oldest_pending_seconds,
        dead: problems.found("refused_message"),
        held: row.held,
        waiting: row.waiting,
        oldest_waiting_seconds: row.oldest_waiting_seconds,
        unmatched: row.unmatched,
        errors: problems.found("receipt_error"),
        open_reviews: problems.found("review"),
        recent_conflicts: row.recent_conflicts,
        repeated_events: row.repeated_events,
        oldest_transaction_seconds: row.oldest_transaction_seconds,
        unknown_order_payments: problems.found("unknown_order"),
        no_order_payments: problems.found("no_order"),
        unshipped_parts: problems.found("unshipped_parts"),
        unrouted_renewals: row.unrouted_renewals,
        oldest_own_waiting_seconds: row.oldest_own_waiting_seconds,
        unjudged_orders: problems.found("unjudged_order"),
        open_conflicts: problems.found("conflict"),
        refused_modes: problems.found("refused_mode"),
        unaccepted_orders: problems.found("unaccepted_order"),
        payments_without_webhook: row.payments_without_webhook,
        failing_reconciliations: problems
            .found("gateway_unreadable")
            .zip(problems.found("key_refused"))
            .map(|(unreadable, refused)| unreadable + refused),
        reconciler_behind_seconds: row.reconciler_behind_seconds,
        unacknowledged: total(|queue| queue.unacknowledged),
        dead_letters: total(|queue| queue.dead_letters),
        unconsumed_queues: total(|queue| queue.lacks_consumer().into()),
        undelivered: total(|queue| queue.undelivered),
        queues,
        unrouted_types: BTreeMap::new(),
        problems: problems.total(),
        problem_counts: problems,
    })
}

/// How many of the newest `limit` unrouted rows each type has.
pub(crate) async fn unrouted_types(
    database: &Database,
    tenant: Option<&str>,
    limit: i64,
) -> shiponce_postgres::Result<Vec<(String, i64)>> {
    let query = sqlx::query!(
        r#"select event_type as "event_type!", count(*) as "count!" from (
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
