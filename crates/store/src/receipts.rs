//! Receipts and deliveries, as the receiver writes them.

use serde::Serialize;
use shiponce_domain::{Changes, Key, Mode, Name, Outcome, Owner, Time};
use sqlx::types::Json;

use crate::{Result, StoreError, Tx, ledger};

/// What identifies an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct EventKey<'a> {
    pub tenant: &'a Name,
    pub gateway: &'a Name,
    pub event_id: &'a Key,
}

/// What a try made of a receipt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Verdict {
    pub outcome: Outcome,
    pub reason: Option<String>,
    pub reference: Option<Key>,
    pub payment_id: Option<Key>,
    pub handled_by: Option<Owner>,
}

pub struct NewReceipt<'a> {
    pub key: EventKey<'a>,
    pub event_type: &'a Key,
    pub fact: Option<String>,
    pub endpoint: &'a Name,
    pub mode: Mode,
    pub body: &'a [u8],
    pub body_sha256: Key,
    pub gateway_time: Option<Time>,
    /// The likeliest verdict. Where it proves right, the row is written only once.
    pub expected: Verdict,
}

/// The outcome of inserting one receipt.
pub enum Arrival {
    First {
        receipt_id: i64,
    },
    /// `other_body` is the stored one, if its bytes differ.
    Again {
        receipt_id: i64,
        is_unfinished: bool,
        is_ignored_elsewhere: bool,
        other_body: Option<Vec<u8>>,
    },
}

#[derive(Serialize)]
pub struct ReceiptUpdate<'a> {
    pub id: i64,
    pub event_type: &'a Key,
    pub fact: Option<String>,
    #[serde(flatten)]
    pub verdict: Verdict,
    pub retry_in_ms: Option<u128>,
    /// What could match it to an order.
    pub leads: Vec<String>,
}

#[derive(Serialize)]
pub struct NewDelivery<'a> {
    pub receipt_id: i64,
    #[serde(flatten)]
    pub key: EventKey<'a>,
    pub endpoint: &'a Name,
    pub mode: Mode,
    pub outcome: Outcome,
    pub body_hex: Option<String>,
}

/// A receipt that is being tried again.
pub struct Locked {
    pub id: i64,
    pub verdict: Verdict,
    pub tries: i32,
}

pub fn lead_of_reference(tenant: &Name, reference: &Key) -> String {
    format!("{tenant}::{reference}")
}

pub fn lead_of_gateway_ref(tenant: &Name, gateway: &Name, gateway_ref: &Key) -> String {
    format!("{tenant}:{gateway}:{gateway_ref}")
}

fn column<'a, Row, T>(rows: &[&'a Row], cell: impl Fn(&'a Row) -> T) -> Vec<T> {
    rows.iter().copied().map(cell).collect()
}

/// Inserts each receipt unless its event has one. The unique constraint is the lock: a copy that is
/// in another open transaction makes this one wait, and then tells it the truth.
pub async fn insert(tx: &mut Tx, receipts: &[NewReceipt<'_>]) -> Result<Vec<Arrival>> {
    let mut arrivals: Vec<Option<Arrival>> = receipts.iter().map(|_| None).collect();
    // In one order everywhere, so that two batches cannot deadlock.
    let mut sorted: Vec<&NewReceipt> = receipts.iter().collect();
    sorted.sort_by_key(|receipt| receipt.key);
    sorted.dedup_by_key(|receipt| receipt.key);
    for (receipt_id, key) in insert_new(tx, &sorted).await? {
        let is_it = |r: &NewReceipt| {
            [
                r.key.event_id.as_str(),
                r.key.gateway.as_str(),
                r.key.tenant.as_str(),
            ] == key
        };
        if let Some(first) = receipts.iter().position(is_it) {
            arrivals[first] = Some(Arrival::First { receipt_id });
        }
    }
    let seen: Vec<_> = receipts
        .iter()
        .zip(&arrivals)
        .filter(|(_, first)| first.is_none())
        .map(|(r, _)| r)
        .collect();
    let mut earlier = find_earlier(tx, &seen).await?.into_iter();
    arrivals
        .into_iter()
        .map(|first| first.or_else(|| earlier.next()).ok_or(StoreError::Pruned))
        .collect()
}

async fn insert_new(tx: &mut Tx, receipts: &[&NewReceipt<'_>]) -> Result<Vec<(i64, [String; 3])>> {
    if receipts.is_empty() {
        return Ok(Vec::new());
    }
    let rows = sqlx::query!(
        "insert into shiponce.webhook_receipts (tenant, gateway, event_id, event_type, endpoint, mode, body,
             body_sha256, gateway_time, outcome, reason, reference, payment_id, handled_by, fact)
         select * from unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::bytea[],
             $8::text[], $9::timestamptz[], $10::text[], $11::text[], $12::text[], $13::text[], $14::text[],
             $15::text[])
         on conflict on constraint one_receipt_per_event do nothing
         returning id, tenant, gateway, event_id",
        column(receipts, |r| r.key.tenant.as_str()) as _,
        column(receipts, |r| r.key.gateway.as_str()) as _,
        column(receipts, |r| r.key.event_id.as_str()) as _,
        column(receipts, |r| r.event_type.as_str()) as _,
        column(receipts, |r| r.endpoint.as_str()) as _,
        column(receipts, |r| r.mode.as_str()) as _,
        column(receipts, |r| r.body) as _,
        column(receipts, |r| r.body_sha256.as_str()) as _,
        column(receipts, |r| r.gateway_time) as _,
        column(receipts, |r| r.expected.outcome.as_str()) as _,
        column(receipts, |r| r.expected.reason.as_deref()) as _,
        column(receipts, |r| r.expected.reference.as_ref().map(Key::as_str)) as _,
        column(receipts, |r| r.expected.payment_id.as_ref().map(Key::as_str)) as _,
        column(receipts, |r| r.expected.handled_by.map(Owner::as_str)) as _,
        column(receipts, |r| r.fact.as_deref()) as _,
    );
    Ok(rows
        .map(|row| (row.id, [row.event_id, row.gateway, row.tenant]))
        .fetch_all(tx)
        .await?)
}

/// A statement of its own, because the insert's snapshot may predate the copy that it waited for.
async fn find_earlier(tx: &mut Tx, receipts: &[&NewReceipt<'_>]) -> Result<Vec<Arrival>> {
    if receipts.is_empty() {
        return Ok(Vec::new());
    }
    let rows = sqlx::query!(
        r#"select r.id, r.outcome in ('waiting', 'unmatched', 'error') as "is_unfinished!",
                  r.outcome = 'ignored' and r.endpoint <> n.endpoint as "is_ignored_elsewhere!",
                  case when r.body_sha256 <> n.body_sha256 then r.body end as other_body
           from unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[])
                    with ordinality n(tenant, gateway, event_id, body_sha256, endpoint, place),
                lateral (select * from shiponce.webhook_receipts r
                         where r.event_id = n.event_id and r.gateway = n.gateway and r.tenant = n.tenant limit 1) r
           order by n.place"#,
        column(receipts, |r| r.key.tenant.as_str()) as _,
        column(receipts, |r| r.key.gateway.as_str()) as _,
        column(receipts, |r| r.key.event_id.as_str()) as _,
        column(receipts, |r| r.body_sha256.as_str()) as _,
        column(receipts, |r| r.endpoint.as_str()) as _,
    );
    let rows = rows.map(|r| Arrival::Again {
        receipt_id: r.id,
        is_unfinished: r.is_unfinished,
        is_ignored_elsewhere: r.is_ignored_elsewhere,
        other_body: r.other_body,
    });
    Ok(rows.fetch_all(tx).await?)
}

/// Leaves out a receipt that has been pruned.
pub async fn lock(tx: &mut Tx, ids: &[i64]) -> Result<Vec<Locked>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let rows = sqlx::query!(
        "select id, outcome, reason, reference, payment_id, handled_by, tries from shiponce.webhook_receipts
         where id = any($1) order by id for no key update",
        ids
    );
    let mut locked = Vec::new();
    for row in rows.fetch_all(tx).await? {
        let verdict = Verdict {
            outcome: row.outcome.parse()?,
            reason: row.reason,
            reference: row.reference.map(Key::try_from).transpose()?,
            payment_id: row.payment_id.map(Key::try_from).transpose()?,
            handled_by: row.handled_by.as_deref().map(str::parse).transpose()?,
        };
        locked.push(Locked {
            id: row.id,
            verdict,
            tries: row.tries,
        });
    }
    Ok(locked)
}

/// Gives a receipt that one endpoint ignored to another that has a use for it.
pub async fn hand_over(tx: &mut Tx, id: i64, to: &NewReceipt<'_>) -> Result<()> {
    sqlx::query!(
        "update shiponce.webhook_receipts
         set endpoint = $2, mode = $3, outcome = 'waiting', reason = null, handled_by = null
         where id = $1 and outcome = 'ignored'",
        id,
        to.endpoint.as_str(),
        to.mode.as_str()
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// Has the sweep try these again. One that is locked is being tried at this moment.
pub async fn make_due(tx: &mut Tx, ids: &[i64]) -> Result<()> {
    if !ids.is_empty() {
        sqlx::query!(
            "update shiponce.webhook_receipts set retry_at = now() where id = any(array(
                 select id from shiponce.webhook_receipts where id = any($1) and coalesce(retry_at > now(), true)
                 for no key update skip locked))",
            ids
        )
        .execute(tx)
        .await?;
    }
    Ok(())
}

/// Writes all that was decided, in one statement. Returns the id of each delivery.
pub async fn save(
    tx: &mut Tx,
    changes: &Changes,
    updates: &[ReceiptUpdate<'_>],
    deliveries: &[NewDelivery<'_>],
) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar!(
        r#"select shiponce.save_receipts($2, $3) as "ids!" from shiponce.save_ledger($1)"#,
        ledger::unless_empty(changes) as _,
        Json(updates) as _,
        Json(deliveries) as _
    );
    Ok(query.fetch_one(tx).await?)
}
