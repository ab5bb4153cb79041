//! The posts that `deliver` has failed to make.

use serde::Serialize;
use shiponce_deliver::posts::{advance, hold_off_deliverer};
use shiponce_domain::{Tenant, Time};
use shiponce_postgres::{Database, Limits, Tx, audit};

use super::at_queue;
use crate::{Actor, Changed, Page, Paging, Result};

#[derive(Debug, Serialize)]
pub struct FailingPost {
    #[serde(skip)]
    position: i64,
    pub message_id: String,
    pub tries: i32,
    pub last_answer: Option<String>,
    pub retry_at: Option<Time>,
    pub is_dead_lettered: bool,
    /// How many later messages of its key wait for it.
    pub holds_back: i64,
}

/// The posts of `deliver` that have failed, oldest first.
pub async fn failing(
    database: &Database,
    queue: &str,
    tenant: Option<&str>,
    paging: Paging,
) -> Result<Page<FailingPost>> {
    let posts = sqlx::query_as!(
        FailingPost,
        r#"select id as position, message_id, tries, last_answer, due_at as retry_at, is_given_up as is_dead_lettered,
                  (select count(*) from shiponce.posts later
                   where later.key = p.key and later.queue = $1 and later.id <> p.id) as "holds_back!"
           from shiponce.posts p
           where queue = $1 and tries > 0 and ($2::text is null or tenant = $2) and id > coalesce($3::bigint, 0)
           order by id limit $4"#,
        queue,
        tenant,
        paging.after,
        paging.window().limit
    );
    Ok(paging.page(posts.fetch_all(database).await?, |post| post.position))
}

/// Gives up on all that `deliver` has taken from the queue, for an endpoint that is gone for good.
pub async fn abandon(
    database: &Database,
    queue: &str,
    tenant: Option<&Tenant>,
    actor: &Actor,
) -> Result<Changed> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    let tenants = discard_all(
        &mut tx,
        queue,
        tenant.map(Tenant::as_str),
        &at_queue(actor, queue),
    )
    .await?;
    let mut changed = Changed::new(0, false);
    changed.add(tenants);
    let count = changed.changed;
    audit::record(
        &mut tx,
        actor,
        "queues.abandon",
        tenant,
        &format!("{count} posts of {queue}"),
    )
    .await?;
    tx.commit().await?;
    Ok(changed)
}

/// Removes one post, whether or not it was given up, which lets the rest of its key go. Returns false
/// if there is none.
pub(super) async fn discard(tx: &mut Tx, queue: &str, message_id: &str) -> Result<bool> {
    hold_off_deliverer(tx, queue).await?;
    let keys = sqlx::query_scalar!(
        "delete from shiponce.posts where message_id = $2 and queue = $1 returning key",
        queue,
        message_id
    );
    let keys = keys.fetch_all(&mut *tx).await?;
    let was_there = !keys.is_empty();
    advance(tx, queue, keys.into_iter().flatten().collect()).await?;
    Ok(was_there)
}

/// Removes all of a queue's posts, or one tenant's, with their dead letters. Each is recorded, so that its order
/// shows it. Returns the tenant of each.
async fn discard_all(
    tx: &mut Tx,
    queue: &str,
    tenant: Option<&str>,
    actor: &Actor,
) -> Result<Vec<String>> {
    hold_off_deliverer(tx, queue).await?;
    let query = sqlx::query_scalar!(
        r#"with gone as (
             delete from shiponce.posts where queue = $1 and ($2::text is null or tenant = $2)
             returning tenant, message_id
         ), letters as (
             delete from shiponce.dead_letters where queue = $1 and message_id in (select message_id from gone)
         )
         insert into shiponce.operator_actions (login, tenant, action, target, actor, note)
         select session_user, tenant, 'queues.discard', message_id, $3, $4 from gone returning tenant as "tenant!""#,
        queue,
        tenant,
        actor.name,
        actor.note
    );
    Ok(query.fetch_all(tx).await?)
}
