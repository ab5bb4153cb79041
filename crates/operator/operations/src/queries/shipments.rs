//! What became of orders' `order.paid` messages.

use shiponce_domain::OutboxState;
use shiponce_postgres::{Database, Result, Tx, columns::parse_optional};

pub struct Shipment {
    /// Absent if there is no such row, or it has been pruned.
    pub state: Option<OutboxState>,
    pub was_published: bool,
    /// The last of an operator's actions on it.
    pub last_action: Option<String>,
}

/// One for each id, in their order.
pub async fn of(database: &Database, message_ids: &[String]) -> Result<Vec<Shipment>> {
    let query = sqlx::query!(
        r#"select m.state as "state?", m.published_at is not null as "was_published!",
                  (select a.action from shiponce.operator_actions a where a.target = wanted.id
                   order by a.id + 0 desc limit 1) as last_action
           from unnest($1::text[]) with ordinality wanted(id, place)
           left join shiponce.fulfilment_outbox m on m.dedupe_key = wanted.id order by place"#,
        message_ids
    );
    let mut shipments = Vec::new();
    for row in query.fetch_all(database).await? {
        shipments.push(Shipment {
            state: parse_optional(row.state)?,
            was_published: row.was_published,
            last_action: row.last_action,
        });
    }
    Ok(shipments)
}

/// Those of these messages that would ship or restore an order that is revoked.
pub async fn of_revoked_orders(tx: &mut Tx, message_ids: &[&str]) -> Result<Vec<String>> {
    let query = sqlx::query_scalar!(
        r#"select id as "id!" from unnest($1::text[]) id where shiponce.ships_revoked_order(id)"#,
        message_ids as _
    );
    Ok(query.fetch_all(tx).await?)
}
