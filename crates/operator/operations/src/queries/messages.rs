//! Finding outbox rows, and moving them by hand.

use std::collections::HashMap;

use shiponce_domain::{EventType, Naming, OutboxMove, OutboxState, Tenant, Time};
use shiponce_postgres::{Database, Result, Tx, audit::Actor, columns::spelled};

use super::Window;

#[derive(Debug)]
pub struct Message {
    pub id: i64,
    pub tenant: Tenant,
    pub dedupe_key: String,
    pub event_type: EventType,
    pub ordering_key: Option<String>,
    pub sequence: Option<i64>,
    pub state: OutboxState,
    pub attempts: i32,
    pub last_error: Option<String>,
    pub created_at: Time,
    pub published_at: Option<Time>,
    pub erased_at: Option<Time>,
}

/// The columns of a [`Message`] as Postgres gives them.
struct MessageColumns {
    id: i64,
    tenant: String,
    dedupe_key: String,
    event_type: String,
    ordering_key: Option<String>,
    sequence: Option<i64>,
    state: String,
    attempts: i32,
    last_error: Option<String>,
    created_at: Time,
    published_at: Option<Time>,
    erased_at: Option<Time>,
}

impl MessageColumns {
    fn parse(self) -> Result<Message> {
        Ok(Message {
            id: self.id,
            tenant: self.tenant.parse()?,
            dedupe_key: self.dedupe_key,
            event_type: self.event_type.parse()?,
            ordering_key: self.ordering_key,
            sequence: self.sequence,
            state: self.state.parse()?,
            attempts: self.attempts,
            last_error: self.last_error,
            created_at: self.created_at,
            published_at: self.published_at,
            erased_at: self.erased_at,
        })
    }
}

/// Every field that is given must match.
#[derive(Debug)]
pub struct MessageFilter {
    pub tenant: Option<String>,
    pub dedupe_key: Option<String>,
    pub event_type: Option<String>,
    pub ordering_key: Option<String>,
    pub state: Option<OutboxState>,
    pub is_unacknowledged: bool,
    /// Written at or after this time.
    pub since: Option<Time>,
    /// Written before this time.
    pub until: Option<Time>,
}

pub struct Published {
    pub id: i64,
    pub published_at: Time,
    pub tenant: Tenant,
    pub event_type: EventType,
}

/// A place in the order of publishing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub published_at: Time,
    pub id: i64,
}

/// The rows that match the filter and are in one of `states`.
pub async fn find(
    database: &Database,
    filter: &MessageFilter,
    states: &[OutboxState],
    window: Window,
) -> Result<Vec<Message>> {
    let states = states
        .iter()
        .filter(|state| filter.state.is_none_or(|wanted| wanted == **state));
    let messages = sqlx::query_as!(MessageColumns,
        "select id, tenant, dedupe_key, event_type, ordering_key, sequence, state, attempts, last_error,
                created_at, published_at, erased_at
         from shiponce.fulfilment_outbox
         where state = any($1) and ($2::text is null or tenant = $2) and ($3::text is null or dedupe_key = $3)
           and ($4::text is null or event_type = $4) and ($5::text is null or ordering_key = $5)
           and ($6::timestamptz is null or created_at >= $6) and ($7::timestamptz is null or created_at < $7)
           and (not $11 or dedupe_key = any(array(select message_id from shiponce.unacknowledged())))
           and ($8::bigint is null or case when $9 then id > $8 else id < $8 end)
         order by case when $9 then id end, case when not $9 then id end desc limit $10",
        &spelled(states),
        filter.tenant,
        filter.dedupe_key,
        filter.event_type,
        filter.ordering_key,
        filter.since,
        filter.until,
        window.past,
        window.is_oldest_first,
        window.limit,
        filter.is_unacknowledged
    );
    let rows = messages.fetch_all(database).await?;
    rows.into_iter().map(MessageColumns::parse).collect()
}

pub async fn by_keys(database: &Database, dedupe_keys: &[String]) -> Result<Vec<Message>> {
    let messages = sqlx::query_as!(MessageColumns,
        "select id, tenant, dedupe_key, event_type, ordering_key, sequence, state, attempts, last_error,
                created_at, published_at, erased_at
         from shiponce.fulfilment_outbox where dedupe_key = any($1) order by id",
        dedupe_keys
    );
    let rows = messages.fetch_all(database).await?;
    rows.into_iter().map(MessageColumns::parse).collect()
}

pub async fn bodies(database: &Database, ids: &[i64]) -> Result<HashMap<i64, String>> {
    let bodies = sqlx::query!(
        "select id, body from shiponce.fulfilment_outbox where id = any($1)",
        ids
    );
    Ok(bodies
        .fetch_all(database)
        .await?
        .into_iter()
        .map(|row| (row.id, row.body))
        .collect())
}

/// Moves those of `ids` that are still in a state that allows it, and records each. Returns how many.
pub async fn apply(
    tx: &mut Tx,
    ids: &[i64],
    change: OutboxMove,
    naming: Naming,
    actor: &Actor,
) -> Result<u64> {
    let moved = sqlx::query!(
        "with moved as (
             update shiponce.fulfilment_outbox
             set state = $3, due_at = now(), queued_at = case when state = 'pending' then queued_at else now() end
             where id = any($1) and state = any($2) and erased_at is null returning id, tenant, dedupe_key
         )
         insert into shiponce.operator_actions (login, tenant, action, target, actor, note)
         select session_user, tenant, $4, dedupe_key, $5, $6 from moved order by id",
        ids,
        &spelled(change.sources(naming)),
        change.target().into_str(),
        format!("outbox.{change}"),
        actor.name,
        actor.note
    );
    Ok(moved.execute(tx).await?.rows_affected())
}

/// In order of publishing.
pub async fn published_after(
    database: &Database,
    after: Position,
    limit: i64,
) -> Result<Vec<Published>> {
    let published = sqlx::query!(
        r#"select id, published_at as "published_at!", tenant, event_type from shiponce.fulfilment_outbox
           where published_at >= $1 and (published_at, id) > ($1, $2) order by published_at, id limit $3"#,
        after.published_at,
        after.id,
        limit
    );
    let rows = published.fetch_all(database).await?;
    rows.into_iter()
        .map(|row| {
            Ok(Published {
                id: row.id,
                published_at: row.published_at,
                tenant: row.tenant.parse()?,
                event_type: row.event_type.parse()?,
            })
        })
        .collect()
}
