//! Keeps each configured queue declared and bound, and gives one that was missing what it missed.
//!
//! A confirm says only that some queue took a message. So every two seconds a round reads the
//! queues' records in Postgres, asks the broker for each queue, and does one thing about it:
//!
//! | At the broker | In its record | The round |
//! |---|---|---|
//! | Missing | | Notes the loss, and only then declares it, so that a crash forgets nothing |
//! | There | A loss | Binds it, and makes pending one step of what was published since it was last seen |
//! | There | No loss | Binds it, and notes that it was seen if anything has been published since the last |
//!
//! It also notes what each queue holds, so that `status` and the alerts need no broker.
//!
//! A round that leaves more to do is followed by another at once. No failure here ends the connection.

use std::{collections::HashSet, time::Duration};

use shiponce_broker::{BrokerError, Declarer, QueueSettings};
use shiponce_domain::Time;
use shiponce_postgres::{Database, DatabaseError};
use tokio::time::{sleep, timeout};

use crate::{
    broker::Broker,
    queue_records,
    queue_records::{Contents, Record, Records},
};

const ROUND_INTERVAL: Duration = Duration::from_secs(2);
/// However often the keeper is woken.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(200);
/// One to declare, one to note that it was seen, and one in case another relay came between.
const ROUNDS_AT_CONNECT: usize = 3;

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Broker(#[from] BrokerError),
    #[error(transparent)]
    Store(#[from] DatabaseError),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Settled,
    MoreToDo,
}

struct Round {
    progress: Progress,
    failures: Vec<Failure>,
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
pub(crate) async fn prepare(database: &Database, broker: &Broker) -> Result<(), BrokerError> {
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
        let round = keeper.round().await;
        for failure in round.failures {
            if let Failure::Broker(error) = failure
                && broker.is_lost()
            {
                return Err(error);
            }
        }
        if round.progress == Progress::Settled {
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
            if round.progress == Progress::MoreToDo {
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
        let queues = &self.broker.topology.queues;
        let mut round = Round {
            progress: Progress::Settled,
            failures: Vec::new(),
        };
        let names: Vec<&str> = queues.iter().map(|queue| queue.name.as_str()).collect();
        let records = match queue_records::records(self.database, &names).await {
            Ok(records) => records,
            // Nothing is published without Postgres, and no loss could be noted.
            Err(error) => {
                round.failures.push(error.into());
                return round;
            }
        };
        if let Err(error) = self.keep_exchange().await {
            round.failures.push(error.into());
            return round;
        }
        for queue in queues {
            match self.keep_queue(queue, &records).await {
                Ok(Progress::Settled) => {}
                Ok(Progress::MoreToDo) => round.progress = Progress::MoreToDo,
                Err(failure) => round.failures.push(failure),
            }
        }
        round
    }

    async fn keep_exchange(&mut self) -> Result<(), BrokerError> {
        if self.broker.topology.declares && !self.declarer.has_exchange().await? {
            tracing::warn!("the exchange is missing; declaring it again");
            self.declarer.declare_exchange().await?;
        }
        Ok(())
    }

    async fn keep_queue(
        &mut self,
        queue: &'a QueueSettings,
        records: &Records,
    ) -> Result<Progress, Failure> {
        let record = records.queues.iter().find(|one| one.name == queue.name);
        let Some(counts) = self.declarer.counts(&queue.name).await? else {
            return self.replace(queue, record).await;
        };
        let dead_letters = if self.broker.topology.declares {
            self.declarer.bind(queue).await?;
            self.keep_dead_letters(queue).await?
        } else {
            let depth = self.declarer.depth(&queue.dead_letter_name()).await?;
            depth.unwrap_or(0)
        };
        let contents = Contents {
            messages: counts.messages.into(),
            consumers: counts.consumers.into(),
            dead_letters: dead_letters.into(),
        };
        if record.is_some_and(|record| record.contents != Some(contents)) {
            queue_records::note_contents(self.database, &queue.name, contents).await?;
        }
        if let Some(record) = record
            && record.is_owed
        {
            return self.refill(queue, record, records.read_at).await;
        }
        if record.is_none_or(|record| record.should_note_seen) {
            queue_records::note_seen(self.database, &queue.name, records.read_at).await?;
        }
        Ok(Progress::Settled)
    }

    async fn replace(
        &mut self,
        queue: &QueueSettings,
        record: Option<&Record>,
    ) -> Result<Progress, Failure> {
        let declares = self.broker.topology.declares;
        if let Some(record) = record
            && (declares || !record.is_missing)
        {
            if !queue_records::note_missing(self.database, record).await? {
                return Ok(Progress::MoreToDo);
            }
            if !record.is_missing {
                tracing::warn!(
                    queue = queue.name,
                    "the queue is missing; once it is declared, it will get what it missed"
                );
            }
        }
        if !declares {
            return Ok(Progress::Settled);
        }
        self.declarer.declare_queue(queue).await?;
        self.declarer.bind(queue).await?;
        Ok(Progress::MoreToDo)
    }

    /// Returns how many there are.
    async fn keep_dead_letters(&mut self, queue: &'a QueueSettings) -> Result<u32, BrokerError> {
        let depth = self.declarer.keep_dead_letter_queue(queue).await?;
        if self.unbindable.contains(queue.name.as_str()) {
            return Ok(depth);
        }
        match self.declarer.route_dead_letters(queue).await {
            Err(error @ BrokerError::Forbidden { .. }) => {
                tracing::warn!(queue = queue.name, %error, "the queue is used as it is, and could not be declared again");
                self.unbindable.insert(&queue.name);
                Ok(depth)
            }
            routed => routed.map(|()| depth),
        }
    }

    async fn refill(
        &mut self,
        queue: &QueueSettings,
        record: &Record,
        seen_at: Time,
    ) -> Result<Progress, Failure> {
        let regexes = queue.key_regexes();
        let Some(rows) =
            queue_records::refill_step(self.database, record, seen_at, &regexes).await?
        else {
            return Ok(Progress::Settled);
        };
        if rows > 0 {
            tracing::info!(
                queue = queue.name,
                rows,
                "sending again what the queue missed"
            );
        }
        Ok(Progress::MoreToDo)
    }
}
