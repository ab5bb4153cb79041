//! The rows of `orders_to_judge` that have failed, or that no receiver has come to.

use shiponce_domain::{OrderKey, Time};
use shiponce_postgres::{Database, Result, Tx};

pub struct Unjudged {
    pub id: i64,
    pub tenant: String,
    pub reference: String,
    pub tries: i32,
    pub due_at: Time,
    pub last_error: Option<String>,
}

/// Oldest first.
pub async fn list(
    database: &Database,
    tenant: Option<&str>,
    past: Option<i64>,
    limit: i64,
) -> Result<Vec<Unjudged>> {
    let rows = sqlx::query_as!(
        Unjudged,
        "select id, tenant, reference, failures as tries, due_at, last_error from shiponce.orders_to_judge
         where shiponce.is_overdue(failures, due_at) and ($1::text is null or tenant = $1) and id > coalesce($2::bigint, 0)
         order by id limit $3",
        tenant,
        past,
        limit
    );
    Ok(rows.fetch_all(database).await?)
}

/// The order's rows. Judging it afterwards settles each of them.
pub async fn ids_of(tx: &mut Tx, order: &OrderKey) -> Result<Vec<i64>> {
    let ids = sqlx::query_scalar!(
        "select id from shiponce.orders_to_judge where tenant = $1 and reference = $2",
        order.tenant.as_str(),
        order.reference.as_str()
    );
    Ok(ids.fetch_all(tx).await?)
}
