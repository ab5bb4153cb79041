//! How things stand. Each figure comes from a partial index, so none grows with the rows kept.

use shiponce_domain::{EventType, PublishFailure, Tenant, Time};
use shiponce_postgres::{Database, Limits, Result};

/// Counting stops here, which keeps a scrape cheap.
pub const MAX_COUNT: i64 = 1_000_000;

#[derive(Clone, Debug)]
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

pub struct Server {
    pub now: Time,
    pub version: String,
    pub is_standby: bool,
    pub fsync: String,
    pub synchronous_commit: String,
}

pub struct OpenTransaction {
    pub pid: i32,
    pub application: String,
    pub seconds: f64,
}

/// The two halves of a routing key.
pub struct Route {
    pub tenant: Tenant,
    pub event_type: EventType,
}

impl Route {
    pub fn key(&self) -> String {
        format!("{}.{}", self.tenant, self.event_type)
    }
}

pub async fn status(database: &Database, tenant: Option<&str>) -> Result<Status> {
    let mut tx = database
        .begin(Limits {
            pins_plans: true,
            ..Limits::PATIENT
        })
        .await?;
    let status = sqlx::query_as!(
        Status,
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
    let status = status.fetch_one(&mut tx).await?;
    tx.commit().await?;
    Ok(status)
}

/// The last `count` stretches of `seconds` each. The backlog is worked out from the rows' own times.
///
/// The unfinished states are spelled out, because Postgres matches a partial index by its text.
pub async fn buckets(
    database: &Database,
    tenant: Option<&str>,
    seconds: i32,
    count: i32,
) -> Result<Vec<Bucket>> {
    let buckets = sqlx::query_as!(
        Bucket,
        r#"with span as not materialized (
               select step, date_bin(step, now(), 'epoch') - step * ($2::int - 1) as first
               from (select interval '1 second' * $1::int as step) s
           ), traffic as (
               select date_bin(step, received_at, first) as start, count(*) as deliveries,
                      count(*) filter (where outcome = 'duplicate') as duplicates
               from span, shiponce.webhook_deliveries
               where received_at >= first and ($3::text is null or tenant = $3) group by 1
           ), steps as (
               select greatest(first, date_bin(step, at, first)) as start, sum(change) as change
               from span, lateral (
                   select queued_at as at, 1 as change from shiponce.fulfilment_outbox
                   where state in ('pending', 'dead', 'held') and ($3 is null or tenant = $3)
                   union all select at, change from shiponce.fulfilment_outbox,
                       lateral (values (queued_at, 1), (published_at, -1)) v(at, change)
                   where published_at >= first and state = 'published' and ($3 is null or tenant = $3)) changes
               group by 1
           )
           select start as "start!", coalesce(deliveries, 0) as "deliveries!", coalesce(duplicates, 0) as "duplicates!",
                  (sum(coalesce(change, 0)) over (order by start))::bigint as "backlog!"
           from (select generate_series(first, now(), step) as start from span) starts
           left join traffic using (start) left join steps using (start) order by start"#,
        seconds,
        count,
        tenant
    );
    Ok(buckets.fetch_all(database).await?)
}

pub async fn server(database: &Database) -> Result<Server> {
    let server = sqlx::query_as!(
        Server,
        r#"select clock_timestamp() as "now!", current_setting('server_version') as "version!",
                  pg_is_in_recovery() as "is_standby!", current_setting('fsync') as "fsync!",
                  current_setting('synchronous_commit') as "synchronous_commit!""#
    );
    Ok(server.fetch_one(database).await?)
}

pub async fn transactions_older_than(
    database: &Database,
    seconds: f64,
) -> Result<Vec<OpenTransaction>> {
    let open = sqlx::query_as!(
        OpenTransaction,
        r#"select pid as "pid!", coalesce(application_name, '') as "application!",
                  extract(epoch from now() - xact_start)::float8 as "seconds!"
           from pg_stat_activity
           where datname = current_database() and backend_type = 'client backend'
             and xact_start < now() - make_interval(secs => $1)
           order by xact_start limit 5"#,
        seconds
    );
    Ok(open.fetch_all(database).await?)
}

/// The routing keys of the newest rows, and of those that the broker has sent back.
pub async fn routes_in_use(database: &Database) -> Result<Vec<Route>> {
    let keys = sqlx::query!(
        r#"select tenant as "tenant!", event_type as "event_type!" from (
               (select tenant, event_type from shiponce.fulfilment_outbox order by id desc limit 10000)
               union (select tenant, event_type from shiponce.fulfilment_outbox
                      where state = 'pending' and due_at > queued_at limit 10000)) recent
           order by 1, 2 limit 200"#
    );
    let rows = keys.fetch_all(database).await?;
    rows.into_iter()
        .map(|row| {
            Ok(Route {
                tenant: row.tenant.parse()?,
                event_type: row.event_type.parse()?,
            })
        })
        .collect()
}

/// How many of the newest `limit` unrouted rows each type has.
pub async fn unrouted_types(
    database: &Database,
    tenant: Option<&str>,
    limit: i64,
) -> Result<Vec<(String, i64)>> {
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

/// The routing keys of pending rows that the broker has sent back for want of a queue.
pub async fn returned_routing_keys(database: &Database) -> Result<Vec<String>> {
    let failures = sqlx::query!(
        r#"select distinct tenant || '.' || event_type as "key!", last_error as "last_error!"
           from shiponce.fulfilment_outbox
           where state = 'pending' and due_at > queued_at and last_error is not null
           order by 1, 2 limit 10000"#
    );
    let failures = failures.fetch_all(database).await?;
    Ok(failures
        .into_iter()
        .filter(|row| PublishFailure::is_no_queue(&row.last_error, &row.key))
        .map(|row| row.key)
        .collect())
}

/// What a queue holds, as a relay last saw it, and what is open of it in Postgres.
pub struct Queue {
    pub name: String,
    pub messages: i64,
    pub consumers: i64,
    pub dead_letters: i64,
    pub unacknowledged: i64,
    pub undelivered: i64,
    pub oldest_undelivered_seconds: f64,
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
