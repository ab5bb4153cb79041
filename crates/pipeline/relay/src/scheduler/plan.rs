//! Which rows may be sent without overtaking an earlier row of their key.
//!
//! A key's head is its earliest unfinished rows. A run is the start of a head, and it ends before
//! the first row that cannot go. The heads are read without locks, so a run counts only as far as
//! its rows are then locked with no gap.

use std::collections::{BTreeMap, BTreeSet};

use shiponce_domain::OutboxState;

use super::{IdRange, Priority, Route, Turn};

/// What was read in one range.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ScanResult {
    /// In the order in which their keys were met.
    pub key_heads: Vec<KeyHead>,
    /// Where to go on from, unless the range was read to its end.
    pub next_id: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KeyHead {
    /// The id of the range's first row of this key.
    pub met_at: i64,
    /// In sequence. A row with no key is a head by itself.
    pub rows: Vec<Unfinished>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Unfinished {
    pub id: i64,
    /// Its type, if that is not the range's.
    pub other_type: Option<String>,
    pub state: OutboxState,
    pub bytes: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Plan {
    pub(crate) class: Priority,
    /// One for each range that the batch had room for.
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Step {
    pub route: Route,
    pub runs: Vec<Vec<i64>>,
    pub behind_dead: Vec<i64>,
    pub next_id: Option<i64>,
    pub rows_read: usize,
}

/// How far a row of one of this relay's batches has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Flight {
    Claimed,
    /// The next of its key need not wait for this to be written down.
    Confirmed,
}

pub(crate) struct Planner<'a> {
    pub in_flight: &'a BTreeMap<i64, Flight>,
    pub parked: BTreeSet<&'a Route>,
    pub bytes_left: usize,
    /// The first row of each run so far, as two routes can meet the same key.
    pub run_starts: BTreeSet<i64>,
}

impl Plan {
    /// The ids to lock. A run's later rows are of use only with its first.
    pub fn runs(&self) -> impl Iterator<Item = &[i64]> {
        let runs = self.steps.iter().flat_map(|step| &step.runs);
        runs.map(Vec::as_slice)
    }

    /// Rows that wait behind a dead one. They and the rest of their keys are to be held, so that no
    /// sweep has to read them again.
    pub fn behind_dead(&self) -> impl Iterator<Item = i64> {
        let rows = self.steps.iter().flat_map(|step| &step.behind_dead);
        rows.copied()
    }

    /// For when they could not be held. Their routes then pause, as after any turn in vain.
    pub fn forget_behind_dead(&mut self) {
        for step in &mut self.steps {
            step.behind_dead.clear();
        }
    }
}

impl Planner<'_> {
    pub fn plan(mut self, turn: &Turn, scans: &[ScanResult]) -> Plan {
        let mut steps = Vec::new();
        for (range, scan) in turn.ranges.iter().zip(scans) {
            if self.bytes_left == 0 {
                break;
            }
            let max_rows = match turn.class {
                Priority::Probe => 1,
                Priority::Payment | Priority::Own => range.max_rows,
            };
            steps.push(self.step(range, scan, max_rows));
        }
        Plan {
            class: turn.class,
            steps,
        }
    }

    fn step(&mut self, range: &IdRange, scan: &ScanResult, mut rows_left: usize) -> Step {
        let mut step = Step {
            route: range.route.clone(),
            runs: Vec::new(),
            behind_dead: Vec::new(),
            next_id: scan.next_id,
            rows_read: match scan.next_id {
                Some(_) => range.max_rows,
                None => scan.key_heads.iter().map(|head| head.rows.len()).sum(),
            },
        };
        for head in &scan.key_heads {
            if rows_left == 0 || self.bytes_left == 0 {
                step.next_id = Some(head.met_at);
                break;
            }
            let first = head.rows.first();
            if first.is_some_and(|row| row.state != OutboxState::Pending) {
                step.behind_dead.push(head.met_at);
                continue;
            }
            let run = self.run(&range.route, head, rows_left);
            if let Some(first) = run.first() {
                self.run_starts.insert(*first);
                rows_left -= run.len();
                step.runs.push(run);
            }
        }
        step
    }

    fn run(&mut self, route: &Route, head: &KeyHead, max_rows: usize) -> Vec<i64> {
        let in_flight = self.in_flight;
        let is_confirmed = |row: &&Unfinished| in_flight.get(&row.id) == Some(&Flight::Confirmed);
        let mut run = Vec::new();
        for row in head.rows.iter().skip_while(is_confirmed).take(max_rows) {
            if self.bytes_left == 0 || !self.may_go(route, row) {
                break;
            }
            self.bytes_left = self.bytes_left.saturating_sub(row.bytes);
            run.push(row.id);
        }
        run
    }

    fn may_go(&self, route: &Route, row: &Unfinished) -> bool {
        let is_parked_elsewhere = row.other_type.as_ref().is_some_and(|event_type| {
            self.parked.contains(&Route {
                tenant: route.tenant.clone(),
                event_type: event_type.clone(),
            })
        });
        row.state == OutboxState::Pending
            && !self.in_flight.contains_key(&row.id)
            && !self.run_starts.contains(&row.id)
            && !is_parked_elsewhere
    }
}
