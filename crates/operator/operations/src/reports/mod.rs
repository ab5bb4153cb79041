//! Counts and lists over a period. This file has what the reports share.

pub mod compressed;
pub mod duplicates;
pub mod money;
pub mod shadow;
pub mod signature_failures;
pub mod spreadsheet;
pub mod verdict;

use chrono::{Months, NaiveDate, NaiveTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use shiponce_domain::{EndpointName, EventId, GatewayEventType, Reference, Tenant, Time};
use shiponce_postgres::Database;
use sqlx::{
    Postgres,
    postgres::{PgArguments, PgRow},
    query::Map,
};
use utoipa::ToSchema;

use self::compressed::CompressedList;
use crate::{OperationError, Result};

/// The longest list that a report holds.
const MAX_ROWS: i64 = 100_000;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Period {
    pub tenant: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub since: Time,
    #[schema(value_type = String, format = DateTime)]
    pub until: Time,
}

impl Period {
    /// The period from `since` to `until`. With no `since`, it is a week long.
    pub fn ending(until: Time, since: Option<Time>, tenant: Option<String>) -> Self {
        Self {
            tenant,
            since: since.unwrap_or(until - TimeDelta::days(7)),
            until,
        }
    }

    /// A calendar month in UTC, written YYYY-MM. By default it is this one.
    fn month(month: Option<&str>, tenant: Option<String>) -> Result<Self> {
        let this_month = Utc::now().format("%Y-%m").to_string();
        let month = month.unwrap_or(&this_month);
        let invalid = || OperationError::Invalid(format!("the month {month:?} is not YYYY-MM"));
        if month.len() != "YYYY-MM".len() {
            return Err(invalid());
        }
        let first =
            NaiveDate::parse_from_str(&format!("{month}-01"), "%Y-%m-%d").map_err(|_| invalid())?;
        let since = first.and_time(NaiveTime::MIN).and_utc();
        Ok(Self {
            tenant,
            since,
            until: since + Months::new(1),
        })
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Traffic {
    #[schema(value_type = String)]
    pub tenant: Tenant,
    #[schema(value_type = String)]
    pub endpoint: EndpointName,
    pub deliveries: i64,
    pub duplicates: i64,
    /// Duplicates as a share of deliveries, from 0 to 1.
    pub duplicate_rate: f64,
    pub conflicts: i64,
}

/// An event, with a count of those of its deliveries that the list is about.
#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
pub struct CountedEvent {
    #[schema(value_type = String)]
    pub tenant: Tenant,
    #[schema(value_type = String)]
    pub endpoint: EndpointName,
    #[schema(value_type = String)]
    pub event_id: EventId,
    #[schema(value_type = String)]
    pub event_type: GatewayEventType,
    #[schema(value_type = Option<String>)]
    pub reference: Option<Reference>,
    pub count: i64,
}

/// Which deliveries to count, and how many make an event worth listing.
#[derive(Clone, Copy)]
enum Listed {
    DeliveredOverFiveTimes,
    AcceptedTwice,
    InConflict,
    InError,
}

async fn traffic(database: &Database, period: &Period) -> Result<Vec<Traffic>> {
    let traffic = sqlx::query_as!(
        Traffic,
        r#"select tenant as "tenant: Tenant", endpoint as "endpoint: EndpointName", count(*) as "deliveries!",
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

async fn events(
    database: &Database,
    period: &Period,
    listed: Listed,
) -> Result<CompressedList<CountedEvent>> {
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
    let events = sqlx::query_as!(
        CountedEvent,
        r#"select r.tenant as "tenant: Tenant", r.endpoint as "endpoint: EndpointName", r.event_id as "event_id: EventId",
                  r.event_type as "event_type: GatewayEventType", r.reference as "reference: Reference",
                  counted.count as "count!"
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
    collect(database, events).await
}

/// Compresses a query's rows as they come, so that the plain list is never in memory.
async fn collect<T: Clone + Serialize + DeserializeOwned + Send + Unpin>(
    database: &Database,
    query: Map<'_, Postgres, impl FnMut(PgRow) -> sqlx::Result<T> + Send, PgArguments>,
) -> Result<CompressedList<T>> {
    let mut rows = CompressedList::default();
    let reading = database.for_each(query, |row| {
        rows.push(row);
        Ok(())
    });
    reading.await?;
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_month_ends_where_the_next_begins() {
        let period = Period::month(Some("2025-12"), None).unwrap();
        assert_eq!(period.since.to_rfc3339(), "2025-12-01T00:00:00+00:00");
        assert_eq!(period.until.to_rfc3339(), "2026-01-01T00:00:00+00:00");
    }

    #[test]
    fn a_month_has_one_spelling() {
        for month in ["2025-1", "2025-13", "25-01", "2025-01-01", ""] {
            assert!(Period::month(Some(month), None).is_err(), "{month}");
        }
    }
}
