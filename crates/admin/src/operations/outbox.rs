//! Looking at outbox rows, and retrying, discarding or resending them.

use chrono::Utc;
use serde::Serialize;
use serde_json::value::RawValue;
use shiponce_domain::{OutboxState, words};
use shiponce_store::{
    Database, Limits,
    operator::{
        actions::Actor,
        messages::{self, Message, MessageFilter},
    },
};
use utoipa::ToSchema;

use super::{Changed, Page, Paging, bulk_window};
use crate::{OperationError, error::Result};

words! {
    Change {
        Retry = "retry",
        Discard = "discard",
        Resend = "resend",
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct MessageDetail {
    pub message: Message,
    #[schema(value_type = Object)]
    pub body: Option<Box<RawValue>>,
}

impl Change {
    /// The states that it takes rows from. Those that could lose or double a shipment are taken only
    /// when the filter names them.
    fn sources(self, filter: &MessageFilter) -> &'static [OutboxState] {
        use OutboxState::{Dead, Discarded, Held, Pending, Published, Suppressed, Unrouted};
        let (names_state, names_row) = (filter.state.is_some(), filter.dedupe_key.is_some());
        match self {
            Self::Retry if names_state || names_row => &[Dead, Pending, Unrouted],
            Self::Discard if names_state || names_row => &[Dead, Held, Pending, Unrouted],
            Self::Retry | Self::Discard => &[Dead],
            Self::Resend if names_state => &[Published, Unrouted, Discarded, Suppressed],
            Self::Resend if names_row => &[Published, Unrouted, Discarded],
            Self::Resend => &[Published, Unrouted],
        }
    }
}

pub async fn list(
    database: &Database,
    filter: &MessageFilter,
    paging: Paging,
) -> Result<Page<Message>> {
    Ok(paging.page(
        messages::find(database, filter, OutboxState::ALL, paging.window()).await?,
        |message| message.id,
    ))
}

pub async fn show(database: &Database, dedupe_key: &str) -> Result<MessageDetail> {
    let missing = || OperationError::NotFound(format!("no outbox row has the id {dedupe_key:?}"));
    let message = messages::by_keys(database, &[dedupe_key.to_owned()])
        .await?
        .pop()
        .ok_or_else(missing)?;
    let body = messages::bodies(database, &[message.id])
        .await?
        .remove(&message.id);
    Ok(MessageDetail {
        message,
        body: body.and_then(|body| RawValue::from_string(body).ok()),
    })
}

/// Works oldest first in small transactions, telling `progress` the count so far.
pub async fn change(
    database: &Database,
    (change, filter): (Change, &MessageFilter),
    dry_run: bool,
    actor: &Actor,
    progress: impl Fn(u64),
) -> Result<Changed> {
    let is_unfiltered = *filter
        == MessageFilter {
            tenant: filter.tenant.clone(),
            ..MessageFilter::default()
        };
    if is_unfiltered && change != Change::Retry {
        return Err(OperationError::Invalid(format!(
            "name a row or give a filter; {change} does not take everything"
        )));
    }
    let sources = change.sources(filter);
    let refusal = |state: &dyn std::fmt::Display| {
        let sources = sources
            .iter()
            .map(|state| state.as_str())
            .collect::<Vec<_>>()
            .join(", ");
        OperationError::Conflict(format!(
            "{change} takes rows that are {sources}, and not {state}"
        ))
    };
    if let Some(state) = filter.state.filter(|state| !sources.contains(state)) {
        return Err(refusal(&state));
    }
    let target = if change == Change::Discard {
        OutboxState::Discarded
    } else {
        OutboxState::Pending
    };
    // Without an end, it would chase live traffic for ever.
    let bounded = MessageFilter {
        until: filter.until.or(filter.dedupe_key.is_none().then(Utc::now)),
        ..filter.clone()
    };
    let (action, mut changed, mut past) = (format!("outbox.{change}"), 0, None);
    loop {
        let found = messages::find(database, &bounded, sources, bulk_window(past)).await?;
        let ids: Vec<i64> = found.iter().map(|message| message.id).collect();
        let Some(last) = ids.last() else { break };
        past = Some(*last);
        changed += if dry_run {
            ids.len() as u64
        } else {
            let mut tx = database.begin(Limits::PATIENT).await?;
            let moved =
                messages::move_to(&mut tx, &ids, (sources, target), (actor, &action)).await?;
            tx.commit().await.map(|()| moved)?
        };
        progress(changed);
    }
    match &filter.dedupe_key {
        Some(dedupe_key) if changed == 0 => {
            Err(refusal(&show(database, dedupe_key).await?.message.state))
        }
        _ => Ok(Changed { changed, dry_run }),
    }
}
