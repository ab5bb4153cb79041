//! Messages on one channel, and the broker's word on each.
//!
//! All are published at once, persistent and mandatory, and then all of the confirms are awaited.
//! The deadline for them stands still while an alarm blocks the connection.

use std::{collections::HashSet, time::Duration};

use futures_util::future::try_join_all;
use lapin::{Channel, Confirmation, options::BasicPublishOptions};
use shiponce_broker::{BrokerError, DEADLINE, Topology};
use shiponce_service::trace;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use tracing::Span;

use crate::{
    broker::Broker,
    outbox::Row,
    properties::{self, short},
};

/// How long a wave may wait out an alarm. Its messages are already in the broker's socket, so
/// waiting avoids the duplicates that a new connection would bring.
const BLOCKED_DEADLINE: Duration = Duration::from_secs(5 * 60);
const STOPPING_DEADLINE: Duration = Duration::from_secs(5);
/// How often a wait for confirms looks at these deadlines.
const DEADLINE_CHECK: Duration = Duration::from_millis(500);
const _: () = assert!(DEADLINE_CHECK.as_millis() < STOPPING_DEADLINE.as_millis());
const _: () = assert!(STOPPING_DEADLINE.as_millis() < DEADLINE.as_millis());
const _: () = assert!(DEADLINE.as_millis() < BLOCKED_DEADLINE.as_millis());

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Reply {
    Confirmed,
    /// No queue is bound.
    Returned,
    /// Not now: a queue is full, say.
    Declined(String),
    /// Never: the broker objects to this very message.
    Refused(String),
}

/// After an error nothing is known of any of the messages, and their channel is dropped.
pub(crate) async fn together(
    broker: &Broker,
    rows: &[&Row],
    stop: &CancellationToken,
) -> Result<Vec<Reply>, BrokerError> {
    let mut sending = std::pin::pin!(async {
        let channel = broker.channel().await?;
        let confirms = try_join_all(
            rows.iter()
                .map(|row| publish(&channel, &broker.topology, row)),
        )
        .await?;
        broker.give_back(channel);
        Ok(replies(rows, confirms))
    });
    let started = Instant::now();
    let mut unblocked_at = started;
    loop {
        if let Ok(replies) = timeout(DEADLINE_CHECK, &mut sending).await {
            return replies;
        }
        if broker.is_blocked() && started.elapsed() < BLOCKED_DEADLINE {
            unblocked_at = Instant::now();
        }
        let is_overdue = unblocked_at.elapsed() > DEADLINE;
        let holds_up_stop = stop.is_cancelled() && started.elapsed() > STOPPING_DEADLINE;
        if is_overdue || holds_up_stop {
            return Err(BrokerError::Silent);
        }
    }
}

/// lapin hands a returned message to whichever confirm comes next, so only the message itself says whose it is.
/// The rows of one channel all have one exchange.
fn replies(rows: &[&Row], confirms: Vec<Confirmation>) -> Vec<Reply> {
    let acks: Vec<bool> = confirms.iter().map(Confirmation::is_ack).collect();
    let messages: Vec<_> = confirms
        .into_iter()
        .filter_map(Confirmation::take_message)
        .collect();
    let mut returned = HashSet::new();
    for message in &messages {
        if let Some(id) = message.properties.message_id() {
            returned.insert((message.routing_key.as_str(), id.as_str()));
        }
    }
    let mut replies = Vec::with_capacity(rows.len());
    for (row, is_ack) in rows.iter().zip(acks) {
        replies.push(
            if returned.contains(&(row.routing_key(), row.message_id())) {
                Reply::Returned
            } else if is_ack {
                Reply::Confirmed
            } else {
                let reason = "the broker declined it; a queue may be full or have no leader";
                Reply::Declined(reason.to_owned())
            },
        );
    }
    replies
}

async fn publish(channel: &Channel, topology: &Topology, row: &Row) -> lapin::Result<Confirmation> {
    // Lives until the confirm.
    let mut span = Span::none();
    let traceparent = row.traceparent.as_deref().map(|parent| {
        span = tracing::info_span!("publish", id = row.dedupe_key);
        trace::adopt(&span, Some(parent));
        trace::traceparent(&span, None).unwrap_or_else(|| parent.to_owned())
    });
    let options = BasicPublishOptions {
        mandatory: true,
        immediate: false,
    };
    channel
        .basic_publish(
            short(row.foreign_exchange().unwrap_or(&topology.exchange))?,
            short(row.routing_key())?,
            options,
            &row.body,
            properties::of(row, topology, traceparent)?,
        )
        .await?
        .await
}
