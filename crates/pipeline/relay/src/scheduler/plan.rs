//! Which rows may be sent without overtaking an earlier row of their key.
//!
//! A key's front is its earliest unfinished rows. A run is the start of a front. The fronts are read
//! without locks, so a run ends before the first row that was not then locked.

use std::collections::{BTreeMap, BTreeSet};

use shiponce_domain::OutboxState;

use super::{Position, Route};

/// What a turn has read and locked. The SQL function `claim_messages` makes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scan {
    /// In the order in which their keys were met.
    pub fronts: Vec<Front>,
    /// Absent if the turn was read to its end.
    pub stop: Option<Stop>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stop {
    pub last_read: Position,
    /// Where the middle one of the rows that were read stands.
    pub middle: Route,
    /// The highest id in the route of `last_read`.
    pub last_id: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Front {
    /// The parked route among whose rows the key was met, if it was.
    pub parked_with: Option<Route>,
    /// In sequence. A row with no key is a front by itself.
    pub rows: Vec<Unfinished>,
    /// If the first row was not locked, the rows of the key that were read.
    pub met_ids: Vec<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Unfinished {
    pub id: i64,
    pub route: Route,
    pub state: OutboxState,
    /// The broker is turning its route away, and this turn does not try that route.
    pub is_blocked: bool,
    /// The relay now holds it, and found it still pending.
    pub is_locked: bool,
}

/// A row that cannot go, and that no sweep should have to read again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SetAside {
    /// Behind a dead row.
    Hold {
        id: i64,
    },
    Park {
        id: i64,
        with: Route,
    },
}

/// How far a row of one of this relay's batches has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Flight {
    Claimed,
    /// The next of its key need not wait for this to be written down.
    Confirmed,
}

#[derive(Default)]
pub(crate) struct Plan {
    pub runs: Vec<Vec<i64>>,
    pub set_aside: Vec<SetAside>,
    /// Each parked route in which a run begins, with the route of that run's first row.
    pub tried: Vec<(Route, Route)>,
    /// The parked routes from which rows are set aside.
    pub moved_from: Vec<Route>,
    /// How many rows were read and cannot go yet.
    pub busy_rows: usize,
    /// Some of those wait for an earlier row, and are not simply in flight.
    pub has_waiting: bool,
    /// Another relay holds some of them.
    pub has_collided: bool,
}

impl Plan {
    pub fn of(scan: &Scan, in_flight: &BTreeMap<i64, Flight>) -> Self {
        let mut plan = Self::default();
        // A key can be met in two parked routes.
        let mut run_starts = BTreeSet::new();
        for front in &scan.fronts {
            let Some(head) = front.rows.first() else {
                continue;
            };
            let met_ids = front.met_ids.iter().copied();
            if head.state != OutboxState::Pending {
                plan.set_aside
                    .extend(met_ids.map(|id| SetAside::Hold { id }));
                plan.moved_from.extend(front.parked_with);
                continue;
            }
            if head.is_blocked {
                let with = head.route;
                plan.set_aside
                    .extend(met_ids.map(|id| SetAside::Park { id, with }));
                plan.moved_from.extend(front.parked_with);
                continue;
            }
            let may_go = |row: &&Unfinished| row.is_locked && !in_flight.contains_key(&row.id);
            let run: Vec<i64> = front
                .rows
                .iter()
                .take_while(may_go)
                .map(|row| row.id)
                .collect();
            if run.is_empty() {
                plan.busy_rows += front.met_ids.len();
                plan.has_waiting |= front.met_ids.iter().any(|id| !in_flight.contains_key(id));
                plan.has_collided |= !in_flight.contains_key(&head.id);
            } else if front.parked_with.is_none() || run_starts.insert(head.id) {
                plan.has_waiting |= run.len() < front.rows.len();
                plan.tried
                    .extend(front.parked_with.map(|parked| (parked, head.route)));
                plan.runs.push(run);
            }
        }
        plan
    }

    /// How many rows it takes out of the line.
    pub fn rows(&self) -> usize {
        self.runs.iter().map(Vec::len).sum::<usize>() + self.set_aside.len()
    }
}
