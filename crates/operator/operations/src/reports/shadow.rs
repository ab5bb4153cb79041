//! What a time in shadow has shown.

use serde::{Deserialize, Serialize};
use shiponce_domain::{GatewayName, Mode, PaymentId, Reference, Tenant};
use shiponce_postgres::Database;
use utoipa::ToSchema;

use super::{
    CountedEvent, Listed, MAX_ROWS, Period, Traffic, collect,
    compressed::CompressedList,
    events,
    signature_failures::SignatureFailures,
    traffic,
    verdict::{Evidence, Verdict},
};
use crate::{
    Paging, Result,
    endpoints::modes,
    orders::unaccepted::{self, UnacceptedOrder},
    paging::MAX_PAGE,
};

#[derive(Debug, Serialize, ToSchema)]
pub struct ShadowReport {
    pub period: Period,
    pub endpoints: Vec<Traffic>,
    /// The old handler answered 2xx to more than one copy. `dedupe` stops these.
    #[schema(value_type = Vec<CountedEvent>)]
    pub accepted_twice: CompressedList<CountedEvent>,
    /// Different events about one fact. Only `enforce` stops these.
    #[schema(value_type = Vec<RepeatedFact>)]
    pub repeated_facts: CompressedList<RepeatedFact>,
    #[schema(value_type = Vec<CountedEvent>)]
    pub conflicts: CompressedList<CountedEvent>,
    #[schema(value_type = Vec<CountedEvent>)]
    pub errors: CompressedList<CountedEvent>,
    /// Null where no receiver's counters were read.
    pub signature_failures: Option<Vec<SignatureFailures>>,
    /// `enforce` would leave these waiting.
    #[schema(value_type = Vec<OrderlessPayment>)]
    pub payments_without_order: CompressedList<OrderlessPayment>,
    pub open_reviews: i64,
    /// Paid orders that the old handler is not known to have accepted, whenever they were paid.
    #[schema(value_type = Vec<UnacceptedOrder>)]
    pub unaccepted_orders: CompressedList<UnacceptedOrder>,
    pub verdict: Verdict,
}

#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
pub struct RepeatedFact {
    #[schema(value_type = String)]
    pub tenant: Tenant,
    #[schema(value_type = String)]
    pub gateway: GatewayName,
    #[schema(value_type = String)]
    pub payment_id: PaymentId,
    #[schema(value_type = Option<String>)]
    pub reference: Option<Reference>,
    pub fact: String,
    pub event_ids: Vec<String>,
    pub event_types: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
pub struct OrderlessPayment {
    #[schema(value_type = String)]
    pub tenant: Tenant,
    #[schema(value_type = String)]
    pub gateway: GatewayName,
    #[schema(value_type = String)]
    pub payment_id: PaymentId,
    pub captured_minor: Option<i64>,
    pub currency: Option<String>,
}

pub async fn report(
    database: &Database,
    period: Period,
    signature_failures: Option<Vec<SignatureFailures>>,
) -> Result<ShadowReport> {
    let tenant = period.tenant.as_deref();
    let next_step = next_step(database, tenant).await?;

    let endpoints = traffic(database, &period).await?;
    let accepted_twice = events(database, &period, Listed::AcceptedTwice).await?;
    let repeated_facts = repeated_facts(database, &period).await?;
    let conflicts = events(database, &period, Listed::InConflict).await?;
    let errors = events(database, &period, Listed::InError).await?;
    let payments_without_order = orderless_payments(database, &period).await?;
    let open_reviews = sqlx::query_scalar!(
        r#"select count(*) as "count!" from shiponce.reviews where resolution is null and ($1::text is null or tenant = $1)"#,
        tenant
    ).fetch_one(database).await?;
    let unaccepted_orders = unaccepted_orders(database, tenant).await?;

    let evidence = Evidence {
        deliveries: endpoints.iter().map(|traffic| traffic.deliveries).sum(),
        signature_failures: signature_failures
            .as_ref()
            .map(|counters| counters.iter().map(|counter| counter.count).sum()),
        conflicts: conflicts.count(),
        payments_without_order: payments_without_order.count(),
        errors: errors.count(),
        open_reviews,
    };
    Ok(ShadowReport {
        period,
        endpoints,
        accepted_twice,
        repeated_facts,
        conflicts,
        errors,
        signature_failures,
        payments_without_order,
        open_reviews,
        unaccepted_orders,
        verdict: evidence.verdict(next_step),
    })
}

async fn next_step(database: &Database, tenant: Option<&str>) -> Result<Mode> {
    let can_dedupe = modes::list(database, &[])
        .await?
        .iter()
        .filter(|endpoint| tenant.is_none_or(|tenant| tenant == endpoint.tenant.as_str()))
        .any(|endpoint| endpoint.has_old_handler && endpoint.has(Mode::Shadow));
    Ok(if can_dedupe {
        Mode::Dedupe
    } else {
        Mode::Enforce
    })
}

async fn unaccepted_orders(
    database: &Database,
    tenant: Option<&str>,
) -> Result<CompressedList<UnacceptedOrder>> {
    let mut orders = CompressedList::default();
    let mut paging = Paging::first(MAX_PAGE);
    for _ in 0..MAX_ROWS / MAX_PAGE {
        let page = unaccepted::list(database, tenant, paging).await?;
        for order in page.items {
            orders.push(order);
        }
        paging.after = page.next;
        if paging.after.is_none() {
            break;
        }
    }
    Ok(orders)
}

/// Facts that came under more than one event id.
async fn repeated_facts(
    database: &Database,
    period: &Period,
) -> Result<CompressedList<RepeatedFact>> {
    let facts = sqlx::query_as!(
        RepeatedFact,
        r#"select tenant as "tenant: Tenant", gateway as "gateway: GatewayName", payment_id as "payment_id!: PaymentId",
                  max(reference) as "reference: Reference", fact as "fact!",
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
    collect(database, facts).await
}

/// Captures that found no order.
async fn orderless_payments(
    database: &Database,
    period: &Period,
) -> Result<CompressedList<OrderlessPayment>> {
    let payments = sqlx::query_as!(
        OrderlessPayment,
        r#"select tenant as "tenant: Tenant", gateway as "gateway: GatewayName", payment_id as "payment_id: PaymentId",
                captured_minor, currency
         from shiponce.payments
         where reference is null and status = 'captured' and (tenant, gateway, payment_id) in (
             select tenant, gateway, payment_id from shiponce.webhook_receipts
             where outcome in ('waiting', 'unmatched')
               and ($1::text is null or tenant = $1) and received_at >= $2 and received_at < $3)
         order by updated_at limit $4"#,
        period.tenant,
        period.since,
        period.until,
        MAX_ROWS
    );
    collect(database, payments).await
}
