//! An outbox in memory, which answers a relay as the functions of `relay.sql` do.
//!
//! Ids count from 1, and a key's sequence is the order of its ids. Who holds a lock is the caller's business.

use shiponce_domain::OutboxState;
use shiponce_relay::scheduler::{Front, Position, Route, Scan, SetAside, Stop, Turn, Unfinished};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Row {
    pub route: Route,
    pub key: Option<u32>,
    pub state: OutboxState,
    pub parked_with: Option<Route>,
    /// The broker has turned it away.
    pub has_error: bool,
    pub bytes: usize,
    /// Stands for the time: it goes up each time the row is queued anew.
    pub queued_at: u8,
}

pub const PAID: Row = Row {
    route: Route(1),
    key: None,
    state: OutboxState::Pending,
    parked_with: None,
    has_error: false,
    bytes: 100,
    queued_at: 0,
};
pub const REFUNDED: Row = Row {
    route: Route(2),
    ..PAID
};
pub const MAIL: Row = Row {
    route: Route(1 << 62),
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
        Self {
            state,
            parked_with: None,
            has_error: false,
            ..self
        }
    }

    fn place(&self) -> Route {
        self.parked_with.unwrap_or(self.route)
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
        self.rows[place(id)] = self.row(id).in_state(state);
    }

    pub fn is_pending(&self, id: i64) -> bool {
        self.row(id).state == OutboxState::Pending
    }

    /// A row with no key shares one only with itself.
    pub fn share_a_key(&self, id: i64, other_id: i64) -> bool {
        let key = self.row(id).key;
        id == other_id || (key.is_some() && key == self.row(other_id).key)
    }

    /// The rows of this row's key, from the first up to itself.
    pub fn key_up_to(&self, id: i64) -> impl Iterator<Item = i64> {
        let first = if self.row(id).key.is_some() { 1 } else { id };
        (first..=id).filter(move |earlier| self.share_a_key(*earlier, id))
    }

    /// As `settle_messages` does for a row that stays pending.
    pub fn turn_away(&mut self, id: i64) {
        let row = &mut self.rows[place(id)];
        row.parked_with = Some(row.route.parked());
        row.has_error = true;
    }

    pub fn set_aside(&mut self, wanted: SetAside, is_free: impl Fn(i64) -> bool) {
        match wanted {
            SetAside::Hold { id } if is_free(id) => self.set(id, OutboxState::Held),
            SetAside::Park { id, with } if is_free(id) => {
                self.set(id, OutboxState::Pending);
                self.rows[place(id)].parked_with = Some(with.parked());
            }
            SetAside::Hold { .. } | SetAside::Park { .. } => {}
        }
    }

    /// The pending rows, in the order of the index.
    fn line(&self) -> Vec<Position> {
        let pending = self.ids().filter(|id| self.is_pending(*id));
        let mut line: Vec<_> = pending
            .map(|id| self.row(id).place().position(id))
            .collect();
        line.sort_unstable();
        line
    }

    /// What `claim_messages` reads, before it has locked anything.
    pub fn read(&self, turn: &Turn) -> Scan {
        let line = self.line();
        let in_turn = line
            .iter()
            .filter(|at| turn.spans.iter().any(|span| span.contains(at)));
        let mut met: Vec<(Route, i64)> = in_turn.map(|at| Route::at(*at)).collect();
        if turn.is_probe {
            met.dedup_by_key(|(route, _)| *route);
        }
        met.truncate(turn.max_rows);
        let (found, mut bytes) = (met.len(), 0);
        met.retain(|(_, id)| {
            bytes += self.row(*id).bytes;
            bytes - self.row(*id).bytes < turn.max_bytes
        });

        let mut scan = Scan::default();
        for &(route, id) in &met {
            let parked_with = route.is_parked().then_some(route);
            let is_its = |front: &&mut Front| {
                front.parked_with == parked_with && self.share_a_key(front.met_ids[0], id)
            };
            match scan.fronts.iter_mut().find(is_its) {
                Some(front) => front.met_ids.push(id),
                None => scan.fronts.push(Front {
                    parked_with,
                    rows: Vec::new(),
                    met_ids: vec![id],
                }),
            }
        }
        for front in &mut scan.fronts {
            let last_id = *front.met_ids.iter().max().expect("a row was met");
            let ids = self
                .key_up_to(last_id)
                .filter(|id| self.row(*id).state.is_unfinished() && !turn.confirmed.contains(id));
            let rows = ids
                .take(turn.max_depth)
                .map(|id| self.unfinished(id, front.parked_with, &line));
            front.rows = rows.collect();
        }
        scan.fronts.retain(|front| !front.rows.is_empty());
        if met.len() == turn.max_rows || met.len() < found {
            let (route, id) = met[met.len() - 1];
            let last = line[line.partition_point(|at| *at <= route.position(i64::MAX)) - 1];
            scan.stop = Some(Stop {
                last_read: route.position(id),
                middle: met[(met.len() - 1) / 2].0,
                last_id: Route::at(last).1,
            });
        }
        scan
    }

    fn unfinished(&self, id: i64, met_with: Option<Route>, line: &[Position]) -> Unfinished {
        let Row { route, state, .. } = *self.row(id);
        let first = line.get(line.partition_point(|at| *at < route.parked().position(0)));
        let is_stuck = first
            .map(|at| Route::at(*at))
            .is_some_and(|(place, id)| place == route.parked() && self.row(id).has_error);
        Unfinished {
            id,
            route,
            state,
            is_blocked: is_stuck && met_with != Some(route.parked()),
            is_locked: false,
        }
    }
}

/// The rest of `claim_messages`. A follower is locked only with the first row of its front. Returns what it locked.
pub fn lock(scan: &mut Scan, is_free: impl Fn(i64) -> bool) -> Vec<i64> {
    for front in &mut scan.fronts {
        for row in &mut front.rows {
            row.is_locked = !row.is_blocked && is_free(row.id);
        }
        if front.rows[0].is_locked {
            front.met_ids.clear();
        } else {
            front.rows.truncate(1);
        }
    }
    let rows = scan.fronts.iter().flat_map(|front| &front.rows);
    let mut locks: Vec<i64> = rows.filter(|row| row.is_locked).map(|row| row.id).collect();
    locks.sort_unstable();
    locks.dedup();
    locks
}
