//! Messages on one channel, and the broker's word on each.
//!
//! All are published at once, persistent and mandatory, and then all of the confirms are awaited.
//! The deadline for them stands still while an alarm blocks the connection.

use std::{collections::HashSet, time::Duration};

use futures_util::future::try_join_all;
use lapin::{
    BasicProperties, Channel, Confirmation,
    options::BasicPublishOptions,
    types::{AMQPValue, FieldTable, ShortString},
};
use shiponce_broker::{BrokerError, DEADLINE, PERSISTENT, TRACEPARENT, Topology};
use shiponce_service::trace;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use tracing::Span;

use crate::{broker::Broker, outbox::Row};

/// How long a wave may wait out an alarm. Its messages are already in the broker's socket, so
/// waiting avoids the duplicates that a new connection would bring.
const BLOCKED_DEADLINE: Duration = Duration::from_secs(5 * 60);
const STOPPING_DEADLINE: Duration = Duration::from_secs(5);
/// How often a wait for confirms looks at these deadlines.
const DEADLINE_CHECK: Duration = Duration::from_millis(500);
const _: () = assert!(DEADLINE_CHECK.as_millis() < STOPPING_DEADLINE.as_millis());
const _: () = assert!(STOPPING_DEADLINE.as_millis() < DEADLINE.as_millis());
const _: () = assert!(DEADLINE.as_millis() < BLOCKED_DEADLINE.as_millis());
const MAX_SHORT_STRING_BYTES: usize = 255;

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

/// lapin hands a returned message to whichever confirm comes next, so only its own id says whose it is.
fn replies(rows: &[&Row], confirms: Vec<Confirmation>) -> Vec<Reply> {
    let acks: Vec<bool> = confirms.iter().map(Confirmation::is_ack).collect();
    let mut returned = HashSet::new();
    for message in confirms.into_iter().filter_map(Confirmation::take_message) {
        if let Some(id) = message.properties.message_id() {
            returned.insert(id.to_string());
        }
    }
    let mut replies = Vec::with_capacity(rows.len());
    for (row, is_ack) in rows.iter().zip(acks) {
        replies.push(if returned.contains(&row.dedupe_key) {
            Reply::Returned
        } else if is_ack {
            Reply::Confirmed
        } else {
            let reason = "the broker declined it; a queue may be full or have no leader";
            Reply::Declined(reason.to_owned())
        });
    }
    replies
}

async fn publish(channel: &Channel, topology: &Topology, row: &Row) -> lapin::Result<Confirmation> {
    let mut properties = BasicProperties::default()
        .with_message_id(short(&row.dedupe_key)?)
        .with_type(short(&row.route.event_type)?)
        .with_content_type(short(&topology.content_type)?)
        .with_delivery_mode(PERSISTENT);
    // Lives until the confirm.
    let span = if row.traceparent.is_some() {
        tracing::info_span!("publish", id = row.dedupe_key)
    } else {
        Span::none()
    };
    if let Some(parent) = row.traceparent.as_deref() {
        trace::adopt(&span, Some(parent));
        let mut headers = FieldTable::default();
        let traceparent = trace::traceparent(&span, None).unwrap_or_else(|| parent.to_owned());
        headers.insert(
            TRACEPARENT.into(),
            AMQPValue::LongString(traceparent.into()),
        );
        properties = properties.with_headers(headers);
    }
    let options = BasicPublishOptions {
        mandatory: true,
        immediate: false,
    };
    channel
        .basic_publish(
            short(&topology.exchange)?,
            short(&row.route.to_string())?,
            options,
            row.body.as_bytes(),
            properties,
        )
        .await?
        .await
}

fn short(text: &str) -> lapin::Result<ShortString> {
    ShortString::try_new(text).map_err(|error| std::io::Error::other(error).into())
}

/// Why AMQP cannot carry this row at all. shiponce writes no such row, but a hand may have.
pub(crate) fn unfit(row: &Row) -> Option<String> {
    let routing_key_bytes = row.route.tenant.len() + ".".len() + row.route.event_type.len();
    let traceparent_bytes = row.traceparent.as_ref().map_or(0, String::len);
    let longest = row
        .dedupe_key
        .len()
        .max(routing_key_bytes)
        .max(traceparent_bytes);
    if longest <= MAX_SHORT_STRING_BYTES {
        return None;
    }
    Some(format!(
        "its id, routing key or traceparent is over {MAX_SHORT_STRING_BYTES} bytes"
    ))
}
