//! Gives the orders that 0.1.0 stored their `paid_minor`.
//!
//! Each batch is one short transaction over the next orders in the primary key. `shiponce.backfills`
//! keeps the place, so an interrupted `migrate` carries on and a finished one reads no order again.

use sqlx::{AssertSqlSafe, Executor};

use crate::{Database, Limits, Result, Tx, schema};

const BATCH: i64 = 500;

/// True once every order has been seen.
pub async fn next_batch(database: &Database) -> Result<bool> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    // Another `migrate` waits here for its turn.
    let unfinished =
        "select from shiponce.backfills where name = 'paid_minor' and not is_done for update";
    if tx.fetch_optional(unfinished).await?.is_none() {
        return tx.commit().await.map(|()| true);
    }
    tx.execute(schema::GIVE_WAY).await?;
    let triggers = triggers_on_any_update(&mut tx).await?;
    switch(&mut tx, "disable", &triggers).await?;
    let is_done = fill(&mut tx).await?;
    switch(&mut tx, "enable", &triggers).await?;
    tx.commit().await?;
    Ok(is_done)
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

/// An order that a newer process has judged has a `paid_minor` or newer rules, and is left alone.
/// `nowait` keeps the batch out of any deadlock with the shop.
async fn fill(tx: &mut Tx) -> Result<bool> {
    let query = "
        with batch as materialized (
            select o.* from shiponce.backfills b, lateral (
                select reference, tenant from shiponce.orders
                where (reference, tenant) > (b.last_reference, b.last_tenant)
                order by reference, tenant limit $1) o
            where b.name = 'paid_minor'
        ), unfilled as materialized (
            select o.* from batch b, lateral (
                select reference, tenant from shiponce.orders
                where reference = b.reference and tenant = b.tenant
                  and paid_minor = 0 and needs_rules = 1 and covered_by <> '{}'
                for no key update nowait) o
        ), filled as (
            update shiponce.orders o set paid_minor = shiponce.paid_under_0_1(o, o.covered_by)
            from unfilled u where o.reference = u.reference and o.tenant = u.tenant and o.paid_minor = 0
        ), last as (
            select * from batch order by reference desc, tenant desc limit 1
        )
        update shiponce.backfills
        set last_reference = coalesce((select reference from last), last_reference),
            last_tenant = coalesce((select tenant from last), last_tenant),
            is_done = (select count(*) from batch) < $1
        where name = 'paid_minor' returning is_done";
    Ok(sqlx::query_scalar(query).bind(BATCH).fetch_one(tx).await?)
}

pub async fn is_done(database: &Database) -> Result<bool> {
    let query = "select not exists (select from shiponce.backfills where not is_done)";
    Ok(sqlx::query_scalar(query).fetch_one(database).await?)
}
