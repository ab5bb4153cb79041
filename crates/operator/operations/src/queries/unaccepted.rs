//! Shipments that were left to the old handler, and whether it is known to have accepted them.

use shiponce_domain::{OrderKey, Owner, Reference, Tenant, Time};
use shiponce_postgres::{Database, Result, Tx, columns::parse_optional};

pub struct Unaccepted {
    /// Of its `order.paid` row.
    pub id: i64,
    pub tenant: Tenant,
    pub reference: Reference,
    pub amount_minor: i64,
    pub currency: String,
    /// As `gateway:id`.
    pub payment: Option<String>,
    pub suppressed_at: Time,
}

/// An order as it stands under its lock.
pub struct Standing {
    pub owner: Option<Owner>,
    pub is_revoked: bool,
    pub is_accepted: bool,
    /// The old handler may have one of its webhooks in hand.
    pub is_being_forwarded: bool,
}

/// Oldest first.
pub async fn list(
    database: &Database,
    tenant: Option<&str>,
    past_id: Option<i64>,
    limit: i64,
) -> Result<Vec<Unaccepted>> {
    let rows = sqlx::query!(
        "select m.id, m.created_at, o.tenant, o.reference, o.amount_minor, o.currency, o.shipped_by
         from shiponce.fulfilment_outbox m join shiponce.orders o
           on o.reference = substr(m.ordering_key, length('order:') + 1) collate \"default\" and o.tenant = m.tenant
         where m.state = 'suppressed' and m.event_type = 'order.paid' and m.accepted_at is null
           and ($1::text is null or m.tenant = $1) and m.id > $2
           and shiponce.is_unaccepted(m.state, m.event_type, m.accepted_at, m.ordering_key, m.tenant)
         order by m.id limit $3",
        tenant,
        past_id.unwrap_or(0),
        limit
    );
    let mut list = Vec::new();
    for row in rows.fetch_all(database).await? {
        list.push(Unaccepted {
            id: row.id,
            tenant: row.tenant.try_into()?,
            reference: row.reference.try_into()?,
            amount_minor: row.amount_minor,
            currency: row.currency,
            payment: row.shipped_by,
            suppressed_at: row.created_at,
        });
    }
    Ok(list)
}

/// Locks the order's payments and then the order, as a receiver does.
pub async fn lock(tx: &mut Tx, order: &OrderKey) -> Result<Standing> {
    sqlx::query!(
        "select from shiponce.payments where reference = $1 and tenant = $2
         order by gateway, payment_id for no key update",
        order.reference.as_str(),
        order.tenant.as_str()
    )
    .execute(&mut *tx)
    .await?;
    let row = sqlx::query!(
        r#"select o.handled_by, shiponce.is_revoked(o) as "is_revoked!",
                  shiponce.old_handlers_word($1, $2) as word,
                  exists (select from shiponce.fulfilment_outbox
                          where dedupe_key = $2 || ':order.paid:' || $1 and accepted_at is not null) as "is_noted!"
           from shiponce.lock_order($1, $2) o"#,
        order.reference.as_str(),
        order.tenant.as_str()
    );
    let row = row.fetch_one(tx).await?;
    Ok(Standing {
        owner: parse_optional(row.handled_by)?,
        is_revoked: row.is_revoked,
        is_accepted: row.is_noted || row.word.as_deref() == Some("accepted"),
        is_being_forwarded: row.word.as_deref() == Some("forwarding"),
    })
}

/// Gives a locked order and its payments to shiponce.
pub async fn take(tx: &mut Tx, order: &OrderKey) -> Result<()> {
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
pub async fn suppressed(tx: &mut Tx, order: &OrderKey) -> Result<Vec<String>> {
    let ids = sqlx::query_scalar!(
        "select dedupe_key from shiponce.fulfilment_outbox
         where state = 'suppressed' and erased_at is null and dedupe_key = any(array(
             select unnest(announced) collate \"C\" from shiponce.orders where reference = $1 and tenant = $2
             union select dedupe_key from shiponce.announcements where reference = $1 and tenant = $2))
         order by sequence",
        order.reference.as_str(),
        order.tenant.as_str()
    );
    Ok(ids.fetch_all(tx).await?)
}

pub async fn send(tx: &mut Tx, message_ids: &[String]) -> Result<()> {
    sqlx::query!(
        "update shiponce.fulfilment_outbox set state = 'pending', queued_at = now(), due_at = now()
         where dedupe_key = any($1) and state = 'suppressed'",
        message_ids
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// Records an operator's word that the old handler has this shipment.
pub async fn note_accepted(tx: &mut Tx, message_id: &str) -> Result<()> {
    sqlx::query!(
        "update shiponce.fulfilment_outbox set accepted_at = now()
         where dedupe_key = $1 and state = 'suppressed' and accepted_at is null",
        message_id
    )
    .execute(tx)
    .await?;
    Ok(())
}
