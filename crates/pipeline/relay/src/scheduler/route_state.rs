//! What a relay remembers of one route: how far it has swept, how much it may take, and when.
//!
//! A route pauses when it has finished a sweep or found nothing to take, for longer the more rows it
//! read in vain. Rows that are newer than all it has seen do not wait for that.

use std::time::Duration;

use super::{IdRange, Priority, Route, sweep::Sweep};

const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
/// About ten times what reading a row costs Postgres.
const PAUSE_FOR_EACH_ROW: Duration = Duration::from_micros(50);
const FIRST_PROBE_WAIT: Duration = Duration::from_millis(100);
const LONGEST_PROBE_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RouteState {
    pub route: Route,
    class: Priority,
    sweep: Sweep,
    /// Where the latest sweep ends.
    last_id: i64,
    /// While it takes rows that came during a pause, the id at which those begin.
    catching_up_from: Option<i64>,
    /// The most rows for one turn. It doubles with each batch that the broker takes.
    window: usize,
    pause: Duration,
    /// Its last turn took nothing.
    is_stalled: bool,
    /// Present while it is parked: the wait that its latest probe began.
    probe_wait: Option<Duration>,
}

/// What became of a route's range.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Progress {
    pub next_id: Option<i64>,
    pub rows_read: usize,
    pub has_taken: bool,
}

impl RouteState {
    pub fn new(route: Route, window: usize) -> Self {
        Self {
            class: route.class(),
            route,
            sweep: Sweep::default(),
            last_id: 0,
            catching_up_from: None,
            window,
            pause: Duration::ZERO,
            is_stalled: false,
            probe_wait: None,
        }
    }

    pub fn is_parked(&self) -> bool {
        self.probe_wait.is_some()
    }

    /// Starts a sweep if one is due. Returns whether it has rows that are new.
    pub fn see(&mut self, last_id: i64) -> bool {
        let has_new_rows = last_id > self.last_id && !self.is_parked();
        if self.pause.is_zero() {
            if !self.sweep.is_over() {
                return false;
            }
            self.sweep = Sweep::over(0..=last_id);
        } else if has_new_rows && self.catching_up_from.is_none() {
            self.catching_up_from = Some(self.last_id + 1);
            self.sweep.first(self.last_id + 1..=last_id);
        } else {
            return false;
        }
        self.last_id = last_id;
        has_new_rows
    }

    pub fn is_due_as(&self, class: Priority) -> bool {
        let own_class = if self.is_parked() {
            Priority::Probe
        } else {
            self.class
        };
        let may_go = self.pause.is_zero() || self.catching_up_from.is_some();
        own_class == class && !self.sweep.is_over() && may_go
    }

    pub fn range(&self, share: usize) -> Option<IdRange> {
        Some(IdRange {
            route: self.route.clone(),
            sample_id: self.last_id,
            ids: self.sweep.range()?,
            max_rows: share.clamp(1, self.window),
        })
    }

    pub fn advance(&mut self, progress: Progress) {
        self.sweep.advance(progress.next_id);
        self.is_stalled = !progress.has_taken;
        if let Some(wait) = self.probe_wait
            && progress.has_taken
        {
            self.wait_to_probe(LONGEST_PROBE_WAIT.min(wait * 2));
        } else if let Some(first_id) = self.catching_up_from {
            // The pause runs on, or a stream of new rows could put off the next whole sweep for ever.
            let has_more = self
                .sweep
                .range()
                .is_some_and(|ids| *ids.start() >= first_id);
            if !has_more || !progress.has_taken {
                self.sweep.leave_from(first_id);
                self.catching_up_from = None;
            }
        } else if self.is_stalled || self.sweep.is_over() {
            let rows = u32::try_from(progress.rows_read).unwrap_or(u32::MAX);
            self.pause = SHORTEST_PAUSE + PAUSE_FOR_EACH_ROW * rows;
        }
    }

    pub fn jump(&mut self, random: u32) {
        self.sweep.jump(random);
    }

    pub fn elapse(&mut self, time: Duration) {
        self.pause = self.pause.saturating_sub(time);
    }

    /// How long until it goes on with its sweep, if it is in the middle of one.
    pub fn resumes_in(&self) -> Option<Duration> {
        (!self.sweep.is_over() && !self.pause.is_zero()).then_some(self.pause)
    }

    /// The broker took its rows, which may be what the next rows of their keys were waiting for.
    pub fn flowed(&mut self, max_window: usize) {
        if !self.is_parked() {
            self.window = max_window.min(self.window * 2);
            if self.is_stalled {
                self.pause = Duration::ZERO;
            }
        }
    }

    pub fn batch_ended(&mut self) {
        if !self.is_parked() {
            self.pause = Duration::ZERO;
        }
    }

    pub fn park(&mut self, window: usize) {
        if !self.is_parked() {
            self.window = window;
            self.wait_to_probe(FIRST_PROBE_WAIT);
        }
    }

    pub fn unpark(&mut self) {
        self.probe_wait = None;
        self.pause = Duration::ZERO;
    }

    /// Each probe starts from the front, so that it is the same row that is tried.
    fn wait_to_probe(&mut self, wait: Duration) {
        self.probe_wait = Some(wait);
        self.pause = wait;
        self.sweep = Sweep::default();
        self.catching_up_from = None;
    }
}
