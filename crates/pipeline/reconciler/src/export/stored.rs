//! What is stored of the payments, refunds and disputes that an export lists, and of those that it should.
//!
//! `offset 0` inside an `exists` keeps it an index lookup for each row. Without it, Postgres may
//! scan and hash the whole table.

use std::collections::HashMap;

use shiponce_domain::{Money, RefundStatus, Time};
use shiponce_gateways::Endpoint;
use shiponce_postgres::{Database, Result};
use sqlx::types::Json;

use super::{entry::Entry, kind::Kind, survey::Digests};

/// How many payments one step of the search for missing ones looks at.
const PAGE: i64 = 2000;

/// What is stored under the ids of some rows.
pub(super) struct Batch {
    /// By the id that was asked for, which may be the payment's alias.
    pub captures: HashMap<String, StoredPayment>,
    /// By their own id, and by their payment's.
    pub refunds: HashMap<String, Vec<StoredRefund>>,
    /// The same, with one for each stage.
    pub disputes: HashMap<String, Vec<StoredDispute>>,
}

pub(super) struct StoredPayment {
    asked_id: String,
    pub payment_id: String,
    pub charged_minor: i64,
    pub currency: String,
    /// What else it pays for, such as the price before a discount.
    pub figures: Json<Vec<Money>>,
    /// The sum includes pending refunds, because a dashboard counts them.
    pub refunded_minor: i64,
    pub has_disputes: bool,
    pub reference: Option<String>,
    pub is_under_review: bool,
    pub fate: String,
}

pub(super) struct StoredRefund {
    asked_id: String,
    pub refund_id: String,
    payment_id: String,
    pub amount_minor: i64,
    pub currency: Option<String>,
    pub status: RefundStatus,
}

pub(super) struct StoredDispute {
    asked_id: String,
    pub dispute_id: String,
    pub amount_minor: Option<i64>,
    pub result: Option<String>,
}

pub(super) struct DatedCapture {
    pub payment_id: String,
    pub reference: Option<String>,
    pub charged_minor: i64,
    pub currency: String,
    pub made_at: Time,
}

impl StoredRefund {
    /// Two payments can each have a refund of one id.
    pub fn key(&self) -> (&str, &str) {
        (&self.payment_id, &self.refund_id)
    }
}

impl Batch {
    pub async fn load(database: &Database, endpoint: &Endpoint, entries: &[Entry]) -> Result<Self> {
        let mut capture_ids = Vec::new();
        let mut return_ids = Vec::new();
        for entry in entries {
            match entry.kind {
                Kind::Capture(_) => capture_ids.push(entry.id.as_str()),
                Kind::Refund { .. } | Kind::Dispute { .. } => {
                    return_ids.extend(entry.ids.iter().map(String::as_str))
                }
                Kind::Unpaid(_) | Kind::Other(_) | Kind::Unclear(_) => {}
            }
        }
        capture_ids.extend(&return_ids);
        let captures = captures(database, endpoint, &capture_ids).await?;
        let own_ids: Vec<&str> = return_ids
            .iter()
            .filter_map(|id| Some(captures.get(*id)?.payment_id.as_str()))
            .collect();
        return_ids.extend(own_ids);
        return_ids.sort_unstable();
        return_ids.dedup();
        Ok(Self {
            refunds: grouped(refunds(database, endpoint, &return_ids).await?, |one| {
                &one.asked_id
            }),
            disputes: grouped(disputes(database, endpoint, &return_ids).await?, |one| {
                &one.asked_id
            }),
            captures,
        })
    }
}

fn grouped<T>(rows: Vec<T>, key: fn(&T) -> &String) -> HashMap<String, Vec<T>> {
    let mut groups: HashMap<String, Vec<T>> = HashMap::new();
    for row in rows {
        groups.entry(key(&row).clone()).or_default().push(row);
    }
    groups
}

async fn captures(
    database: &Database,
    endpoint: &Endpoint,
    ids: &[&str],
) -> Result<HashMap<String, StoredPayment>> {
    let rows = sqlx::query_as!(
        StoredPayment,
        r#"select w.id as "asked_id!", p.payment_id as "payment_id!", p.captured_minor as "charged_minor!",
                  p.currency as "currency!", p.figures as "figures!: Json<Vec<Money>>", p.reference,
                  p.disputes <> '[]' as "has_disputes!",
                  greatest(p.imported_refunded_minor, (p.details #>> '{refund_total,amount,minor}')::bigint, (
                      select sum(r.amount_minor) from shiponce.refunds r
                      where r.payment_id = p.payment_id and r.gateway = $2 and r.tenant = $1 and r.status <> 'failed'
                  ), 0)::bigint as "refunded_minor!",
                  exists (select from shiponce.reviews v
                          where v.reference = p.reference and v.tenant = $1 and v.gateway = $2
                            and v.payment_id = p.payment_id and v.resolution is null offset 0) as "is_under_review!",
                  (shiponce.fate_of_capture($1, $2, p.payment_id)).fate as "fate!"
           from unnest($3::text[]) w(id)
           cross join lateral (
               select * from shiponce.payments p
               where p.gateway = $2 and p.tenant = $1 and p.status = 'captured' and p.payment_id in (w.id, (
                   select a.payment_id from shiponce.payment_aliases a
                   where a.alias = w.id and a.gateway = $2 and a.tenant = $1))
               order by p.payment_id <> w.id limit 1) p"#,
        endpoint.tenant.as_str(),
        endpoint.gateway.as_str(),
        ids as _
    );
    let rows = rows.fetch_all(database).await?.into_iter();
    Ok(rows.map(|row| (row.asked_id.clone(), row)).collect())
}

async fn refunds(
    database: &Database,
    endpoint: &Endpoint,
    ids: &[&str],
) -> Result<Vec<StoredRefund>> {
    let refunds = sqlx::query_as!(
        StoredRefund,
        r#"select w.id as "asked_id!", r.refund_id as "refund_id!", r.payment_id as "payment_id!",
                  r.amount_minor as "amount_minor!", r.currency, r.status as "status!: RefundStatus"
           from unnest($3::text[]) w(id), lateral (
               select * from shiponce.refunds
               where (refund_id = w.id or payment_id = w.id) and gateway = $2 and tenant = $1
               order by refund_id <> w.id, status = 'failed' limit 1000) r"#,
        endpoint.tenant.as_str(),
        endpoint.gateway.as_str(),
        ids as _
    );
    Ok(refunds.fetch_all(database).await?)
}

async fn disputes(
    database: &Database,
    endpoint: &Endpoint,
    ids: &[&str],
) -> Result<Vec<StoredDispute>> {
    let disputes = sqlx::query_as!(
        StoredDispute,
        r#"select w.id as "asked_id!", d.dispute_id as "dispute_id!", d.amount_minor, d.result
           from unnest($3::text[]) w(id), lateral (
               select disputes from shiponce.payments where payment_id = w.id and gateway = $2 and tenant = $1
               union all
               select disputes from shiponce.payments
               where disputes <> '[]' and disputes @> jsonb_build_array(jsonb_build_object('dispute_id', w.id))
                 and gateway || '' = $2 and tenant || '' = $1) p,
               jsonb_to_recordset(p.disputes) d(dispute_id text, amount_minor bigint, result text)"#,
        endpoint.tenant.as_str(),
        endpoint.gateway.as_str(),
        ids as _
    );
    Ok(disputes.fetch_all(database).await?)
}

/// The captures of a time whose other ids are unknown, as `Judge::without_alias` has them.
pub(super) async fn without_alias(
    database: &Database,
    endpoint: &Endpoint,
    since: Time,
    until: Time,
) -> Result<Digests> {
    let captures = sqlx::query!(
        r#"select captured_minor as "minor!", reference from shiponce.captures c
           where captured_at >= $3 and captured_at < $4 and gateway = $2 and tenant = $1 and not exists (
               select from shiponce.payment_aliases a where a.payment_id = c.payment_id and a.gateway = $2 and a.tenant = $1)"#,
        endpoint.tenant.as_str(),
        endpoint.gateway.as_str(),
        since,
        until
    );
    let mut digests = Digests::default();
    let reading = database.for_each(captures, |capture| {
        digests.insert((capture.minor, None::<&str>));
        digests.insert((capture.minor, capture.reference.as_deref()));
        Ok(())
    });
    reading.await?;
    Ok(digests)
}

/// The next captures before `until`, by their time and id. Empty at the end.
pub(super) async fn captures_after(
    database: &Database,
    endpoint: &Endpoint,
    after: (Time, &str),
    until: Time,
) -> Result<Vec<DatedCapture>> {
    let captures = sqlx::query_as!(
        DatedCapture,
        r#"select payment_id, reference, captured_minor as "charged_minor!", currency as "currency!", captured_at as "made_at!"
           from shiponce.payments
           where captured_at >= $3 and (captured_at, payment_id) > ($3, $4) and captured_at < $5 and gateway = $2 and tenant = $1
             and status = 'captured' and not is_stand_in and captured_minor > 0
           order by captured_at, payment_id limit $6"#,
        endpoint.tenant.as_str(),
        endpoint.gateway.as_str(),
        after.0,
        after.1,
        until,
        PAGE
    );
    Ok(captures.fetch_all(database).await?)
}
