//! Which rows may be sent without overtaking an earlier row of their key.
//!
//! A key's front is its earliest unfinished rows. A run is the start of a front, and it ends before
//! the first row that cannot go. The fronts are read without locks, so a run counts only as far as
//! its rows are then locked with no gap.

use std::collections::{BTreeMap, BTreeSet};

use shiponce_domain::OutboxState;

use super::{Class, Route, Stretch, Turn};

/// What was read in one stretch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sighting {
    /// In the order in which their keys were met.
    pub fronts: Vec<Front>,
    /// Where to go on from, unless the stretch was read to its end.
    pub next_id: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Front {
    /// The id of the stretch's first row of this key.
    pub met_at: i64,
    /// In sequence. A row with no key is a front by itself.
    pub rows: Vec<Unfinished>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Unfinished {
    pub id: i64,
    /// Its type, if that is not the stretch's.
    pub other_type: Option<String>,
    pub state: OutboxState,
    pub bytes: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Plan {
    pub(crate) class: Class,
    /// One for each stretch that the batch had room for.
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
    pub heads: BTreeSet<i64>,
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
    pub fn plan(mut self, turn: &Turn, sightings: &[Sighting]) -> Plan {
        let mut steps = Vec::new();
        for (stretch, sighting) in turn.stretches.iter().zip(sightings) {
            if self.bytes_left == 0 {
                break;
            }
            let max_rows = match turn.class {
                Class::Probe => 1,
                Class::Payment | Class::Own => stretch.max_rows,
            };
            steps.push(self.step(stretch, sighting, max_rows));
        }
        Plan {
            class: turn.class,
            steps,
        }
    }

    fn step(&mut self, stretch: &Stretch, sighting: &Sighting, mut rows_left: usize) -> Step {
        let mut step = Step {
            route: stretch.route.clone(),
            runs: Vec::new(),
            behind_dead: Vec::new(),
            next_id: sighting.next_id,
            rows_read: match sighting.next_id {
                Some(_) => stretch.max_rows,
                None => sighting.fronts.iter().map(|front| front.rows.len()).sum(),
            },
        };
        for front in &sighting.fronts {
            if rows_left == 0 || self.bytes_left == 0 {
                step.next_id = Some(front.met_at);
                break;
            }
            let first = front.rows.first();
            if first.is_some_and(|row| row.state != OutboxState::Pending) {
                step.behind_dead.push(front.met_at);
                continue;
            }
            let run = self.run(&stretch.route, front, rows_left);
            if let Some(head) = run.first() {
                self.heads.insert(*head);
                rows_left -= run.len();
                step.runs.push(run);
            }
        }
        step
    }

    fn run(&mut self, route: &Route, front: &Front, max_rows: usize) -> Vec<i64> {
        let in_flight = self.in_flight;
        let is_confirmed = |row: &&Unfinished| in_flight.get(&row.id) == Some(&Flight::Confirmed);
        let mut run = Vec::new();
        for row in front.rows.iter().skip_while(is_confirmed).take(max_rows) {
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
            && !self.heads.contains(&row.id)
            && !is_parked_elsewhere
    }
}
