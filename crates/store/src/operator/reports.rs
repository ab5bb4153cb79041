//! Counts and lists over a period of deliveries.

use serde::Serialize;
use shiponce_domain::Time;
use utoipa::ToSchema;

use crate::{Database, Result};

/// The longest list that a report holds.
pub const MAX_ROWS: i64 = 100_000;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Period {
    pub tenant: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub since: Time,
    #[schema(value_type = String, format = DateTime)]
    pub until: Time,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Traffic {
    pub tenant: String,
    pub endpoint: String,
    pub deliveries: i64,
    pub duplicates: i64,
    /// Duplicates as a share of deliveries, from 0 to 1.
    pub duplicate_rate: f64,
    pub conflicts: i64,
}

/// An event, with a count of those of its deliveries that the list is about.
#[derive(Debug, Serialize, ToSchema)]
pub struct CountedEvent {
    pub tenant: String,
    pub endpoint: String,
    pub event_id: String,
    pub event_type: String,
    pub reference: Option<String>,
    pub count: i64,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct RepeatedFact {
    pub tenant: String,
    pub gateway: String,
    pub payment_id: String,
    pub reference: Option<String>,
    pub fact: String,
    pub event_ids: Vec<String>,
    pub event_types: Vec<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct OrderlessPayment {
    pub tenant: String,
    pub gateway: String,
    pub payment_id: String,
    pub captured_minor: Option<i64>,
    pub currency: Option<String>,
}

/// Which deliveries to count, and how many make an event worth listing.
#[derive(Clone, Copy)]
pub enum Listed {
    DeliveredOverFiveTimes,
    AcceptedTwice,
    InConflict,
    InError,
}

pub async fn traffic(database: &Database, period: &Period) -> Result<Vec<Traffic>> {
    let traffic = sqlx::query_as!(
        Traffic,
        r#"select tenant, endpoint, count(*) as "deliveries!",
                  count(*) filter (where outcome = 'duplicate') as "duplicates!",
                  count(*) filter (where outcome = 'duplicate') / count(*)::float8 as "duplicate_rate!",
                  count(*) filter (where outcome = 'conflict') as "conflicts!"
           from shiponce.webhook_deliveries
           where ($1::text is null or tenant = $1) and received_at >= $2 and received_at < $3
           group by tenant, endpoint order by tenant, endpoint"#,
        period.tenant,
        period.since,
        period.until
    );
    Ok(traffic.fetch_all(database).await?)
}

pub async fn events(
    database: &Database,
    period: &Period,
    listed: Listed,
) -> Result<Vec<CountedEvent>> {
    let (counts, at_least) = match listed {
        Listed::DeliveredOverFiveTimes => ("all", 6_i64),
        Listed::AcceptedTwice => ("accepted", 2),
        Listed::InConflict => ("conflict", 1),
        Listed::InError => ("error", 1),
    };
    let events = sqlx::query_as!(
        CountedEvent,
        r#"select r.tenant, r.endpoint, r.event_id, r.event_type, r.reference, counted.count as "count!"
           from (select receipt_id, count(*) from shiponce.webhook_deliveries
                 where ($1::text is null or tenant = $1) and received_at >= $2 and received_at < $3
                   and case $4::text when 'accepted' then forward_status between 200 and 299
                                     when 'conflict' then outcome = 'conflict' else true end
                 -- Each endpoint has an old handler of its own.
                 group by receipt_id, case when $4 = 'accepted' then endpoint end having count(*) >= $5) counted
           join shiponce.webhook_receipts r on r.id = counted.receipt_id
           where $4 <> 'error' or r.outcome = 'error'
           order by counted.count desc, r.id limit $6"#,
        period.tenant,
        period.since,
        period.until,
        counts,
        at_least,
        MAX_ROWS
    );
    Ok(events.fetch_all(database).await?)
}

/// Facts that came under more than one event id.
pub async fn repeated_facts(database: &Database, period: &Period) -> Result<Vec<RepeatedFact>> {
    let facts = sqlx::query_as!(
        RepeatedFact,
        r#"select tenant, gateway, payment_id as "payment_id!", max(reference) as reference, fact as "fact!",
                  array_agg(event_id order by id) as "event_ids!", array_agg(event_type order by id) as "event_types!"
           from shiponce.webhook_receipts
           where payment_id is not null and fact not in ('pending', 'failed') and id in (
               select receipt_id from shiponce.webhook_deliveries
               where ($1::text is null or tenant = $1) and received_at >= $2 and received_at < $3)
           group by tenant, gateway, payment_id, fact having count(*) > 1 order by min(id) limit $4"#,
        period.tenant,
        period.since,
        period.until,
        MAX_ROWS
    );
    Ok(facts.fetch_all(database).await?)
}

/// Captures that found no order.
pub async fn orderless_payments(
    database: &Database,
    period: &Period,
) -> Result<Vec<OrderlessPayment>> {
    let payments = sqlx::query_as!(
        OrderlessPayment,
        "select tenant, gateway, payment_id, captured_minor, currency from shiponce.payments
         where reference is null and status = 'captured' and (tenant, gateway, payment_id) in (
             select tenant, gateway, payment_id from shiponce.webhook_receipts
             where outcome in ('waiting', 'unmatched')
               and ($1::text is null or tenant = $1) and received_at >= $2 and received_at < $3)
         order by updated_at limit $4",
        period.tenant,
        period.since,
        period.until,
        MAX_ROWS
    );
    Ok(payments.fetch_all(database).await?)
}
