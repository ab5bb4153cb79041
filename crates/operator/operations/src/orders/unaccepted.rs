//! Paid orders that were left to the old handler, which is not known to have accepted them.
//!
//! Nothing is ever forged to that handler. So a person looks whether it has shipped the order, and
//! either takes the order over or leaves it there.

use serde::{Deserialize, Serialize};
use shiponce_domain::{OrderKey, Owner, Reference, Tenant, Time};
use shiponce_postgres::{Database, Limits, Tx};
use utoipa::ToSchema;

use super::{
    Order, record, require,
    shipments::{self, message_id},
};
use crate::{Actor, OperationError, Page, Paging, Result};

#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
pub struct UnacceptedOrder {
    #[serde(skip)]
    position: i64,
    #[schema(value_type = String)]
    pub tenant: Tenant,
    #[schema(value_type = String)]
    pub reference: Reference,
    pub amount_minor: i64,
    pub currency: String,
    /// As `gateway:id`.
    pub payment: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub suppressed_at: Time,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct TakenOver {
    #[serde(flatten)]
    pub order: Order,
    /// The ids of the messages that had been suppressed, and are now sent.
    pub sent: Vec<String>,
    /// The id of its `order.paid`, if that is not sent because the order has been revoked.
    pub skipped: Vec<String>,
    /// The old handler had accepted the payment, and so may have shipped the order.
    pub was_accepted: bool,
}

/// Whose an order is, and what is known of the old handler's part in it.
struct Ownership {
    owner: Option<Owner>,
    is_accepted: bool,
    /// The old handler may have one of its webhooks in hand.
    is_being_forwarded: bool,
}

/// Lists the unaccepted orders, oldest first.
pub async fn list(
    database: &Database,
    tenant: Option<&str>,
    paging: Paging,
) -> Result<Page<UnacceptedOrder>> {
    let query = sqlx::query_as!(
        UnacceptedOrder,
        r#"select m.id as "position!", o.tenant as "tenant: Tenant", o.reference as "reference: Reference",
                o.amount_minor, o.currency, o.shipped_by as payment, m.created_at as "suppressed_at!"
         from shiponce.fulfilment_outbox m join shiponce.orders o
           on o.reference = substr(m.ordering_key, length('order:') + 1) collate "default" and o.tenant = m.tenant
         where m.state = 'suppressed' and m.settled_type = 'order.paid' and m.accepted_at is null
           and ($1::text is null or m.tenant = $1) and m.id > $2
           and shiponce.is_unaccepted(m.state, m.event_type, m.accepted_at, m.ordering_key, m.tenant)
         order by m.id limit $3"#,
        tenant,
        paging.after.unwrap_or(0),
        paging.window().limit
    );
    Ok(paging.page(query.fetch_all(database).await?, |order| order.position))
}

/// Makes the order shiponce's, and sends what was suppressed. A repeat sends nothing.
pub async fn take_over(database: &Database, order: &OrderKey, actor: &Actor) -> Result<TakenOver> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    let ownership = lock_owned(&mut tx, order).await?;
    let mut sent = Vec::new();
    let mut skipped = Vec::new();
    if ownership.owner == Some(Owner::Legacy) {
        if ownership.is_being_forwarded {
            return Err(OperationError::Conflict(
                "the old handler may have this payment in hand just now; try again in half a minute".to_owned(),
            ));
        }
        sent = suppressed(&mut tx, order).await?;
        let ids: Vec<&str> = sent.iter().map(String::as_str).collect();
        skipped = shipments::of_revoked_orders(&mut tx, &ids).await?;
        sent.retain(|id| !skipped.contains(id));
        take(&mut tx, order).await?;
        send(&mut tx, &sent).await?;
        record(&mut tx, order, "orders.take_over", actor).await?;
    }
    let order = require(&mut tx, order).await?;
    tx.commit().await?;
    Ok(TakenOver {
        order,
        sent,
        skipped,
        was_accepted: ownership.is_accepted,
    })
}

/// Records that the old handler has the order after all, which takes it off the list.
pub async fn leave(database: &Database, order: &OrderKey, actor: &Actor) -> Result<Order> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    if lock_owned(&mut tx, order).await?.owner != Some(Owner::Legacy) {
        return Err(OperationError::Conflict(
            "the order is shiponce's".to_owned(),
        ));
    }
    note_accepted(
        &mut tx,
        message_id(&order.tenant, &order.reference).as_str(),
    )
    .await?;
    record(&mut tx, order, "orders.leave", actor).await?;
    let order = require(&mut tx, order).await?;
    tx.commit().await?;
    Ok(order)
}

/// Locks an order, and refuses one that has no owner yet.
async fn lock_owned(tx: &mut Tx, order: &OrderKey) -> Result<Ownership> {
    require(tx, order).await?;
    let ownership = lock(tx, order).await?;
    if ownership.owner.is_none() {
        return Err(OperationError::Conflict(
            "the order is not the old handler's: no payment for it has been heard of".to_owned(),
        ));
    }
    Ok(ownership)
}

/// Locks the order's payments and then the order, as a receiver does.
async fn lock(tx: &mut Tx, order: &OrderKey) -> Result<Ownership> {
    sqlx::query!(
        "select from shiponce.payments where reference = $1 and tenant = $2
         order by gateway, payment_id for no key update",
        order.reference.as_str(),
        order.tenant.as_str()
    )
    .execute(&mut *tx)
    .await?;
    let row = sqlx::query!(
        r#"select o.handled_by as "handled_by: Owner",
                  shiponce.old_handlers_word($1, $2) as word,
                  exists (select from shiponce.fulfilment_outbox
                          where dedupe_key = $2 || ':order.paid:' || $1 and accepted_at is not null) as "is_noted!"
           from shiponce.lock_order($1, $2) o"#,
        order.reference.as_str(),
        order.tenant.as_str()
    );
    let row = row.fetch_one(tx).await?;
    Ok(Ownership {
        owner: row.handled_by,
        is_accepted: row.is_noted || row.word.as_deref() == Some("accepted"),
        is_being_forwarded: row.word.as_deref() == Some("forwarding"),
    })
}

/// Gives a locked order and its payments to shiponce.
async fn take(tx: &mut Tx, order: &OrderKey) -> Result<()> {
    sqlx::query!(
        "with payments as (
             update shiponce.payments set handled_by = 'shiponce' where reference = $1 and tenant = $2
         )
         update shiponce.orders set handled_by = 'shiponce' where reference = $1 and tenant = $2",
        order.reference.as_str(),
        order.tenant.as_str()
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// The ids of an order's suppressed messages, in sequence. No index leads from a key to its settled
/// rows, so they are found by what has been announced.
async fn suppressed(tx: &mut Tx, order: &OrderKey) -> Result<Vec<String>> {
    let ids = sqlx::query_scalar!(
        r#"select dedupe_key as "dedupe_key!" from shiponce.fulfilment_outbox
         where state = 'suppressed' and erased_at is null and dedupe_key = any(array(
             select unnest(announced) collate "C" from shiponce.orders where reference = $1 and tenant = $2
             union select dedupe_key from shiponce.announcements where reference = $1 and tenant = $2))
         order by sequence"#,
        order.reference.as_str(),
        order.tenant.as_str()
    );
    Ok(ids.fetch_all(tx).await?)
}

async fn send(tx: &mut Tx, message_ids: &[String]) -> Result<()> {
    sqlx::query!(
        "update shiponce.fulfilment_outbox set state = 'pending', queued_at = now()
         where dedupe_key = any($1) and state = 'suppressed'",
        message_ids
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// Records an operator's word that the old handler has this shipment.
async fn note_accepted(tx: &mut Tx, message_id: &str) -> Result<()> {
    sqlx::query!(
        "update shiponce.fulfilment_outbox set accepted_at = now()
         where dedupe_key = $1 and state = 'suppressed' and accepted_at is null",
        message_id
    )
    .execute(tx)
    .await?;
    Ok(())
}
