//! Deliveries and the backlog over time, for the console's charts.

use shiponce_domain::Time;
use shiponce_postgres::Database;

use crate::Result;

/// One stretch of time in the console's charts.
#[derive(Debug)]
pub struct Bucket {
    pub start: Time,
    pub deliveries: i64,
    pub duplicates: i64,
    /// Rows that were waiting for the relay at its end.
    pub backlog: i64,
}

/// How far back the charts go.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub bucket_seconds: i32,
    pub buckets: i32,
}

/// The span's buckets, oldest first. The backlog is worked out from the rows' own times.
pub async fn buckets(database: &Database, tenant: Option<&str>, span: Span) -> Result<Vec<Bucket>> {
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
                   select queued_at as at, 1 as change from shiponce.unsent_messages
                   where queued_at <= now() and ($3 is null or tenant = $3)
                   union all select at, change from shiponce.fulfilment_outbox,
                       lateral (values (queued_at, 1), (published_at, -1)) v(at, change)
                   where published_at >= first and state = 'published' and ($3 is null or tenant = $3)) changes
               group by 1
           )
           select start as "start!", coalesce(deliveries, 0) as "deliveries!", coalesce(duplicates, 0) as "duplicates!",
                  (sum(coalesce(change, 0)) over (order by start))::bigint as "backlog!"
           from (select generate_series(first, now(), step) as start from span) starts
           left join traffic using (start) left join steps using (start) order by start"#,
        span.bucket_seconds,
        span.buckets,
        tenant
    );
    Ok(buckets.fetch_all(database).await?)
}
