//! Passes over one part of the line: how far the present one has come, how much it may take, and when.
//!
//! A pass may jump ahead, but comes back for what it jumped over. Over a route it ends at the last id that it
//! first saw. So it ends however fast new rows come, and the next pass finds any row that committed late.

use std::time::Duration;

use super::{Class, Position, Route, Span};

const MAX_SPANS: usize = 64;
const FIRST_PROBE_WAIT: Duration = Duration::from_millis(100);
/// After this, a parked route is left to its lane's probes.
const LONGEST_PROBE_WAIT: Duration = Duration::from_secs(7);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Scope {
    Route,
    Tenant,
    Lane,
}

/// A lane, a tenant or a route, named by its first route.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Part {
    pub scope: Scope,
    pub route: Route,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Sweep {
    pub part: Part,
    /// What is left of the pass. The last is the span under way.
    left: Vec<Span>,
    /// The most rows for one turn: twice what its last batch had, or its last turn passed over.
    pub window: usize,
    pub pause: Duration,
    /// This pass has left rows that may go once a batch has moved.
    pub has_left_rows: bool,
    /// Its last turn took nothing.
    pub is_stalled: bool,
    /// Present while a parked route is only probed: the wait before its latest probe.
    pub probe_wait: Option<Duration>,
}

impl Part {
    pub fn of_route(route: Route) -> Self {
        Self {
            scope: Scope::Route,
            route,
        }
    }

    pub fn of_tenant(route: Route) -> Self {
        Self {
            scope: Scope::Tenant,
            route: route.tenant(),
        }
    }

    pub fn span(self) -> Span {
        match self.scope {
            Scope::Route => self.route.span(),
            Scope::Tenant => self.route.tenant_span(),
            Scope::Lane => self.route.lane_span(),
        }
    }

    pub fn class(self) -> Class {
        self.route.class()
    }

    pub fn is_lane(self) -> bool {
        self.scope == Scope::Lane
    }

    pub fn is_parked(self) -> bool {
        self.route.is_parked()
    }
}

impl Sweep {
    pub fn new(part: Part, first_pass: Span, window: usize) -> Self {
        Self {
            part,
            left: vec![first_pass],
            window,
            pause: Duration::ZERO,
            has_left_rows: false,
            is_stalled: false,
            probe_wait: None,
        }
    }

    /// For a route that the broker has just turned away.
    pub fn probing(route: Route, window: usize) -> Self {
        Self {
            pause: FIRST_PROBE_WAIT,
            probe_wait: Some(FIRST_PROBE_WAIT),
            ..Self::new(Part::of_route(route), route.span(), window)
        }
    }

    /// Whether it takes only the first row of each route.
    pub fn is_probe(&self) -> bool {
        self.probe_wait.is_some() || self.part.is_lane() && self.part.is_parked()
    }

    /// Doubles the wait of a route that is probed. Returns false once that is too long.
    pub fn wait_longer(&mut self) -> bool {
        self.pause = self.probe_wait.unwrap_or_default() * 2;
        self.probe_wait = Some(self.pause);
        self.pause <= LONGEST_PROBE_WAIT
    }

    /// Absent once the pass is over.
    pub fn span(&self) -> Option<&Span> {
        self.left.last()
    }

    /// What a wider sweep leaves to this one. While this is stalled, the wider one takes its route's new rows.
    pub fn claims(&self) -> Span {
        let whole = self.part.span();
        let pass_end = self.left.iter().map(Span::end).max();
        match pass_end {
            Some(end) if self.is_stalled => *whole.start()..=*end,
            Some(_) | None => whole,
        }
    }

    pub fn start_pass(&mut self) {
        self.left = vec![self.part.span()];
        self.has_left_rows = false;
    }

    /// With no position to go on from, the span under way is done.
    pub fn go_on_from(&mut self, next: Option<Position>) {
        if let Some((span, next)) = self.left.pop().zip(next)
            && next <= *span.end()
        {
            self.left.push(next..=*span.end());
        }
    }

    pub fn end_pass_at(&mut self, last: Position) {
        if let Some(span) = self.left.pop() {
            self.left.push(*span.start()..=last.min(*span.end()));
        }
    }

    /// Goes on from a point of the span under way that `random` picks.
    pub fn jump(&mut self, random: u16) {
        let Some(span) = self.span().cloned() else {
            return;
        };
        let (length, whole) = (span.end() - span.start(), 1 << u16::BITS);
        if length > 0 && self.left.len() < MAX_SPANS {
            let share = Position::from(random);
            let landing =
                span.start() + 1 + length / whole * share + length % whole * share / whole;
            self.left.pop();
            self.left.push(*span.start()..=landing - 1);
            self.left.push(landing..=*span.end());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_comes_back_for_what_it_jumped_over() {
        let mut sweep = Sweep::new(Part::of_route(Route(0)), 0..=100, 1);
        sweep.jump(u16::MAX / 2);
        assert_eq!(sweep.span(), Some(&(50..=100)));
        sweep.go_on_from(Some(101));
        assert_eq!(sweep.span(), Some(&(0..=49)));
        sweep.go_on_from(None);
        assert_eq!(sweep.span(), None);
    }
}
