//! Reviews, each with what was due and what was paid.

use shiponce_domain::{GatewayName, PaymentId, Reference, Resolution, ReviewReason, Tenant, Time};
use shiponce_postgres::{Result, Tx, columns::parse_optional};

#[derive(Debug)]
pub struct Review {
    pub tenant: Tenant,
    pub reference: Reference,
    pub gateway: GatewayName,
    pub payment_id: PaymentId,
    pub reason: ReviewReason,
    /// Absent while it is open.
    pub resolution: Option<Resolution>,
    pub raised_at: Time,
    pub amount_minor: i64,
    pub currency: String,
    pub captured_minor: Option<i64>,
    pub captured_currency: Option<String>,
}

/// Every field that is given must match.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReviewFilter<'a> {
    pub tenant: Option<&'a str>,
    pub reference: Option<&'a str>,
    pub reason: Option<ReviewReason>,
    pub is_open: Option<bool>,
}

/// Oldest first.
pub async fn find(
    tx: &mut Tx,
    filter: ReviewFilter<'_>,
    skip: i64,
    limit: i64,
) -> Result<Vec<Review>> {
    let query = sqlx::query!(
        r#"select v.tenant, v.reference, v.gateway, v.payment_id, v.reason, v.resolution, v.raised_at,
                  o.amount_minor, o.currency, p.captured_minor as "captured_minor?", p.currency as "captured_currency?"
           from (select * from shiponce.reviews
                 where ($1::text is null or tenant = $1) and ($2::text is null or reference = $2)
                   and ($3::text is null or reason = $3)
                   and case when $4::boolean then resolution is null when not $4 then resolution is not null else true end
                 order by raised_at, reference, tenant, payment_id, reason offset $5 limit $6) v
           cross join lateral (
               select * from shiponce.orders where (reference, tenant) = (v.reference, v.tenant) limit 1) o
           left join lateral (
               select * from shiponce.payments
               where (payment_id, gateway, tenant) = (v.payment_id, v.gateway, v.tenant) limit 1) p on true
           order by v.raised_at, v.reference, v.tenant, v.payment_id, v.reason"#,
        filter.tenant,
        filter.reference,
        filter.reason.map(<&str>::from),
        filter.is_open,
        skip,
        limit
    );
    let mut reviews = Vec::new();
    for row in query.fetch_all(tx).await? {
        reviews.push(Review {
            tenant: row.tenant.parse()?,
            reference: row.reference.parse()?,
            gateway: row.gateway.parse()?,
            payment_id: row.payment_id.parse()?,
            reason: row.reason.parse()?,
            resolution: parse_optional(row.resolution)?,
            raised_at: row.raised_at,
            amount_minor: row.amount_minor,
            currency: row.currency,
            captured_minor: row.captured_minor,
            captured_currency: row.captured_currency,
        });
    }
    Ok(reviews)
}

pub async fn of_order(tx: &mut Tx, tenant: &Tenant, reference: &Reference) -> Result<Vec<Review>> {
    let filter = ReviewFilter {
        tenant: Some(tenant.as_str()),
        reference: Some(reference.as_str()),
        ..ReviewFilter::default()
    };
    find(tx, filter, 0, i64::MAX).await
}
