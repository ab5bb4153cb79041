//! The monthly report of duplicates, and the parts that the shadow report shares with it.

use chrono::{Months, NaiveDate, NaiveTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use shiponce_domain::{EndpointName, EventId, GatewayEventType, Reference, Tenant, Time};
use shiponce_postgres::Database;
use utoipa::ToSchema;

use crate::{
    OperationError, Packed, Result, convert,
    queries::{reports as rows, reports::Listed},
};

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Period {
    pub tenant: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub since: Time,
    #[schema(value_type = String, format = DateTime)]
    pub until: Time,
}

impl Period {
    /// With no `since`, the week before `until`.
    pub fn ending(until: Time, since: Option<Time>, tenant: Option<String>) -> Self {
        Self {
            tenant,
            since: since.unwrap_or(until - TimeDelta::days(7)),
            until,
        }
    }

    /// A calendar month in UTC, written YYYY-MM.
    fn month(month: &str, tenant: Option<String>) -> Result<Self> {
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

    pub(crate) fn filter(&self) -> rows::Period {
        rows::Period {
            tenant: self.tenant.clone(),
            since: self.since,
            until: self.until,
        }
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

impl From<rows::Traffic> for Traffic {
    fn from(row: rows::Traffic) -> Self {
        Self {
            tenant: row.tenant,
            endpoint: row.endpoint,
            deliveries: row.deliveries,
            duplicates: row.duplicates,
            duplicate_rate: row.duplicate_rate,
            conflicts: row.conflicts,
        }
    }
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

impl From<rows::CountedEvent> for CountedEvent {
    fn from(row: rows::CountedEvent) -> Self {
        Self {
            tenant: row.tenant,
            endpoint: row.endpoint,
            event_id: row.event_id,
            event_type: row.event_type,
            reference: row.reference,
            count: row.count,
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct DuplicatesReport {
    pub period: Period,
    pub endpoints: Vec<Traffic>,
    #[schema(value_type = Vec<CountedEvent>)]
    pub delivered_over_five_times: Packed<CountedEvent>,
}

/// For a calendar month in UTC, by default this one.
pub async fn duplicates(
    database: &Database,
    tenant: Option<String>,
    month: Option<&str>,
) -> Result<DuplicatesReport> {
    let this_month = Utc::now().format("%Y-%m").to_string();
    let period = Period::month(month.unwrap_or(&this_month), tenant)?;
    let filter = period.filter();
    let endpoints = rows::traffic(database, &filter).await?;
    let events = events(database, &filter, Listed::DeliveredOverFiveTimes).await?;
    Ok(DuplicatesReport {
        period,
        endpoints: convert(endpoints),
        delivered_over_five_times: events,
    })
}

pub(crate) async fn events(
    database: &Database,
    period: &rows::Period,
    listed: Listed,
) -> Result<Packed<CountedEvent>> {
    let mut events = Packed::default();
    rows::events(database, period, listed, |event| events.push(event)).await?;
    Ok(events)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_month_ends_where_the_next_begins() {
        let period = Period::month("2025-12", None).unwrap();
        assert_eq!(period.since.to_rfc3339(), "2025-12-01T00:00:00+00:00");
        assert_eq!(period.until.to_rfc3339(), "2026-01-01T00:00:00+00:00");
    }

    #[test]
    fn a_month_has_one_spelling() {
        for month in ["2025-1", "2025-13", "25-01", "2025-01-01", ""] {
            assert!(Period::month(month, None).is_err(), "{month}");
        }
    }
}
