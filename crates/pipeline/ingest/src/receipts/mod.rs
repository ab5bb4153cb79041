//! Receipts and deliveries, as the payment transaction writes them.
//!
//! An event has one receipt, however often it comes, and a delivery for each time that it came.

mod json;

use std::{collections::HashMap, time::Duration};

use serde::Deserialize;
use sha2::{Digest, Sha256};
use shiponce_domain::{
    Changes, EndpointName, EventId, GatewayEventType, GatewayName, Mode, Outcome, PaymentEvent,
    PaymentId, ReceiptSource, Reference, Snapshot, Tenant, Time, Verdict,
};
use shiponce_postgres::{
    DatabaseError, Prepared, Result, Tx,
    columns::{column, parse_optional},
};
use sqlx::types::Json;

use self::json::{DeliveryRow, VerdictRow};
use crate::ledger::{
    BOUNDED_BYTES, Load, Locks,
    json::{Loaded, Saved},
};

/// Begins the reason of a receipt that a person has closed. Stored rows are recognised by it.
pub const DISMISSED: &str = "dismissed by an operator";

/// What identifies an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventKey<'a> {
    pub tenant: &'a Tenant,
    pub gateway: &'a GatewayName,
    pub event_id: &'a EventId,
}

pub struct NewReceipt<'a> {
    pub key: EventKey<'a>,
    pub event_type: &'a GatewayEventType,
    pub fact: Option<String>,
    pub source: ReceiptSource,
    pub endpoint: &'a EndpointName,
    pub mode: Mode,
    pub body: &'a [u8],
    pub gateway_time: Option<Time>,
    /// The likeliest verdict. Where it proves right, the row is written only once.
    pub expected: Verdict,
}

/// The outcome of inserting one receipt.
pub enum Arrival {
    First { receipt_id: i64 },
    Again(Earlier),
}

/// The receipt that an event already had.
pub struct Earlier {
    pub receipt_id: i64,
    pub outcome: Outcome,
    /// Another endpoint took it.
    pub is_from_elsewhere: bool,
    /// Its body, if the bytes differ.
    pub other_body: Option<Vec<u8>>,
}

pub struct ReceiptUpdate<'a> {
    pub id: i64,
    pub key: EventKey<'a>,
    pub event_type: &'a GatewayEventType,
    /// Its ids and references are what the receipt waits for, while it is unfinished.
    pub event: Option<&'a PaymentEvent>,
    pub verdict: Verdict,
    pub retry_in: Option<Duration>,
}

pub struct NewDelivery<'a> {
    pub receipt_id: i64,
    pub key: EventKey<'a>,
    pub endpoint: &'a EndpointName,
    pub mode: Mode,
    pub outcome: Outcome,
    /// Kept only for a conflict.
    pub body: Option<&'a [u8]>,
}

/// A receipt that is being tried again.
pub struct Locked {
    pub verdict: Verdict,
    pub tries: i32,
    /// It was dismissed or erased after this try had read it.
    pub is_closed: bool,
}

impl NewReceipt<'_> {
    fn body_sha256(&self) -> String {
        hex::encode(Sha256::digest(self.body))
    }
}

/// Inserts each receipt unless its event has one. The unique constraint is the lock: a copy that is
/// in another open transaction makes this one wait, and then tells it the truth.
///
/// If every one proves new, the same statement makes the load.
pub async fn insert(
    tx: &mut Tx,
    receipts: &[NewReceipt<'_>],
    load_if_all_new: Option<&Load>,
) -> Result<(Vec<Arrival>, Option<Snapshot>)> {
    // In one order everywhere, so that two batches cannot deadlock.
    let mut sorted: Vec<&NewReceipt> = receipts.iter().collect();
    sorted.sort_by_key(|receipt| receipt.key);
    sorted.dedup_by_key(|receipt| receipt.key);

    let load = load_if_all_new.filter(|load| !load.is_empty() && sorted.len() == receipts.len());
    let (inserted, snapshot) = insert_new(tx, &sorted, load).await?;

    // Of several copies in one batch, the first is the new one.
    let mut new_ids: Vec<Option<i64>> = vec![None; receipts.len()];
    for row in inserted {
        if let Some(first) = receipts.iter().position(|receipt| row.is(receipt.key)) {
            new_ids[first] = Some(row.id);
        }
    }

    let repeats: Vec<&NewReceipt> = receipts
        .iter()
        .zip(&new_ids)
        .filter(|(_, new_id)| new_id.is_none())
        .map(|(receipt, _)| receipt)
        .collect();
    let mut earlier = find_earlier(tx, &repeats).await?.into_iter();
    let arrivals = new_ids.into_iter().map(|new_id| match new_id {
        Some(receipt_id) => Ok(Arrival::First { receipt_id }),
        None => earlier
            .next()
            .map(Arrival::Again)
            .ok_or(DatabaseError::Pruned),
    });
    Ok((arrivals.collect::<Result<_>>()?, snapshot))
}

/// What the insert returns. `loaded` is null unless every receipt was new and the load fitted.
struct Intake {
    inserted: Json<Vec<Inserted>>,
    loaded: Option<Json<Loaded>>,
}

#[derive(Deserialize)]
struct Inserted {
    id: i64,
    tenant: String,
    gateway: String,
    event_id: String,
}

impl Inserted {
    fn is(&self, key: EventKey) -> bool {
        self.event_id == key.event_id.as_str()
            && self.gateway == key.gateway.as_str()
            && self.tenant == key.tenant.as_str()
    }
}

async fn insert_new(
    tx: &mut Tx,
    receipts: &[&NewReceipt<'_>],
    load: Option<&Load>,
) -> Result<(Vec<Inserted>, Option<Snapshot>)> {
    if receipts.is_empty() {
        return Ok((Vec::new(), None));
    }
    let query = sqlx::query_as!(
        Intake,
        r#"with inserted as (
               insert into shiponce.webhook_receipts (tenant, gateway, event_id, event_type, endpoint, mode, body,
                   body_sha256, gateway_time, outcome, reason, reference, payment_id, handled_by, fact, source)
               select * from unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[],
                   $7::bytea[], $8::text[], $9::timestamptz[], $10::text[], $11::text[], $12::text[], $13::text[],
                   $14::text[], $15::text[], $16::text[])
               on conflict on constraint one_receipt_per_event do nothing
               returning id, tenant, gateway, event_id
           )
           select coalesce(json_agg(inserted), '[]') as "inserted!: Json<Vec<Inserted>>",
                  case when count(*) = cardinality($1) then shiponce.load_payments($17, true, $18, $19) end
                      as "loaded: Json<Loaded>"
           from inserted"#,
        column(receipts, |r| r.key.tenant.as_str()) as _,
        column(receipts, |r| r.key.gateway.as_str()) as _,
        column(receipts, |r| r.key.event_id.as_str()) as _,
        column(receipts, |r| r.event_type.as_str()) as _,
        column(receipts, |r| r.endpoint.as_str()) as _,
        column(receipts, |r| r.mode.into_str()) as _,
        column(receipts, |r| r.body) as _,
        column(receipts, |r| r.body_sha256()) as _,
        column(receipts, |r| r.gateway_time) as _,
        column(receipts, |r| r.expected.outcome.into_str()) as _,
        column(receipts, |r| r.expected.reason.as_deref()) as _,
        column(receipts, |r| r
            .expected
            .reference
            .as_ref()
            .map(Reference::as_str)) as _,
        column(receipts, |r| r
            .expected
            .payment_id
            .as_ref()
            .map(PaymentId::as_str)) as _,
        column(receipts, |r| r.expected.handled_by.map(<&str>::from)) as _,
        column(receipts, |r| r.fact.as_deref()) as _,
        column(receipts, |r| r.source.into_str()) as _,
        load.map(|load| Json(&load.wanted)) as _,
        load.map(|load| load.locks == Locks::All),
        load.map(Load::max_bytes),
    );
    let row = query.fetch_one(Prepared(tx)).await?;
    let snapshot = match row.loaded {
        Some(Json(loaded)) => Some(loaded.into_snapshot()?),
        None if load.is_some() && row.inserted.len() == receipts.len() => {
            return Err(DatabaseError::TooLarge);
        }
        None => None,
    };
    Ok((row.inserted.0, snapshot))
}

/// A statement of its own, because the insert's snapshot may predate the copy that it waited for.
async fn find_earlier(tx: &mut Tx, receipts: &[&NewReceipt<'_>]) -> Result<Vec<Earlier>> {
    if receipts.is_empty() {
        return Ok(Vec::new());
    }
    let rows = sqlx::query!(
        r#"select id, outcome, is_from_elsewhere as "is_from_elsewhere!", is_too_large as "is_too_large!",
                  case when not is_too_large then other_body end as other_body
           from (select *, count(*) over () > 1 and sum(coalesce(octet_length(other_body), 0)) over () > $6 as is_too_large
                 from (select n.place, r.id, r.outcome, r.endpoint <> n.endpoint as is_from_elsewhere,
                              case when r.body_sha256 <> n.body_sha256 and r.erased_at is null then r.body end
                                  as other_body
                       from unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[])
                        with ordinality n(tenant, gateway, event_id, body_sha256, endpoint, place), lateral (
                           select * from shiponce.webhook_receipts r
                           where r.event_id = n.event_id and r.gateway = n.gateway and r.tenant = n.tenant limit 1) r
                 ) found) sized
           order by place"#,
        column(receipts, |r| r.key.tenant.as_str()) as _,
        column(receipts, |r| r.key.gateway.as_str()) as _,
        column(receipts, |r| r.key.event_id.as_str()) as _,
        column(receipts, |r| r.body_sha256()) as _,
        column(receipts, |r| r.endpoint.as_str()) as _,
        i64::from(BOUNDED_BYTES),
    );
    let mut earlier = Vec::new();
    for row in rows.fetch_all(tx).await? {
        if row.is_too_large {
            return Err(DatabaseError::TooLarge);
        }
        earlier.push(Earlier {
            receipt_id: row.id,
            outcome: row.outcome.parse()?,
            is_from_elsewhere: row.is_from_elsewhere,
            other_body: row.other_body,
        });
    }
    Ok(earlier)
}

/// Leaves out a receipt that has been pruned.
pub async fn lock(tx: &mut Tx, ids: &[i64]) -> Result<HashMap<i64, Locked>> {
    if ids.is_empty() {
        return Ok(HashMap::new());
    }
    let rows = sqlx::query!(
        r#"select id, outcome, reason, reference, payment_id, handled_by, tries,
                  outcome = 'ignored' and retry_at is null or erased_at is not null as "is_closed!"
           from shiponce.webhook_receipts where id = any($1) order by id for no key update"#,
        ids
    );
    let mut locked = HashMap::new();
    for row in rows.fetch_all(tx).await? {
        let verdict = Verdict {
            outcome: row.outcome.parse()?,
            reason: row.reason,
            reference: parse_optional(row.reference)?,
            payment_id: parse_optional(row.payment_id)?,
            handled_by: parse_optional(row.handled_by)?,
        };
        locked.insert(
            row.id,
            Locked {
                verdict,
                tries: row.tries,
                is_closed: row.is_closed,
            },
        );
    }
    Ok(locked)
}

/// Gives a receipt that one endpoint had no use for to another that has. Returns false for one that
/// has been dismissed or erased.
pub async fn hand_over(tx: &mut Tx, id: i64, to: &NewReceipt<'_>) -> Result<bool> {
    let query = sqlx::query!(
        "update shiponce.webhook_receipts
         set endpoint = $2, mode = $3, outcome = 'waiting', reason = null, handled_by = null
         where id = $1 and outcome in ('ignored', 'error') and erased_at is null
           and not starts_with(coalesce(reason, ''), $4)",
        id,
        to.endpoint.as_str(),
        to.mode.into_str(),
        DISMISSED
    );
    Ok(query.execute(tx).await?.rows_affected() > 0)
}

/// Has these tried again. One that is locked is being tried at this moment.
pub async fn make_due(tx: &mut Tx, ids: &[i64]) -> Result<()> {
    if !ids.is_empty() {
        sqlx::query!(
            "update shiponce.webhook_receipts set retry_at = now() where id = any(array(
                 select id from shiponce.webhook_receipts
                 where id = any($1) and coalesce(retry_at > now(), true) and erased_at is null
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
        r#"select shiponce.save_verdicts($2, $3) as "ids!" from shiponce.save_payments($1)"#,
        Saved::of(changes).map(Json) as _,
        Json(column(updates, VerdictRow::from)) as _,
        Json(column(deliveries, DeliveryRow::from)) as _
    );
    Ok(query.fetch_one(Prepared(tx)).await?)
}
