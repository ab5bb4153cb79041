//! Sending one wave so that neither a bad row nor a stuck queue takes the others with it.

use std::{
    hash::{BuildHasher, RandomState},
    sync::atomic::Ordering,
    time::Duration,
};

use futures_util::future::join_all;
use lapin::protocol::AMQPSoftError;
use shiponce_store::outbox::Row;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::{
    broker::{Broker, BrokerError, soft_error},
    publish::{self, Reply},
};

/// Routing keys are spread over this many channels, differently in each wave.
const CHANNELS: u64 = 8;
/// How long a wave may go on sending rows one at a time.
const SINGLY_FOR: Duration = Duration::from_secs(3);

/// One channel's share of a wave: each row, and the broker's word on it so far.
struct Share<'a> {
    broker: &'a Broker,
    stop: &'a CancellationToken,
    rows: Vec<(&'a Row, &'a mut Option<Reply>)>,
}

/// A row with no reply stays as it was.
pub(crate) async fn send(
    broker: &Broker,
    rows: &[&Row],
    stop: &CancellationToken,
) -> Vec<Option<Reply>> {
    let mut replies: Vec<_> = rows
        .iter()
        .map(|row| publish::unfit(row).map(Reply::Refused))
        .collect();
    let mut shares: Vec<_> = (0..CHANNELS)
        .map(|_| Share {
            broker,
            stop,
            rows: Vec::new(),
        })
        .collect();
    let hasher = RandomState::new();
    for (row, reply) in rows
        .iter()
        .zip(&mut replies)
        .filter(|(_, reply)| reply.is_none())
    {
        shares[(hasher.hash_one((&row.tenant, &row.event_type)) % CHANNELS) as usize]
            .rows
            .push((row, reply));
    }
    shares.retain(|share| !share.rows.is_empty());
    let results = join_all(shares.into_iter().map(Share::send)).await;
    results
        .iter()
        .filter_map(|result| result.as_ref().err())
        .for_each(|error| broker.abandon(error));
    replies
}

impl Share<'_> {
    async fn send(mut self) -> Result<(), BrokerError> {
        let result = self.try_send().await;
        // A queue with no leader withholds its confirms. Left at the front, its rows would stall every batch.
        if matches!(result, Err(BrokerError::Silent)) && !self.stop.is_cancelled() {
            for (_, reply) in self.rows {
                reply.get_or_insert_with(|| {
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
        while let Some(largest) =
            (0..self.rows.len()).max_by_key(|&place| self.rows[place].0.body.len())
            && self.rows[largest].0.body.len() > self.broker.largest_taken.load(Ordering::Relaxed)
        {
            *self.rows[largest].1 = Some(self.alone(self.rows[largest].0).await?);
            self.rows.remove(largest);
            if self.rows.is_empty() || Instant::now() > until {
                return Ok(());
            }
        }
        let rows: Vec<&Row> = self.rows.iter().map(|(row, _)| *row).collect();
        match publish::together(self.broker, &rows, self.stop).await {
            Ok(replies) => self
                .rows
                .iter_mut()
                .zip(replies)
                .for_each(|((_, slot), reply)| **slot = Some(reply)),
            // The broker does not say which message it objects to.
            Err(error) if objection(&error).is_some() => {
                for (place, row) in rows
                    .into_iter()
                    .enumerate()
                    .take_while(|_| Instant::now() < until)
                {
                    *self.rows[place].1 = Some(self.alone(row).await?);
                }
            }
            Err(error) => return Err(error),
        }
        Ok(())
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
    let reason = error
        .to_string()
        .rsplit(" - ")
        .next()
        .unwrap_or_default()
        .to_owned();
    match soft_error(error)? {
        AMQPSoftError::PRECONDITIONFAILED | AMQPSoftError::CONTENTTOOLARGE => {
            Some(Reply::Refused(reason))
        }
        // A missing permission is no fault of the row.
        AMQPSoftError::ACCESSREFUSED => Some(Reply::Declined(reason)),
        _ => None,
    }
}
