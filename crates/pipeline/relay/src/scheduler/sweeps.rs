//! A relay's sweeps: when one begins, how it moves on, and when it ends.
//!
//! Each of the four lanes always has one. The others are few, however many routes there are. A route
//! that has none is served by its lane's, and costs the relay no memory.

use std::time::Duration;

use super::{
    Class, Position, Route, Sizes, Span, Stop,
    plan::Plan,
    route::without,
    sweep::{Part, Scope, Sweep},
};

/// In each lane.
const MAX_SWEEPS: usize = 256;
/// How many of the latest parked routes are probed by themselves, in each lane.
const MAX_PROBED: usize = 16;
/// About ten times what reading a row costs Postgres.
const PAUSE_FOR_EACH_BUSY_ROW: Duration = Duration::from_micros(50);
const STALLED_PAUSE: Duration = Duration::from_millis(2);
/// So parked routes cost about 1% of a core, however many there are.
const PAUSE_FOR_EACH_PROBE: Duration = Duration::from_millis(10);
const PAUSE_BETWEEN_PROBE_PASSES: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Sweeps {
    /// The lanes come first. Any other that has had a turn goes to the back, with the rest of its tenant's.
    sweeps: Vec<Sweep>,
    sizes: Sizes,
    /// The parked lanes that are in their first pass, which does not pause.
    hurried: Vec<Part>,
}

impl Sweeps {
    pub fn new(sizes: Sizes) -> Self {
        let lane = |route| {
            let part = Part {
                scope: Scope::Lane,
                route,
            };
            Sweep::new(part, part.span(), sizes.first_window)
        };
        Self {
            sweeps: Route::LANES.map(lane).to_vec(),
            sizes,
            hurried: Vec::new(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Sweep> {
        self.sweeps.iter()
    }

    pub fn elapse(&mut self, time: Duration) {
        for sweep in &mut self.sweeps {
            sweep.pause = sweep.pause.saturating_sub(time);
        }
    }

    /// What a turn of this sweep reads: its span, but for the `stopped` spans and what narrower sweeps have.
    pub fn spans_of(&self, sweep: &Sweep, mut stopped: Vec<Span>) -> Vec<Span> {
        let narrower = self
            .iter()
            .filter(|other| other.part.scope < sweep.part.scope);
        stopped.extend(narrower.map(Sweep::claims));
        sweep
            .span()
            .map_or_else(Vec::new, |span| without(span, stopped))
    }

    /// Starts a pass over each ready lane that has finished one, and that `is_wanted`.
    pub fn look_again(&mut self, is_wanted: impl Fn(&Sweep) -> bool) {
        for sweep in &mut self.sweeps {
            if sweep.part.is_lane() && sweep.span().is_none() && is_wanted(sweep) {
                sweep.start_pass();
            }
        }
    }

    /// Probes every parked route now.
    pub fn hurry_probes(&mut self) {
        self.hurried.clear();
        for sweep in self.sweeps.iter_mut().filter(|sweep| sweep.is_probe()) {
            sweep.start_pass();
            sweep.pause = Duration::ZERO;
            self.hurried
                .extend(sweep.part.is_lane().then_some(sweep.part));
        }
    }

    /// Ends a turn of this part's sweep.
    pub fn advance(&mut self, part: Part, plan: &Plan, stop: Option<Stop>, random: u16) {
        let Some(place) = self.place_of(part) else {
            return;
        };
        let mut sweep = self.sweeps.remove(place);

        let lives = if sweep.probe_wait.is_some() {
            sweep.wait_longer()
        } else if sweep.is_probe() {
            self.advance_probes(&mut sweep, plan, stop);
            true
        } else {
            self.advance_pass(&mut sweep, plan, stop, random)
        };
        if part.is_lane() {
            return self.sweeps.insert(place, sweep);
        }
        self.sweeps.sort_by_key(|other| {
            !other.part.is_lane() && other.part.route.tenant() == part.route.tenant()
        });
        if lives {
            self.sweeps.push(sweep);
        } else {
            // Its lane has passed over whatever came there meanwhile.
            self.look_again(|lane| lane.part.class() == part.class());
        }
    }

    fn advance_probes(&mut self, lane: &mut Sweep, plan: &Plan, stop: Option<Stop>) {
        lane.go_on_from(stop.map(|stop| Route::at(stop.last_read).0.span().end() + 1));
        if !self.hurried.contains(&lane.part) {
            lane.pause = PAUSE_FOR_EACH_PROBE * (plan.rows() + plan.busy_rows) as u32;
        }
        if lane.span().is_none() {
            self.hurried.retain(|part| *part != lane.part);
            lane.start_pass();
            lane.pause = PAUSE_BETWEEN_PROBE_PASSES;
        }
    }

    /// Returns whether the sweep goes on.
    fn advance_pass(
        &mut self,
        sweep: &mut Sweep,
        plan: &Plan,
        stop: Option<Stop>,
        random: u16,
    ) -> bool {
        let is_parked = sweep.part.is_parked();
        sweep.is_stalled = plan.rows() == 0 && stop.is_some();
        // A parked route has no lane to come back for what a pass has left.
        sweep.has_left_rows |=
            plan.has_waiting || stop.is_some() || is_parked && plan.rows() + plan.busy_rows > 0;
        if plan.runs.is_empty() && stop.is_some() {
            sweep.window = self.window_after(plan.rows() + plan.busy_rows);
        }
        if plan.rows() == 0 {
            let busy_rows = plan.busy_rows.saturating_sub(self.sizes.first_window);
            sweep.pause = PAUSE_FOR_EACH_BUSY_ROW * busy_rows as u32;
            if sweep.is_stalled || is_parked {
                sweep.pause += STALLED_PAUSE;
            }
        }

        let next = stop.map(|stop| self.next_after(sweep, stop));
        sweep.go_on_from(next);
        // Another relay holds some of these rows, and would likely hold the next ones too.
        if plan.has_collided && stop.is_some() {
            sweep.jump(random);
        }
        if sweep.span().is_none() && is_parked && sweep.has_left_rows {
            sweep.start_pass();
        }
        sweep.span().is_some() || sweep.part.is_lane()
    }

    /// Where a sweep goes on. A tenant or a route that had half of its turn is left to a sweep of its own.
    fn next_after(&mut self, sweep: &mut Sweep, stop: Stop) -> Position {
        let (route, _) = Route::at(stop.last_read);
        let last_of_route = route.position(stop.last_id);
        let mut next = stop.last_read + 1;
        if sweep.part.scope == Scope::Route {
            sweep.end_pass_at(last_of_route);
            return next;
        }
        if stop.middle == route {
            self.add(Sweep::new(
                Part::of_route(route),
                next..=last_of_route,
                sweep.window,
            ));
            next = route.span().end() + 1;
        }
        let rest_of_tenant = next..=*route.tenant_span().end();
        if sweep.part.is_lane()
            && stop.middle.tenant() == route.tenant()
            && self.add(Sweep::new(
                Part::of_tenant(route),
                rest_of_tenant,
                sweep.window,
            ))
        {
            next = route.tenant_span().end() + 1;
        }
        next
    }

    /// Returns false if it has nothing to read, its part has a sweep already, or its lane has no room.
    fn add(&mut self, sweep: Sweep) -> bool {
        let is_added = sweep.span().is_some_and(|span| !span.is_empty())
            && self.place_of(sweep.part).is_none()
            && self.in_lane_of(sweep.part.route).count() < MAX_SWEEPS;
        self.sweeps.extend(is_added.then_some(sweep));
        is_added
    }

    /// The broker has turned away a row of this route.
    pub fn park(&mut self, route: Route, was_probe: bool) {
        let route = route.parked();
        let probing = Sweep::probing(route, self.sizes.first_window);
        match self.place_of(probing.part) {
            _ if was_probe => {}
            Some(place) if self.sweeps[place].is_probe() => {}
            Some(place) => self.sweeps[place] = probing,
            None => {
                let probed = || {
                    self.in_lane_of(route)
                        .filter(|sweep| sweep.probe_wait.is_some())
                };
                if probed().count() >= MAX_PROBED {
                    let oldest = probed()
                        .max_by_key(|sweep| sweep.probe_wait)
                        .map(|sweep| sweep.part);
                    self.sweeps.retain(|sweep| Some(sweep.part) != oldest);
                }
                self.add(probing);
            }
        }
    }

    /// A probe of this parked route has come to something, so the rest of it is swept, and its lane probes on.
    pub fn unpark(&mut self, route: Route) {
        let part = Part::of_route(route);
        self.sweeps
            .retain(|sweep| sweep.part != part || !sweep.is_probe());
        self.add(Sweep::new(part, part.span(), self.sizes.first_window));
    }

    pub fn end_pause(&mut self, part: Part) {
        if let Some(place) = self.place_of(part) {
            self.sweeps[place].pause = Duration::ZERO;
        }
    }

    /// A batch has moved, which may be what the next rows of its keys were waiting for.
    pub fn resume(&mut self, class: Class) {
        for sweep in &mut self.sweeps {
            if sweep.part.class() == class && !sweep.is_probe() {
                sweep.pause = Duration::ZERO;
            }
        }
        self.look_again(|lane| lane.has_left_rows);
    }

    pub fn fit_window(&mut self, part: Part, batch_rows: usize) {
        if let Some(place) = self.place_of(part) {
            self.sweeps[place].window = self.window_after(batch_rows);
        }
    }

    fn window_after(&self, rows: usize) -> usize {
        (2 * rows).clamp(self.sizes.first_window, self.sizes.batch_rows)
    }

    fn place_of(&self, part: Part) -> Option<usize> {
        self.iter().position(|sweep| sweep.part == part)
    }

    fn in_lane_of(&self, route: Route) -> impl Iterator<Item = &Sweep> {
        self.iter().filter(move |sweep| {
            sweep.part.class() == route.class() && sweep.part.is_parked() == route.is_parked()
        })
    }
}
