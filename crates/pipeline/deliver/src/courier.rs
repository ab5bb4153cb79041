//! One queue's loop: gather what has happened, write it down in one transaction, and start the posts
//! that are due.

use std::{collections::HashMap, sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use futures_util::{FutureExt, future::try_join_all};
use metrics::{Counter, counter};
use shiponce_broker::{BrokerError, DeadLetters, Letter};
use shiponce_postgres::Result;
use shiponce_service::Backoff;
use tokio::{
    task::{Id, JoinError, JoinSet},
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    LEASE, Line,
    intake::{Arrival, Intake},
    posts,
    posts::{DuePost, FailedPost},
    strikes,
};

const IN_FLIGHT: usize = 32;
/// Posts that have failed before leave the rest to new ones, however slowly they fail.
const RETRIES_IN_FLIGHT: usize = 16;
const POLL: Duration = Duration::from_millis(500);
/// After this many failures in a row the endpoint is likely down, and gets one wave of posts a second.
const FAILURES_TO_SLOW_DOWN: u32 = 32;
const SLOW_PACE: Duration = Duration::from_secs(1);
/// How long a stop waits for the posts under way.
const STOPPING_DEADLINE: Duration = Duration::from_secs(8);
const _: () = assert!(POLL.as_millis() * 4 < LEASE.as_millis());

pub(crate) struct Courier {
    line: Arc<Line>,
    intake: Intake,
    tasks: JoinSet<Posted>,
    in_flight: HashMap<Id, Flight>,
    // These three have yet to be written down.
    arrivals: Vec<Arrival>,
    passed: Vec<i64>,
    failed: Vec<FailedPost>,
    /// When the latest post that passed had begun.
    last_pass: Option<DateTime<Utc>>,
    failures_in_a_row: u32,
    next_wave_at: Instant,
}

struct Flight {
    post_id: i64,
    is_retry: bool,
}

enum Posted {
    Passed { id: i64, begun_at: DateTime<Utc> },
    Failed(FailedPost),
}

impl Courier {
    pub fn new(line: Arc<Line>) -> Self {
        for result in ["delivered", "failed", "dead_lettered"] {
            posts_total(&line, result).increment(0);
        }
        Self {
            intake: Intake::new(line.clone()),
            line,
            tasks: JoinSet::new(),
            in_flight: HashMap::new(),
            arrivals: Vec::new(),
            passed: Vec::new(),
            failed: Vec::new(),
            last_pass: None,
            failures_in_a_row: 0,
            next_wave_at: Instant::now(),
        }
    }

    pub async fn run(mut self, stop: &CancellationToken) {
        let mut backoff = Backoff::for_outage();
        let mut held_at = Instant::now();
        while !stop.is_cancelled() {
            match self.write_down(self.room()).await {
                Ok(Some(due)) => {
                    backoff.reset();
                    held_at = Instant::now();
                    self.start(due);
                    self.settle_arrivals().await;
                    self.intake.open();
                    stop.run_until_cancelled(self.gather()).await;
                }
                Ok(None) => {
                    self.stand_by();
                    stop.run_until_cancelled(sleep(POLL)).await;
                }
                Err(error) => {
                    tracing::warn!(queue = self.line.queue.name, %error, "cannot write down the posts; will keep trying");
                    // Another may have the lease by now, and must get what the broker has handed to us.
                    if held_at.elapsed() > LEASE {
                        self.intake.close();
                        self.arrivals.clear();
                    }
                    stop.run_until_cancelled(sleep(backoff.next_wait())).await;
                }
            }
        }
        if let Err(error) = self.finish().await {
            tracing::warn!(%error, "could not write down the last posts; they will be made again");
        }
    }

    /// How many posts may start now.
    fn room(&self) -> usize {
        let is_slowed =
            self.failures_in_a_row >= FAILURES_TO_SLOW_DOWN && Instant::now() < self.next_wave_at;
        if is_slowed {
            0
        } else {
            IN_FLIGHT - self.in_flight.len()
        }
    }

    /// Returns the posts to start, or nothing if another process has the lease.
    async fn write_down(&mut self, room: usize) -> Result<Option<Vec<DuePost>>> {
        let Line {
            database, lease, ..
        } = &*self.line;
        let queue = &lease.queue;
        let mut tx = database.begin(posts::LIMITS).await?;
        if !lease.hold(&mut tx).await? {
            return Ok(None);
        }
        let new: Vec<_> = self.arrivals.iter().filter_map(Arrival::post).collect();
        posts::fail(&mut tx, &self.failed).await?;
        let mut keys = posts::finish(&mut tx, &self.passed).await?;
        keys.extend(posts::add(&mut tx, queue, &new).await?);
        posts::advance(&mut tx, queue, keys).await?;

        let mut busy_ids = Vec::new();
        let mut retries = 0;
        for flight in self.in_flight.values() {
            busy_ids.push(flight.post_id);
            retries += usize::from(flight.is_retry);
        }
        // First those that have failed before, up to their share, and then new ones.
        let retry_room = room.min(RETRIES_IN_FLIGHT - retries);
        let mut due = posts::due(&mut tx, queue, true, &busy_ids, retry_room).await?;
        due.extend(posts::due(&mut tx, queue, false, &busy_ids, room - due.len()).await?);
        tx.commit().await?;
        self.passed.clear();
        self.failed.clear();
        Ok(Some(due))
    }

    fn start(&mut self, due: Vec<DuePost>) {
        for one in due {
            self.next_wave_at = Instant::now() + SLOW_PACE;
            let flight = Flight {
                post_id: one.id,
                is_retry: one.tries > 0,
            };
            let task = self
                .tasks
                .spawn(post(self.line.clone(), one, self.last_pass));
            self.in_flight.insert(task.id(), flight);
        }
    }

    async fn settle_arrivals(&mut self) {
        if let Err(error) = try_join_all(self.arrivals.drain(..).map(Arrival::settle)).await {
            tracing::warn!(%error, "could not ack what was stored; it may be posted twice");
            self.intake.close();
        }
    }

    /// Waits until something happens or it is time to poll, and takes all that is ready by then.
    async fn gather(&mut self) {
        tokio::select! {
            arrival = self.intake.next() => self.arrivals.push(arrival),
            Some(ended) = self.tasks.join_next_with_id() => self.note(ended),
            () = sleep(POLL) => {}
        }
        while let Some(arrival) = self.intake.next().now_or_never() {
            self.arrivals.push(arrival);
        }
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            self.note(ended);
        }
    }

    fn note(&mut self, ended: Result<(Id, Posted), JoinError>) {
        let task = match &ended {
            Ok((task, _)) => *task,
            Err(error) => error.id(),
        };
        self.in_flight.remove(&task);
        match ended {
            Ok((_, Posted::Passed { id, begun_at })) => {
                self.passed.push(id);
                self.last_pass = self.last_pass.max(Some(begun_at));
                self.failures_in_a_row = 0;
            }
            Ok((_, Posted::Failed(failed))) => {
                if self.failures_in_a_row < FAILURES_TO_SLOW_DOWN {
                    tracing::warn!(
                        queue = self.line.queue.name,
                        answer = failed.answer,
                        "a post failed"
                    );
                }
                self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
                self.failed.push(failed);
            }
            Err(error) => tracing::error!(%error, "a post panicked; it will be made again"),
        }
    }

    /// Whatever was not written down, the lease's holder does again.
    fn stand_by(&mut self) {
        self.intake.close();
        self.tasks = JoinSet::new();
        self.in_flight.clear();
        self.arrivals.clear();
        self.passed.clear();
        self.failed.clear();
    }

    /// Keeps the lease while the last answers come in, so that no other process posts the same.
    async fn finish(mut self) -> Result<()> {
        let deadline = Instant::now() + STOPPING_DEADLINE;
        while self.write_down(0).await?.is_some() {
            self.settle_arrivals().await;
            if self.tasks.is_empty() || Instant::now() >= deadline {
                self.intake.close();
                return self.line.lease.give_up(&self.line.database).await;
            }
            if let Ok(Some(ended)) = timeout(POLL, self.tasks.join_next_with_id()).await {
                self.note(ended);
            }
        }
        Ok(())
    }
}

async fn post(line: Arc<Line>, post: DuePost, last_pass: Option<DateTime<Utc>>) -> Posted {
    let begun_at = Utc::now();
    let Err(refusal) = line.target.post(&post).await else {
        posts_total(&line, "delivered").increment(1);
        return Posted::Passed {
            id: post.id,
            begun_at,
        };
    };
    posts_total(&line, "failed").increment(1);
    let mut failed = strikes::after_failure(&post, refusal, last_pass, Utc::now());
    if strikes::is_exhausted(&failed) {
        let id = post.message_id;
        let letter = Letter::given_up(
            post.body,
            &line.topology.content_type,
            post.traceparent.as_deref(),
            &failed.answer,
        );
        match dead_letter(&line, &letter).await {
            Ok(()) => {
                tracing::error!(
                    id,
                    answer = failed.answer,
                    "dead-lettered; its key's later messages wait for it"
                );
                posts_total(&line, "dead_lettered").increment(1);
                failed.retry_in = None;
            }
            Err(error) => tracing::warn!(id, %error, "cannot dead-letter it; will post it again"),
        }
    }
    Posted::Failed(failed)
}

async fn dead_letter(line: &Line, letter: &Letter) -> Result<(), BrokerError> {
    let mut dead_letters = DeadLetters::open(&line.urls, &line.topology, &line.queue).await?;
    dead_letters.add(letter).await?;
    // The broker has confirmed it, whether or not it hears the goodbye.
    let _ = dead_letters.close().await;
    Ok(())
}

fn posts_total(line: &Line, result: &'static str) -> Counter {
    counter!("shiponce_posts_total", "queue" => line.queue.name.clone(), "result" => result)
}
