//! Routes, and positions in the line of pending rows.

use std::ops::RangeInclusive;

/// A route and an id as one number, which sorts as Postgres's index does.
pub type Position = i128;
pub type Span = RangeInclusive<Position>;

const ID_BITS: u32 = 63;
const PARKED: i64 = i64::MIN;
const OWN: i64 = 1 << 62;
const WITHIN_LANE: i64 = OWN - 1;
const WITHIN_TENANT: i64 = (1 << 48) - 1;

/// A tenant and a type. Its messages share an exchange and a routing key, and so share their queues.
///
/// The SQL function `route_of` makes the number. From the top, it has a bit for being parked, a bit for the
/// shop's own messages, 14 bits of a hash of the tenant, and 48 of a hash of both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Route(pub i64);

/// A batch has rows of one class, so that a slow class never holds up the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// The messages about orders.
    Payment,
    /// The shop's own messages, and relayed events.
    Own,
}

impl Route {
    /// The first route of each lane.
    pub(crate) const LANES: [Self; 4] = [Self(0), Self(OWN), Self(PARKED), Self(PARKED | OWN)];

    /// The route and the id at a position.
    pub fn at(position: Position) -> (Self, i64) {
        (
            Self((position >> ID_BITS) as i64),
            position as i64 & i64::MAX,
        )
    }

    pub fn position(self, id: i64) -> Position {
        (Position::from(self.0) << ID_BITS) + Position::from(id)
    }

    /// Where its rows stand while they are parked.
    pub fn parked(self) -> Self {
        Self(self.0 | PARKED)
    }

    pub fn is_parked(self) -> bool {
        self.0 & PARKED != 0
    }

    pub fn class(self) -> Class {
        if self.0 & OWN == 0 {
            Class::Payment
        } else {
            Class::Own
        }
    }

    /// The first route of its tenant in its lane.
    pub fn tenant(self) -> Self {
        Self(self.0 & !WITHIN_TENANT)
    }

    pub(crate) fn span(self) -> Span {
        self.with_any(0)
    }

    pub(crate) fn tenant_span(self) -> Span {
        self.with_any(WITHIN_TENANT)
    }

    pub(crate) fn lane_span(self) -> Span {
        self.with_any(WITHIN_LANE)
    }

    fn with_any(self, bits: i64) -> Span {
        Self(self.0 & !bits).position(0)..=Self(self.0 | bits).position(i64::MAX)
    }
}

/// What is left of a span, in order, once the holes are taken out.
pub(crate) fn without(span: &Span, mut holes: Vec<Span>) -> Vec<Span> {
    holes.retain(|hole| hole.start() <= span.end());
    holes.sort_by_key(|hole| *hole.start());
    let mut parts = Vec::new();
    let mut next = *span.start();
    for hole in holes {
        parts.push(next..=hole.start() - 1);
        next = next.max(hole.end() + 1);
    }
    parts.push(next..=*span.end());
    parts.retain(|part| !part.is_empty());
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_sorts_by_route_and_then_id_and_gives_both_back() {
        let routes = [PARKED, -1, 0, 7, i64::MAX].map(Route);
        let pairs = routes
            .map(|route| [0, 1, i64::MAX].map(|id| (route, id)))
            .concat();
        let positions: Vec<_> = pairs
            .iter()
            .map(|(route, id)| route.position(*id))
            .collect();
        assert!(positions.is_sorted());
        assert_eq!(Vec::from_iter(positions.into_iter().map(Route::at)), pairs);
        assert_eq!(Route::at(Route(7).position(i64::MAX) + 1), (Route(8), 0));
    }

    #[test]
    fn holes_may_overlap_each_other_and_the_ends() {
        let holes = vec![15..=16, 0..=11, 14..=17, 30..=40, 19..=25];
        assert_eq!(without(&(10..=20), holes), [12..=13, 18..=18]);
    }
}
