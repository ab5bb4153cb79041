//! A consumer's word that it has finished a message, and the watches that wait for that word.
//!
//! `functions/consuming.sql` has the mechanism.

use serde::Serialize;
use shiponce_domain::{Tenant, Time};
use shiponce_postgres::{Database, Limits, Tx, audit};
use utoipa::ToSchema;

use crate::{Actor, Changed, Result, paging::Window};

#[derive(Debug, Serialize, ToSchema)]
pub struct Acknowledgement {
    pub queue: String,
    pub message_id: String,
    /// `deliver` for an endpoint's 2xx, and otherwise who called `acknowledge`.
    pub actor: String,
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Acknowledged {
    /// False if this queue had acknowledged the message before.
    pub is_first: bool,
}

pub async fn acknowledge(
    database: &Database,
    queue: &str,
    message_id: &str,
    actor: &Actor,
) -> Result<Acknowledged> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    audit::act_as(&mut tx, actor).await?;
    let query = sqlx::query_scalar!(
        r#"select shiponce.acknowledge($1, $2) as "is_first!""#,
        queue,
        message_id
    );
    let is_first = query.fetch_one(&mut tx).await?;
    tx.commit().await?;
    Ok(Acknowledged { is_first })
}

pub(crate) async fn of_messages(
    database: &Database,
    message_ids: &[String],
) -> Result<Vec<Acknowledgement>> {
    let query = sqlx::query_as!(
        Acknowledgement,
        "select queue, message_id, actor, at from shiponce.acknowledgements
         where message_id = any($1) order by at",
        message_ids
    );
    Ok(query.fetch_all(database).await?)
}

/// Stops waiting for all that the queue has not acknowledged in time.
pub async fn unwatch(
    database: &Database,
    queue: &str,
    tenant: Option<&Tenant>,
    actor: &Actor,
) -> Result<Changed> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    let mut changed = Changed::new(0, false);
    changed.add(end_watches(&mut tx, queue, tenant.map(Tenant::as_str), None).await?);
    let count = changed.changed;
    audit::record(
        &mut tx,
        actor,
        "queues.unwatch",
        tenant,
        &format!("{count} messages of {queue}"),
    )
    .await?;
    tx.commit().await?;
    Ok(changed)
}

/// Ends one message's watch, or with none named each that is overdue. Returns the tenant of each.
pub(super) async fn end_watches(
    tx: &mut Tx,
    queue: &str,
    tenant: Option<&str>,
    message_id: Option<&str>,
) -> Result<Vec<String>> {
    let query = sqlx::query_scalar!(
        "delete from shiponce.watches w
         where queue = $1 and ($2::text is null or tenant = $2) and not shiponce.is_finished(w.queue, w.message_id)
           and (message_id = $3 or $3 is null and due_at < now())
         returning tenant",
        queue,
        tenant,
        message_id
    );
    Ok(query.fetch_all(tx).await?)
}

/// Whether the queue is watched for this message, and has not finished it.
pub(super) async fn is_awaited(tx: &mut Tx, queue: &str, message_id: &str) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select exists (select from shiponce.watches w
                          where message_id = $2 and queue || '' = $1 and not shiponce.is_finished(w.queue, w.message_id))
               or exists (select from shiponce.fulfilment_outbox m, shiponce.queues q
                          where m.dedupe_key = $2 and q.name = $1 and m.published_at >= q.watched_until
                            and shiponce.is_watched(q, m.tenant, m.event_type, m.published_at)
                            and not shiponce.has_left(q.name, m.dedupe_key)) as "is_awaited!""#,
        queue,
        message_id
    );
    Ok(query.fetch_one(tx).await?)
}

/// The outbox ids of the next messages that a watched queue has not acknowledged in time.
pub(crate) async fn overdue_ids(
    database: &Database,
    message_id: Option<&str>,
    window: Window,
) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar!(
        r#"with overdue as not materialized (
               select outbox_id as id from shiponce.watches w
               where due_at < now() and ($1::text is null or message_id = $1) and not shiponce.is_finished(w.queue, w.message_id))
           (select id as "id!" from overdue where $3 and id > coalesce($2::bigint, 0) order by id limit $4)
           union all
           (select id from overdue where not $3 and id < coalesce($2, 9223372036854775807) order by id desc limit $4)"#,
        message_id,
        window.past,
        window.is_oldest_first,
        window.limit
    );
    Ok(query.fetch_all(database).await?)
}
