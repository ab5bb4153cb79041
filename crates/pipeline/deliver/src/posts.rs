//! The messages of the queues that have `deliver_to`, which are still to be posted.
//!
//! Only the first post of each key has a `due_at`, so a key that is stuck costs nothing to pass over. One
//! that was given up stays as a marker, with no `due_at`, and so holds back the rest of its key.
//! A relay only adds posts, marked as new. Whoever else changes a queue's posts first locks its row of `deliverers`.

use std::time::Duration;

use shiponce_broker::Envelope;
use shiponce_domain::Time;
use shiponce_postgres::{Database, Limits, Result, Tx, columns::column};

pub const LIMITS: Limits = Limits {
    pins_plans: true,
    ..Limits::BRIEF
};

const ADOPTED_AT_ONCE: i64 = 2000;
const REVIVED_AT_ONCE: i64 = 100;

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
    /// If it has: its dead letter's AMQP properties, as JSON.
    pub letter_properties: Option<String>,
}

/// The keys whose first post may have changed, as `tenant key`.
pub type Keys = Vec<String>;

/// Whether a post that has not been tried waits to be started.
pub async fn has_new(database: &Database, queue: &str, in_flight: &[i64]) -> Result<bool> {
    let mut tx = database.begin(LIMITS).await?;
    let query = sqlx::query_scalar!(
        r#"select (select id from shiponce.posts where queue between $1 and $1 and is_new order by queue, id limit 1) is not null
               or (select id from shiponce.posts
                   where queue = $1 and (tries > 0) = (select false) and due_at <= now() and id <> all($2)
                   order by due_at limit 1) is not null as "has_new!""#,
        queue,
        in_flight
    );
    let has_new = query.fetch_one(&mut tx).await?;
    tx.commit().await?;
    Ok(has_new)
}

/// Takes note of the next new posts.
///
/// With `queue = $1` the primary key would give the order too, and Postgres could read a whole backlog to find none.
pub async fn adopt(tx: &mut Tx, queue: &str) -> Result<Keys> {
    let keys = sqlx::query_scalar!(
        "update shiponce.posts set is_new = false
         where id = any(array(
             select id from shiponce.posts where queue between $1 and $1 and is_new order by queue, id limit $2))
         returning key",
        queue,
        ADOPTED_AT_ONCE
    );
    Ok(keys.fetch_all(tx).await?.into_iter().flatten().collect())
}

/// Makes posts again of the dead letters that an operator has redriven.
pub async fn revive(tx: &mut Tx, queue: &str) -> Result<()> {
    let letters = sqlx::query!(
        r#"select id as "id!", body as "body!" from shiponce.lease_redrives($1, $2)"#,
        queue,
        REVIVED_AT_ONCE
    );
    let mut revived = Vec::new();
    for letter in letters.fetch_all(&mut *tx).await? {
        let Some(envelope) = Envelope::read(&letter.body) else {
            // It is no message of shiponce's, and stays a dead letter.
            sqlx::query!(
                "update shiponce.dead_letters set redrive_at = null where id = $1",
                letter.id
            )
            .execute(&mut *tx)
            .await?;
            continue;
        };
        let query = sqlx::query!(
            "select from shiponce.add_posts(array[shiponce.new_post($1, $2, $3, $4, $5, null, $6)])",
            queue,
            envelope.id,
            envelope.tenant(),
            envelope.ordering_key,
            envelope.sequence(),
            letter.body
        );
        query.execute(&mut *tx).await?;
        revived.push(letter.id);
    }
    if !revived.is_empty() {
        sqlx::query!("select from shiponce.finish_redrives($1, '{}')", &revived)
            .execute(tx)
            .await?;
    }
    Ok(())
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
        "with failed as (
             update shiponce.posts p
             set tries = p.tries + 1, strikes = f.strikes, last_answer = f.answer, failed_at = f.failed_at,
                 due_at = now() + make_interval(secs => f.seconds), is_given_up = f.seconds is null
             from unnest($1::bigint[], $2::integer[], $3::text[], $4::timestamptz[], $5::float8[], $6::text[])
                  f(id, strikes, answer, failed_at, seconds, properties)
             where p.id = f.id returning p.*, f.properties
         )
         insert into shiponce.dead_letters (queue, message_id, tenant, reason, properties, body)
         select queue, message_id, tenant, last_answer, properties, body from failed where is_given_up
         on conflict do nothing",
        column(posts, |post| post.id) as _,
        column(posts, |post| post.own_failures) as _,
        column(posts, |post| post.answer.as_str()) as _,
        column(posts, |post| post.failed_at) as _,
        column(posts, |post| post.retry_in.map(|wait| wait.as_secs_f64())) as _,
column(posts, |post| post.letter_properties.as_deref()) as _,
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
