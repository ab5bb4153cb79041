//! The messages that a queue must acknowledge. `functions/consuming.sql` has the mechanism.

use shiponce_domain::Time;
use shiponce_postgres::{Database, Result, Tx};

pub struct Acknowledgement {
    pub queue: String,
    pub message_id: String,
    pub actor: String,
    pub at: Time,
}

pub async fn acknowledge(tx: &mut Tx, queue: &str, message_id: &str) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select shiponce.acknowledge($1, $2) as "is_first!""#,
        queue,
        message_id
    );
    Ok(query.fetch_one(tx).await?)
}

pub async fn acknowledgements(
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

/// Ends one message's watch, or with none named each that is overdue. Returns how many.
pub async fn end(
    tx: &mut Tx,
    queue: &str,
    tenant: Option<&str>,
    message_id: Option<&str>,
) -> Result<u64> {
    let query = sqlx::query!(
        "delete from shiponce.watches w
         where queue = $1 and ($2::text is null or tenant = $2) and not shiponce.is_finished(w.queue, w.message_id)
           and (message_id = $3 or $3 is null and due_at < now())",
        queue,
        tenant,
        message_id
    );
    Ok(query.execute(tx).await?.rows_affected())
}

/// Forgets old acknowledgements of messages that have been pruned. Returns how many.
pub async fn forget(database: &Database, tenant: Option<&str>, limit: i64) -> Result<u64> {
    let query = sqlx::query!(
        "delete from shiponce.acknowledgements where ctid = any(array(
             select ctid from shiponce.acknowledgements a
             where at < now() - interval '400 days' and ($1::text is null or starts_with(message_id, $1 || ':'))
               and not exists (select from shiponce.fulfilment_outbox o where o.dedupe_key = a.message_id)
             limit $2))",
        tenant,
        limit
    );
    Ok(query.execute(database).await?.rows_affected())
}
