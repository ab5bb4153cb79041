//! The monthly report of duplicates.

use serde::Serialize;
use shiponce_postgres::Database;
use utoipa::ToSchema;

use super::{CountedEvent, Listed, Period, Traffic, compressed::CompressedList, events, traffic};
use crate::Result;

#[derive(Debug, Serialize, ToSchema)]
pub struct DuplicatesReport {
    pub period: Period,
    pub endpoints: Vec<Traffic>,
    #[schema(value_type = Vec<CountedEvent>)]
    pub delivered_over_five_times: CompressedList<CountedEvent>,
}

/// Makes the report for a calendar month in UTC, by default this one.
pub async fn report(
    database: &Database,
    tenant: Option<String>,
    month: Option<&str>,
) -> Result<DuplicatesReport> {
    let period = Period::month(month, tenant)?;

    let endpoints = traffic(database, &period).await?;
    let events = events(database, &period, Listed::DeliveredOverFiveTimes).await?;
    Ok(DuplicatesReport {
        period,
        endpoints,
        delivered_over_five_times: events,
    })
}
