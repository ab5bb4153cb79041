//! One queue's loop: gather what has happened, save it in one transaction, and start the posts
//! that are due.

use std::{collections::HashMap, sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use futures_util::{FutureExt, future::try_join_all};
use metrics::{Counter, counter};
use shiponce_broker::{BrokerError, DeadLetters, Letter};
use shiponce_postgres::Result;
use shiponce_service::{
    Poller, Remaining,
    troubles::{self, CANNOT_WRITE, Trouble},
};
use tokio::{
    task::{Id, JoinError, JoinSet},
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    failures,
    lease::LEASE,
    posts,
    posts::{DuePost, FailedPost},
    route::Route,
    subscription::{Arrival, Subscription},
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

pub(crate) struct Worker {
    route: Arc<Route>,
    subscription: Subscription,
    tasks: JoinSet<Posted>,
    in_flight: HashMap<Id, InFlight>,
    // These three have yet to be saved.
    arrivals: Vec<Arrival>,
    delivered: Vec<i64>,
    failed: Vec<FailedPost>,
    /// When the latest successful post had begun.
    last_success: Option<DateTime<Utc>>,
    failures_in_a_row: u32,
    next_wave_at: Instant,
    lease_held_at: Instant,
}

struct InFlight {
    post_id: i64,
    is_retry: bool,
}

enum Posted {
    Delivered { id: i64, begun_at: DateTime<Utc> },
    Failed(FailedPost),
}

impl Worker {
    pub fn new(route: Arc<Route>) -> Self {
        for result in ["delivered", "failed", "dead_lettered"] {
            posts_total(&route, result).increment(0);
        }
        Self {
            subscription: Subscription::new(route.clone()),
            route,
            tasks: JoinSet::new(),
            in_flight: HashMap::new(),
            arrivals: Vec::new(),
            delivered: Vec::new(),
            failed: Vec::new(),
            last_success: None,
            failures_in_a_row: 0,
            next_wave_at: Instant::now(),
            lease_held_at: Instant::now(),
        }
    }

    pub async fn run(mut self, stop: &CancellationToken) {
        let task = format!("save the posts of {}", self.route.queue.name);
        let step = async || self.step(stop).await;
        Poller::new(&task, POLL).run_until(stop, step).await;
        if let Err(error) = self.finish().await {
            tracing::warn!(%error, "could not save the last posts; they will be made again");
        }
    }

    /// While it has the lease, the step does its own waiting, so that an arrival cuts the wait short.
    async fn step(&mut self, stop: &CancellationToken) -> Result<Remaining> {
        let saved = self.save_and_claim(self.free_slots()).await;
        let queue = &self.route.queue.name;
        match &saved {
            Ok(_) => troubles::clear(CANNOT_WRITE, queue),
            Err(_) => Trouble::new(CANNOT_WRITE, queue, "").raise(),
        }
        match saved {
            Ok(Some(due)) => {
                self.lease_held_at = Instant::now();
                self.start(due);
                self.settle_arrivals().await;
                self.subscription.open();
                stop.run_until_cancelled(self.gather()).await;
                Ok(Remaining::More)
            }
            Ok(None) => {
                self.stand_by();
                Ok(Remaining::Nothing)
            }
            Err(error) => {
                // Another process may have the lease by now, and must get what the broker has handed to us.
                if self.lease_held_at.elapsed() > LEASE {
                    self.subscription.close();
                    self.arrivals.clear();
                }
                Err(error)
            }
        }
    }

    /// How many posts may start now.
    fn free_slots(&self) -> usize {
        let is_slowed =
            self.failures_in_a_row >= FAILURES_TO_SLOW_DOWN && Instant::now() < self.next_wave_at;
        if is_slowed {
            0
        } else {
            IN_FLIGHT - self.in_flight.len()
        }
    }

    /// Saves what has happened. Returns the posts to start, or `None` if another process has the lease.
    async fn save_and_claim(&mut self, free_slots: usize) -> Result<Option<Vec<DuePost>>> {
        let Route {
            database, lease, ..
        } = &*self.route;
        let queue = &lease.queue;
        let mut tx = database.begin(posts::LIMITS).await?;
        if !lease.hold(&mut tx).await? {
            return Ok(None);
        }
        let new: Vec<_> = self.arrivals.iter().filter_map(Arrival::post).collect();
        posts::fail(&mut tx, &self.failed).await?;
        let mut keys = posts::finish(&mut tx, &self.delivered).await?;
        keys.extend(posts::add(&mut tx, queue, &new).await?);
        posts::advance(&mut tx, queue, keys).await?;

        let mut busy_ids = Vec::new();
        let mut retries = 0;
        for post in self.in_flight.values() {
            busy_ids.push(post.post_id);
            retries += usize::from(post.is_retry);
        }
        // First those that have failed before, up to their share, and then new ones.
        let retry_slots = free_slots.min(RETRIES_IN_FLIGHT - retries);
        let mut due = posts::due(&mut tx, queue, true, &busy_ids, retry_slots).await?;
        due.extend(posts::due(&mut tx, queue, false, &busy_ids, free_slots - due.len()).await?);
        tx.commit().await?;
        self.delivered.clear();
        self.failed.clear();
        Ok(Some(due))
    }

    fn start(&mut self, due: Vec<DuePost>) {
        for one in due {
            self.next_wave_at = Instant::now() + SLOW_PACE;
            let in_flight = InFlight {
                post_id: one.id,
                is_retry: one.tries > 0,
            };
            let task = self
                .tasks
                .spawn(post(self.route.clone(), one, self.last_success));
            self.in_flight.insert(task.id(), in_flight);
        }
    }

    async fn settle_arrivals(&mut self) {
        if let Err(error) = try_join_all(self.arrivals.drain(..).map(Arrival::settle)).await {
            tracing::warn!(%error, "could not ack what was stored; it may be posted twice");
            self.subscription.close();
        }
    }

    /// Waits until something happens or it is time to poll, and takes all that is ready by then.
    async fn gather(&mut self) {
        tokio::select! {
            arrival = self.subscription.next() => self.arrivals.push(arrival),
            Some(ended) = self.tasks.join_next_with_id() => self.note(ended),
            () = sleep(POLL) => {}
        }
        while let Some(arrival) = self.subscription.next().now_or_never() {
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
            Ok((_, Posted::Delivered { id, begun_at })) => {
                self.delivered.push(id);
                self.last_success = self.last_success.max(Some(begun_at));
                self.failures_in_a_row = 0;
            }
            Ok((_, Posted::Failed(failed))) => {
                if self.failures_in_a_row < FAILURES_TO_SLOW_DOWN {
                    tracing::warn!(
                        queue = self.route.queue.name,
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

    /// Whatever was not saved, the lease's holder does again.
    fn stand_by(&mut self) {
        self.subscription.close();
        self.tasks = JoinSet::new();
        self.in_flight.clear();
        self.arrivals.clear();
        self.delivered.clear();
        self.failed.clear();
    }

    /// Keeps the lease while the last answers come in, so that no other process posts the same.
    async fn finish(mut self) -> Result<()> {
        let deadline = Instant::now() + STOPPING_DEADLINE;
        while self.save_and_claim(0).await?.is_some() {
            self.settle_arrivals().await;
            if self.tasks.is_empty() || Instant::now() >= deadline {
                self.subscription.close();
                return self.route.lease.give_up(&self.route.database).await;
            }
            if let Ok(Some(ended)) = timeout(POLL, self.tasks.join_next_with_id()).await {
                self.note(ended);
            }
        }
        Ok(())
    }
}

async fn post(route: Arc<Route>, post: DuePost, last_success: Option<DateTime<Utc>>) -> Posted {
    let begun_at = Utc::now();
    let Err(refusal) = route.target.post(&post).await else {
        posts_total(&route, "delivered").increment(1);
        return Posted::Delivered {
            id: post.id,
            begun_at,
        };
    };
    posts_total(&route, "failed").increment(1);
    let mut failed = failures::after_failure(&post, refusal, last_success, Utc::now());
    if failures::is_exhausted(&failed) {
        let id = post.message_id;
        let letter = Letter::given_up(
            post.body,
            &route.topology.content_type,
            post.traceparent.as_deref(),
            &failed.answer,
        );
        match dead_letter(&route, &letter).await {
            Ok(()) => {
                tracing::error!(
                    id,
                    answer = failed.answer,
                    "dead-lettered; its key's later messages wait for it"
                );
                posts_total(&route, "dead_lettered").increment(1);
                failed.retry_in = None;
            }
            Err(error) => tracing::warn!(id, %error, "cannot dead-letter it; will post it again"),
        }
    }
    Posted::Failed(failed)
}

async fn dead_letter(route: &Route, letter: &Letter) -> Result<(), BrokerError> {
    let mut dead_letters = DeadLetters::open(&route.urls, &route.topology, &route.queue).await?;
    dead_letters.add(letter).await?;
    // The broker has confirmed it, whether or not it hears the goodbye.
    let _ = dead_letters.close().await;
    Ok(())
}

fn posts_total(route: &Route, result: &'static str) -> Counter {
    counter!("shiponce_posts_total", "queue" => route.queue.name.clone(), "result" => result)
}
