//! The monthly report of duplicates.

use chrono::{Months, NaiveDate, NaiveTime, Utc};
use serde::Serialize;
use shiponce_store::{
    Database,
    operator::reports::{self, CountedEvent, Listed, Period, Traffic},
};
use utoipa::ToSchema;

use crate::{OperationError, error::Result};

#[derive(Debug, Serialize, ToSchema)]
pub struct DuplicatesReport {
    pub period: Period,
    pub endpoints: Vec<Traffic>,
    pub delivered_over_five_times: Vec<CountedEvent>,
}

/// For a calendar month in UTC, by default this one.
pub async fn duplicates(
    database: &Database,
    tenant: Option<String>,
    month: Option<&str>,
) -> Result<DuplicatesReport> {
    let month = month.map_or_else(|| Utc::now().format("%Y-%m").to_string(), str::to_owned);
    let first = NaiveDate::parse_from_str(&format!("{month}-01"), "%Y-%m-%d")
        .ok()
        .filter(|_| month.len() == 7);
    let first = first
        .ok_or_else(|| OperationError::Invalid(format!("the month {month:?} is not YYYY-MM")))?;
    let since = first.and_time(NaiveTime::MIN).and_utc();
    let period = Period {
        tenant,
        since,
        until: since + Months::new(1),
    };
    Ok(DuplicatesReport {
        endpoints: reports::traffic(database, &period).await?,
        delivered_over_five_times: reports::events(
            database,
            &period,
            Listed::DeliveredOverFiveTimes,
        )
        .await?,
        period,
    })
}
