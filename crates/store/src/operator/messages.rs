//! Finding outbox rows, and moving them by hand.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use shiponce_domain::{OutboxState, Time};
use utoipa::{IntoParams, ToSchema};

use super::{Window, actions::Actor};
use crate::{Database, Result, Tx};

#[derive(Debug, Serialize, ToSchema)]
pub struct Message {
    pub id: i64,
    pub tenant: String,
    pub dedupe_key: String,
    pub event_type: String,
    pub ordering_key: Option<String>,
    pub sequence: Option<i64>,
    pub state: String,
    pub attempts: i32,
    pub last_error: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub published_at: Option<Time>,
}

/// Every field that is given must match.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, IntoParams, ToSchema)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct MessageFilter {
    pub tenant: Option<String>,
    pub dedupe_key: Option<String>,
    pub event_type: Option<String>,
    pub ordering_key: Option<String>,
    #[param(value_type = Option<String>)]
    #[schema(value_type = Option<String>)]
    pub state: Option<OutboxState>,
    /// Written at or after this time.
    #[param(value_type = Option<String>, format = DateTime)]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub since: Option<Time>,
    /// Written before this time.
    #[param(value_type = Option<String>, format = DateTime)]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub until: Option<Time>,
}

pub struct Published {
    pub id: i64,
    pub published_at: Time,
    pub tenant: String,
    pub event_type: String,
}

fn words(states: &[OutboxState]) -> Vec<&'static str> {
    states.iter().map(|state| state.as_str()).collect()
}

/// The rows that match the filter and are in one of `states`.
pub async fn find(
    database: &Database,
    filter: &MessageFilter,
    states: &[OutboxState],
    window: Window,
) -> Result<Vec<Message>> {
    let states: Vec<_> = states
        .iter()
        .copied()
        .filter(|state| filter.state.is_none_or(|s| s == *state))
        .collect();
    let messages = sqlx::query_as!(
        Message,
        "select id, tenant, dedupe_key, event_type, ordering_key, sequence, state, attempts, last_error,
                created_at, published_at
         from shiponce.fulfilment_outbox
         where state = any($1) and ($2::text is null or tenant = $2) and ($3::text is null or dedupe_key = $3)
           and ($4::text is null or event_type = $4) and ($5::text is null or ordering_key = $5)
           and ($6::timestamptz is null or created_at >= $6) and ($7::timestamptz is null or created_at < $7)
           and ($8::bigint is null or case when $9 then id > $8 else id < $8 end)
         order by case when $9 then id end, case when not $9 then id end desc limit $10",
        words(&states) as _,
        filter.tenant,
        filter.dedupe_key,
        filter.event_type,
        filter.ordering_key,
        filter.since,
        filter.until,
        window.past,
        window.is_oldest_first,
        window.limit
    );
    Ok(messages.fetch_all(database).await?)
}

pub async fn by_keys(database: &Database, dedupe_keys: &[String]) -> Result<Vec<Message>> {
    let messages = sqlx::query_as!(
        Message,
        "select id, tenant, dedupe_key, event_type, ordering_key, sequence, state, attempts, last_error,
                created_at, published_at
         from shiponce.fulfilment_outbox where dedupe_key = any($1) order by id",
        dedupe_keys
    );
    Ok(messages.fetch_all(database).await?)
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

/// Moves those of `ids` that are still in one of the states `from`, and records each. Returns how many.
pub async fn move_to(
    tx: &mut Tx,
    ids: &[i64],
    (from, to): (&[OutboxState], OutboxState),
    (actor, action): (&Actor, &str),
) -> Result<u64> {
    let moved = sqlx::query!(
        "with moved as (
             update shiponce.fulfilment_outbox
             set state = $3, due_at = now(), queued_at = case when state = 'pending' then queued_at else now() end
             where id = any($1) and state = any($2) returning id, tenant, dedupe_key
         )
         insert into shiponce.operator_actions (tenant, action, target, actor, note)
         select tenant, $4, dedupe_key, $5, $6 from moved order by id",
        ids,
        words(from) as _,
        to.as_str(),
        action,
        actor.name,
        actor.note
    );
    Ok(moved.execute(tx).await?.rows_affected())
}

/// In order of publishing, after the row `(published_at, id)`.
pub async fn published_after(
    database: &Database,
    after: (Time, i64),
    limit: i64,
) -> Result<Vec<Published>> {
    let published = sqlx::query_as!(
        Published,
        r#"select id, published_at as "published_at!", tenant, event_type from shiponce.fulfilment_outbox
           where published_at >= $1 and (published_at, id) > ($1, $2) order by published_at, id limit $3"#,
        after.0,
        after.1,
        limit
    );
    Ok(published.fetch_all(database).await?)
}
