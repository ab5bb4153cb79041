//! The backfill that goes through the payments. It gives each its capture's time, its rows of money
//! gone back, and the ids of the Stripe charges that its receipts name.

use std::collections::BTreeSet;

use serde_json::Value;
use shiponce_domain::{GatewayKey, GatewayRef};
use shiponce_ingest::ledger;
use shiponce_postgres::{Result, Tx};

use super::BATCH;

/// Returns true if these payments were the last.
pub(super) async fn next_batch(tx: &mut Tx) -> Result<bool> {
    // `nowait` keeps the batch out of any deadlock with a receiver.
    let payments = sqlx::query!(
        r#"with batch as materialized (
               select p.* from shiponce.backfills b, lateral (
                   select * from shiponce.payments
                   where (payment_id, gateway, tenant) > (b.last_key, b.last_gateway, b.last_tenant)
                   order by payment_id, gateway, tenant limit $1 for no key update nowait) p
               where b.name = 'ledger'
           ), dated as (
               update shiponce.payments p set captured_at = coalesce(
                   (select min(least(r.gateway_time, r.received_at)) from shiponce.webhook_receipts r
                    where (r.payment_id, r.gateway, r.tenant) = (p.payment_id, p.gateway, p.tenant) and r.fact = 'captured'),
                   (select o.paid_at from shiponce.orders o
                    where o.reference = p.reference and o.tenant = p.tenant and o.shipped_by = p.gateway || ':' || p.payment_id),
                   least((p.details #>> '{invoice,issued_at}')::timestamptz, p.updated_at))
               from batch b
               where (p.payment_id, p.gateway, p.tenant) = (b.payment_id, b.gateway, b.tenant)
                 and b.captured_minor is not null and b.captured_at is null
           ), folded as (
               insert into shiponce.returns (tenant, gateway, payment_id, kind, id, at, amount_minor, currency)
               select b.tenant, b.gateway, b.payment_id, 'refund', r.refund_id, least(r.gateway_time, b.updated_at),
                      r.amount_minor, b.currency
               from batch b, lateral (
                   select * from shiponce.refunds r
                   where (r.payment_id, r.gateway, r.tenant) = (b.payment_id, b.gateway, b.tenant) and r.is_folded offset 0) r
               where b.details ? 'has_folded' on conflict do nothing
           ), placed as (
               update shiponce.backfills
               set (last_key, last_gateway, last_tenant) = (
                   select payment_id, gateway, tenant from batch order by 1 desc, 2 desc, 3 desc limit 1)
               where name = 'ledger' and exists (select from batch)
           )
           select tenant as "tenant!", gateway as "gateway!", payment_id as "payment_id!",
                  disputes <> '[]' or imported_refunded_minor > 0 or details ? 'refund_total' or exists (
                      select from shiponce.refunds r
                      where (r.payment_id, r.gateway, r.tenant) = (b.payment_id, b.gateway, b.tenant) offset 0) as has_returns
           from batch b"#,
        BATCH
    );
    let payments = payments.fetch_all(&mut *tx).await?;
    let is_done = payments.len() < BATCH as usize;
    let mut with_returns = BTreeSet::new();
    let (mut tenants, mut intents) = (Vec::new(), Vec::new());
    for payment in payments {
        if payment.gateway == "stripe" && payment.payment_id.starts_with("pi_") {
            tenants.push(payment.tenant.clone());
            intents.push(payment.payment_id.clone());
        }
        if payment.has_returns == Some(true) {
            with_returns.insert(GatewayKey {
                tenant: payment.tenant.try_into()?,
                gateway: payment.gateway.try_into()?,
                id: payment.payment_id.try_into()?,
            });
        }
    }
    ledger::list_returns(tx, with_returns).await?;
    keep_charges(tx, &tenants, &intents).await?;
    sqlx::query!(
        "update shiponce.backfills set is_done = $1 where name = 'ledger'",
        is_done
    )
    .execute(tx)
    .await?;
    Ok(is_done)
}

async fn keep_charges(tx: &mut Tx, tenants: &[String], intents: &[String]) -> Result<()> {
    let receipts = sqlx::query!(
        r#"select w.tenant as "tenant!", w.intent as "intent!", r.body as "body!"
           from unnest($1::text[], $2::text[]) w(tenant, intent), lateral (
               select body from shiponce.webhook_receipts r
               where (r.payment_id, r.gateway, r.tenant) = (w.intent, 'stripe', w.tenant)
               order by r.fact = 'captured' desc nulls last limit 5) r"#,
        tenants,
        intents
    );
    let (mut tenants, mut intents, mut charges) = (Vec::new(), Vec::new(), Vec::new());
    for receipt in receipts.fetch_all(&mut *tx).await? {
        // An erased body tells nothing.
        let body = serde_json::from_slice(&receipt.body).unwrap_or(Value::Null);
        for charge in charges_in(&body, &receipt.intent) {
            tenants.push(receipt.tenant.clone());
            intents.push(receipt.intent.clone());
            charges.push(charge.to_string());
        }
    }
    sqlx::query!(
        "insert into shiponce.payment_aliases (tenant, gateway, alias, payment_id)
         select tenant, 'stripe', charge, intent from unnest($1::text[], $2::text[], $3::text[]) w(tenant, charge, intent)
         on conflict do nothing",
        &tenants,
        &charges,
        &intents
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// The charges that stand beside the intent's id in any object of a webhook, or of what was fetched.
fn charges_in(value: &Value, intent: &str) -> Vec<GatewayRef> {
    let inner: Vec<&Value> = match value {
        Value::Array(items) => items.iter().collect(),
        Value::Object(members) => members.values().collect(),
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => return Vec::new(),
    };
    let mut charges: Vec<_> = inner
        .into_iter()
        .flat_map(|one| charges_in(one, intent))
        .collect();
    if value["id"] == intent || value["payment_intent"] == intent {
        let ids = [
            &value["id"],
            &value["charge"],
            &value["latest_charge"],
            &value["latest_charge"]["id"],
        ];
        let ids = ids.into_iter().filter_map(Value::as_str);
        let ids = ids.filter(|id| id.starts_with("ch_") || id.starts_with("py_"));
        charges.extend(ids.filter_map(|id| id.parse::<GatewayRef>().ok()));
    }
    charges
}
