//! Keeping within a gateway's monthly allowance of reads, which grows with the account's payments.
//!
//! Passes slow down once half of the allowance is gone. The rest is left to the shop.

use std::time::Duration;

use shiponce_gateways::{Endpoint, api::Allowance};
use shiponce_postgres::{Database, Result};

/// A month of passes at this pace takes under half of the smallest allowance.
const SPARING_EVERY: Duration = Duration::from_secs(600);

/// The wait until the next pass: `every`, or longer if the allowance is running out.
pub async fn next_pass_in(
    database: &Database,
    endpoint: &Endpoint,
    allowance: Allowance,
    every: Duration,
) -> Result<Duration> {
    let reads = requests_this_month(database, endpoint).await?;
    if reads <= allowance.minimum / 2 {
        return Ok(every);
    }
    // With this many payments the reads are under half of the allowance, so counting stops there.
    let enough = 2 * reads / allowance.per_payment + 1;
    let payments = recent_payments(database, endpoint, enough).await?;
    Ok(every_within(allowance, every, reads, payments))
}

fn every_within(allowance: Allowance, every: Duration, reads: i64, payments: i64) -> Duration {
    let allowed = allowance.minimum.max(payments * allowance.per_payment);
    if reads > allowed / 2 {
        every.max(SPARING_EVERY)
    } else {
        every
    }
}

async fn requests_this_month(database: &Database, endpoint: &Endpoint) -> Result<i64> {
    let count = sqlx::query_scalar!(
        r#"select coalesce(sum(month_count), 0)::bigint as "count!" from shiponce.request_budgets
           where tenant = $1 and gateway = $2 and month = date_trunc('month', now())"#,
        endpoint.tenant.as_str(),
        endpoint.gateway.as_str()
    );
    Ok(count.fetch_one(database).await?)
}

/// The orders of the last 30 days that this gateway's payments have shipped, counted up to `limit`.
async fn recent_payments(database: &Database, endpoint: &Endpoint, limit: i64) -> Result<i64> {
    let count = sqlx::query_scalar!(
        r#"select count(*) as "count!" from (
               select from shiponce.orders
               where created_at > now() - interval '30 days' and tenant = $1 and starts_with(shipped_by, $2 || ':')
               limit $3) paid"#,
        endpoint.tenant.as_str(),
        endpoint.gateway.as_str(),
        limit
    );
    Ok(count.fetch_one(database).await?)
}

#[cfg(test)]
mod tests {
    use shiponce_gateways::gateways;

    use super::*;

    #[test]
    fn a_month_of_eager_passes_stays_within_the_smallest_allowance() {
        let second = Duration::from_secs(1);
        let allowances: Vec<Allowance> = gateways()
            .filter_map(|gateway| gateway.api?.monthly_allowance)
            .collect();
        assert!(!allowances.is_empty());
        for allowance in allowances {
            let mut reads = 0;
            let mut elapsed = Duration::ZERO;
            while elapsed < Duration::from_secs(31 * 24 * 3600) {
                reads += 1;
                elapsed += every_within(allowance, second, reads, 0);
            }
            assert!(reads < allowance.minimum, "{reads}");
            assert_eq!(every_within(allowance, second, reads, 1000), second);
        }
    }
}
