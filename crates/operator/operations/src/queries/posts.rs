//! The posts that `deliver` has failed to make.

use shiponce_deliver::posts::{advance, hold_off_deliverer};
use shiponce_domain::Time;
use shiponce_postgres::{Database, Result, Tx, audit::Actor};

/// Removes one whether or not it was given up, which lets the rest of its key go. False if there is none.
pub async fn discard(tx: &mut Tx, queue: &str, message_id: &str) -> Result<bool> {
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

/// All of a queue's, or of one tenant's there. Each is recorded, so that its order shows it. Returns how many.
pub async fn discard_all(
    tx: &mut Tx,
    queue: &str,
    tenant: Option<&str>,
    actor: &Actor,
) -> Result<u64> {
    hold_off_deliverer(tx, queue).await?;
    let query = sqlx::query!(
        "with gone as (
             delete from shiponce.posts where queue = $1 and ($2::text is null or tenant = $2)
             returning tenant, message_id
         )
         insert into shiponce.operator_actions (login, tenant, action, target, actor, note)
         select session_user, tenant, 'queues.discard', message_id, $3, $4 from gone",
        queue,
        tenant,
        actor.name,
        actor.note
    );
    Ok(query.execute(tx).await?.rows_affected())
}

/// A post that has failed.
pub struct StuckPost {
    pub id: i64,
    pub message_id: String,
    pub tries: i32,
    pub last_answer: Option<String>,
    pub due_at: Option<Time>,
    pub is_given_up: bool,
    /// The later messages of its key.
    pub holds_back: i64,
}

/// Oldest first.
pub async fn stuck(
    database: &Database,
    queue: &str,
    tenant: Option<&str>,
    past: Option<i64>,
    limit: i64,
) -> Result<Vec<StuckPost>> {
    let posts = sqlx::query_as!(
        StuckPost,
        r#"select id, message_id, tries, last_answer, due_at, is_given_up,
                  (select count(*) from shiponce.posts later
                   where later.key = p.key and later.queue = $1 and later.id <> p.id) as "holds_back!"
           from shiponce.posts p
           where queue = $1 and tries > 0 and ($2::text is null or tenant = $2) and id > coalesce($3::bigint, 0)
           order by id limit $4"#,
        queue,
        tenant,
        past,
        limit
    );
    Ok(posts.fetch_all(database).await?)
}
