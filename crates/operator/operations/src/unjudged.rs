//! Orders that the shop has changed, as with `mark_paid`, whose messages have not been written.
//!
//! A receiver judges each within seconds. One that stays here meets a lock, or a trigger that is
//! too slow or refuses it.

use std::time::Duration;

use chrono::Utc;
use serde::Serialize;
use shiponce_domain::{OrderKey, Time};
use shiponce_ingest::{duties::queries, ledger};
use shiponce_postgres::{Database, Limits, audit};

use crate::{
    Actor, Page, Paging, Result, convert,
    orders::{Order, require},
    queries::unjudged as rows,
};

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

impl From<rows::Unjudged> for UnjudgedOrder {
    fn from(row: rows::Unjudged) -> Self {
        Self {
            position: row.id,
            tenant: row.tenant,
            reference: row.reference,
            tries: row.tries,
            due_at: row.due_at,
            last_error: row.last_error,
        }
    }
}

/// Oldest first.
pub async fn list(
    database: &Database,
    tenant: Option<&str>,
    paging: Paging,
) -> Result<Page<UnjudgedOrder>> {
    let found = rows::list(database, tenant, paging.after, paging.window().limit).await?;
    Ok(paging.page(convert(found), |order: &UnjudgedOrder| order.position))
}

/// Does what a receiver would, with more patience. Judging an order again sends nothing twice.
pub async fn judge(database: &Database, order: &OrderKey, actor: &Actor) -> Result<Order> {
    let mut tx = database.begin(LIMITS).await?;
    let ids = rows::ids_of(&mut tx, order).await?;
    ledger::judge(&mut tx, std::slice::from_ref(order), Utc::now()).await?;
    queries::finish_orders(&mut tx, &ids).await?;
    let judged = require(&mut tx, &order.tenant, &order.reference).await?;
    let target = order.reference.as_str();
    audit::record(&mut tx, actor, "orders.judge", Some(&order.tenant), target).await?;
    tx.commit().await?;
    Ok(judged)
}
