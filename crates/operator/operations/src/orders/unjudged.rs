//! Orders that the shop has changed, as with `mark_paid`, whose messages have not been written.
//!
//! A receiver judges each within seconds. One that stays here meets a lock, or a trigger that is
//! too slow or refuses it.

use std::time::Duration;

use chrono::Utc;
use serde::Serialize;
use shiponce_domain::{OrderKey, Outcome, Time};
use shiponce_ingest::{finish_orders, ledger};
use shiponce_postgres::{Database, Limits, Tx};

use super::{Order, record, require};
use crate::{Actor, Page, Paging, Result, receipts, search};

const LIMITS: Limits = Limits {
    statement: Duration::from_secs(600),
    ..Limits::PATIENT
};

#[derive(Debug, Serialize)]
pub struct UnjudgedOrder {
    #[serde(skip)]
    position: i64,
    pub tenant: String,
    pub reference: String,
    pub tries: i32,
    /// When a receiver will next try it.
    pub due_at: Time,
    /// Absent if no receiver has come to it.
    pub last_error: Option<String>,
}

/// Lists the orders whose judging has failed or is overdue, oldest first.
pub async fn list(
    database: &Database,
    tenant: Option<&str>,
    paging: Paging,
) -> Result<Page<UnjudgedOrder>> {
    let query = sqlx::query_as!(
        UnjudgedOrder,
        "select id as position, tenant, reference, failures as tries, due_at, last_error
         from shiponce.orders_to_judge
         where shiponce.is_overdue(failures, due_at) and ($1::text is null or tenant = $1) and id > coalesce($2::bigint, 0)
         order by id limit $3",
        tenant,
        paging.after, paging.window().limit
    );
    Ok(paging.page(query.fetch_all(database).await?, |order| order.position))
}

/// Does what a receiver would, with more patience. Judging an order again sends nothing twice.
pub async fn judge(database: &Database, order: &OrderKey, actor: &Actor) -> Result<Order> {
    let mut tx = database.begin(LIMITS).await?;
    let judged = judge_in(&mut tx, order).await?;
    record(&mut tx, order, "orders.judge", actor).await?;
    tx.commit().await?;
    Ok(judged)
}

/// Does now what the receivers would do in the next seconds, after the shop's functions have been called for the order.
pub async fn catch_up(database: &Database, order: &OrderKey) -> Result<Order> {
    let query = sqlx::query_scalar!(
        "select id from shiponce.webhook_receipts
         where reference = $2 and tenant = $1 and source = 'shop' and outcome || '' = 'waiting'",
        order.tenant.as_str(),
        order.reference.as_str()
    );
    let mut waiting = receipts::by_ids(database, query.fetch_all(database).await?).await?;
    waiting.extend(search::unapplied(database, order).await?);
    waiting.retain(|receipt| receipt.outcome == Outcome::Waiting);
    receipts::apply::in_turn(database, waiting).await?;
    let mut tx = database.begin(Limits::BRIEF).await?;
    let judged = judge_in(&mut tx, order).await?;
    tx.commit().await?;
    Ok(judged)
}

async fn judge_in(tx: &mut Tx, order: &OrderKey) -> Result<Order> {
    let ids = ids_of(tx, order).await?;
    ledger::judge(tx, std::slice::from_ref(order), Utc::now()).await?;
    finish_orders(tx, &ids).await?;
    require(tx, order).await
}

/// The order's rows. Judging it afterwards settles each of them.
async fn ids_of(tx: &mut Tx, order: &OrderKey) -> Result<Vec<i64>> {
    let ids = sqlx::query_scalar!(
        "select id from shiponce.orders_to_judge where tenant = $1 and reference = $2",
        order.tenant.as_str(),
        order.reference.as_str()
    );
    Ok(ids.fetch_all(tx).await?)
}
