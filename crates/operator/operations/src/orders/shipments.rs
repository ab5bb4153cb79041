//! Whether a paid order's `order.paid` has really left. Its status alone does not say.

use shiponce_domain::{MessageId, MessageType, OutboxState, Reference, Tenant};
use shiponce_postgres::{Database, Limits, Tx};

use super::Order;
use crate::Result;

/// What stands between an order's `order.paid` and a consumer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holdup {
    /// It has not been published yet.
    Unsent,
    /// An operator discarded it before it was published.
    Discarded,
    /// An operator gave up on it at a queue.
    GivenUp,
    /// A queue's consumer gave up on it.
    DeadLetter,
    /// A queue has not acknowledged it in time, or its endpoint has refused it.
    Stuck,
}

struct Shipment {
    /// Absent if there is no such row, or it has been pruned.
    pub state: Option<OutboxState>,
    pub was_published: bool,
    pub is_dead_letter: bool,
    pub is_stuck: bool,
    /// The last of an operator's actions on it.
    pub last_action: Option<String>,
}

pub fn message_id(tenant: &Tenant, reference: &Reference) -> MessageId {
    MessageId::new(
        tenant,
        MessageType::OrderPaid.into_str(),
        reference.as_str(),
    )
}

/// Whether the message would ship or restore an order that is revoked.
pub async fn is_revoked(database: &Database, message_id: &str) -> Result<bool> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    let revoked = of_revoked_orders(&mut tx, &[message_id]).await?;
    tx.commit().await?;
    Ok(!revoked.is_empty())
}

/// Returns the ids of those messages that would ship or restore an order that is revoked.
pub(crate) async fn of_revoked_orders(tx: &mut Tx, message_ids: &[&str]) -> Result<Vec<String>> {
    let query = sqlx::query_scalar!(
        r#"select id as "id!" from unnest($1::text[]) id where shiponce.ships_revoked_order(id)"#,
        message_ids as _
    );
    Ok(query.fetch_all(tx).await?)
}

/// Returns what holds up each order's `order.paid`, if anything, in the order given.
pub async fn holdups(database: &Database, orders: &[Order]) -> Result<Vec<Option<Holdup>>> {
    let id = |order: &Order| {
        message_id(&order.tenant, &order.reference)
            .as_str()
            .to_owned()
    };
    let ids: Vec<String> = orders.iter().map(id).collect();
    let query = sqlx::query_as!(
        Shipment,
        r#"select m.state as "state?: OutboxState", m.published_at is not null as "was_published!",
                  exists (select from shiponce.dead_letters d where d.message_id = wanted.id) as "is_dead_letter!",
                  exists (select from shiponce.posts p where p.message_id = wanted.id and p.tries > 0) or exists (
                      select from shiponce.watches w
                      where w.message_id = wanted.id and w.due_at + interval '0' < now()
                        and not shiponce.is_finished(w.queue, w.message_id))
                      as "is_stuck!",
                  (select a.action from shiponce.operator_actions a where a.target = wanted.id
                   order by a.id + 0 desc limit 1) as last_action
           from unnest($1::text[]) with ordinality wanted(id, place)
           left join shiponce.fulfilment_outbox m on m.dedupe_key = wanted.id order by wanted.place"#,
        &ids
    );
    Ok(query
        .fetch_all(database)
        .await?
        .iter()
        .map(holdup)
        .collect())
}

fn holdup(shipment: &Shipment) -> Option<Holdup> {
    match (shipment.state, shipment.last_action.as_deref()) {
        _ if shipment.is_dead_letter => Some(Holdup::DeadLetter),
        _ if shipment.is_stuck => Some(Holdup::Stuck),
        (_, Some("queues.discard")) => Some(Holdup::GivenUp),
        _ if shipment.was_published => None,
        // The audit log outlives a pruned row.
        (Some(OutboxState::Discarded), _) | (None, Some("outbox.discard")) => {
            Some(Holdup::Discarded)
        }
        (state, _) => state
            .is_some_and(OutboxState::is_unfinished)
            .then_some(Holdup::Unsent),
    }
}
