//! Which events the old handler should get, and which it has accepted.

use std::{collections::HashMap, time::Duration};

use shiponce_domain::{
    EndpointName, GatewayName, GatewayRef, OrderOwner, Ownership, PaymentEvent, PaymentId,
    Reference, Tenant,
};
use shiponce_postgres::{
    Database, Limits, Result, Tx,
    columns::{column, parse_optional},
};

#[derive(Clone, Copy, Debug)]
pub struct DeliveryId {
    pub receipt_id: i64,
    pub id: i64,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Lease {
    /// This delivery holds the lease, and is to be forwarded.
    Ours,
    /// Another copy is with the old handler.
    Taken,
    AlreadyAccepted,
}

pub async fn ownerships(tx: &mut Tx, receipt_ids: &[i64]) -> Result<HashMap<i64, Ownership>> {
    if receipt_ids.is_empty() {
        return Ok(HashMap::new());
    }
    let rows = sqlx::query!(
        r#"select r.id as "id!", r.handled_by as receipt, p.handled_by as "payment?", o.handled_by as "order?",
                  o.is_shipped or o.marked_paid_at is not null as is_shipped
           from shiponce.webhook_receipts r
           left join shiponce.payments p on (p.payment_id, p.gateway, p.tenant) = (r.payment_id, r.gateway, r.tenant)
           left join shiponce.orders o on (o.reference, o.tenant) = (p.reference, p.tenant)
           where r.id = any($1)"#,
        receipt_ids
    );
    let mut all = HashMap::new();
    for row in rows.fetch_all(tx).await? {
        let ownership = Ownership {
            receipt: parse_optional(row.receipt)?,
            payment: parse_optional(row.payment)?,
            order: OrderOwner {
                owner: parse_optional(row.order)?,
                is_final: row.is_shipped.unwrap_or_default(),
            },
        };
        all.insert(row.id, ownership);
    }
    Ok(all)
}

/// The same for an event that has no receipt: that of its payment, and of the order that it has or names.
pub async fn ownership_of_event(
    database: &Database,
    tenant: &Tenant,
    gateway: &GatewayName,
    event: &PaymentEvent,
) -> Result<Ownership> {
    let gateway_refs = event.gateway_refs();
    let row = sqlx::query!(
        r#"select p.handled_by as "payment?", o.handled_by as "order?",
                  o.is_shipped or o.marked_paid_at is not null as is_shipped
           from (select coalesce($3, (select payment_id from shiponce.payment_aliases
                                      where alias = any($4) and gateway = $2 and tenant = $1 limit 1)) as id) own
           left join shiponce.payments p on p.payment_id = own.id and p.gateway = $2 and p.tenant = $1
           left join shiponce.orders o on o.tenant = $1 and o.reference = coalesce(p.reference, (
               select reference from shiponce.links
               where gateway_ref = any($4) and gateway = $2 and tenant = $1 limit 1), $5)"#,
        tenant.as_str(),
        gateway.as_str(),
        event.payment_id().map(PaymentId::as_str),
        column(&gateway_refs, GatewayRef::as_str) as _,
        event.likeliest_reference().map(Reference::as_str)
    );
    let row = row.fetch_one(database).await?;
    Ok(Ownership {
        receipt: None,
        payment: parse_optional(row.payment)?,
        order: OrderOwner {
            owner: parse_optional(row.order)?,
            is_final: row.is_shipped.unwrap_or_default(),
        },
    })
}

pub async fn take_lease(
    database: &Database,
    delivery: DeliveryId,
    endpoint: &EndpointName,
    lease: Duration,
) -> Result<Lease> {
    let endpoint = endpoint.as_str();
    let mut tx = database.begin(Limits::BRIEF).await?;
    let leased = sqlx::query!(
        "insert into shiponce.forward_leases as held (receipt_id, endpoint, delivery_id, expires_at)
         values ($1, $2, $3, now() + make_interval(secs => $4))
         on conflict (receipt_id, endpoint) do update
         set delivery_id = excluded.delivery_id, expires_at = excluded.expires_at where held.expires_at < now()",
        delivery.receipt_id,
        endpoint,
        delivery.id,
        lease.as_secs_f64()
    );
    let has_lease = leased.execute(&mut tx).await?.rows_affected() == 1;
    // After the lease and not before: its last holder gave it up in the commit that recorded the answer.
    let is_accepted = sqlx::query_scalar!(
        r#"select exists (select from shiponce.webhook_deliveries
                          where receipt_id = $1 and endpoint = $2 and forward_status between 200 and 299) as "is!""#,
        delivery.receipt_id,
        endpoint
    );
    if is_accepted.fetch_one(&mut tx).await? {
        return Ok(Lease::AlreadyAccepted);
    }
    tx.commit().await?;
    Ok(if has_lease { Lease::Ours } else { Lease::Taken })
}

/// Records the old handler's answer. `keeps_lease` is for a handler that may still be at work.
pub async fn finish(
    database: &Database,
    delivery: DeliveryId,
    status: u16,
    keeps_lease: bool,
) -> Result<()> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    sqlx::query!(
        "with released as (delete from shiponce.forward_leases where receipt_id = $1 and delivery_id = $2 and not $4)
         update shiponce.webhook_deliveries set forward_status = $3 where receipt_id = $1 and id = $2",
        delivery.receipt_id,
        delivery.id,
        i32::from(status),
        keeps_lease
    )
    .execute(&mut tx)
    .await?;
    tx.commit().await
}
