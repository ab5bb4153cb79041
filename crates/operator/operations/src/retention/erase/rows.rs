//! Finding the rows that hold a buyer's data, and removing it from them.
//!
//! Each function that erases locks its rows, leaves those that are still needed, and says which is which.

use serde::Serialize;
use shiponce_domain::OrderKey;
use shiponce_postgres::{Database, Result, Tx, columns::spelled};
use strum::IntoStaticStr;

/// A step of a search reads this many rows or, if that is less, this many bytes.
pub const STEP_ROWS: i64 = 2000;
const STEP_BYTES: i64 = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[derive(strum::Display, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum RowKind {
    Order,
    Receipt,
    Message,
}

/// Some text of the row with this id.
pub struct Text {
    pub id: i64,
    /// Where the next step starts.
    pub cursor: i64,
    pub bytes: Vec<u8>,
}

pub struct OrderText {
    pub tenant: String,
    pub reference: String,
    pub text: String,
}

/// A row that was erased, or left because it is still needed.
pub struct Examined {
    pub tenant: String,
    /// Its reference, event id or message id.
    pub id: String,
    /// Of the order that it belongs to.
    pub reference: Option<String>,
    /// Why it was left, if it was.
    pub needed_as: Option<String>,
}

/// The rows of one order, by their ids.
pub struct OrderRows {
    pub is_open: bool,
    pub is_known: bool,
    /// Each as `gateway:id`.
    pub payment_ids: Vec<String>,
    /// The ids that its events have, if they were relayed.
    pub relayed_ids: Vec<String>,
    pub receipts: Vec<i64>,
    pub messages: Vec<i64>,
    pub posts: Vec<i64>,
}

pub async fn receipt_texts(
    database: &Database,
    tenant: Option<&str>,
    past: i64,
) -> Result<Vec<Text>> {
    let query = sqlx::query_as!(
        Text,
        r#"select id, id as cursor, body as bytes from (
               select *, sum(octet_length(body)) over (order by id) - octet_length(body) as bytes_before from (
                   select id, body from shiponce.webhook_receipts
                   where id > $2 and ($1::text is null or tenant = $1) order by id limit $3) step) sized
           where bytes_before < $4 order by id"#,
        tenant,
        past,
        STEP_ROWS,
        STEP_BYTES
    );
    Ok(query.fetch_all(database).await?)
}

/// The other bodies that came under a receipt's event id. `id` is the receipt's.
pub async fn conflict_texts(
    database: &Database,
    tenant: Option<&str>,
    past: i64,
) -> Result<Vec<Text>> {
    let query = sqlx::query_as!(
        Text,
        r#"select receipt_id as id, id as cursor, body as "bytes!" from (
               select *, sum(octet_length(body)) over (order by id) - octet_length(body) as bytes_before from (
                   select receipt_id, id, body from shiponce.webhook_deliveries
                   where outcome = 'conflict' and body is not null and id > $2 and ($1::text is null or tenant = $1)
                   order by id limit $3) step) sized
           where bytes_before < $4 order by cursor"#,
        tenant,
        past,
        STEP_ROWS,
        STEP_BYTES
    );
    Ok(query.fetch_all(database).await?)
}

pub async fn message_texts(
    database: &Database,
    tenant: Option<&str>,
    past: i64,
) -> Result<Vec<Text>> {
    let query = sqlx::query_as!(
        Text,
        r#"select id as "id!", id as "cursor!", case when erased_at is null then body else '' end as "bytes!" from (
               select *, sum(octet_length(body)) over (order by id) - octet_length(body) as bytes_before from (
                   select id, erased_at, coalesce(raw_body, convert_to(body, 'UTF8')) || convert_to(concat(' ', options), 'UTF8') as body
                   from shiponce.fulfilment_outbox
                   where id > $2 and ($1::text is null or tenant = $1) order by id limit $3) step) sized
           where bytes_before < $4 order by id"#,
        tenant,
        past,
        STEP_ROWS,
        STEP_BYTES
    );
    Ok(query.fetch_all(database).await?)
}

/// The copies that `deliver` has still to post, or has given up on.
pub async fn post_texts(database: &Database, tenant: Option<&str>, past: i64) -> Result<Vec<Text>> {
    let query = sqlx::query_as!(
        Text,
        r#"select id, id as cursor, body as bytes from (
               select *, sum(octet_length(body)) over (order by id) - octet_length(body) as bytes_before from (
                   select id, body from shiponce.posts
                   where id > $2 and ($1::text is null or tenant = $1) order by id limit $3) step) sized
           where bytes_before < $4 order by id"#,
        tenant,
        past,
        STEP_ROWS,
        STEP_BYTES
    );
    Ok(query.fetch_all(database).await?)
}

pub async fn dead_letter_texts(
    database: &Database,
    tenant: Option<&str>,
    past: i64,
) -> Result<Vec<Text>> {
    let query = sqlx::query_as!(
        Text,
        r#"select id, id as cursor, body || convert_to(' ' || properties, 'UTF8') as "bytes!" from (
               select *, sum(octet_length(body)) over (order by id) - octet_length(body) as bytes_before from (
                   select id, body, properties from shiponce.dead_letters
                   where id > $2 and ($1::text is null or tenant = $1) order by id limit $3) step) sized
           where bytes_before < $4 order by id"#,
        tenant,
        past,
        STEP_ROWS,
        STEP_BYTES
    );
    Ok(query.fetch_all(database).await?)
}

/// Each order's metadata and note.
pub async fn order_texts(
    database: &Database,
    tenant: Option<&str>,
    past: Option<&OrderText>,
) -> Result<Vec<OrderText>> {
    let query = sqlx::query_as!(
        OrderText,
        r#"select tenant, reference, text as "text!" from (
               select *, sum(octet_length(text)) over (order by reference, tenant) - octet_length(text) as bytes_before
               from (select tenant, reference, concat_ws(' ', metadata, paid_note) as text from shiponce.orders
                     where ($1::text is null or tenant = $1) and ($2::text is null or (reference, tenant) > ($2, $3))
                     order by reference, tenant limit $4) step) sized
           where bytes_before < $5 order by reference, tenant"#,
        tenant,
        past.map(|order| order.reference.as_str()),
        past.map(|order| order.tenant.as_str()),
        STEP_ROWS,
        STEP_BYTES
    );
    Ok(query.fetch_all(database).await?)
}

/// Finds an order's rows, with the receipts that only name it and the messages that relay its events.
pub async fn rows_of(database: &Database, order: &OrderKey) -> Result<OrderRows> {
    let query = sqlx::query_as!(
        OrderRows,
        r#"with payments as (select gateway, payment_id from shiponce.payments where reference = $2 and tenant = $1),
           receipts as (
               select id, format('%s:gateway.%s.%s:%s', $1, gateway, event_type, event_id) collate "C" as relayed_id
               from shiponce.webhook_receipts
               where (reference = $2 or payment_id = any(array(select payment_id from payments))) and tenant = $1
                 and (reference = $2 or (gateway, payment_id) in (table payments)))
           select shiponce.is_open_order($2, $1) as "is_open!",
                  exists (select from shiponce.orders where reference = $2 and tenant = $1)
                      or exists (table receipts) as "is_known!",
                  array(select gateway || ':' || payment_id from payments) as "payment_ids!",
                  array(select relayed_id from receipts) as "relayed_ids!",
                  array(select id from receipts order by id) as "receipts!",
                  array(select id from shiponce.messages where ordering_key = 'order:' || $2 and tenant = $1
                        union select id from shiponce.messages where dedupe_key = any(array(select relayed_id from receipts))
                        order by id) as "messages!",
                  array(select id from shiponce.posts
                        where key = ($1 || ' order:' || $2) collate "C"
                           or message_id = any(array(select relayed_id from receipts)) order by id) as "posts!""#,
        order.tenant.as_str(),
        order.reference.as_str()
    );
    Ok(query.fetch_one(database).await?)
}

/// Erases an order's metadata and note. Returns `None` if there is no such order, or it has nothing to
/// erase and is not open.
pub async fn order(tx: &mut Tx, tenant: &str, reference: &str) -> Result<Option<Examined>> {
    let query = sqlx::query_as!(
        Examined,
        "with found as (
             select tenant, reference, metadata <> '{}' or paid_note is not null as has_data,
                    case when shiponce.is_open_order(reference, tenant) then 'an open order' end as needed_as
             from shiponce.orders where reference = $2 and tenant = $1 for no key update
         ), erased as (
             update shiponce.orders set metadata = '{}', paid_note = null
             where reference = $2 and tenant = $1 and exists (select from found where has_data and needed_as is null)
         )
         select tenant, reference as id, reference as \"reference?\", needed_as from found where has_data or needed_as is not null",
        tenant,
        reference
    );
    Ok(query.fetch_optional(tx).await?)
}

/// Erases receipts' bodies. The cause in a dismissed receipt's reason goes too, because it may quote
/// the body.
pub async fn receipts(tx: &mut Tx, ids: &[i64]) -> Result<Vec<Examined>> {
    let query = sqlx::query_as!(
        Examined,
        "with found as (
             select id, tenant, event_id, coalesce(reference, (
                 select p.reference from shiponce.payments p
                 where (p.payment_id, p.gateway, p.tenant) = (r.payment_id, r.gateway, r.tenant))) as reference, case
                 when outcome = any($2) or retry_at is not null then 'an unfinished receipt'
                 when shiponce.is_open_order(reference, tenant) then 'a receipt of an open order' end as needed_as
             from shiponce.webhook_receipts r where id = any($1) and erased_at is null order by id for no key update
         ), erased as (
             update shiponce.webhook_receipts set body = '', reason = split_part(reason, '; ', 1), erased_at = now()
             where id = any(array(select id from found where needed_as is null)) returning id
         ), conflicts as (
             update shiponce.webhook_deliveries set body = null
             where receipt_id = any(array(select id from erased)) and body is not null
         )
         select tenant, event_id as id, reference, needed_as from found",
        ids,
        &spelled(shiponce_domain::Outcome::UNFINISHED)
    );
    Ok(query.fetch_all(tx).await?)
}

pub async fn messages(tx: &mut Tx, ids: &[i64]) -> Result<Vec<Examined>> {
    // First, so that the next statement sees their states as they will stay.
    let lock = sqlx::query!(
        "select from shiponce.messages where id = any($1) order by id for no key update",
        ids
    );
    lock.execute(&mut *tx).await?;
    let query = sqlx::query_as!(
        Examined,
        r#"with found as (
               select id, tenant, dedupe_key, substring(ordering_key collate "default" from '^order:(.*)$') as reference, case
                   when state in ('pending', 'dead', 'held') or state = 'unrouted' and shiponce.changes_access(event_type)
                       then 'a message that is not published'
                   when exists (select from shiponce.dead_letters d where d.message_id = dedupe_key) then 'a dead letter'
                   when shiponce.is_awaited(dedupe_key) then 'an unacknowledged message'
                   when state = 'published' and shiponce.is_owed_as_refill(published_at)
                       then 'a message that a missing queue is owed'
                   when starts_with(ordering_key, 'order:')
                        and shiponce.is_open_order(substr(ordering_key, length('order:') + 1) collate "default", tenant)
                       then 'a message of an open order' end as needed_as
               from shiponce.fulfilment_outbox where id = any($1) and erased_at is null order by id
           ), erased as (
               update shiponce.fulfilment_outbox
               set body = json_build_object('id', dedupe_key, 'type', event_type, 'erased', true),
                   last_error = null, erased_at = now()
               where id = any(array(select id from found where needed_as is null))
           )
           select tenant as "tenant!", dedupe_key as "id!", reference, needed_as from found"#,
        ids
    );
    Ok(query.fetch_all(tx).await?)
}

/// A post is removed once it is delivered or discarded, so each one that exists is still needed.
pub async fn posts(database: &Database, ids: &[i64]) -> Result<Vec<Examined>> {
    let query = sqlx::query_as!(
        Examined,
        "select tenant, message_id as id, null::text as reference,
                format('an undelivered message of the queue %s', queue) as needed_as
         from shiponce.posts where id = any($1) order by posts.id",
        ids
    );
    Ok(query.fetch_all(database).await?)
}

/// A dead letter of shiponce's may be a paid order's shipment, and is still needed. Any other is removed.
pub async fn dead_letters(tx: &mut Tx, ids: &[i64]) -> Result<Vec<Examined>> {
    let query = sqlx::query_as!(
        Examined,
        r#"with erased as (delete from shiponce.dead_letters where id = any($1) and message_id is null)
           select coalesce(tenant, '') as "tenant!", coalesce(message_id, '') as "id!", null::text as reference,
                  case when message_id is not null then format('a dead letter of the queue %s', queue) end as needed_as
           from shiponce.dead_letters where id = any($1) order by dead_letters.id"#,
        ids
    );
    Ok(query.fetch_all(tx).await?)
}

/// Puts an archived receipt back without its body, so that a repeat of its event is not stored again.
/// `columns` is the archive's JSON.
pub async fn remember(database: &Database, columns: &str) -> Result<()> {
    let query = sqlx::query!(
        "insert into shiponce.webhook_receipts (tenant, gateway, event_id, event_type, reference, payment_id, fact,
             outcome, endpoint, mode, handled_by, body_sha256, gateway_time, received_at, source, body, erased_at)
         select tenant, gateway, event_id, event_type, reference, payment_id, fact, outcome, endpoint, mode, handled_by,
                body_sha256, gateway_time, received_at, coalesce(source, 'webhook'), '', now()
         from jsonb_populate_record(null::shiponce.webhook_receipts, $1::text::jsonb)
         on conflict on constraint one_receipt_per_event do nothing",
        columns
    );
    query.execute(database).await?;
    Ok(())
}
