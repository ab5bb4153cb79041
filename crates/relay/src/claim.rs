//! Taking the next batch. One relay claims one batch at a time, so its own batches do not interleave.

use std::{collections::HashMap, time::Duration};

use shiponce_domain::Time;
use shiponce_store::{
    Database, Result,
    outbox::{self, Claim},
};
use tokio::time::Instant;

use crate::{batch::Batch, runs};

/// Small at first, so that a broker that turns out to be blocked is left holding little.
const FIRST_ROWS: i64 = 32;
const MAX_ROWS: i64 = 2000;
const MAX_BYTES: i64 = 2 << 20;
/// How long to pass over a key whose earlier rows another batch holds.
const BUSY_FOR: Duration = Duration::from_millis(50);
/// A claim checks every row against these, and only a key with many rows is worth that.
const MAX_BUSY_KEYS: usize = 100;
/// Enough for the small batches of a quiet hour, where a commit is most of the wait.
const MAX_CONFIRMED: usize = 16;
/// How long claims may carry on from the last one before looking from the front again.
const CURSOR_LIFE: Duration = Duration::from_secs(1);

pub(crate) struct Claimer {
    database: Database,
    max_rows: i64,
    busy_keys: HashMap<String, Instant>,
    was_busy_at: Option<Instant>,
    /// A row that a claim passed over may have become free.
    has_left_rows: bool,
    /// The latest rows that the broker has confirmed.
    confirmed: Vec<i64>,
    /// Set while batches come back full. It saves stepping over rows that are locked or not yet vacuumed.
    cursor: Option<(Time, i64)>,
    at_front_at: Instant,
}

pub(crate) enum Claimed {
    Batch(Batch),
    /// Nothing to send, but more may lie behind what was found.
    Passed,
    Nothing,
}

impl Claimer {
    pub fn new(database: Database) -> Self {
        Self {
            database,
            max_rows: FIRST_ROWS,
            busy_keys: HashMap::new(),
            was_busy_at: None,
            has_left_rows: false,
            confirmed: Vec::new(),
            cursor: None,
            at_front_at: Instant::now(),
        }
    }

    /// The broker has confirmed these rows, so the next of their keys need not wait for the commit.
    pub fn confirmed(&mut self, ids: &[i64]) {
        self.confirmed.extend(ids);
        self.confirmed
            .drain(..self.confirmed.len().saturating_sub(MAX_CONFIRMED));
        self.batch_moved();
    }

    /// Whichever key was busy, it may have been with that batch.
    pub fn batch_moved(&mut self) {
        self.has_left_rows |= self.was_busy_at.is_some_and(|at| at.elapsed() < BUSY_FOR);
        self.busy_keys.clear();
    }

    /// Whether the last batch was full.
    pub fn is_behind(&self) -> bool {
        self.cursor.is_some()
    }

    /// `is_sending` says that this relay has batches of its own in flight.
    pub async fn next(&mut self, is_sending: bool) -> Result<Claimed> {
        let now = Instant::now();
        self.busy_keys.retain(|_, until| *until > now);
        let cursor = self.cursor.take();
        // Its own rows still look due, and would make every poll a whole empty claim.
        let only_new = is_sending
            && !std::mem::take(&mut self.has_left_rows)
            && self.at_front_at.elapsed() < BUSY_FOR;
        if cursor.is_none() && !outbox::has_due_rows(&self.database, only_new).await? {
            return Ok(Claimed::Nothing);
        }
        let after = cursor.filter(|_| self.at_front_at.elapsed() < CURSOR_LIFE);
        let busy_keys: Vec<String> = self.busy_keys.keys().cloned().collect();

        let mut tx = self.database.begin(outbox::LIMITS).await?;
        let claim = Claim {
            max_rows: self.max_rows,
            max_bytes: MAX_BYTES,
            after,
            busy_keys: &busy_keys,
        };
        let rows = outbox::claim(&mut tx, claim).await?;
        if after.is_none() {
            self.at_front_at = Instant::now();
        }
        let (count, bytes) = (
            rows.len() as i64,
            rows.iter().map(|row| row.body.len() as i64).sum::<i64>(),
        );
        if count == self.max_rows || bytes >= MAX_BYTES {
            self.cursor = rows.iter().map(|row| (row.due_at, row.id)).max();
            self.max_rows = (count * 2).min(MAX_ROWS);
        }

        let runs = runs::group(rows);
        let blockers = outbox::blockers(&mut tx, &runs::heads(&runs), &self.confirmed).await?;
        let plan = runs::plan(runs, blockers);
        if !plan.busy_keys.is_empty() {
            self.was_busy_at = Some(Instant::now());
        }
        let until = Instant::now() + BUSY_FOR;
        let room = MAX_BUSY_KEYS.saturating_sub(self.busy_keys.len());
        self.busy_keys.extend(
            plan.busy_keys
                .into_iter()
                .take(room)
                .map(|key| (key, until)),
        );
        if plan.ready.is_empty() && plan.setbacks.is_empty() {
            tx.commit().await?;
            return Ok(if self.cursor.is_some() || after.is_some() {
                Claimed::Passed
            } else {
                Claimed::Nothing
            });
        }
        Ok(Claimed::Batch(Batch {
            tx,
            runs: plan.ready,
            setbacks: plan.setbacks,
        }))
    }
}
