//! Whose turn it is, and what this relay has in flight.
//!
//! The routes stand in a line, and one that has had a turn goes to the back. Payments come first, but
//! leave one batch to the shop's own messages, as those leave one to payments.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
    time::Duration,
};

use super::{
    PendingRoute, Plan, Priority, Route, ScanResult,
    plan::{Flight, Planner},
    route_state::{Progress, RouteState},
};

/// With more rows than this waiting to be marked, nothing more is sent.
const MAX_UNMARKED: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sizes {
    /// Small, so that a broker that turns out to be blocked is left holding little.
    pub first_window: usize,
    pub batch_rows: usize,
    /// The row that crosses this is the last.
    pub batch_bytes: usize,
    pub batch_routes: usize,
    /// In flight at once, besides one of probes. At least two.
    pub batches: usize,
}

impl Default for Sizes {
    fn default() -> Self {
        Self {
            first_window: 32,
            batch_rows: 1000,
            batch_bytes: 1 << 20,
            batch_routes: 64,
            batches: 5,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scheduler {
    sizes: Sizes,
    states: Vec<RouteState>,
    /// The class of each batch in flight.
    batches: Vec<Priority>,
    /// Payments have had a turn since the shop's own messages last did.
    owes_own_a_turn: bool,
    in_flight: BTreeMap<i64, Flight>,
    /// Rows that stay in flight after their batch. Their routes get no turn.
    unmarked: BTreeMap<i64, Route>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Turn {
    pub class: Priority,
    pub ranges: Vec<IdRange>,
}

/// The first `max_rows` pending rows of a route among `ids`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct IdRange {
    pub route: Route,
    /// A row of the route, by which a query can name it without any text.
    pub sample_id: i64,
    pub ids: RangeInclusive<i64>,
    pub max_rows: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Batch {
    class: Priority,
    /// The routes whose turn it was.
    routes: Vec<Route>,
    /// Each row is sent only once the broker has taken the one before it.
    pub runs: Vec<Vec<i64>>,
}

/// What the broker said to a batch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Answers {
    pub confirmed: Vec<i64>,
    /// Routes with a row that is done with: confirmed, unrouted or dead.
    pub flowing: BTreeSet<Route>,
    /// Routes with a row that must be sent again later.
    pub turned_away: BTreeSet<Route>,
}

impl Scheduler {
    pub fn new(sizes: Sizes) -> Self {
        Self {
            sizes,
            ..Self::default()
        }
    }

    /// Forgets every route but these. Returns whether any has new rows.
    pub fn see(&mut self, pending: Vec<PendingRoute>) -> bool {
        let mut last_ids = BTreeMap::new();
        for seen in pending {
            last_ids.insert(seen.route, seen.last_id);
        }
        let mut has_new_rows = false;
        self.states
            .retain_mut(|state| match last_ids.remove(&state.route) {
                Some(last_id) => {
                    has_new_rows |= state.see(last_id);
                    true
                }
                None => false,
            });
        for (route, last_id) in last_ids {
            let mut state = RouteState::new(route, self.sizes.first_window);
            has_new_rows |= state.see(last_id);
            self.states.push(state);
        }
        has_new_rows
    }

    pub fn elapse(&mut self, time: Duration) {
        for state in &mut self.states {
            state.elapse(time);
        }
    }

    /// How long until a sweep that has paused goes on.
    pub fn resumes_in(&self) -> Option<Duration> {
        self.states.iter().filter_map(RouteState::resumes_in).min()
    }

    pub fn next_turn(&self) -> Option<Turn> {
        if self.unmarked.len() > MAX_UNMARKED {
            return None;
        }
        // Steady payments can be due at every turn without ever filling their batches.
        let classes = if self.owes_own_a_turn && !self.batches.contains(&Priority::Own) {
            [Priority::Probe, Priority::Own, Priority::Payment]
        } else {
            [Priority::Probe, Priority::Payment, Priority::Own]
        };
        classes
            .into_iter()
            .filter(|class| self.has_room_for(*class))
            .find_map(|class| self.turn_of(class))
    }

    fn has_room_for(&self, class: Priority) -> bool {
        let count = |class| self.batches.iter().filter(|other| **other == class).count();
        match class {
            Priority::Probe => count(Priority::Probe) == 0,
            Priority::Payment | Priority::Own => {
                count(class) + 1 < self.sizes.batches
                    && count(Priority::Payment) + count(Priority::Own) < self.sizes.batches
            }
        }
    }

    /// Tenants share the batch equally, and a tenant's routes share its part.
    fn turn_of(&self, class: Priority) -> Option<Turn> {
        let stopped: BTreeSet<&Route> = self.unmarked.values().collect();
        // Each tenant's first route in the line goes before any tenant's second.
        let mut tenants = BTreeSet::new();
        let (mut chosen, others): (Vec<&RouteState>, Vec<&RouteState>) = self
            .states
            .iter()
            .filter(|state| state.is_due_as(class) && !stopped.contains(&state.route))
            .partition(|state| tenants.insert(&state.route.tenant));
        chosen.extend(others);
        chosen.truncate(self.sizes.batch_routes);

        let mut routes_of: BTreeMap<&str, usize> = BTreeMap::new();
        for state in &chosen {
            *routes_of.entry(&state.route.tenant).or_default() += 1;
        }
        let mut ranges = Vec::new();
        for state in chosen {
            let sharers = routes_of.len() * routes_of[state.route.tenant.as_str()];
            ranges.extend(state.range(self.sizes.batch_rows / sharers));
        }
        (!ranges.is_empty()).then_some(Turn { class, ranges })
    }

    /// `scans` has one for each of the turn's ranges.
    pub fn plan(&self, turn: &Turn, scans: &[ScanResult]) -> Plan {
        let parked = self.states.iter().filter(|state| state.is_parked());
        let planner = Planner {
            in_flight: &self.in_flight,
            parked: parked.map(|state| &state.route).collect(),
            bytes_left: self.sizes.batch_bytes,
            run_starts: BTreeSet::new(),
        };
        planner.plan(turn, scans)
    }

    /// Ends a turn. `is_locked` says whether the relay now holds a row, and found it still pending.
    /// `random` is any random number.
    pub fn claimed(
        &mut self,
        plan: Plan,
        is_locked: impl Fn(i64) -> bool,
        random: u32,
    ) -> Option<Batch> {
        let mut batch = Batch {
            class: plan.class,
            routes: Vec::new(),
            runs: Vec::new(),
        };
        if plan.class != Priority::Probe {
            self.owes_own_a_turn = plan.class == Priority::Payment;
        }
        for step in plan.steps {
            let planned = step.runs.len();
            let mut runs = step.runs;
            for run in &mut runs {
                run.truncate(run.iter().take_while(|id| is_locked(**id)).count());
            }
            runs.retain(|run| !run.is_empty());
            if let Some(state) = self.send_to_back(&step.route) {
                state.advance(Progress {
                    next_id: step.next_id,
                    rows_read: step.rows_read,
                    has_taken: !runs.is_empty() || !step.behind_dead.is_empty(),
                });
                // Another relay holds some of these rows, and would likely hold the next ones too.
                if runs.len() < planned {
                    state.jump(random);
                }
            }
            if !runs.is_empty() {
                batch.routes.push(step.route);
                batch.runs.append(&mut runs);
            }
        }
        if batch.runs.is_empty() {
            return None;
        }
        for id in batch.runs.iter().flatten() {
            self.in_flight.insert(*id, Flight::Claimed);
        }
        self.batches.push(batch.class);
        Some(batch)
    }

    fn send_to_back(&mut self, route: &Route) -> Option<&mut RouteState> {
        let place = self.states.iter().position(|state| state.route == *route)?;
        self.states[place..].rotate_left(1);
        self.states.last_mut()
    }

    pub fn answered(&mut self, batch: &Batch, answers: &Answers) {
        for id in &answers.confirmed {
            self.in_flight.insert(*id, Flight::Confirmed);
        }
        for state in &mut self.states {
            let is_flowing = answers.flowing.contains(&state.route);
            if answers.turned_away.contains(&state.route) {
                state.park(self.sizes.first_window);
            } else if is_flowing && batch.class == Priority::Probe {
                state.unpark();
            } else if is_flowing {
                state.flowed(self.sizes.batch_rows);
            }
        }
    }

    /// Call before [`Self::ended`], for a row whose result could not be written down.
    pub fn unmarked(&mut self, id: i64, route: Route) {
        self.unmarked.insert(id, route);
    }

    pub fn marked(&mut self, id: i64) {
        self.unmarked.remove(&id);
        self.in_flight.remove(&id);
    }

    /// Until this is called, none of the batch's rows is planned again.
    pub fn ended(&mut self, batch: &Batch) {
        for id in batch.runs.iter().flatten() {
            if !self.unmarked.contains_key(id) {
                self.in_flight.remove(id);
            }
        }
        if let Some(place) = self.batches.iter().position(|class| *class == batch.class) {
            self.batches.remove(place);
        }
        for state in &mut self.states {
            if batch.routes.contains(&state.route) {
                state.batch_ended();
            }
        }
    }
}
