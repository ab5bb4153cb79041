//! Keeping within a gateway's monthly allowance of reads, which grows with the account's payments.
//!
//! Once half of the allowance is gone, each pass is followed by a rest in proportion to what it read,
//! whether or not it failed. What is left is the shop's.

use std::time::Duration;

use shiponce_gateways::{Endpoint, api::Allowance};
use shiponce_postgres::{Database, Limits, Result};

use crate::account::Account;

/// A month of reads at this pace takes under half of the smallest allowance.
const REST_FOR_EACH_READ: Duration = Duration::from_secs(600);
/// However much a pass has read, lost webhooks are looked for once a day.
const LONGEST_REST: Duration = Duration::from_secs(24 * 3600);

/// Zero at a gateway that has no allowance.
pub async fn reads_this_month(database: &Database, account: &Account) -> Result<i64> {
    match account.spec.monthly_allowance {
        Some(_) => requests_this_month(database, &account.endpoint).await,
        None => Ok(0),
    }
}

/// The least wait until the next pass. `reads_before` is the month's count when this one began.
pub async fn rest_after_pass(
    database: &Database,
    account: &Account,
    reads_before: i64,
) -> Result<Duration> {
    let reads = reads_this_month(database, account).await?;
    let allowance = account.spec.monthly_allowance;
    let Some(allowance) = allowance.filter(|allowance| reads > allowance.minimum / 2) else {
        return Ok(Duration::ZERO);
    };
    // With this many payments the reads are under half of the allowance, so counting stops there.
    let enough = 2 * reads / allowance.per_payment + 1;
    let payments = recent_payments(database, &account.endpoint, enough).await?;
    Ok(rest(allowance, reads, reads - reads_before, payments))
}

fn rest(allowance: Allowance, reads: i64, of_pass: i64, payments: i64) -> Duration {
    let allowed = allowance.minimum.max(payments * allowance.per_payment);
    if reads <= allowed / 2 {
        return Duration::ZERO;
    }
    let share = of_pass.max(1) as f64 * allowance.minimum as f64 / allowed as f64;
    REST_FOR_EACH_READ.mul_f64(share).min(LONGEST_REST)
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
    let database = database.with_limits(Limits::PATIENT);
    Ok(count.fetch_one(&database).await?)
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
        // A pass that fails takes three reads, and one with items to try again takes more.
        for (allowance, of_pass) in allowances
            .into_iter()
            .flat_map(|one| [(one, 1), (one, 3), (one, 100)])
        {
            let mut reads = 0;
            let mut elapsed = Duration::ZERO;
            while elapsed < Duration::from_secs(31 * 24 * 3600) {
                reads += of_pass;
                elapsed += second.max(rest(allowance, reads, of_pass, 0));
            }
            assert!(reads < allowance.minimum, "{reads}");
            assert_eq!(rest(allowance, reads, of_pass, 1000), Duration::ZERO);
        }
    }
}
