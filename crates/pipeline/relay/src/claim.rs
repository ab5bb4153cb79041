//! The scheduler's dealings with Postgres: listing the routes, and turning a turn into locked rows.

use std::{collections::BTreeMap, time::Duration};

use shiponce_postgres::{Database, Result};
use tokio::{task::JoinSet, time::Instant};
use tokio_util::sync::CancellationToken;

use crate::{
    batch::{Locked, Run},
    outbox,
    outbox::RowUpdate,
    scheduler::{Batch, Route, Scheduler, Turn},
    settle_retry,
};

const SHORTEST_POLL: Duration = Duration::from_millis(1);
const LONGEST_POLL: Duration = Duration::from_millis(200);
const _: () = assert!(SHORTEST_POLL.as_millis() <= LONGEST_POLL.as_millis());
/// With more than this, the routes are served a page at a time.
const MAX_ROUTES: usize = 10_000;

/// Outlives each broker connection, so that a parked route stays parked.
pub(crate) struct Claimer {
    pub scheduler: Scheduler,
    database: Database,
    ticked_at: Instant,
    polls_at: Instant,
    had_new_rows_at: Instant,
    /// A row of the last route of the previous page, and of this one.
    page_start: Option<i64>,
    page_end: Option<i64>,
    /// Each ends with the ids that it has marked.
    markings: JoinSet<Vec<i64>>,
}

pub(crate) enum Claimed {
    Batch(Batch, Locked),
    /// Nothing to send. Ask again after this long, or when a batch moves.
    Nothing(Duration),
}

impl Claimer {
    pub fn new(database: Database) -> Self {
        let now = Instant::now();
        Self {
            scheduler: Scheduler::default(),
            database,
            ticked_at: now,
            polls_at: now,
            had_new_rows_at: now,
            page_start: None,
            page_end: None,
            markings: JoinSet::new(),
        }
    }

    /// Call before anything that may start one of the scheduler's waits.
    pub fn tick(&mut self) {
        let now = Instant::now();
        self.scheduler.elapse(now - self.ticked_at);
        self.ticked_at = now;
    }

    pub fn poll_now(&mut self) {
        self.polls_at = Instant::now();
    }

    pub fn mark_later(&mut self, updates: Vec<RowUpdate>, stop: &CancellationToken) {
        let mut by_route: BTreeMap<Route, Vec<RowUpdate>> = BTreeMap::new();
        for update in updates {
            self.scheduler.unmarked(update.id, update.route.clone());
            let route = update.route.clone();
            by_route.entry(route).or_default().push(update);
        }
        for updates in by_route.into_values() {
            let marking = settle_retry::mark(self.database.clone(), updates, stop.clone());
            self.markings.spawn(marking);
        }
    }

    /// For when the relay stops, which gives each marking one more try.
    pub async fn finish_markings(&mut self) {
        while self.markings.join_next().await.is_some() {}
    }

    pub async fn next(&mut self, destination: i64) -> Result<Claimed> {
        while let Some(marked) = self.markings.try_join_next() {
            // If one has panicked, the relay ends too: its route would otherwise wait for ever.
            for id in marked.expect("a marking runs to its end") {
                self.scheduler.marked(id);
            }
        }
        if Instant::now() >= self.polls_at {
            self.poll().await?;
        }
        self.tick();
        if let Some(turn) = self.scheduler.next_turn() {
            return self.take(&turn, destination).await;
        }
        self.page_start = self.page_end;
        let polls_in = self.polls_at.saturating_duration_since(Instant::now());
        let resumes_in = self.scheduler.resumes_in().unwrap_or(polls_in);
        Ok(Claimed::Nothing(polls_in.min(resumes_in)))
    }

    async fn poll(&mut self) -> Result<()> {
        let routes = outbox::pending_routes(&self.database, self.page_start, MAX_ROUTES).await?;
        self.page_end = routes.get(MAX_ROUTES - 1).map(|last| last.last_id);
        self.tick();
        if self.scheduler.see(routes) {
            self.had_new_rows_at = Instant::now();
        }
        // A twentieth of the time since rows last came: short under load, and long when idle.
        let wait = self.had_new_rows_at.elapsed() / 20;
        self.polls_at = Instant::now() + wait.clamp(SHORTEST_POLL, LONGEST_POLL);
        Ok(())
    }

    async fn take(&mut self, turn: &Turn, destination: i64) -> Result<Claimed> {
        let scans = outbox::scans(&self.database, &turn.ranges).await?;
        let mut plan = self.scheduler.plan(turn, &scans);
        let behind_dead: Vec<i64> = plan.behind_dead().collect();
        if let Err(error) = outbox::hold(&self.database, &behind_dead).await {
            // This is met again at every sweep, and the dead row has an alert of its own.
            tracing::debug!(%error, "cannot hold the rows behind a dead one");
            plan.forget_behind_dead();
        }
        if plan.runs().next().is_none() {
            self.tick();
            self.scheduler.claimed(plan, |_| false, rand::random());
            return Ok(Claimed::Nothing(Duration::ZERO));
        }

        let (tx, mut rows) = outbox::lock(&self.database, &plan, destination).await?;
        self.tick();
        let is_locked = |id| rows.contains_key(&id);
        let Some(batch) = self.scheduler.claimed(plan, is_locked, rand::random()) else {
            return Ok(Claimed::Nothing(Duration::ZERO));
        };
        let mut runs = Vec::new();
        for ids in &batch.runs {
            runs.push(ids.iter().map_while(|id| rows.remove(id)).collect::<Run>());
        }
        Ok(Claimed::Batch(batch, Locked { tx, runs }))
    }
}
