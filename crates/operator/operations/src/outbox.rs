//! Looking at outbox rows, and retrying, discarding or resending them.
//!
//! [`OutboxMove`] says which states a move may take. The update checks the state again, so a row that
//! the relay settles in the meantime is left alone.

use chrono::Utc;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use shiponce_domain::{EventType, Naming, OutboxMove, OutboxState, Tenant, Time};
use shiponce_postgres::{Database, Limits};
use strum::VariantArray;
use utoipa::{IntoParams, ToSchema};

use crate::{
    Actor, Bulk, Changed, OperationError, Page, Paging, Result, Rights,
    bulk::step_after,
    convert,
    queries::{messages as rows, shipments},
};

#[derive(Debug, Serialize, ToSchema)]
pub struct Message {
    pub id: i64,
    #[schema(value_type = String)]
    pub tenant: Tenant,
    pub dedupe_key: String,
    #[schema(value_type = String)]
    pub event_type: EventType,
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

impl From<rows::Message> for Message {
    fn from(row: rows::Message) -> Self {
        Self {
            id: row.id,
            tenant: row.tenant,
            dedupe_key: row.dedupe_key,
            event_type: row.event_type,
            ordering_key: row.ordering_key,
            sequence: row.sequence,
            state: row.state,
            attempts: row.attempts,
            last_error: row.last_error,
            created_at: row.created_at,
            published_at: row.published_at,
            erased_at: row.erased_at,
        }
    }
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

impl From<MessageFilter> for rows::MessageFilter {
    fn from(filter: MessageFilter) -> Self {
        Self {
            tenant: filter.tenant,
            dedupe_key: filter.dedupe_key,
            event_type: filter.event_type,
            ordering_key: filter.ordering_key,
            state: filter.state,
            is_unacknowledged: filter.unacknowledged,
            since: filter.since,
            until: filter.until,
        }
    }
}

impl MessageFilter {
    fn naming(&self) -> Naming {
        if self.state.is_some() {
            Naming::State
        } else if self.dedupe_key.is_some() {
            Naming::Row
        } else {
            Naming::Loose
        }
    }

    /// Whether it matches every row of a tenant.
    fn is_empty(&self) -> bool {
        *self
            == Self {
                tenant: self.tenant.clone(),
                ..Self::default()
            }
    }
}

/// Newest first.
pub async fn list(
    database: &Database,
    filter: &MessageFilter,
    paging: Paging,
) -> Result<Page<Message>> {
    let found = rows::find(
        database,
        &filter.clone().into(),
        OutboxState::VARIANTS,
        paging.window(),
    )
    .await?;
    Ok(paging.page(convert(found), |message: &Message| message.id))
}

fn missing(dedupe_key: &str) -> OperationError {
    OperationError::NotFound(format!("no outbox row has the id {dedupe_key:?}"))
}

/// As much of it as these rights may see. A relayed event's body is a gateway's raw one.
pub async fn show_to(
    database: &Database,
    dedupe_key: &str,
    rights: &Rights,
) -> Result<MessageDetail> {
    if !rights.reaches_message(dedupe_key) {
        return Err(missing(dedupe_key));
    }
    let mut detail = show(database, dedupe_key).await?;
    if !rights.may_operate() && detail.message.event_type.as_str().starts_with("gateway.") {
        detail.body = None;
    }
    Ok(detail)
}

pub async fn show(database: &Database, dedupe_key: &str) -> Result<MessageDetail> {
    let message = rows::by_keys(database, &[dedupe_key.to_owned()])
        .await?
        .pop()
        .ok_or_else(|| missing(dedupe_key))?;
    let body = rows::bodies(database, &[message.id])
        .await?
        .remove(&message.id);
    Ok(MessageDetail {
        message: message.into(),
        body: body.and_then(|body| RawValue::from_string(body).ok()),
    })
}

/// Tells `progress` the count so far. A message that would ship a revoked order is never sent again.
pub async fn change(
    database: &Database,
    bulk: Bulk<OutboxMove, MessageFilter>,
    actor: &Actor,
    progress: impl Fn(u64),
) -> Result<Changed> {
    let Bulk {
        change,
        filter,
        dry_run,
    } = bulk;
    check(change, &filter)?;
    let naming = filter.naming();
    let mut filter = rows::MessageFilter::from(filter);
    if filter.dedupe_key.is_none() {
        // Without an end, it would chase live traffic for ever.
        filter.until.get_or_insert_with(Utc::now);
    }

    let mut changed = Changed::new(0, dry_run);
    let mut past = None;
    loop {
        let mut found =
            rows::find(database, &filter, change.sources(naming), step_after(past)).await?;
        let Some(last) = found.last() else { break };
        past = Some(last.id);
        found.retain(|message| message.erased_at.is_none());
        let mut tx = database.begin(Limits::PATIENT).await?;
        if change != OutboxMove::Discard {
            let keys: Vec<&str> = found
                .iter()
                .map(|message| message.dedupe_key.as_str())
                .collect();
            let revoked = shipments::of_revoked_orders(&mut tx, &keys).await?;
            found.retain(|message| !revoked.contains(&message.dedupe_key));
            changed.skip(revoked);
        }
        let ids: Vec<i64> = found.iter().map(|message| message.id).collect();
        changed.changed += if dry_run {
            ids.len() as u64
        } else {
            rows::apply(&mut tx, &ids, change, naming, actor).await?
        };
        tx.commit().await?;
        progress(changed.changed);
    }

    // One row was named and did not move, so the caller is told why.
    if changed.changed == 0
        && changed.skipped.is_empty()
        && !filter.is_unacknowledged
        && let Some(dedupe_key) = &filter.dedupe_key
    {
        let message = show(database, dedupe_key).await?.message;
        let is_elsewhere = filter
            .tenant
            .is_some_and(|tenant| tenant != message.tenant.as_str());
        if is_elsewhere {
            return Err(missing(dedupe_key));
        }
        if message.erased_at.is_some() {
            return Err(OperationError::Conflict(
                "that message has been erased".to_owned(),
            ));
        }
        return Err(wrong_state(change, naming, message.state));
    }
    Ok(changed)
}

fn check(change: OutboxMove, filter: &MessageFilter) -> Result<()> {
    if filter.is_empty() && change != OutboxMove::Retry {
        return Err(OperationError::Invalid(format!(
            "name a row or give a filter; {change} does not take everything"
        )));
    }
    if let Some(state) = filter.state
        && !change.sources(Naming::State).contains(&state)
    {
        return Err(wrong_state(change, Naming::State, state));
    }
    Ok(())
}

fn wrong_state(change: OutboxMove, naming: Naming, state: OutboxState) -> OperationError {
    let sources: Vec<&str> = change
        .sources(naming)
        .iter()
        .map(|source| source.into_str())
        .collect();
    OperationError::Conflict(format!(
        "{change} takes rows that are {}, and not {state}",
        sources.join(", ")
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_retry_may_take_a_whole_tenant() {
        let filter = MessageFilter {
            tenant: Some("shop".to_owned()),
            ..MessageFilter::default()
        };
        assert!(check(OutboxMove::Retry, &filter).is_ok());
        assert!(check(OutboxMove::Discard, &filter).is_err());
        assert!(check(OutboxMove::Resend, &filter).is_err());
    }

    #[test]
    fn a_state_that_the_move_cannot_take_is_refused_with_those_that_it_can() {
        let filter = MessageFilter {
            state: Some(OutboxState::Published),
            ..MessageFilter::default()
        };
        assert_eq!(
            check(OutboxMove::Retry, &filter).unwrap_err().to_string(),
            "retry takes rows that are dead, pending, unrouted, and not published"
        );
    }
}
