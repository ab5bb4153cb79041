//! Asking the reconcilers for work.

use std::time::Duration;

use shiponce_domain::{OrderKey, Tenant};
use shiponce_postgres::{Database, Result, Tx};

pub async fn is_any_enrolled(database: &Database, tenant: &Tenant) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select exists (select from shiponce.reconciliations where tenant = $1) as "is_enrolled!""#,
        tenant.as_str()
    );
    Ok(query.fetch_one(database).await?)
}

/// Returns whether the endpoint was enrolled.
pub async fn forget(tx: &mut Tx, tenant: &str, endpoint: &str) -> Result<bool> {
    let forgotten = sqlx::query!(
        "with questions as (delete from shiponce.questions where tenant = $1 and endpoint = $2)
         delete from shiponce.reconciliations where tenant = $1 and endpoint = $2",
        tenant,
        endpoint
    );
    Ok(forgotten.execute(tx).await?.rows_affected() > 0)
}

/// Has each of the tenant's gateways asked now, unless that was done too lately: `gap` ago, times
/// the checks so far, and at most `longest_gap`. Returns whether an answer is on its way.
pub async fn hurry(
    database: &Database,
    order: &OrderKey,
    gap: Duration,
    longest_gap: Duration,
) -> Result<bool> {
    let hurried = sqlx::query!(
        "insert into shiponce.questions as q (tenant, endpoint, reference, is_urgent, times_checked, checked_at)
         select tenant, endpoint, $2, true, 1, now() from shiponce.reconciliations where tenant = $1 order by endpoint
         on conflict (reference, tenant, endpoint) do update
         set is_urgent = true, due_at = now(), times_checked = q.times_checked + 1, checked_at = now()
         where not q.is_urgent and (q.checked_at is null
             or q.checked_at + make_interval(secs => least($3::float8 * q.times_checked, $4)) <= now())",
        order.tenant.as_str(),
        order.reference.as_str(),
        gap.as_secs_f64(),
        longest_gap.as_secs_f64()
    );
    Ok(hurried.execute(database).await?.rows_affected() > 0)
}

/// Whether any of the tenant's gateways has still to be asked what [`hurry`] wanted to know.
pub async fn is_urgent(database: &Database, order: &OrderKey) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select exists (select from shiponce.questions where reference = $2 and tenant = $1 and is_urgent)
               as "is_urgent!""#,
        order.tenant.as_str(),
        order.reference.as_str()
    );
    Ok(query.fetch_one(database).await?)
}
