//! Whose turn it is, and what this relay has in flight.
//!
//! Payments and the shop's own messages take turns, and each leaves room for one batch of the other.
//! Within a class, the lane's sweep has every second turn, so that a new row waits for no backlog.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::{
    Class, Route, Scan, SetAside, Span,
    plan::{Flight, Plan},
    sweep::{Part, Sweep},
    sweeps::Sweeps,
};

/// With more rows than this waiting to be marked, nothing more is sent.
const MAX_UNMARKED: usize = 20_000;
/// Enough for the keys that wait when few rows are pending. Any other waits until its row is marked.
const MAX_CONFIRMED: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sizes {
    /// Small, so that a broker that turns out to be blocked is left holding little.
    pub first_window: usize,
    pub batch_rows: usize,
    /// The row that crosses this is the last.
    pub batch_bytes: usize,
    /// The most rows of one key in a batch. Each waits for the confirm of the one before it.
    pub run_rows: usize,
    pub probes: usize,
    /// In flight at once, besides one of probes. At least two.
    pub batches: usize,
}

impl Default for Sizes {
    fn default() -> Self {
        Self {
            first_window: 32,
            batch_rows: 500,
            batch_bytes: 1 << 20,
            run_rows: 256,
            probes: 100,
            batches: 5,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scheduler {
    sizes: Sizes,
    sweeps: Sweeps,
    /// The class of each batch in flight, or `None` for probes.
    batches: Vec<Option<Class>>,
    next_class: Class,
    /// The classes in which the lane's sweep had the last turn.
    lane_went_last: [bool; 2],
    in_flight: BTreeMap<i64, Flight>,
    /// Rows that stay in flight after their batch. Their tenants get no turn in that class.
    unmarked: BTreeMap<i64, Route>,
}

/// The arguments of the SQL function `claim_messages`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Turn {
    part: Part,
    pub spans: Vec<Span>,
    pub max_rows: usize,
    pub max_bytes: usize,
    pub max_depth: usize,
    pub is_probe: bool,
    pub confirmed: Vec<i64>,
}

pub struct Claim {
    pub batch: Option<Batch>,
    pub set_aside: Vec<SetAside>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Batch {
    part: Part,
    is_probe: bool,
    /// For probes: each parked route that is tried, with the route of the row that tries it.
    tried: Vec<(Route, Route)>,
    /// Each row is sent only once the broker has taken the one before it.
    pub runs: Vec<Vec<i64>>,
}

/// What the broker said to a batch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Answers {
    pub confirmed: Vec<i64>,
    /// Routes with a row that must be sent again later.
    pub turned_away: BTreeSet<Route>,
}

impl Batch {
    fn class(&self) -> Option<Class> {
        (!self.is_probe).then_some(self.part.class())
    }
}

impl Scheduler {
    pub fn new(sizes: Sizes) -> Self {
        Self {
            sizes,
            sweeps: Sweeps::new(sizes),
            batches: Vec::new(),
            next_class: Class::Payment,
            lane_went_last: [false; 2],
            in_flight: BTreeMap::new(),
            unmarked: BTreeMap::new(),
        }
    }

    pub fn look_again(&mut self, may_have_rows: impl Fn(Class) -> bool) {
        self.sweeps
            .look_again(|lane| may_have_rows(lane.part.class()));
    }

    /// For a new connection, whose broker or settings may take what the last one turned away.
    pub fn probe_all(&mut self) {
        self.sweeps.hurry_probes();
    }

    pub fn elapse(&mut self, time: Duration) {
        self.sweeps.elapse(time);
    }

    /// How long until a sweep that has paused goes on.
    pub fn resumes_in(&self) -> Option<Duration> {
        let paused = self
            .sweeps
            .iter()
            .filter(|sweep| sweep.span().is_some() && !sweep.pause.is_zero());
        paused.map(|sweep| sweep.pause).min()
    }

    pub fn next_turn(&self) -> Option<Turn> {
        if self.unmarked.len() > MAX_UNMARKED {
            return None;
        }
        let classes = [None, Some(self.next_class), Some(other(self.next_class))];
        let mut with_room = classes
            .into_iter()
            .filter(|class| self.has_room_for(*class));
        with_room
            .find_map(|class| self.next_sweep(class))
            .map(|sweep| self.turn_of(sweep))
    }

    fn has_room_for(&self, class: Option<Class>) -> bool {
        let alike = self.batches.iter().filter(|other| **other == class).count();
        match class {
            None => alike == 0,
            Some(_) => {
                alike + 1 < self.sizes.batches
                    && self.batches.iter().flatten().count() < self.sizes.batches
            }
        }
    }

    fn next_sweep(&self, class: Option<Class>) -> Option<&Sweep> {
        let prefers_lane = class.is_some_and(|class| !self.lane_went_last[class as usize]);
        let due = self.sweeps.iter().filter(|sweep| {
            let its_class = (!sweep.is_probe()).then_some(sweep.part.class());
            its_class == class && sweep.span().is_some() && sweep.pause.is_zero()
        });
        due.min_by_key(|sweep| sweep.part.is_lane() != prefers_lane)
    }

    fn turn_of(&self, sweep: &Sweep) -> Turn {
        let stopped: BTreeSet<Route> = self.unmarked.values().map(|route| route.tenant()).collect();
        let stopped = stopped
            .into_iter()
            .flat_map(|route| [route.tenant_span(), route.parked().tenant_span()]);
        let confirmed = self
            .in_flight
            .iter()
            .filter(|(_, flight)| **flight == Flight::Confirmed);
        let is_probe = sweep.is_probe();
        Turn {
            part: sweep.part,
            spans: self.sweeps.spans_of(sweep, stopped.collect()),
            max_rows: if is_probe {
                self.sizes.probes
            } else {
                sweep.window
            },
            max_bytes: self.sizes.batch_bytes,
            max_depth: if is_probe { 1 } else { self.sizes.run_rows },
            is_probe,
            confirmed: confirmed.map(|(id, _)| *id).take(MAX_CONFIRMED).collect(),
        }
    }

    /// Ends a turn. `random` is any random number.
    pub fn claimed(&mut self, turn: &Turn, scan: &Scan, random: u16) -> Claim {
        let mut plan = Plan::of(scan, &self.in_flight);
        self.sweeps.advance(turn.part, &plan, scan.stop, random);
        if turn.is_probe {
            self.unpark(turn.part, &plan.moved_from);
        } else {
            let class = turn.part.class();
            self.next_class = other(class);
            self.lane_went_last[class as usize] = turn.part.is_lane();
            plan.tried.clear();
        }
        let batch = (!plan.runs.is_empty()).then_some(Batch {
            part: turn.part,
            is_probe: turn.is_probe,
            tried: plan.tried,
            runs: plan.runs,
        });
        if let Some(batch) = &batch {
            self.in_flight
                .extend(batch.runs.iter().flatten().map(|id| (*id, Flight::Claimed)));
            self.batches.push(batch.class());
        }
        Claim {
            batch,
            set_aside: plan.set_aside,
        }
    }

    fn unpark(&mut self, probing: Part, routes: &[Route]) {
        for route in routes {
            self.sweeps.unpark(*route);
            self.sweeps.end_pause(probing);
        }
    }

    pub fn answered(&mut self, batch: &Batch, answers: &Answers) {
        for id in &answers.confirmed {
            self.in_flight.insert(*id, Flight::Confirmed);
        }
        for route in &answers.turned_away {
            self.sweeps.park(*route, batch.is_probe);
        }
        let taken = batch
            .tried
            .iter()
            .filter(|(_, route)| !answers.turned_away.contains(route));
        self.unpark(
            batch.part,
            &Vec::from_iter(taken.map(|(parked, _)| *parked)),
        );
        if !answers.confirmed.is_empty() {
            self.sweeps.resume(batch.part.class());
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
        let mut rows = 0;
        for id in batch.runs.iter().flatten() {
            rows += 1;
            if !self.unmarked.contains_key(id) {
                self.in_flight.remove(id);
            }
        }
        if let Some(place) = self
            .batches
            .iter()
            .position(|class| *class == batch.class())
        {
            self.batches.remove(place);
        }
        if !batch.is_probe {
            self.sweeps.fit_window(batch.part, rows);
            self.sweeps.resume(batch.part.class());
        }
    }
}

fn other(class: Class) -> Class {
    match class {
        Class::Payment => Class::Own,
        Class::Own => Class::Payment,
    }
}
