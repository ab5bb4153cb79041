//! The checks of what the outbox says about the broker's bindings.

use std::collections::BTreeSet;

use shiponce_domain::{MessageType, PublishFailure};
use shiponce_postgres::{Database, Result};

use super::finding::Finding;
use crate::health::status;

/// Adds to `required` the routing keys in use that need a queue, and takes out those that it reports
/// itself.
pub(super) async fn check(
    database: &Database,
    required: &mut BTreeSet<String>,
    findings: &mut Vec<Finding>,
) -> Result<()> {
    required.extend(required_routing_keys(database).await?);
    for key in returned_routing_keys(database).await? {
        findings.push(returned(&key));
        required.remove(&key);
    }
    for (event_type, count) in status::unrouted_types(database, None, status::MAX_COUNT).await? {
        findings.push(unrouted(&event_type, count));
    }
    Ok(())
}

/// The routing keys that need a queue, among the newest rows and those that the broker has sent back.
async fn required_routing_keys(database: &Database) -> Result<Vec<String>> {
    let keys = sqlx::query!(
        r#"select tenant as "tenant!", event_type as "event_type!" from (
               (select tenant, event_type from shiponce.messages order by id desc limit 10000)
               union (select tenant, event_type from shiponce.fulfilment_outbox
                      where place < 0 limit 10000)) recent
           where not starts_with(event_type, 'publish/')
           order by 1, 2 limit 200"#
    );
    let rows = keys.fetch_all(database).await?;
    Ok(rows
        .iter()
        .filter(|row| MessageType::is_required(&row.event_type))
        .map(|row| format!("{}.{}", row.tenant, row.event_type))
        .collect())
}

/// The routing keys of pending rows that the broker has sent back for want of a queue.
async fn returned_routing_keys(database: &Database) -> Result<Vec<String>> {
    let failures = sqlx::query!(
        r#"select distinct tenant || '.' || event_type as "key!", last_error as "last_error!"
           from (select id, last_error from shiponce.first_in_line(shiponce.parked_place(0), -1) limit 10000) parked
           join shiponce.messages using (id) where last_error is not null order by 1, 2"#
    );
    let failures = failures.fetch_all(database).await?;
    Ok(failures
        .into_iter()
        .filter(|row| PublishFailure::is_no_queue(&row.last_error, &row.key))
        .map(|row| row.key)
        .collect())
}

fn returned(key: &str) -> Finding {
    let finding = format!("the broker returns {key}: no queue is bound");
    let remedy = format!(
        "add {key:?} to a [[queue]]'s `bind` and restart the relays, or bind a queue yourself"
    );
    Finding::fail("bindings", finding, &remedy)
}

/// Most shops want no word of an attempt that has moved no money.
fn unrouted(event_type: &str, count: i64) -> Finding {
    let finding = format!("no queue took {count} of {event_type}");
    if matches!(
        event_type.parse(),
        Ok(MessageType::PaymentFailed | MessageType::OrderAuthorized)
    ) {
        return Finding::ok("unrouted", finding);
    }
    let remedy = format!(
        "if anyone should hear of these, add \"*.{event_type}\" to a [[queue]]'s `bind`, and run \
         `shiponce outbox resend --state unrouted --type {event_type}`"
    );
    Finding::warn("unrouted", finding, &remedy)
}
