//! Counts and lists over a period of deliveries.

use shiponce_domain::{
    EndpointName, EventId, GatewayEventType, GatewayName, PaymentId, Reference, Tenant, Time,
};
use shiponce_postgres::{
    Database, Result,
    columns::{parse_each, parse_optional},
};

/// The longest list that a report holds.
pub const MAX_ROWS: i64 = 100_000;

#[derive(Clone, Debug)]
pub struct Period {
    pub tenant: Option<String>,
    pub since: Time,
    pub until: Time,
}

#[derive(Debug)]
pub struct Traffic {
    pub tenant: Tenant,
    pub endpoint: EndpointName,
    pub deliveries: i64,
    pub duplicates: i64,
    /// Duplicates as a share of deliveries, from 0 to 1.
    pub duplicate_rate: f64,
    pub conflicts: i64,
}

/// An event, with a count of those of its deliveries that the list is about.
#[derive(Debug)]
pub struct CountedEvent {
    pub tenant: Tenant,
    pub endpoint: EndpointName,
    pub event_id: EventId,
    pub event_type: GatewayEventType,
    pub reference: Option<Reference>,
    pub count: i64,
}

#[derive(Debug)]
pub struct RepeatedFact {
    pub tenant: Tenant,
    pub gateway: GatewayName,
    pub payment_id: PaymentId,
    pub reference: Option<Reference>,
    pub fact: String,
    pub event_ids: Vec<EventId>,
    pub event_types: Vec<GatewayEventType>,
}

#[derive(Debug)]
pub struct OrderlessPayment {
    pub tenant: Tenant,
    pub gateway: GatewayName,
    pub payment_id: PaymentId,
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
    let traffic = sqlx::query!(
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
    let rows = traffic.fetch_all(database).await?;
    rows.into_iter()
        .map(|row| {
            Ok(Traffic {
                tenant: row.tenant.parse()?,
                endpoint: row.endpoint.parse()?,
                deliveries: row.deliveries,
                duplicates: row.duplicates,
                duplicate_rate: row.duplicate_rate,
                conflicts: row.conflicts,
            })
        })
        .collect()
}

pub async fn events(
    database: &Database,
    period: &Period,
    listed: Listed,
    mut each: impl FnMut(CountedEvent),
) -> Result<()> {
    let counts = match listed {
        Listed::DeliveredOverFiveTimes => "all",
        Listed::AcceptedTwice => "accepted",
        Listed::InConflict => "conflict",
        Listed::InError => "error",
    };
    let at_least: i64 = match listed {
        Listed::DeliveredOverFiveTimes => 6,
        Listed::AcceptedTwice => 2,
        Listed::InConflict | Listed::InError => 1,
    };
    let events = sqlx::query!(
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
    let reading = database.for_each(events, |row| {
        each(CountedEvent {
            tenant: row.tenant.parse()?,
            endpoint: row.endpoint.parse()?,
            event_id: row.event_id.parse()?,
            event_type: row.event_type.parse()?,
            reference: parse_optional(row.reference)?,
            count: row.count,
        });
        Ok(())
    });
    reading.await
}

/// Facts that came under more than one event id.
pub async fn repeated_facts(
    database: &Database,
    period: &Period,
    mut each: impl FnMut(RepeatedFact),
) -> Result<()> {
    let facts = sqlx::query!(
        r#"select tenant, gateway, payment_id as "payment_id!", max(reference) as reference, fact as "fact!",
                  array_agg(event_id order by id) as "event_ids!", array_agg(event_type order by id) as "event_types!"
           from shiponce.webhook_receipts
           where source = 'webhook' and payment_id is not null and fact not in ('pending', 'failed') and id in (
               select receipt_id from shiponce.webhook_deliveries
               where ($1::text is null or tenant = $1) and received_at >= $2 and received_at < $3)
           group by tenant, gateway, payment_id, fact having count(*) > 1 order by min(id) limit $4"#,
        period.tenant,
        period.since,
        period.until,
        MAX_ROWS
    );
    let reading = database.for_each(facts, |row| {
        each(RepeatedFact {
            tenant: row.tenant.parse()?,
            gateway: row.gateway.parse()?,
            payment_id: row.payment_id.parse()?,
            reference: parse_optional(row.reference)?,
            fact: row.fact,
            event_ids: parse_each(&row.event_ids)?,
            event_types: parse_each(&row.event_types)?,
        });
        Ok(())
    });
    reading.await
}

/// Captures that found no order.
pub async fn orderless_payments(
    database: &Database,
    period: &Period,
    mut each: impl FnMut(OrderlessPayment),
) -> Result<()> {
    let payments = sqlx::query!(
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
    let reading = database.for_each(payments, |row| {
        each(OrderlessPayment {
            tenant: row.tenant.parse()?,
            gateway: row.gateway.parse()?,
            payment_id: row.payment_id.parse()?,
            captured_minor: row.captured_minor,
            currency: row.currency,
        });
        Ok(())
    });
    reading.await
}
