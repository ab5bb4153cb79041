//! Finding things by any id, and the payments that name an order without having reached it.
//!
//! Some ids of a payment with no order are only in its bodies. Those are searched as text, and each
//! find is then read, so that a buyer's name finds nothing.

use shiponce_domain::OrderKey;
use shiponce_postgres::Database;

use crate::{
    Result, convert,
    orders::{self, Order},
    outbox::Message,
    queries::{messages, search as rows},
    readings,
    receipts::{self, Receipt},
};

pub struct Found {
    pub orders: Vec<Order>,
    pub receipts: Vec<Receipt>,
    pub messages: Vec<Message>,
}

pub async fn by_id(database: &Database, tenant: Option<&str>, text: &str) -> Result<Found> {
    let mut ids = rows::receipts_of(database, tenant, text).await?;
    ids.extend(unfinished_naming(database, tenant, &[text.to_owned()]).await?);
    let mut messages: Vec<Message> =
        convert(messages::by_keys(database, &[text.to_owned()]).await?);
    messages.retain(|message| tenant.is_none_or(|own| own == message.tenant.as_str()));
    let mut orders = orders::search(database, tenant, text).await?;
    if orders.is_empty() && messages.is_empty() {
        orders = of_pruned_message(database, tenant, text).await?;
    }
    Ok(Found {
        orders,
        receipts: receipts::by_ids(database, ids).await?,
        messages,
    })
}

/// The unfinished receipts that name an order, or an id that is linked to it.
pub async fn unapplied(database: &Database, order: &OrderKey) -> Result<Vec<Receipt>> {
    let mut names = vec![order.reference.to_string()];
    names.extend(rows::links_of(database, &order.tenant, &order.reference).await?);
    let ids = unfinished_naming(database, Some(order.tenant.as_str()), &names).await?;
    receipts::by_ids(database, ids).await
}

/// The first name may be a reference.
async fn unfinished_naming(
    database: &Database,
    tenant: Option<&str>,
    names: &[String],
) -> Result<Vec<i64>> {
    let mut ids = rows::claiming(database, tenant, &names[0]).await?;
    let mut mentions = rows::mentioning(database, tenant, names).await?;
    mentions.retain(|id| !ids.contains(id));
    for receipt in receipts::by_ids(database, mentions).await? {
        if let Some(event) = readings::event_of(database, &receipt).await?
            && readings::ids_in(&event).iter().any(|id| names.contains(id))
        {
            ids.push(receipt.id);
        }
    }
    Ok(ids)
}

/// A message's id is `tenant:type:key`, and its key is a reference, or `gateway:id` and maybe more.
async fn of_pruned_message(
    database: &Database,
    tenant: Option<&str>,
    id: &str,
) -> Result<Vec<Order>> {
    let [own, _, key] = id.splitn(3, ':').collect::<Vec<_>>()[..] else {
        return Ok(Vec::new());
    };
    if tenant.is_some_and(|tenant| tenant != own) {
        return Ok(Vec::new());
    }
    let by_reference = orders::search(database, Some(own), key).await?;
    match key.split(':').nth(1) {
        Some(id) if by_reference.is_empty() => orders::search(database, Some(own), id).await,
        Some(_) | None => Ok(by_reference),
    }
}
