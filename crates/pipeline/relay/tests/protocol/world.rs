//! The state that is explored: the outbox, what the broker has seen, and the relays.

use std::collections::VecDeque;

use shiponce_domain::OutboxState;
use shiponce_relay::scheduler::{Answers, Batch, Scan, Scheduler, SetAside, Sizes, Turn};

use crate::{outbox::Outbox, shared::Shared};

/// So small that a few rows take several turns and fill every batch.
const SIZES: Sizes = Sizes {
    first_window: 2,
    batch_rows: 2,
    batch_bytes: 1 << 20,
    run_rows: 2,
    probes: 2,
    batches: 3,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct World {
    pub outbox: Shared<Outbox>,
    /// One for each row.
    pub traces: Shared<Vec<Trace>>,
    pub relays: Vec<Relay>,
    pub faults: u8,
}

/// What has passed between the relays and the broker about one row. No relay can see it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Trace {
    pub copies: u8,
    pub is_confirmed: bool,
    pub is_unrouted: bool,
    pub is_confirmed_since_crash: bool,
    pub is_sent_though_confirmed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Relay {
    pub scheduler: Shared<Scheduler>,
    /// Between its reading and its locking.
    pub turn: Option<Shared<(Turn, Scan)>>,
    /// What its last turn found that cannot go.
    pub to_set_aside: Vec<SetAside>,
    pub flights: Vec<Shared<Flight>>,
}

/// A batch, from its locking to its end.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Flight {
    pub batch: Batch,
    pub stage: Stage,
    /// Its batch has ended, and only its marking is left.
    pub is_unmarked: bool,
    /// Empty once its transaction is over or lost.
    pub locks: Vec<i64>,
    /// What is left of each run.
    pub unsent: Vec<VecDeque<Claim>>,
    pub answers: Answers,
    pub verdicts: Vec<Verdict>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stage {
    Sending,
    Answered,
    Marked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Claim {
    pub id: i64,
    pub queued_at: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Verdict {
    pub claim: Claim,
    pub state: OutboxState,
}

impl Relay {
    pub fn new() -> Self {
        Self {
            scheduler: Shared::new(Scheduler::new(SIZES)),
            turn: None,
            to_set_aside: Vec::new(),
            flights: Vec::new(),
        }
    }

    pub fn is_at_rest(&self) -> bool {
        self.turn.is_none() && self.to_set_aside.is_empty() && self.flights.is_empty()
    }
}

impl World {
    pub fn new(outbox: Outbox, relays: usize) -> Self {
        Self {
            traces: Shared::new(vec![Trace::default(); outbox.rows.len()]),
            outbox: Shared::new(outbox),
            relays: vec![Relay::new(); relays],
            faults: 0,
        }
    }

    pub fn is_locked(&self, id: i64) -> bool {
        let mut flights = self.relays.iter().flat_map(|relay| &relay.flights);
        flights.any(|flight| flight.locks.contains(&id))
    }

    pub fn can_lock(&self, id: i64) -> bool {
        self.outbox.is_pending(id) && !self.is_locked(id)
    }

    pub fn has_row(&self, state: OutboxState) -> bool {
        self.outbox.rows.iter().any(|row| row.state == state)
    }
}
