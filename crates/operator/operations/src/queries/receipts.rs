//! Finding receipts, and having them tried again.

use shiponce_domain::{
    EndpointName, EventId, GatewayEventType, GatewayName, Outcome, PaymentId, ReceiptSource,
    Reference, Tenant, Time, UnknownWord,
};
use shiponce_postgres::{
    Database, Result, Tx,
    audit::Actor,
    columns::{parse_optional, spelled},
};
use strum::{EnumString, IntoStaticStr, VariantArray};

use super::{
    Window,
    history::{Delivery, DeliveryColumns, MAX_DELIVERIES},
};

/// The receipts behind one of the counts of `status`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(strum::Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum Shortlist {
    /// The unfinished ones of a capture that has no order.
    WithoutOrder,
    OpenConflict,
    /// Captures that were found by asking in the last day, and whose webhook has not come.
    WithoutWebhook,
}

#[derive(Debug)]
pub struct Receipt {
    pub id: i64,
    pub tenant: Tenant,
    pub gateway: GatewayName,
    pub endpoint: EndpointName,
    pub event_id: EventId,
    pub event_type: GatewayEventType,
    pub source: ReceiptSource,
    pub reference: Option<Reference>,
    pub payment_id: Option<PaymentId>,
    pub outcome: Outcome,
    pub reason: Option<String>,
    pub body_sha256: String,
    pub gateway_time: Option<Time>,
    pub received_at: Time,
    /// When a receiver will next try it.
    pub retry_at: Option<Time>,
    pub tries: i32,
    pub erased_at: Option<Time>,
}

/// Every field that is given must match.
#[derive(Debug, Default)]
pub struct ReceiptFilter {
    pub ids: Option<Vec<i64>>,
    pub shortlist: Option<Shortlist>,
    pub tenant: Option<String>,
    pub gateway: Option<String>,
    pub event_id: Option<String>,
    pub event_type: Option<String>,
    pub payment_id: Option<String>,
    /// `conflict` and `duplicate` find the receipts that have had such a delivery.
    pub outcome: Option<Outcome>,
    /// First received at or after this time.
    pub since: Option<Time>,
    /// First received before this time.
    pub until: Option<Time>,
}

pub async fn find(
    database: &Database,
    filter: &ReceiptFilter,
    window: Window,
) -> Result<Vec<Receipt>> {
    let receipts = sqlx::query!(
        "select id, tenant, gateway, event_id, event_type, reference, payment_id, outcome, reason, body_sha256,
                gateway_time, received_at, retry_at, tries, source, erased_at, endpoint
         from shiponce.webhook_receipts r
         where ($1::bigint[] is null or id = any($1)) and ($2::text is null or tenant || '' = $2)
           and ($3::text is null or gateway = $3) and ($4::text is null or event_id = $4)
           and ($5::text is null or event_type = $5) and ($6::text is null or payment_id = $6)
           and case when $7::text in ('conflict', 'duplicate')
                    then id = any(array(select receipt_id from shiponce.webhook_deliveries where outcome = $7))
                    else $7 is null or outcome = $7 end
           and case $13::text
               when 'open_conflict' then id = any(array(
                   select receipt_id from shiponce.webhook_deliveries where outcome = 'conflict' and acknowledged_at is null))
               when 'without_order' then outcome in ('waiting', 'unmatched', 'error') and exists (
                   select from shiponce.payments p
                   where (p.payment_id, p.gateway, p.tenant) = (r.payment_id, r.gateway, r.tenant)
                     and p.status = 'captured' and p.reference is null
                     and not shiponce.is_someone_elses(r.tenant, r.endpoint, r.gateway, r.payment_id))
               when 'without_webhook' then source = 'api' and fact = 'captured'
                   and received_at between now() - interval '1 day' and now() - interval '5 minutes' and not exists (
                   select from shiponce.webhook_receipts w
                   where (w.payment_id, w.gateway, w.tenant) = (r.payment_id, r.gateway, r.tenant)
                     and w.source = 'webhook' and w.fact = 'captured')
               else true end
           and ($8::timestamptz is null or received_at >= $8) and ($9::timestamptz is null or received_at < $9)
           and ($10::bigint is null or case when $11 then id > $10 else id < $10 end)
         order by case when $11 then id end, case when not $11 then id end desc limit $12",
        filter.ids.as_deref(),
        filter.tenant,
        filter.gateway,
        filter.event_id,
        filter.event_type,
        filter.payment_id,
        filter.outcome.map(<&str>::from),
        filter.since,
        filter.until,
        window.past,
        window.is_oldest_first,
        window.limit,
        filter.shortlist.map(|shortlist| shortlist.into_str())
    );
    let rows = receipts.fetch_all(database).await?;
    rows.into_iter()
        .map(|row| {
            Ok(Receipt {
                id: row.id,
                tenant: row.tenant.parse()?,
                gateway: row.gateway.parse()?,
                endpoint: row.endpoint.parse()?,
                event_id: row.event_id.parse()?,
                event_type: row.event_type.parse()?,
                source: row.source.parse()?,
                reference: parse_optional(row.reference)?,
                payment_id: parse_optional(row.payment_id)?,
                outcome: row.outcome.parse()?,
                reason: row.reason,
                body_sha256: row.body_sha256,
                gateway_time: row.gateway_time,
                received_at: row.received_at,
                retry_at: row.retry_at,
                tries: row.tries,
                erased_at: row.erased_at,
            })
        })
        .collect()
}

pub async fn body(database: &Database, id: i64) -> Result<Vec<u8>> {
    let body = sqlx::query_scalar!(
        "select body from shiponce.webhook_receipts where id = $1",
        id
    );
    Ok(body.fetch_optional(database).await?.unwrap_or_default())
}

/// The first few different bodies that came under this receipt's event id.
pub async fn conflicting_bodies(database: &Database, id: i64) -> Result<Vec<Vec<u8>>> {
    let bodies = sqlx::query_scalar!(
        r#"select body as "body!" from shiponce.webhook_deliveries where receipt_id = $1 and body is not null
           group by body order by min(id) limit 5"#,
        id
    );
    Ok(bodies.fetch_all(database).await?)
}

pub async fn deliveries(database: &Database, id: i64) -> Result<Vec<Delivery>> {
    let deliveries = sqlx::query_as!(DeliveryColumns,
        "select d.receipt_id, d.gateway, d.endpoint, d.event_id, r.event_type, r.fact, d.mode, d.outcome,
                d.forward_status, r.gateway_time, d.received_at
         from shiponce.webhook_receipts r join shiponce.webhook_deliveries d on d.receipt_id = r.id
         where r.id = $1 order by d.id limit $2",
        id,
        MAX_DELIVERIES
    );
    let rows = deliveries.fetch_all(database).await?;
    rows.into_iter().map(DeliveryColumns::parse).collect()
}

/// Leaves them for a receiver's sweep, which has the settings to read them. Returns how many.
pub async fn replay(tx: &mut Tx, ids: &[i64], actor: &Actor) -> Result<u64> {
    let replayed = sqlx::query!(
        "with due as (
             update shiponce.webhook_receipts set retry_at = now(), last_try_failed = false
             where id = any($1) and erased_at is null
             returning id, tenant, gateway, event_id
         )
         insert into shiponce.operator_actions (login, tenant, action, target, actor, note)
         select session_user, tenant, 'receipts.replay', gateway || ':' || event_id, $2, $3 from due order by id",
        ids,
        actor.name,
        actor.note
    );
    Ok(replayed.execute(tx).await?.rows_affected())
}

/// Closes those that are unfinished as `ignored`. Returns how many.
pub async fn dismiss(tx: &mut Tx, ids: &[i64], actor: &Actor) -> Result<u64> {
    let dismissed = sqlx::query!(
        "with closed as (
             update shiponce.webhook_receipts
             set outcome = 'ignored', reason = concat_ws('; ', $5::text, reason), retry_at = null
             where id = any($1) and outcome = any($4) returning id, tenant, gateway, event_id
         ), forgotten as (
             delete from shiponce.waits where receipt_id = any(array(select id from closed))
         )
         insert into shiponce.operator_actions (login, tenant, action, target, actor, note)
         select session_user, tenant, 'receipts.dismiss', gateway || ':' || event_id, $2, $3 from closed order by id",
        ids,
        actor.name,
        actor.note,
        &spelled(Outcome::UNFINISHED),
        shiponce_ingest::DISMISSED
    );
    Ok(dismissed.execute(tx).await?.rows_affected())
}

/// Marks their conflicts as seen. Returns how many receipts had one that was not.
pub async fn acknowledge(tx: &mut Tx, ids: &[i64], actor: &Actor) -> Result<u64> {
    let acknowledged = sqlx::query!(
        "with seen as (
             update shiponce.webhook_deliveries set acknowledged_at = now()
             where receipt_id = any($1) and outcome = 'conflict' and acknowledged_at is null
             returning tenant, gateway, event_id
         )
         insert into shiponce.operator_actions (login, tenant, action, target, actor, note)
         select distinct session_user, tenant, 'receipts.acknowledge', gateway || ':' || event_id, $2::text, $3::text from seen",
        ids,
        actor.name,
        actor.note
    );
    Ok(acknowledged.execute(tx).await?.rows_affected())
}
