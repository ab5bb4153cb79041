//! Listing, redriving and discarding a queue's dead letters, which relays have moved into Postgres.
//!
//! Where a tenant is given, other tenants' letters are passed over.

use serde::Serialize;
use shiponce_domain::Time;
use shiponce_postgres::{Database, Limits, audit};
use utoipa::ToSchema;

use super::{acknowledgements, at_queue, posts};
use crate::{Actor, Changed, OperationError, Page, Paging, Result, outbox::tenant_of};

const REDRIVEN_AT_ONCE: i64 = 1000;

#[derive(Debug, Serialize, ToSchema)]
pub struct DeadLetter {
    #[serde(skip)]
    #[schema(ignore)]
    position: i64,
    pub queue: String,
    /// Null if it is not a message of shiponce's.
    pub message_id: Option<String>,
    pub event_type: Option<String>,
    /// The endpoint's last answer, or the broker's word, such as `rejected`.
    pub reason: Option<String>,
    pub bytes: i32,
    #[schema(value_type = String, format = DateTime)]
    pub died_at: Time,
    /// It has been redriven, and waits for a relay to send it back.
    pub is_redriven: bool,
}

/// Which dead letters to send back.
pub struct Redrive<'a> {
    pub queue: &'a str,
    pub tenant: Option<&'a str>,
    /// With none, all.
    pub message_id: Option<&'a str>,
    pub dry_run: bool,
}

pub async fn count(database: &Database, queue: &str, tenant: Option<&str>) -> Result<i64> {
    let query = sqlx::query_scalar!(
        r#"select count(*) as "count!" from shiponce.dead_letters where queue = $1 and ($2::text is null or tenant = $2)"#,
        queue,
        tenant
    );
    Ok(query.fetch_one(database).await?)
}

/// Lists a queue's dead letters, oldest first.
pub async fn list(
    database: &Database,
    queue: &str,
    tenant: Option<&str>,
    paging: Paging,
) -> Result<Page<DeadLetter>> {
    let query = sqlx::query_as!(
        DeadLetter,
        r#"select id as position, queue, message_id, split_part(message_id, ':', 2) as event_type, reason,
                  octet_length(body) as "bytes!", died_at, redrive_at is not null as "is_redriven!"
           from shiponce.dead_letters
           where queue = $1 and ($2::text is null or tenant = $2) and id > coalesce($3::bigint, 0) order by id limit $4"#,
        queue,
        tenant,
        paging.after,
        paging.window().limit
    );
    Ok(paging.page(query.fetch_all(database).await?, |letter| letter.position))
}

pub(crate) async fn of_messages(
    database: &Database,
    message_ids: &[String],
) -> Result<Vec<DeadLetter>> {
    let query = sqlx::query_as!(
        DeadLetter,
        r#"select id as position, queue, message_id, split_part(message_id, ':', 2) as event_type, reason,
                  octet_length(body) as "bytes!", died_at, redrive_at is not null as "is_redriven!"
           from shiponce.dead_letters where message_id = any($1)"#,
        message_ids
    );
    Ok(query.fetch_all(database).await?)
}

/// Has a relay send dead letters back to their queue. The `order.paid` of an order that has since been
/// revoked stays where it is.
pub async fn redrive(
    database: &Database,
    redrive: Redrive<'_>,
    actor: &Actor,
    progress: impl Fn(u64),
) -> Result<Changed> {
    let actor = at_queue(actor, redrive.queue);
    let mut changed = Changed::new(0, redrive.dry_run);
    // One that dies again meanwhile is not met twice.
    let last = sqlx::query_scalar!("select max(id) from shiponce.dead_letters")
        .fetch_one(database)
        .await?;
    let mut past = 0;
    loop {
        let mut tx = database.begin(Limits::PATIENT).await?;
        let query = sqlx::query!(
            r#"with found as materialized (
                   select id, tenant, message_id, shiponce.ships_revoked_order(message_id) as is_revoked
                   from shiponce.dead_letters
                   where queue = $1 and ($2::text is null or tenant = $2) and ($3::text is null or message_id = $3)
                     and id > $4 and id <= $5 order by id limit $6 for update
               ), redriven as (
                   update shiponce.dead_letters set redrive_at = now()
                   where id = any(array(select id from found where not is_revoked)) and redrive_at is null
                   returning id, tenant, message_id
               ), recorded as (
                   insert into shiponce.operator_actions (login, tenant, action, target, actor, note)
                   select session_user, tenant, 'queues.redrive', coalesce(message_id, 'an unreadable message'), $7, $8
                   from redriven order by id
               )
               select id as "id!", coalesce(tenant, 'no tenant') as "tenant!", message_id, is_revoked as "is_revoked!" from found order by id"#,
            redrive.queue,
            redrive.tenant,
            redrive.message_id,
            past,
            last,
            REDRIVEN_AT_ONCE,
            actor.name,
            actor.note
        );
        let found = query.fetch_all(&mut tx).await?;
        if !redrive.dry_run {
            tx.commit().await?;
        }
        let Some(last) = found.last() else { break };
        past = last.id;
        let (revoked, redriven): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|letter| letter.is_revoked);
        changed.skip(
            revoked
                .into_iter()
                .filter_map(|letter| letter.message_id)
                .collect(),
        );
        changed.add(redriven.into_iter().map(|letter| letter.tenant));
        progress(changed.changed);
    }
    match redrive.message_id {
        Some(id) if past == 0 => Err(OperationError::NotFound(format!(
            "no dead letter of {} has the id {id:?}",
            redrive.queue
        ))),
        Some(_) | None => Ok(changed),
    }
}

/// Gives up on one message for this queue: as a dead letter, as a post, and as unacknowledged.
pub async fn discard(
    database: &Database,
    queue: &str,
    only_tenant: Option<&str>,
    message_id: &str,
    actor: &Actor,
) -> Result<Changed> {
    let unknown =
        || OperationError::NotFound(format!("nothing is open for {message_id:?} at {queue}"));
    let tenant = tenant_of(message_id);
    if only_tenant.is_some_and(|own| tenant.as_ref().is_none_or(|tenant| own != tenant.as_str())) {
        return Err(unknown());
    }
    let mut tx = database.begin(Limits::PATIENT).await?;
    let was_post = posts::discard(&mut tx, queue, message_id).await?;
    let was_watched = acknowledgements::is_awaited(&mut tx, queue, message_id).await?;
    acknowledgements::end_watches(&mut tx, queue, None, Some(message_id)).await?;
    let query = sqlx::query!(
        "delete from shiponce.dead_letters where message_id = $2 and queue = $1",
        queue,
        message_id
    );
    let was_dead_letter = query.execute(&mut tx).await?.rows_affected() > 0;
    if !(was_dead_letter || was_post || was_watched) {
        return Err(unknown());
    }
    audit::record(
        &mut tx,
        &at_queue(actor, queue),
        "queues.discard",
        tenant.as_ref(),
        message_id,
    )
    .await?;
    tx.commit().await?;
    Ok(Changed::new(1, false))
}

/// Removes the dead letters that are not messages of shiponce's, and so have no id and no tenant.
pub async fn discard_unreadable(
    database: &Database,
    queue: &str,
    only_tenant: Option<&str>,
    actor: &Actor,
) -> Result<Changed> {
    let actor = at_queue(actor, queue);
    let query = sqlx::query!(
        "with gone as (
             delete from shiponce.dead_letters where queue = $1 and message_id is null and $2::text is null returning id
         )
         insert into shiponce.operator_actions (login, action, target, actor, note)
         select session_user, 'queues.discard', 'an unreadable message', $3, $4 from gone",
        queue,
        only_tenant,
        actor.name,
        actor.note
    );
    Ok(Changed::new(
        query.execute(database).await?.rows_affected(),
        false,
    ))
}
