//! Sending one wave so that neither a bad row nor a stuck queue takes the others with it.
//!
//! The rows are shared out over several channels by routing key, so a queue that withholds its
//! confirms holds up only its own channel. A share is published together. If the broker closes the
//! channel over a message, the share is sent again a row at a time to find which it was.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
    sync::atomic::Ordering,
    time::Duration,
};

use futures_util::future::join_all;
use lapin::protocol::AMQPSoftError;
use shiponce_broker::{BrokerError, soft_error};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::{
    broker::Broker,
    outbox::Row,
    properties,
    publish::{self, Reply},
};

/// An exchange's routing keys are spread over this many channels, differently in each wave.
const CHANNELS: u64 = 8;
/// How long a wave may go on sending rows one at a time.
const SINGLY_FOR: Duration = Duration::from_secs(3);

/// One channel's share of a wave: each row, and the broker's word on it so far.
struct Share<'a> {
    broker: &'a Broker,
    stop: &'a CancellationToken,
    slots: Vec<Slot<'a>>,
}

struct Slot<'a> {
    row: &'a Row,
    reply: &'a mut Option<Reply>,
}

/// A row with no reply stays as it was.
pub(crate) async fn send(
    broker: &Broker,
    rows: &[&Row],
    stop: &CancellationToken,
) -> Vec<Option<Reply>> {
    let mut replies: Vec<_> = rows
        .iter()
        .map(|row| properties::unfit(row, &broker.topology).map(Reply::Refused))
        .collect();
    let mut shares = BTreeMap::new();
    let hasher = RandomState::new();
    for (row, reply) in rows.iter().zip(&mut replies) {
        if reply.is_none() {
            let channel = (
                row.foreign_exchange(),
                hasher.hash_one(row.route) % CHANNELS,
            );
            let share = shares.entry(channel).or_insert_with(|| Share {
                broker,
                stop,
                slots: Vec::new(),
            });
            share.slots.push(Slot { row, reply });
        }
    }
    for result in join_all(shares.into_values().map(Share::send)).await {
        if let Err(error) = result {
            broker.abandon(&error);
        }
    }
    replies
}

impl Share<'_> {
    async fn send(mut self) -> Result<(), BrokerError> {
        let result = self.try_send().await;
        // A queue with no leader withholds its confirms. Left at the front, its rows would stall every batch.
        if matches!(result, Err(BrokerError::Silent)) && !self.stop.is_cancelled() {
            for slot in self.slots {
                slot.reply.get_or_insert_with(|| {
                    Reply::Declined("the broker did not confirm it in time".to_owned())
                });
            }
        }
        result
    }

    async fn try_send(&mut self) -> Result<(), BrokerError> {
        let until = Instant::now() + SINGLY_FOR;
        // A body over the broker's limit closes the channel and leaves all that was on it in doubt.
        // So one that is larger than any taken before goes alone.
        while let Some(place) = self.largest_of_untried_size() {
            let reply = self.alone(self.slots[place].row).await?;
            *self.slots.remove(place).reply = Some(reply);
            if self.slots.is_empty() || Instant::now() > until {
                return Ok(());
            }
        }
        let rows: Vec<&Row> = self.slots.iter().map(|slot| slot.row).collect();
        match publish::together(self.broker, &rows, self.stop).await {
            Ok(replies) => {
                for (slot, reply) in self.slots.iter_mut().zip(replies) {
                    *slot.reply = Some(reply);
                }
            }
            // The broker does not say which message it objects to.
            Err(error) if objection(&error).is_some() => {
                for (place, row) in rows.into_iter().enumerate() {
                    if Instant::now() >= until {
                        break;
                    }
                    *self.slots[place].reply = Some(self.alone(row).await?);
                }
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// The place of the largest row, if the broker has yet to take one so large.
    fn largest_of_untried_size(&self) -> Option<usize> {
        let size = |place: &usize| self.slots[*place].row.body.len();
        let largest_taken = self.broker.largest_taken.load(Ordering::Relaxed);
        (0..self.slots.len())
            .max_by_key(size)
            .filter(|place| size(place) > largest_taken)
    }

    async fn alone(&self, row: &Row) -> Result<Reply, BrokerError> {
        match publish::together(self.broker, &[row], self.stop).await {
            Ok(mut replies) => {
                self.broker
                    .largest_taken
                    .fetch_max(row.body.len(), Ordering::Relaxed);
                replies.pop().ok_or(BrokerError::Silent)
            }
            Err(error) => objection(&error).ok_or(error),
        }
    }
}

/// What it means for a message that was sent alone, if the broker closed the channel over it.
fn objection(error: &BrokerError) -> Option<Reply> {
    let BrokerError::Amqp(error) = error else {
        return None;
    };
    // The code decides. The text, without the code's name before it, is only for the operator.
    let text = error.to_string();
    let reason = text.rsplit(" - ").next().unwrap_or_default().to_owned();
    match soft_error(error)? {
        AMQPSoftError::PRECONDITIONFAILED | AMQPSoftError::CONTENTTOOLARGE => {
            Some(Reply::Refused(reason))
        }
        // A missing permission is no fault of the row.
        AMQPSoftError::ACCESSREFUSED => Some(Reply::Declined(reason)),
        _ => None,
    }
}
