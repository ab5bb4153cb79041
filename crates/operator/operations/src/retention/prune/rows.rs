//! Removing finished receipts and settled outbox rows. Orders, payments and counters always stay.
//!
//! [`scan`] finds the rows that are old, and [`closed`] those of them that nothing still needs.

use shiponce_domain::{OutboxState, Outcome, Tenant, Time};
use shiponce_postgres::{Database, Result, Tx, columns::spelled};
use sqlx::PgExecutor;
use strum::VariantArray;

use crate::retention::archive::Kind;

/// How many rows one step looks at, whether or not they can go.
const SCANNED_AT_ONCE: i64 = 1000;

/// What one step found.
pub struct Scan {
    /// Where the next step starts. Absent at the end of the table.
    pub last_id: Option<i64>,
    pub old: Vec<OldRow>,
}

pub struct OldRow {
    pub id: i64,
    /// The size of the row's body, with its deliveries.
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
        Outcome::VARIANTS
            .iter()
            .filter(|outcome| !outcome.is_unfinished()),
    )
}

fn settled_states() -> Vec<String> {
    spelled(
        OutboxState::VARIANTS
            .iter()
            .filter(|state| !state.is_unfinished()),
    )
}

pub async fn scan(
    database: &Database,
    kind: Kind,
    tenant: Option<&Tenant>,
    before: Time,
    past: i64,
) -> Result<Scan> {
    let rows = sqlx::query!(
        r#"(select id as "id!", octet_length(body) + (
                       select coalesce(sum(200 + 2 * coalesce(octet_length(d.body), 0)), 0)
                       from shiponce.webhook_deliveries d where d.receipt_id = r.id) as "bytes!",
                   received_at < $3 and ($2::text is null or tenant = $2) as "is_old!"
            from shiponce.webhook_receipts r where $1::boolean and id > $4 order by id limit $5)
           union all
           (select id, octet_length(body),
                   coalesce(published_at, created_at) < $3 and ($2 is null or tenant = $2)
            from shiponce.fulfilment_outbox where not $1 and id > $4 order by id limit $5)"#,
        kind == Kind::Receipt,
        tenant.map(Tenant::as_str),
        before,
        past,
        SCANNED_AT_ONCE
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
    Ok(Scan {
        last_id: rows.iter().map(|row| row.id).max(),
        old,
    })
}

/// The queues that had dead letters at the broker when a relay last counted. One that has not been counted for a
/// month has left the settings.
pub async fn queues_with_dead_letters(executor: impl PgExecutor<'_>) -> Result<Vec<String>> {
    let query = sqlx::query_scalar!(
        "select name from shiponce.queues
         where dead_letters > 0 and counted_at > now() - interval '30 days' order by name"
    );
    Ok(query.fetch_all(executor).await?)
}

/// Returns the ids of those rows that nothing still needs.
pub async fn closed(tx: &mut Tx, kind: Kind, ids: &[i64]) -> Result<Vec<i64>> {
    match kind {
        Kind::Receipt => closed_receipts(tx, ids).await,
        Kind::Message => closed_messages(tx, ids).await,
    }
}

/// A payment's receipts stay together while anything about it is open, because they are its evidence.
async fn closed_receipts(tx: &mut Tx, ids: &[i64]) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar!(
        r#"select r.id from shiponce.webhook_receipts r
           left join lateral (
               select * from shiponce.payments p
               where (p.payment_id, p.gateway, p.tenant) = (r.payment_id, r.gateway, r.tenant) limit 1) p on true
           left join lateral (
               select * from shiponce.orders o
               where (o.reference, o.tenant) = (coalesce(p.reference, r.reference), r.tenant) limit 1) o on true
           where r.id = any($1) and case
               when r.outcome <> all($2) or r.retry_at is not null then false
               -- An erased receipt keeps a repeat of its event from being stored again.
               when r.erased_at is not null then false
               when exists (select from shiponce.webhook_deliveries d
                            where d.receipt_id = r.id and d.outcome = 'conflict' and d.acknowledged_at is null)
                   then false
               when exists (select from shiponce.forward_leases l where l.receipt_id = r.id and l.expires_at > now())
                   then false
               when (r.payment_id, r.gateway, r.tenant) in (
                   select payment_id, gateway, tenant from shiponce.webhook_receipts
                   where payment_id = any(array(select payment_id from shiponce.webhook_receipts where id = any($1)))
                     and (outcome <> all($2) or retry_at is not null)) then false
               -- Money with no order, unless it was dismissed or is someone else's.
               when p.status in ('authorized', 'captured') and p.reference is null and r.outcome <> 'ignored'
                   then false
               when p.disputes @? '$[*] ? (!exists(@.result) || @.result == null)' then false
               when exists (select from shiponce.refunds f
                            where (f.payment_id, f.gateway, f.tenant) = (r.payment_id, r.gateway, r.tenant)
                              and f.status = 'pending') then false
               -- A review may be under another order than the payment's own.
               when (r.payment_id, r.gateway, r.tenant) in (
                   select payment_id, gateway, tenant from shiponce.reviews where resolution is null) then false
               when o.status in ('authorized', 'partially_paid') or shiponce.has_open_work(o.reference, o.tenant)
                   then false
               -- Until an acceptance has been noted, the old handler's answer is the only proof of it.
               when o.handled_by = 'legacy' and o.status <> 'refunded' and exists (
                   select from shiponce.fulfilment_outbox m
                   where m.dedupe_key = (o.tenant || ':order.paid:' || o.reference) collate "C"
                     and m.state = 'suppressed' and m.accepted_at is null) then false
               else true end"#,
        ids,
        &finished_outcomes()
    );
    Ok(query.fetch_all(tx).await?)
}

async fn closed_messages(tx: &mut Tx, ids: &[i64]) -> Result<Vec<i64>> {
    let queues = queues_with_dead_letters(&mut *tx).await?;
    let query = sqlx::query_scalar!(
        r#"select m.id as "id!" from shiponce.fulfilment_outbox m
           where m.id = any($1) and case
               when m.state <> all($2) then false
               when m.state = 'unrouted' and shiponce.changes_access(m.event_type) and m.erased_at is null then false
               when shiponce.is_awaited(m.dedupe_key) then false
               when m.state = 'published' and shiponce.is_owed_as_refill(m.published_at) then false
               -- Only the broker knows which messages are the dead letters that it still has, and `acknowledge` needs their rows.
               when m.published_at is not null and exists (
                   select from unnest($3::text[]) queue where not shiponce.is_finished(queue, m.dedupe_key))
                   then false
               when starts_with(m.ordering_key, 'order:') and shiponce.has_open_work(
                   substr(m.ordering_key, length('order:') + 1) collate "default", m.tenant) then false
               else true end"#,
        ids,
        &settled_states(),
        &queues
    );
    Ok(query.fetch_all(tx).await?)
}

/// Locks the rows and returns their ids, passing over any that is in use.
async fn lock(tx: &mut Tx, kind: Kind, ids: &[i64]) -> Result<Vec<i64>> {
    let locked = match kind {
        Kind::Receipt => {
            let query = sqlx::query_scalar!(
                "select id from shiponce.webhook_receipts where id = any($1) for update skip locked",
                ids
            );
            query.fetch_all(tx).await
        }
        Kind::Message => {
            let query = sqlx::query_scalar!(
                "select id from shiponce.messages where id = any($1) for update skip locked",
                ids
            );
            query.fetch_all(tx).await
        }
    };
    Ok(locked?)
}

/// Removes those of these rows that are [`closed`], as they stand once they are locked.
pub async fn remove(tx: &mut Tx, kind: Kind, ids: &[i64]) -> Result<Vec<Removed>> {
    let locked = lock(tx, kind, ids).await?;
    let ids = closed(tx, kind, &locked).await?;
    let removed = match kind {
        Kind::Receipt => sqlx::query_as!(
            Removed,
            r#"with receipts as (
                   delete from shiponce.webhook_receipts where id = any($1) returning *
               ), deliveries as (
                   delete from shiponce.webhook_deliveries where receipt_id = any(array(select id from receipts))
                   returning id, receipt_id, endpoint, mode, outcome, forward_status, received_at,
                             encode(body, 'hex') as body_hex
               ), leases as (
                   delete from shiponce.forward_leases where receipt_id = any(array(select id from receipts))
               )
               select (to_jsonb(r) - '{body,tries,retry_at,last_try_failed,erased_at}'::text[]
                          || jsonb_build_object('deliveries', coalesce(d.list, '[]')))::text as "columns!",
                      r.body as "body!"
               from receipts r left join (
                   select receipt_id, jsonb_agg(to_jsonb(d) - '{id,receipt_id}'::text[] order by id) as list
                   from deliveries d group by receipt_id) d on d.receipt_id = r.id
               order by r.id"#,
            &ids
        )
        .fetch_all(tx)
        .await,
        Kind::Message => sqlx::query_as!(
            Removed,
            r#"delete from shiponce.fulfilment_outbox o where id = any($1)
               returning (to_jsonb(o) - '{body,raw_body,due_at,queued_at,accepted_at,erased_at,place,settled_type}'::text[]
                              - case when options is null then 'options' else '' end)::text as "columns!",
                         coalesce(raw_body, convert_to(body, 'UTF8')) as "body!""#,
            &ids
        )
        .fetch_all(tx)
        .await,
    };
    Ok(removed?)
}

/// Forgets old acknowledgements of messages that have been pruned. Returns how many.
pub async fn forget_acknowledgements(
    database: &Database,
    tenant: Option<&str>,
    limit: i64,
) -> Result<u64> {
    let query = sqlx::query!(
        "delete from shiponce.acknowledgements where ctid = any(array(
             select ctid from shiponce.acknowledgements a
             where at < now() - interval '400 days' and ($1::text is null or starts_with(message_id, $1 || ':'))
               and not exists (select from shiponce.messages o where o.dedupe_key = a.message_id)
             limit $2))",
        tenant,
        limit
    );
    Ok(query.execute(database).await?.rows_affected())
}

/// Keeps only a hash and a counter of each ordering key that has no message left.
pub async fn retire_keys(database: &Database, tenant: Option<&str>) -> Result<()> {
    let mut past = Some((String::new(), String::new()));
    while let Some((key, its_tenant)) = past {
        let query = sqlx::query!(
            "select * from shiponce.retire_keys($1, $2, $3)",
            tenant,
            key,
            its_tenant
        );
        let last = query.fetch_one(database).await?;
        past = last.last_key.zip(last.last_tenant);
    }
    Ok(())
}

/// Tells the backstop that the finished rows of these old captures may be missing for a good reason.
/// Returns how many captures it marked.
pub async fn excuse_captures(
    database: &Database,
    tenant: Option<&str>,
    before: Time,
    limit: i64,
) -> Result<u64> {
    let query = sqlx::query!(
        "update shiponce.open_captures set may_be_pruned = true where ctid = any(array(
             select ctid from shiponce.open_captures
             where since < $2 and ($1::text is null or tenant = $1) and not may_be_pruned and not is_unaccounted
             limit $3 for update))",
        tenant,
        before,
        limit
    );
    Ok(query.execute(database).await?.rows_affected())
}
