//! The scheduler's dealings with Postgres: looking for new rows, and turning a turn into locked rows.

use std::{collections::BTreeMap, ops::RangeInclusive, time::Duration};

use shiponce_postgres::{Database, Result};
use tokio::{task::JoinSet, time::Instant};
use tokio_util::sync::CancellationToken;

use crate::{
    batch::{Locked, Run},
    outbox,
    outbox::{Peek, RowUpdate},
    scheduler::{Batch, Route, Scan, Scheduler, SetAside, Sizes, Turn},
    settle_retry,
};

const PEEK_EVERY: RangeInclusive<Duration> = Duration::from_millis(1)..=Duration::from_millis(200);
/// For what no peek shows: a row that is sent again, that a relay has let go of, or whose commit came very late.
const SWEEP_EVERY: RangeInclusive<Duration> =
    Duration::from_millis(50)..=Duration::from_millis(500);

/// Outlives each broker connection, so that a row that is still to be marked is not sent again.
pub(crate) struct Claimer {
    pub scheduler: Scheduler,
    database: Database,
    ticked_at: Instant,
    peeks_at: Instant,
    sweeps_at: Instant,
    had_new_rows_at: Instant,
    fingerprints: [i32; 2],
    /// What the last turn found that cannot go.
    to_set_aside: Vec<SetAside>,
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
            scheduler: Scheduler::new(Sizes::default()),
            database,
            ticked_at: now,
            peeks_at: now,
            sweeps_at: now,
            had_new_rows_at: now,
            fingerprints: [0; 2],
            to_set_aside: Vec::new(),
            markings: JoinSet::new(),
        }
    }

    /// Call before anything that may start one of the scheduler's waits.
    pub fn tick(&mut self) {
        let now = Instant::now();
        self.scheduler.elapse(now - self.ticked_at);
        self.ticked_at = now;
    }

    pub fn mark_later(&mut self, updates: Vec<RowUpdate>, stop: &CancellationToken) {
        let mut by_tenant: BTreeMap<Route, Vec<RowUpdate>> = BTreeMap::new();
        for update in updates {
            self.scheduler.unmarked(update.id, update.route);
            by_tenant
                .entry(update.route.tenant())
                .or_default()
                .push(update);
        }
        for updates in by_tenant.into_values() {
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
            // If one has panicked, the relay ends too: its tenant would otherwise wait for ever.
            for id in marked.expect("a marking runs to its end") {
                self.scheduler.marked(id);
            }
        }
        self.set_aside().await;
        if Instant::now() >= self.peeks_at {
            self.peek().await?;
        }
        self.tick();
        if let Some(turn) = self.scheduler.next_turn() {
            return self.take(&turn, destination).await;
        }
        let peeks_in = self.peeks_at.saturating_duration_since(Instant::now());
        let resumes_in = self.scheduler.resumes_in().unwrap_or(peeks_in);
        Ok(Claimed::Nothing(peeks_in.min(resumes_in)))
    }

    async fn set_aside(&mut self) {
        let rows = std::mem::take(&mut self.to_set_aside);
        if !rows.is_empty()
            && let Err(error) = outbox::set_aside(&self.database, &rows).await
        {
            // The next sweep meets them again, and what they wait for is a problem of its own.
            tracing::debug!(%error, "cannot set aside the rows that must wait");
        }
    }

    async fn peek(&mut self) -> Result<()> {
        let Peek {
            fingerprints,
            has_due,
        } = outbox::peek(&self.database).await?;
        if has_due && let Err(error) = outbox::release_due(&self.database).await {
            // They become late, which is a problem, and the other rows must not wait for them.
            tracing::debug!(%error, "cannot release the messages that are due");
        }
        let now = Instant::now();
        let known = std::mem::replace(&mut self.fingerprints, fingerprints);
        if has_due || fingerprints != known {
            self.had_new_rows_at = now;
        }
        // A twentieth of the time since rows last came: short under load, and long when idle.
        let wait = (now - self.had_new_rows_at) / 20;
        let after =
            |every: RangeInclusive<Duration>| now + wait.clamp(*every.start(), *every.end());
        self.peeks_at = after(PEEK_EVERY);
        let sweeps_all = has_due || now >= self.sweeps_at;
        if sweeps_all {
            self.sweeps_at = after(SWEEP_EVERY);
        }
        self.scheduler.look_again(|class| {
            sweeps_all || fingerprints[class as usize] != known[class as usize]
        });
        Ok(())
    }

    async fn take(&mut self, turn: &Turn, destination: i64) -> Result<Claimed> {
        if turn.spans.is_empty() {
            self.scheduler.claimed(turn, &Scan::default(), 0);
            return Ok(Claimed::Nothing(Duration::ZERO));
        }
        let (tx, scan, mut rows) = outbox::claim(&self.database, turn, destination).await?;
        self.tick();
        let claim = self.scheduler.claimed(turn, &scan, rand::random());
        self.to_set_aside = claim.set_aside;
        let Some(batch) = claim.batch else {
            return Ok(Claimed::Nothing(Duration::ZERO));
        };
        let mut runs = Vec::new();
        for ids in &batch.runs {
            runs.push(ids.iter().map_while(|id| rows.remove(id)).collect::<Run>());
        }
        Ok(Claimed::Batch(batch, Locked { tx, runs }))
    }
}
