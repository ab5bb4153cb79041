//! Moving into Postgres what a broker's queue still holds, once that queue has `deliver_to`.

use std::time::Duration;

use futures_util::StreamExt;
use lapin::{
    message::Delivery,
    options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions},
    types::FieldTable,
};
use shiponce_broker::{BrokerUrl, Letter, open, within};
use shiponce_postgres::{Database, Limits};
use tokio::time::timeout;

use crate::{dead_letters, error::RelayError};

const STORED_AT_ONCE: u16 = 100;
/// A queue that gives nothing for this long is empty, or has another consumer.
const SILENCE: Duration = Duration::from_secs(1);
const MAX_TRACEPARENT_BYTES: usize = 255;

/// Takes up to `count` messages. Each is acked only once it is committed.
pub(crate) async fn take(
    database: &Database,
    url: &BrokerUrl,
    queue: &str,
    count: u32,
) -> Result<(), RelayError> {
    let (connection, _socket) = open(url).await?;
    let channel = within(connection.create_channel()).await?;
    within(channel.basic_qos(STORED_AT_ONCE, BasicQosOptions::default())).await?;
    let consumer = channel.basic_consume(
        queue.into(),
        "".into(),
        BasicConsumeOptions::default(),
        FieldTable::default(),
    );
    let mut batches = within(consumer)
        .await?
        .take(count as usize)
        .ready_chunks(STORED_AT_ONCE.into());
    while let Ok(Some(batch)) = timeout(SILENCE, batches.next()).await {
        let deliveries: Vec<Delivery> = batch.into_iter().map_while(Result::ok).collect();
        let Some(last) = deliveries.last().map(|last| last.acker.clone()) else {
            break;
        };
        store(database, queue, deliveries).await?;
        within(last.ack(BasicAckOptions { multiple: true })).await?;
    }
    Ok(within(connection.close(200, "done".into())).await?)
}

async fn store(
    database: &Database,
    queue: &str,
    deliveries: Vec<Delivery>,
) -> Result<(), RelayError> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let mut strangers = Vec::new();
    for delivery in deliveries {
        let letter = Letter::new(delivery.data, delivery.properties);
        let Some(envelope) = letter.envelope() else {
            strangers.push(letter);
            continue;
        };
        let is_plain = |text: &String| {
            text.len() <= MAX_TRACEPARENT_BYTES && text.bytes().all(|byte| byte.is_ascii_graphic())
        };
        let query = sqlx::query!(
            "select from shiponce.keep_post($1, $2, $3, $4, $5, $6, $7)",
            queue,
            envelope.id,
            envelope.tenant(),
            envelope.ordering_key,
            envelope.sequence(),
            letter.traceparent().filter(is_plain),
            letter.body
        );
        query.execute(&mut tx).await?;
    }
    tx.commit().await?;
    dead_letters::store(database, queue, &strangers).await
}
