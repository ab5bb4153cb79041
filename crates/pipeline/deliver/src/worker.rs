//! One queue's loop: gather what has happened, save it in one transaction, and start the posts
//! that are due.

use std::{collections::HashMap, ops::RangeInclusive, sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use http::StatusCode;
use metrics::{Counter, counter};
use shiponce_broker::Letter;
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
};

const IN_FLIGHT: usize = 32;
/// Posts that have failed before leave the rest to new ones, however slowly they fail.
const RETRIES_IN_FLIGHT: usize = 16;
/// New posts are looked for after a twentieth of the time since the last, within these bounds.
const PEEK_EVERY: RangeInclusive<Duration> = Duration::from_millis(2)..=Duration::from_millis(200);
/// The kind of problem.
const GONE: &str = "endpoint_gone";
const POLL: Duration = Duration::from_millis(500);
/// After this many failures in a row the endpoint is likely down, and gets one wave of posts a second.
const FAILURES_TO_SLOW_DOWN: u32 = 32;
const SLOW_PACE: Duration = Duration::from_secs(1);
/// How long a stop waits for the posts under way.
const STOPPING_DEADLINE: Duration = Duration::from_secs(8);
const _: () = assert!(POLL.as_millis() * 4 < LEASE.as_millis());

pub(crate) struct Worker {
    route: Arc<Route>,
    tasks: JoinSet<Posted>,
    in_flight: HashMap<Id, InFlight>,
    // These two have yet to be saved.
    delivered: Vec<i64>,
    failed: Vec<FailedPost>,
    /// When the latest successful post had begun.
    last_success: Option<DateTime<Utc>>,
    failures_in_a_row: u32,
    next_wave_at: Instant,
    /// The endpoint has asked for no post before this.
    paused_until: Instant,
    had_posts_at: Instant,
    revives_at: Instant,
    has_lease: bool,
}

struct InFlight {
    post_id: i64,
    is_retry: bool,
}

enum Posted {
    Delivered {
        id: i64,
        begun_at: DateTime<Utc>,
    },
    Failed {
        post: FailedPost,
        pause: Option<Duration>,
    },
}

impl Worker {
    pub fn new(route: Arc<Route>) -> Self {
        for result in ["delivered", "failed", "dead_lettered"] {
            posts_total(&route, result).increment(0);
        }
        Self {
            route,
            tasks: JoinSet::new(),
            in_flight: HashMap::new(),
            delivered: Vec::new(),
            failed: Vec::new(),
            last_success: None,
            failures_in_a_row: 0,
            next_wave_at: Instant::now(),
            paused_until: Instant::now(),
            had_posts_at: Instant::now(),
            revives_at: Instant::now(),
            has_lease: false,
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

    /// While it has the lease, the step does its own waiting, so that a new post cuts the wait short.
    async fn step(&mut self, stop: &CancellationToken) -> Result<Remaining> {
        let saved = self.save_and_claim(self.free_slots()).await;
        let queue = &self.route.queue.name;
        match &saved {
            Ok(_) => troubles::clear(CANNOT_WRITE, queue),
            Err(_) => Trouble::new(CANNOT_WRITE, queue, "").raise(),
        }
        let Some(due) = saved? else {
            self.stand_by();
            return Ok(Remaining::Nothing);
        };
        if !std::mem::replace(&mut self.has_lease, true) {
            tracing::info!(queue, "delivering");
        }
        self.start(due);
        stop.run_until_cancelled(self.gather()).await;
        Ok(Remaining::More)
    }

    /// How many posts may start now.
    fn free_slots(&self) -> usize {
        let is_slowed =
            self.failures_in_a_row >= FAILURES_TO_SLOW_DOWN && Instant::now() < self.next_wave_at;
        if is_slowed || Instant::now() < self.paused_until {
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
        posts::fail(&mut tx, &self.failed).await?;
        let mut keys = posts::finish(&mut tx, &self.delivered).await?;
        if Instant::now() >= self.revives_at {
            self.revives_at = Instant::now() + POLL;
            posts::revive(&mut tx, queue).await?;
        }
        keys.extend(posts::adopt(&mut tx, queue).await?);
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
            self.had_posts_at = Instant::now();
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

    /// Waits until something happens or it is time to poll, and takes all that is ready by then.
    async fn gather(&mut self) {
        let poll_at = Instant::now() + POLL;
        while Instant::now() < poll_at {
            let wait =
                (self.had_posts_at.elapsed() / 20).clamp(*PEEK_EVERY.start(), *PEEK_EVERY.end());
            tokio::select! {
                            Some(ended) = self.tasks.join_next_with_id() => {
            self.note(ended);
            break;
            }
                            () = sleep(wait) => {}
                        }
            // The next step reports an error.
            if self.free_slots() > 0 && self.has_new_posts().await.unwrap_or(true) {
                break;
            }
        }
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            self.note(ended);
        }
    }

    async fn has_new_posts(&self) -> Result<bool> {
        let in_flight: Vec<i64> = self.in_flight.values().map(|post| post.post_id).collect();
        posts::has_new(&self.route.database, &self.route.queue.name, &in_flight).await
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
            Ok((
                _,
                Posted::Failed {
                    post: failed,
                    pause,
                },
            )) => {
                self.paused_until = self
                    .paused_until
                    .max(Instant::now() + pause.unwrap_or_default());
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
        self.has_lease = false;
        self.tasks = JoinSet::new();
        self.in_flight.clear();
        self.delivered.clear();
        self.failed.clear();
    }

    /// Keeps the lease while the last answers come in, so that no other process posts the same.
    async fn finish(mut self) -> Result<()> {
        let deadline = Instant::now() + STOPPING_DEADLINE;
        while self.save_and_claim(0).await?.is_some() {
            if self.tasks.is_empty() || Instant::now() >= deadline {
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
        troubles::clear(GONE, &route.queue.name);
        posts_total(&route, "delivered").increment(1);
        return Posted::Delivered {
            id: post.id,
            begun_at,
        };
    };
    posts_total(&route, "failed").increment(1);
    let pause = failures::pause_after(&refusal);
    if let Some(pause) = pause.filter(|_| refusal.status == Some(StatusCode::GONE)) {
        Trouble::new(GONE, &route.queue.name, "").raise_for(2 * pause);
    }
    let mut failed = failures::after_failure(&post, &refusal, last_success, Utc::now());
    if failures::is_exhausted(&failed) {
        tracing::error!(
            id = post.message_id,
            answer = failed.answer,
            "dead-lettered; its key's later messages wait for it"
        );
        posts_total(&route, "dead_lettered").increment(1);
        let content_type = &route.topology.content_type;
        let letter = Letter::given_up(
            post.body,
            content_type,
            post.traceparent.as_deref(),
            &failed.answer,
        );
        failed.letter_properties = Some(letter.properties_json());
        failed.retry_in = None;
    }
    Posted::Failed {
        post: failed,
        pause,
    }
}

fn posts_total(route: &Route, result: &'static str) -> Counter {
    counter!("shiponce_posts_total", "queue" => route.queue.name.clone(), "result" => result)
}
