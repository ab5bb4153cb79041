//! Removing finished receipts and settled outbox rows. Orders, payments and counters always stay.
//!
//! An `order.renewed` that no queue took stays too, because it is money that the shop has not heard of.
//! So does a suppressed `order.paid` that the old handler has not accepted, and a message that a consumer
//! may yet need. An erased receipt stays, so that a repeat of its event is not stored again.

use shiponce_domain::{OutboxState, Outcome, Tenant, Time};

use crate::{Database, Result, Tx, columns::spelled};

/// How many rows one step looks at, whether or not they can go.
const STRIDE: i64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    Receipts,
    Outbox,
}

/// What one step found.
pub struct Stride {
    /// Where the next step starts. Absent at the end of the table.
    pub last_id: Option<i64>,
    pub old: Vec<OldRow>,
}

pub struct OldRow {
    pub id: i64,
    /// With its deliveries.
    pub body_bytes: i64,
}

/// A deleted row, whole. It is gone only once its transaction commits.
pub struct Removed {
    /// A JSON object.
    pub columns: String,
    pub body: Vec<u8>,
}

/// What may go is listed, and not what must stay, so that a word from a later version keeps its row.
fn finished_outcomes() -> Vec<String> {
    spelled(
        Outcome::ALL
            .iter()
            .filter(|outcome| !outcome.is_unfinished()),
    )
}

fn settled_states() -> Vec<String> {
    spelled(
        OutboxState::ALL
            .iter()
            .filter(|state| !state.is_unfinished()),
    )
}

pub async fn stride(
    database: &Database,
    table: Table,
    tenant: Option<&Tenant>,
    before: Time,
    past: i64,
) -> Result<Stride> {
    let rows = sqlx::query!(
        r#"(select id as "id!", octet_length(body) + (
                       select coalesce(sum(200 + 2 * coalesce(octet_length(d.body), 0)), 0)
                       from shiponce.webhook_deliveries d where d.receipt_id = r.id) as "bytes!",
                   received_at < $3 and ($2::text is null or tenant = $2) and retry_at is null and erased_at is null
                       and outcome = any($6) as "is_old!"
            from shiponce.webhook_receipts r where $1::boolean and id > $4 order by id limit $5)
           union all
           (select id, octet_length(body),
                   coalesce(published_at, created_at) < $3 and ($2 is null or tenant = $2)
                       and state = any($7) and (state, event_type) <> ('unrouted', 'order.renewed')
                       and not shiponce.is_unaccepted(state, event_type, accepted_at, ordering_key, tenant)
                       and not shiponce.is_awaited(dedupe_key)
            from shiponce.fulfilment_outbox where not $1 and id > $4 order by id limit $5)"#,
        table == Table::Receipts,
        tenant.map(Tenant::as_str),
        before,
        past,
        STRIDE,
        &finished_outcomes(),
        &settled_states()
    );
    let rows = rows.fetch_all(database).await?;
    let old = rows
        .iter()
        .filter(|row| row.is_old)
        .map(|row| OldRow {
            id: row.id,
            body_bytes: row.bytes,
        })
        .collect();
    Ok(Stride {
        last_id: rows.iter().map(|row| row.id).max(),
        old,
    })
}

/// Passes over a row that is in use or has come back to life.
pub async fn remove(tx: &mut Tx, table: Table, ids: &[i64]) -> Result<Vec<Removed>> {
    let removed = match table {
        Table::Receipts => sqlx::query_as!(
            Removed,
            r#"with receipts as (
                   delete from shiponce.webhook_receipts where id = any(array(
                       select id from shiponce.webhook_receipts where id = any($1) and retry_at is null and erased_at is null
                         and outcome = any($2)
                       for update skip locked))
                   returning *
               ), deliveries as (
                   delete from shiponce.webhook_deliveries where receipt_id = any(array(select id from receipts))
                   returning id, receipt_id, endpoint, mode, outcome, forward_status, received_at,
                             encode(body, 'hex') as body_hex
               ), leases as (
                   delete from shiponce.forward_leases where receipt_id = any(array(select id from receipts))
               )
               select (to_jsonb(r) - '{body,tries,retry_at,has_failed,erased_at}'::text[]
                          || jsonb_build_object('deliveries', coalesce(d.list, '[]')))::text as "columns!",
                      r.body as "body!"
               from receipts r left join (
                   select receipt_id, jsonb_agg(to_jsonb(d) - '{id,receipt_id}'::text[] order by id) as list
                   from deliveries d group by receipt_id) d on d.receipt_id = r.id
               order by r.id"#,
            ids,
            &finished_outcomes()
        )
        .fetch_all(tx)
        .await,
        Table::Outbox => sqlx::query_as!(
            Removed,
            r#"delete from shiponce.fulfilment_outbox o where id = any(array(
                   select id from shiponce.fulfilment_outbox
                   where id = any($1) and state = any($2) and (state, event_type) <> ('unrouted', 'order.renewed')
                     and not shiponce.is_awaited(dedupe_key)
                   for update skip locked))
               returning (to_jsonb(o) - '{body,due_at,queued_at,accepted_at,erased_at}'::text[])::text as "columns!",
                         convert_to(body, 'UTF8') as "body!""#,
            ids,
            &settled_states()
        )
        .fetch_all(tx)
        .await,
    };
    Ok(removed?)
}
