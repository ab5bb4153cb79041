//! Keeps each configured queue declared and bound, and gives one that was lost all that it may have held.
//!
//! A confirm says only that some queue took a message. So every two seconds a round reads the
//! queues' records in Postgres, asks the broker for each queue, and does one thing about it:
//!
//! | At the broker | In its record | The round |
//! |---|---|---|
//! | Missing | | Notes the loss, and only then declares it, so that a crash forgets nothing |
//! | There | A loss | Binds it, and makes pending one step of what it may have held or missed |
//! | There | No loss | Binds it, and moves its dead letters |
//!
//! A queue with `deliver_to` is not kept at the broker. If it is there, it is unbound and emptied into Postgres.
//!
//! It also notes what each queue holds, so that `status` and the problems need no broker.
//!
//! A round that leaves more to do is followed by another at once. Only the loss of the destination ends the connection.

use std::{collections::HashSet, time::Duration};

use shiponce_broker::{BrokerError, Counts, DeadLetters, Declarer, QueueSettings, prove_empty};
use shiponce_postgres::Database;
use shiponce_service::{Remaining, troubles::Trouble};
use tokio::time::{sleep, timeout};

use crate::{
    broker::Broker,
    dead_letters, destination,
    error::RelayError,
    leftovers,
    queue_records::{self, Contents, Record},
};

const ROUND_INTERVAL: Duration = Duration::from_secs(2);
/// However often the keeper is woken.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(200);
/// One to declare, one to note what it holds, and one in case another relay came between.
const ROUNDS_AT_CONNECT: usize = 3;
/// A queue's trouble ends this long after the last round that met it.
const TROUBLE_LASTS: Duration = Duration::from_secs(15);

struct Round {
    remaining: Remaining,
    failures: Vec<RelayError>,
}

struct Keeper<'a> {
    database: &'a Database,
    broker: &'a Broker,
    declarer: Declarer<'a>,
    /// The queues whose dead-letter queue this user may not bind. One that dead-letters through the
    /// default exchange needs no such binding.
    unbindable: HashSet<&'a str>,
}

/// Declares what is missing before anything is published. What fails for one queue, or for want of
/// Postgres, is left to `keep`, so that the other queues get their messages meanwhile.
pub(crate) async fn prepare(database: &Database, broker: &Broker) -> Result<(), RelayError> {
    let mut keeper = Keeper::new(database, broker);
    if !broker.topology.declares {
        keeper.declarer.require_exchange().await?;
    } else if keeper.declarer.declare_exchange().await? {
        tracing::warn!(
            exchange = broker.topology.exchange,
            "the exchange has an alternate-exchange, which hides missing queues; it is used as it is"
        );
    }
    for _ in 0..ROUNDS_AT_CONNECT {
        let mut round = keeper.round().await;
        if broker.is_lost()
            && let Some(failure) = round.failures.pop()
        {
            return Err(failure);
        }
        if round.remaining == Remaining::Nothing {
            break;
        }
    }
    Ok(())
}

/// Never returns. It may be dropped at any point.
pub(crate) async fn keep(database: &Database, broker: &Broker) {
    let mut keeper = Keeper::new(database, broker);
    let mut reported = Vec::new();
    loop {
        // Under an alarm the broker reads nothing from this connection.
        if !broker.is_blocked() {
            let round = keeper.round().await;
            let errors: Vec<String> = round.failures.iter().map(ToString::to_string).collect();
            if errors != reported && !broker.is_blocked() {
                for error in &errors {
                    tracing::warn!(error, "cannot look after the queues; will keep trying");
                }
                reported = errors;
            }
            if round.remaining == Remaining::More {
                continue;
            }
        }
        sleep(SHORTEST_INTERVAL).await;
        let _ = timeout(ROUND_INTERVAL - SHORTEST_INTERVAL, broker.doubted()).await;
    }
}

impl<'a> Keeper<'a> {
    fn new(database: &'a Database, broker: &'a Broker) -> Self {
        Self {
            database,
            broker,
            declarer: broker.declarer(),
            unbindable: HashSet::new(),
        }
    }

    /// A queue that fails does not keep the others from their turn.
    async fn round(&mut self) -> Round {
        let mut round = Round {
            remaining: Remaining::Nothing,
            failures: Vec::new(),
        };
        let records = match self.begin_round().await {
            Ok(records) => records,
            Err(failure) => {
                if matches!(failure, RelayError::LostDestination) {
                    self.broker.abandon(&failure);
                }
                round.failures.push(failure);
                return round;
            }
        };
        for queue in &self.broker.topology.queues {
            let Some(record) = records.iter().find(|record| record.name == queue.name) else {
                continue;
            };
            match Box::pin(self.keep_queue(queue, record)).await {
                Ok(Remaining::Nothing) => {}
                Ok(Remaining::More) => round.remaining = Remaining::More,
                Err(failure) => {
                    Trouble::new("unusable_queue", &queue.name, &failure).raise_for(TROUBLE_LASTS);
                    round.failures.push(failure);
                }
            }
        }
        round
    }

    async fn begin_round(&mut self) -> Result<Vec<Record>, RelayError> {
        destination::confirm(self.database, self.broker, &mut self.declarer).await?;
        let records = queue_records::records(self.database, &self.broker.topology.queues).await?;
        if self.broker.topology.declares && !self.declarer.has_exchange().await? {
            tracing::warn!("the exchange is missing; declaring it again");
            self.declarer.declare_exchange().await?;
        }
        Ok(records)
    }

    async fn keep_queue(
        &mut self,
        queue: &'a QueueSettings,
        record: &Record,
    ) -> Result<Remaining, RelayError> {
        if queue.is_delivered() {
            return self.keep_delivered_queue(queue, record).await;
        }
        let Some(counts) = self.declarer.counts(&queue.name).await? else {
            return self.replace(queue, record).await;
        };
        let dead = if self.broker.topology.declares {
            self.declarer.bind(queue).await?;
            self.keep_dead_letter_queue(queue).await?
        } else {
            self.declarer.counts(&queue.dead_letter_name()).await?
        };
        let dead = dead.unwrap_or_default();
        // Someone else's consumer keeps the letters that it takes.
        let should_collect = dead.messages > 0 && dead.consumers == 0;
        let moved = if should_collect || record.has_redrives {
            self.move_dead_letters(queue, should_collect).await
        } else {
            Ok(Remaining::Nothing)
        };
        // What has been moved is counted in Postgres now, so the broker is asked again.
        let mut left = dead.messages;
        if should_collect {
            left = self
                .declarer
                .depth(&queue.dead_letter_name())
                .await?
                .unwrap_or_default();
        }
        let is_proved_empty = record.needs_proof
            && counts == Counts::default()
            && prove_empty(&self.broker.url.alone(), &self.broker.topology, &queue.name).await?;
        let contents = Contents {
            counts,
            dead_letters: left,
            is_proved_empty,
        };
        queue_records::note_contents(self.database, record, contents).await?;
        if record.is_owed && self.refill(record).await? == Remaining::More {
            return Ok(Remaining::More);
        }
        moved
    }

    async fn keep_delivered_queue(
        &mut self,
        queue: &QueueSettings,
        record: &Record,
    ) -> Result<Remaining, RelayError> {
        let mut remaining = Remaining::Nothing;
        if let Some(counts) = self.declarer.counts(&queue.name).await? {
            if self.broker.topology.declares {
                self.declarer.unbind(queue).await?;
            }
            if counts.messages > 0 {
                leftovers::take(
                    self.database,
                    &self.broker.url,
                    &queue.name,
                    counts.messages,
                )
                .await?;
            }
            let dead = self.declarer.counts(&queue.dead_letter_name()).await?;
            if dead.is_some_and(|dead| dead.messages > 0 && dead.consumers == 0) {
                remaining = self.move_dead_letters(queue, true).await?;
            }
        }
        queue_records::note_contents(self.database, record, Contents::NONE).await?;
        if record.is_owed {
            self.refill(record).await
        } else {
            Ok(remaining)
        }
    }

    async fn replace(
        &mut self,
        queue: &QueueSettings,
        record: &Record,
    ) -> Result<Remaining, RelayError> {
        let declares = self.broker.topology.declares;
        if record.is_known && (declares || !record.is_missing) {
            if !queue_records::note_missing(self.database, record).await? {
                return Ok(Remaining::More);
            }
            if !record.is_missing {
                tracing::warn!(
                    queue = queue.name,
                    "the queue is missing; once it is declared, it will get all that it may have held"
                );
            }
        }
        if !declares {
            return Err(BrokerError::NoQueue(queue.name.clone()).into());
        }
        self.declarer.declare_queue(queue).await?;
        self.declarer.bind(queue).await?;
        Ok(Remaining::More)
    }

    async fn keep_dead_letter_queue(
        &mut self,
        queue: &'a QueueSettings,
    ) -> Result<Option<Counts>, BrokerError> {
        let counts = self.declarer.keep_dead_letter_queue(queue).await?;
        if self.unbindable.contains(queue.name.as_str()) {
            return Ok(counts);
        }
        match self.declarer.route_dead_letters(queue).await {
            Err(error @ BrokerError::Forbidden { .. }) => {
                tracing::warn!(queue = queue.name, %error, "the queue is used as it is, and could not be declared again");
                self.unbindable.insert(&queue.name);
                Ok(counts)
            }
            routed => routed.map(|()| counts),
        }
    }

    async fn move_dead_letters(
        &self,
        queue: &QueueSettings,
        should_collect: bool,
    ) -> Result<Remaining, RelayError> {
        let mut letters =
            DeadLetters::open(&self.broker.url.alone(), &self.broker.topology, queue).await?;
        let mut has_more = false;
        if should_collect {
            has_more |= dead_letters::collect(self.database, &mut letters, &queue.name).await?
                == Remaining::More;
        }
        if !queue.is_delivered() {
            has_more |= dead_letters::send_back(self.database, &mut letters, &queue.name).await?
                == Remaining::More;
        }
        letters.close().await?;
        Ok(Remaining::more_if(has_more))
    }

    async fn refill(&self, record: &Record) -> Result<Remaining, RelayError> {
        let rows = queue_records::refill_step(self.database, record).await?;
        if rows > Some(0) {
            tracing::info!(
                queue = record.name,
                rows,
                "sending again what the queue may have held"
            );
        }
        Ok(Remaining::more_if(rows.is_some()))
    }
}
