//! An outbox in memory, which answers a relay's queries as the store does.
//!
//! Ids count from 1, and a key's sequence is the order of its ids. Locks are the caller's business.

use std::collections::BTreeMap;

use shiponce_domain::OutboxState;
use shiponce_relay::scheduler::{
    IdRange, KeyHead, PendingRoute, Route, ScanResult, Turn, Unfinished,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Row {
    pub tenant: &'static str,
    pub event_type: &'static str,
    pub key: Option<u32>,
    pub state: OutboxState,
    pub bytes: usize,
    /// Stands for the time: it goes up each time the row is queued anew.
    pub queued_at: u8,
}

pub const PAID: Row = Row {
    tenant: "shop",
    event_type: "order.paid",
    key: None,
    state: OutboxState::Pending,
    bytes: 100,
    queued_at: 0,
};
pub const REFUNDED: Row = Row {
    event_type: "order.refunded",
    ..PAID
};
pub const MAIL: Row = Row {
    event_type: "mail.send",
    ..PAID
};

impl Row {
    pub fn of_key(self, key: u32) -> Self {
        Self {
            key: Some(key),
            ..self
        }
    }

    pub fn in_state(self, state: OutboxState) -> Self {
        Self { state, ..self }
    }

    pub fn route(&self) -> Route {
        Route {
            tenant: self.tenant.to_owned(),
            event_type: self.event_type.to_owned(),
        }
    }

    pub fn is_of(&self, route: &Route) -> bool {
        self.tenant == route.tenant && self.event_type == route.event_type
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Outbox {
    pub rows: Vec<Row>,
}

pub fn place(id: i64) -> usize {
    usize::try_from(id - 1).expect("ids count from 1")
}

impl Outbox {
    pub fn ids(&self) -> impl Iterator<Item = i64> + use<> {
        1..=self.rows.len() as i64
    }

    pub fn row(&self, id: i64) -> &Row {
        &self.rows[place(id)]
    }

    pub fn set(&mut self, id: i64, state: OutboxState) {
        self.rows[place(id)].state = state;
    }

    pub fn is_pending(&self, id: i64) -> bool {
        self.row(id).state == OutboxState::Pending
    }

    /// A row with no key shares one only with itself.
    pub fn share_a_key(&self, id: i64, other_id: i64) -> bool {
        let row = self.row(id);
        let other = self.row(other_id);
        id == other_id || (row.key.is_some() && row.key == other.key && row.tenant == other.tenant)
    }

    /// The rows of this row's key, from the first up to itself.
    pub fn key_up_to(&self, id: i64) -> impl Iterator<Item = i64> {
        (1..=id).filter(move |earlier| self.share_a_key(*earlier, id))
    }

    pub fn list(&self) -> Vec<PendingRoute> {
        let mut last_ids = BTreeMap::new();
        for id in self.ids().filter(|id| self.is_pending(*id)) {
            last_ids.insert(self.row(id).route(), id);
        }
        let routes = last_ids.into_iter();
        routes
            .map(|(route, last_id)| PendingRoute { route, last_id })
            .collect()
    }

    pub fn read(&self, turn: &Turn) -> Vec<ScanResult> {
        let ranges = turn.ranges.iter();
        ranges.map(|range| self.sight(range)).collect()
    }

    fn sight(&self, range: &IdRange) -> ScanResult {
        let met: Vec<i64> = self
            .ids()
            .filter(|id| range.ids.contains(id))
            .filter(|id| self.is_pending(*id) && self.row(*id).is_of(&range.route))
            .take(range.max_rows)
            .collect();
        let mut scan = ScanResult::default();
        for &met_at in &met {
            let of_key = met.iter().filter(|id| self.share_a_key(met_at, **id));
            let of_key: Vec<i64> = of_key.copied().collect();
            if of_key[0] == met_at {
                let rows = self.unfinished(of_key[of_key.len() - 1], &range.route);
                scan.key_heads.push(KeyHead { met_at, rows });
            }
        }
        if met.len() == range.max_rows {
            scan.next_id = met.last().map(|id| id + 1);
        }
        scan
    }

    fn unfinished(&self, last_id: i64, route: &Route) -> Vec<Unfinished> {
        let mut rows = Vec::new();
        for id in self.key_up_to(last_id) {
            let row = self.row(id);
            if row.state.is_unfinished() {
                rows.push(Unfinished {
                    id,
                    other_type: (!row.is_of(route)).then(|| row.event_type.to_owned()),
                    state: row.state,
                    bytes: row.bytes,
                });
            }
        }
        rows
    }
}
