//! Whether a paid order's `order.paid` has really left. Its status alone does not say.

use shiponce_domain::{MessageId, MessageType, OutboxState, Reference, Tenant};
use shiponce_postgres::{Database, Limits};

use crate::{Result, orders::Order, queries::shipments as rows};

/// What stands between an order's `order.paid` and a consumer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holdup {
    /// It has not been published yet.
    Unsent,
    /// An operator discarded it before it was published.
    Discarded,
    /// An operator gave up on it at a queue.
    GivenUp,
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
    let revoked = rows::of_revoked_orders(&mut tx, &[message_id]).await?;
    tx.commit().await?;
    Ok(!revoked.is_empty())
}

/// One for each order, in their order.
pub async fn holdups(database: &Database, orders: &[Order]) -> Result<Vec<Option<Holdup>>> {
    let id = |order: &Order| {
        message_id(&order.tenant, &order.reference)
            .as_str()
            .to_owned()
    };
    let ids: Vec<String> = orders.iter().map(id).collect();
    Ok(rows::of(database, &ids).await?.iter().map(holdup).collect())
}

fn holdup(shipment: &rows::Shipment) -> Option<Holdup> {
    match (shipment.state, shipment.last_action.as_deref()) {
        (_, Some("queues.discard")) => Some(Holdup::GivenUp),
        _ if shipment.was_published => None,
        // The record of actions outlives a pruned row.
        (Some(OutboxState::Discarded), _) | (None, Some("outbox.discard")) => {
            Some(Holdup::Discarded)
        }
        (state, _) => state
            .is_some_and(OutboxState::is_unfinished)
            .then_some(Holdup::Unsent),
    }
}
