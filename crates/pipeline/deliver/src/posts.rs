//! The messages that `deliver` has taken from a queue, and has still to post.
//!
//! Only the first post of each key has a `due_at`, so a key that is stuck costs nothing to pass over. One
//! that was given up stays as a marker, with no `due_at`, and so holds back the rest of its key.
//! Whoever changes a queue's posts first locks its row of `deliverers`.

use std::time::Duration;

use shiponce_domain::Time;
use shiponce_postgres::{Limits, Result, Tx, columns::column};

pub const LIMITS: Limits = Limits {
    pins_plans: true,
    ..Limits::BRIEF
};

pub struct NewPost<'a> {
    pub message_id: &'a str,
    pub tenant: &'a str,
    pub ordering_key: Option<&'a str>,
    pub sequence: Option<i64>,
    pub traceparent: Option<&'a str>,
    pub body: &'a [u8],
}

pub struct DuePost {
    pub id: i64,
    pub message_id: String,
    pub traceparent: Option<String>,
    pub body: Vec<u8>,
    pub tries: i32,
    /// The failures that count against the message, and not against the endpoint.
    pub own_failures: i32,
    pub failed_at: Option<Time>,
}

pub struct FailedPost {
    pub id: i64,
    pub answer: String,
    /// The failures that count against the message, and not against the endpoint.
    pub own_failures: i32,
    pub failed_at: Time,
    /// `None` if the message has been dead-lettered.
    pub retry_in: Option<Duration>,
}

/// The keys whose first post may have changed, as `tenant key`.
pub type Keys = Vec<String>;

/// Stores new posts. A copy of one that is waiting adds nothing, and a copy of one that was given up
/// starts it afresh.
pub async fn add(tx: &mut Tx, queue: &str, posts: &[NewPost<'_>]) -> Result<Keys> {
    if posts.is_empty() {
        return Ok(Keys::new());
    }
    let keys = sqlx::query_scalar!(
        "insert into shiponce.posts as known (queue, message_id, tenant, key, sequence, traceparent, body, due_at)
         select $1, message_id, tenant, tenant || ' ' || key, sequence, traceparent, body,
                case when key is null then now() end
         from unnest($2::text[], $3::text[], $4::text[], $5::bigint[], $6::text[], $7::bytea[])
             with ordinality n(message_id, tenant, key, sequence, traceparent, body, place)
         where place = array_position($2, message_id)
         on conflict (message_id, queue) do update
         set is_given_up = false, tries = 0, strikes = 0, failed_at = null, due_at = now(), taken_at = now()
         where known.is_given_up
         returning key",
        queue,
        column(posts, |post| post.message_id) as _,
        column(posts, |post| post.tenant) as _,
        column(posts, |post| post.ordering_key) as _,
        column(posts, |post| post.sequence) as _,
        column(posts, |post| post.traceparent) as _,
        column(posts, |post| post.body) as _,
    );
    Ok(keys.fetch_all(tx).await?.into_iter().flatten().collect())
}

/// Removes the posts that got a 2xx, and records that they did.
pub async fn finish(tx: &mut Tx, ids: &[i64]) -> Result<Keys> {
    if ids.is_empty() {
        return Ok(Keys::new());
    }
    let keys = sqlx::query_scalar!(
        "with done as (delete from shiponce.posts where id = any($1) returning queue, message_id, key),
         recorded as (
             insert into shiponce.acknowledgements (queue, message_id, is_http_answer, actor)
             select queue, message_id, true, 'deliver' from done on conflict do nothing)
         select key from done",
        ids
    );
    Ok(keys.fetch_all(tx).await?.into_iter().flatten().collect())
}

pub async fn fail(tx: &mut Tx, posts: &[FailedPost]) -> Result<()> {
    if posts.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "update shiponce.posts p
         set tries = p.tries + 1, strikes = f.strikes, last_answer = f.answer, failed_at = f.failed_at,
             due_at = now() + make_interval(secs => f.seconds), is_given_up = f.seconds is null
         from unnest($1::bigint[], $2::integer[], $3::text[], $4::timestamptz[], $5::float8[])
             f(id, strikes, answer, failed_at, seconds)
         where p.id = f.id",
        column(posts, |post| post.id) as _,
        column(posts, |post| post.own_failures) as _,
        column(posts, |post| post.answer.as_str()) as _,
        column(posts, |post| post.failed_at) as _,
        column(posts, |post| post.retry_in.map(|wait| wait.as_secs_f64())) as _,
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// Gives each of these keys a first post, unless it has one.
///
/// `offset 0` keeps the `exists` an index lookup for each key, and not a scan of the whole queue.
pub async fn advance(tx: &mut Tx, queue: &str, mut keys: Keys) -> Result<()> {
    if keys.is_empty() {
        return Ok(());
    }
    keys.sort_unstable();
    keys.dedup();
    sqlx::query!(
        "update shiponce.posts set due_at = now() where id = any(array(
             select (select p.id from shiponce.posts p where p.key = k.key and p.queue = $1
                     order by p.sequence, p.id limit 1)
             from unnest($2::text[]) k(key)
             where not exists (select from shiponce.posts p
                               where p.key = k.key and p.queue = $1 and (p.due_at is not null or p.is_given_up)
                               offset 0)))",
        queue,
        &keys
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// The posts that have been due longest, of those that have failed before or of those that have not.
pub async fn due(
    tx: &mut Tx,
    queue: &str,
    have_failed: bool,
    in_flight: &[i64],
    limit: usize,
) -> Result<Vec<DuePost>> {
    if limit == 0 {
        return Ok(Vec::new());
    }
    // Without its `select`, Postgres rewrites the comparison as `tries <= 0`, which the index does not have.
    let posts = sqlx::query_as!(
        DuePost,
        "select id, message_id, traceparent, body, tries, strikes as own_failures, failed_at from shiponce.posts
         where queue = $1 and (tries > 0) = (select $2::boolean) and due_at <= now() and id <> all($3)
         order by due_at limit $4",
        queue,
        have_failed,
        in_flight,
        limit as i64
    );
    Ok(posts.fetch_all(tx).await?)
}

/// Waits for the deliverer's transaction, which could put a post behind one that is being removed.
pub async fn hold_off_deliverer(tx: &mut Tx, queue: &str) -> Result<()> {
    sqlx::query!(
        "select from shiponce.deliverers where queue = $1 for update",
        queue
    )
    .execute(tx)
    .await?;
    Ok(())
}
