//! Finding things by any id, and the payments that name an order without having reached it.
//!
//! Some ids of a payment with no order are only in its bodies. Those are searched as text, and each
//! find is then read, so that a buyer's name finds nothing.

use shiponce_domain::OrderKey;
use shiponce_postgres::Database;

use crate::{
    Result,
    orders::{self, Order},
    outbox::{self, Message},
    receipts::{self, Receipt, readings},
};

/// Only so many unfinished receipts, the newest of each outcome, have their bodies searched.
const MAX_BODIES: i64 = 5000;
const MAX_FOUND: i64 = 50;

pub struct Found {
    pub orders: Vec<Order>,
    pub receipts: Vec<Receipt>,
    pub messages: Vec<Message>,
}

pub async fn by_id(database: &Database, tenant: Option<&str>, text: &str) -> Result<Found> {
    let mut ids = receipts_of(database, tenant, text).await?;
    ids.extend(unfinished_naming(database, tenant, &[text.to_owned()]).await?);
    let mut messages = outbox::by_keys(database, &[text.to_owned()]).await?;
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
    names.extend(links_of(database, order).await?);
    let ids = unfinished_naming(database, Some(order.tenant.as_str()), &names).await?;
    receipts::by_ids(database, ids).await
}

/// Finds the unfinished receipts that hold any of these ids. The first id may be an order's reference.
async fn unfinished_naming(
    database: &Database,
    tenant: Option<&str>,
    names: &[String],
) -> Result<Vec<i64>> {
    let mut ids = claiming(database, tenant, &names[0]).await?;
    let mut mentions = mentioning(database, tenant, names).await?;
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

/// The receipts of the event or the payment that this text names.
async fn receipts_of(database: &Database, tenant: Option<&str>, text: &str) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar!(
        r#"select id as "id!" from (
               select id, tenant from shiponce.webhook_receipts where event_id = $2
               union select r.id, r.tenant
                     from shiponce.payments_named($2) join shiponce.webhook_receipts r using (tenant, gateway, payment_id)
           ) found where $1::text is null or tenant = $1 limit $3"#,
        tenant,
        text,
        MAX_FOUND
    );
    Ok(query.fetch_all(database).await?)
}

/// The unfinished receipts of the payments that name this reference, and have no order.
async fn claiming(database: &Database, tenant: Option<&str>, reference: &str) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar!(
        "select r.id from shiponce.payments p join shiponce.webhook_receipts r using (tenant, gateway, payment_id)
         where p.reference is null and p.claimed_reference = $2 and ($1::text is null or p.tenant = $1)
           and r.outcome in ('waiting', 'unmatched', 'error') limit $3",
        tenant,
        reference,
        MAX_FOUND
    );
    Ok(query.fetch_all(database).await?)
}

/// The unfinished receipts whose bodies hold any of these texts as a whole value, in JSON or in a form.
async fn mentioning(
    database: &Database,
    tenant: Option<&str>,
    texts: &[String],
) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar!(
        r#"select r.id as "id!" from unnest(array['waiting', 'unmatched', 'error']) wanted(outcome), lateral (
               select id, body from shiponce.webhook_receipts
               where outcome in ('waiting', 'unmatched', 'error') and outcome = wanted.outcome
                 and ($1::text is null or tenant = $1)
               order by received_at desc limit $3) r
           where exists (
               select from unnest($2::text[]) text, unnest(array['"' || text || '"', '=' || text || '&']) spelling
               where position(convert_to(spelling, 'UTF8') in r.body || '&'::bytea) > 0)
           limit $4"#,
        tenant,
        texts,
        MAX_BODIES,
        MAX_FOUND
    );
    Ok(query.fetch_all(database).await?)
}

/// The gateways' ids that are linked to an order.
async fn links_of(database: &Database, key: &OrderKey) -> Result<Vec<String>> {
    let query = sqlx::query_scalar!(
        "select gateway_ref from shiponce.links where reference = $1 and tenant = $2 limit 20",
        key.reference.as_str(),
        key.tenant.as_str()
    );
    Ok(query.fetch_all(database).await?)
}
