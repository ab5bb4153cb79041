//! The backfills that go through the orders.

use shiponce_postgres::{Result, Tx};
use sqlx::{AssertSqlSafe, Executor};

use super::{BATCH, Backfill, Work};

pub(super) const ALL: [Backfill; 3] = [
    // `nowait` keeps the batch out of any deadlock with the shop.
    Backfill {
        name: "paid_minor",
        purpose: "fill in paid_minor",
        work: Work::Orders { sql: "
            update shiponce.orders o set paid_minor = (
                select least(coalesce(sum(
                    case when p.currency = o.currency then p.captured_minor else o.amount_minor end), 0), 999999999999999)
                from shiponce.payments p
                where p.reference = o.reference and p.tenant = o.tenant
                  and p.gateway || ':' || p.payment_id = any(o.covered_by))
            from batch b, lateral (
                select reference, tenant from shiponce.orders
                where reference = b.reference and tenant = b.tenant and paid_minor = 0 and covered_by <> '{}'
                for no key update nowait) unfilled
            where o.reference = unfilled.reference and o.tenant = unfilled.tenant and o.paid_minor = 0", updates_orders: true },
    },
    Backfill {
        name: "refund_reversed",
        purpose: "review the revoked orders whose refund has failed",
        work: Work::Orders { sql: "
            insert into shiponce.reviews (tenant, reference, gateway, payment_id, reason)
            select p.tenant, p.reference, p.gateway, p.payment_id, 'refund_reversed'
            from batch b, lateral (
                select * from shiponce.orders o
                where o.reference = b.reference and o.tenant = b.tenant and o.is_revoked is null
                  and o.status <> 'refunded' and shiponce.is_revoked(o) limit 1) o, lateral (
                select * from shiponce.payments p
                where p.reference = o.reference and p.tenant = o.tenant
                  and p.gateway || ':' || p.payment_id = any(o.covered_by) offset 0) p
            where exists (
                select from shiponce.refunds r
                where (r.payment_id, r.gateway, r.tenant) = (p.payment_id, p.gateway, p.tenant) and r.status = 'failed')
            on conflict do nothing", updates_orders: false },
    },
    // An older capture that has not ended is on some other list, as it was before.
    Backfill {
        name: "open_captures",
        purpose: "have the backstop check the last month's captures",
        work: Work::Orders { sql: "
            insert into shiponce.open_captures (tenant, gateway, payment_id, placement, since, may_be_pruned)
            select p.tenant, p.gateway, p.payment_id, 'order', p.updated_at, true
            from batch b, lateral (
                select * from shiponce.payments p where p.reference = b.reference and p.tenant = b.tenant offset 0) p
            where p.captured_minor > 0 and p.imported_at is null and p.updated_at > now() - interval '30 days'
            on conflict do nothing", updates_orders: false },
    },
];

/// Runs `sql` on the next orders. Returns true if they were the last.
pub(super) async fn next_batch(
    tx: &mut Tx,
    name: &str,
    sql: &str,
    updates_orders: bool,
) -> Result<bool> {
    let mut triggers = Vec::new();
    if updates_orders {
        triggers = triggers_on_any_update(tx).await?;
    }
    switch(tx, "disable", &triggers).await?;
    let is_done = fill(tx, name, sql).await?;
    switch(tx, "enable", &triggers).await?;
    Ok(is_done)
}

async fn fill(tx: &mut Tx, name: &str, sql: &str) -> Result<bool> {
    let query = format!(
        "with batch as materialized (
                 select o.* from shiponce.backfills b, lateral (
                     select reference, tenant from shiponce.orders
                     where (reference, tenant) > (b.last_key, b.last_tenant)
                     order by reference, tenant limit $1) o
                 where b.name = $2
             ), filled as ({}), last as (
                 select * from batch order by reference desc, tenant desc limit 1
             )
             update shiponce.backfills
             set last_key = coalesce((select reference from last), last_key),
                 last_tenant = coalesce((select tenant from last), last_tenant),
                 is_done = (select count(*) from batch) < $1
             where name = $2 returning is_done",
        sql
    );
    let query = sqlx::query_scalar(AssertSqlSafe(query));
    Ok(query.bind(BATCH).bind(name).fetch_one(tx).await?)
}

/// The shop's triggers that would take this update for news of an order, as quoted names.
async fn triggers_on_any_update(tx: &mut Tx) -> Result<Vec<String>> {
    // 16 is the bit for `update`.
    let query = "select quote_ident(tgname) from pg_trigger
        where tgrelid = 'shiponce.orders'::regclass and not tgisinternal and tgenabled = 'O'
          and tgtype & 16 <> 0 and tgattr = ''::int2vector";
    Ok(sqlx::query_scalar(query).fetch_all(tx).await?)
}

/// Other writers of `orders` wait until the batch commits, so none of them finds a trigger off.
async fn switch(tx: &mut Tx, verb: &str, triggers: &[String]) -> Result<()> {
    for trigger in triggers {
        let statement = format!("alter table shiponce.orders {verb} trigger {trigger}");
        tx.execute(AssertSqlSafe(statement)).await?;
    }
    Ok(())
}
