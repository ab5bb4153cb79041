//! The outbox's messages. This file lists and shows them.

pub mod amounts;
pub mod change;
pub mod enqueue;
pub mod tail;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use shiponce_domain::{OutboxState, Tenant, Time};
use shiponce_postgres::{Database, columns::spelled};
use strum::VariantArray;
use utoipa::{IntoParams, ToSchema};

use crate::{
    OperationError, Page, Paging, Result, Rights, paging::Window, queues::acknowledgements,
};

#[derive(Debug, Serialize, ToSchema)]
pub struct Message {
    pub id: i64,
    #[schema(value_type = String)]
    pub tenant: Tenant,
    pub dedupe_key: String,
    pub event_type: String,
    pub ordering_key: Option<String>,
    pub sequence: Option<i64>,
    #[schema(value_type = String)]
    pub state: OutboxState,
    pub attempts: i32,
    pub last_error: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub published_at: Option<Time>,
    /// When its body was erased.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub erased_at: Option<Time>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct MessageDetail {
    pub message: Message,
    #[schema(value_type = Object)]
    pub body: Option<Box<RawValue>>,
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
    /// Only those that a watched queue has not acknowledged in time.
    #[serde(default)]
    #[param(required = false)]
    pub unacknowledged: bool,
    /// Written at or after this time.
    #[param(value_type = Option<String>, format = DateTime)]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub since: Option<Time>,
    /// Written before this time.
    #[param(value_type = Option<String>, format = DateTime)]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub until: Option<Time>,
}

/// Lists the matching messages, newest first.
pub async fn list(
    database: &Database,
    filter: &MessageFilter,
    paging: Paging,
) -> Result<Page<Message>> {
    let found = find(database, filter, OutboxState::VARIANTS, paging.window()).await?;
    Ok(paging.page(found, |message| message.id))
}

/// Shows as much of a message as these rights may see. A relayed event's body is a gateway's raw one.
pub async fn show_to(
    database: &Database,
    dedupe_key: &str,
    rights: &Rights,
) -> Result<MessageDetail> {
    if !rights.reaches_message(dedupe_key) {
        return Err(missing(dedupe_key));
    }
    let mut detail = show(database, dedupe_key).await?;
    if !rights.may_operate() && detail.message.event_type.starts_with("gateway.") {
        detail.body = None;
    }
    Ok(detail)
}

pub async fn show(database: &Database, dedupe_key: &str) -> Result<MessageDetail> {
    let message = by_keys(database, &[dedupe_key.to_owned()])
        .await?
        .pop()
        .ok_or_else(|| missing(dedupe_key))?;
    let body = bodies(database, &[message.id]).await?.remove(&message.id);
    Ok(MessageDetail {
        message,
        body: body.and_then(|body| RawValue::from_string(body).ok()),
    })
}

/// A message's id begins with its tenant.
pub fn tenant_of(message_id: &str) -> Option<Tenant> {
    message_id.split_once(':')?.0.parse().ok()
}

fn missing(dedupe_key: &str) -> OperationError {
    OperationError::NotFound(format!("no outbox row has the id {dedupe_key:?}"))
}

/// The rows that match the filter and are in one of `states`.
async fn find(
    database: &Database,
    filter: &MessageFilter,
    states: &[OutboxState],
    mut window: Window,
) -> Result<Vec<Message>> {
    if !filter.unacknowledged {
        return find_among(database, filter, states, window, None).await;
    }
    // It walks the watches, so that the cost follows what is unacknowledged.
    let mut found = Vec::new();
    while (found.len() as i64) < window.limit {
        let ids =
            acknowledgements::overdue_ids(database, filter.dedupe_key.as_deref(), window).await?;
        let Some(last) = ids.last().copied() else {
            break;
        };
        found.extend(find_among(database, filter, states, window, Some(&ids)).await?);
        window.past = Some(last);
    }
    found.truncate(window.limit as usize);
    Ok(found)
}

async fn find_among(
    database: &Database,
    filter: &MessageFilter,
    states: &[OutboxState],
    window: Window,
    only_ids: Option<&[i64]>,
) -> Result<Vec<Message>> {
    let states = states
        .iter()
        .filter(|state| filter.state.is_none_or(|wanted| wanted == **state));
    let messages = sqlx::query_as!(
        Message,
        r#"select id as "id!", tenant as "tenant!: Tenant", dedupe_key as "dedupe_key!", event_type as "event_type!",
                ordering_key, sequence, state as "state!: OutboxState", attempts as "attempts!", last_error,
                created_at as "created_at!", published_at, erased_at
         from shiponce.fulfilment_outbox
         where state = any($1) and ($2::text is null or tenant = $2) and ($3::text is null or dedupe_key = $3)
           and ($4::text is null or event_type = $4) and ($5::text is null or ordering_key = $5)
           and ($6::timestamptz is null or created_at >= $6) and ($7::timestamptz is null or created_at < $7)
           and ($11::bigint[] is null or id = any($11))
           and ($8::bigint is null or case when $9 then id > $8 else id < $8 end)
         order by case when $9 then id end, case when not $9 then id end desc limit $10"#,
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
        only_ids
    );
    Ok(messages.fetch_all(database).await?)
}

pub(crate) async fn by_keys(database: &Database, dedupe_keys: &[String]) -> Result<Vec<Message>> {
    let messages = sqlx::query_as!(
        Message,
        r#"select id as "id!", tenant as "tenant!: Tenant", dedupe_key as "dedupe_key!", event_type as "event_type!",
                ordering_key, sequence, state as "state!: OutboxState", attempts as "attempts!", last_error,
                created_at as "created_at!", published_at, erased_at
         from shiponce.fulfilment_outbox where dedupe_key = any($1) order by id"#,
        dedupe_keys
    );
    Ok(messages.fetch_all(database).await?)
}

/// A body from `publish` may be anything. Unless it is JSON on one line, it is shown as a JSON string.
fn as_json(body: String) -> String {
    if serde_json::from_str::<&RawValue>(&body).is_ok() && !body.contains(['\n', '\r']) {
        return body;
    }
    serde_json::Value::String(body).to_string()
}

/// Each as JSON, by id.
async fn bodies(database: &Database, ids: &[i64]) -> Result<HashMap<i64, String>> {
    let bodies = sqlx::query!(
        r#"select id as "id!", body as "body!" from shiponce.fulfilment_outbox where id = any($1)"#,
        ids
    );
    Ok(bodies
        .fetch_all(database)
        .await?
        .into_iter()
        .map(|row| (row.id, as_json(row.body)))
        .collect())
}
