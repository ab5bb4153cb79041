//! What asking a gateway has turned up. It is the JSON of `shiponce reconcile`.

use std::collections::HashSet;

use serde::Serialize;
use shiponce_domain::{Outcome, Owner, PaymentId, Reference, Time};

/// A list of payments stops at this length, and its count goes on.
const MAX_LISTED: usize = 10_000;

#[derive(Debug, Default, Serialize)]
pub struct Findings {
    /// Payments, refunds and disputes that the gateway listed or was asked for.
    pub looked_at: u64,
    pub found_count: u64,
    pub held_back_count: u64,
    /// Payments of which there was news.
    pub found: Vec<Found>,
    /// Captures from before shiponce was installed. Nothing of them is recorded.
    pub held_back: Vec<Found>,
    /// What was listed and could not be fetched.
    pub set_aside: Vec<SetAside>,
    /// Open orders that only a link would let the gateway find. Most are unpaid, or of another gateway.
    #[serde(skip)]
    pub unlinked_count: u64,
    #[serde(skip)]
    listed: HashSet<PaymentId>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Found {
    pub payment_id: Option<PaymentId>,
    pub reference: Option<Reference>,
    /// Each fact is spelt as in a receipt's `fact`.
    pub facts: Vec<String>,
    pub amount_minor: Option<i64>,
    pub currency: Option<String>,
    pub made_at: Option<Time>,
    /// What its receipt says, or would.
    pub outcome: Outcome,
    pub handled_by: Option<Owner>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SetAside {
    pub id: String,
    pub error: String,
}

impl Findings {
    pub(crate) fn add_set_aside(&mut self, id: &str, error: &impl ToString) {
        if self.set_aside.len() < MAX_LISTED {
            self.set_aside.push(SetAside {
                id: id.to_owned(),
                error: error.to_string(),
            });
        }
    }

    /// Why not everything was read, if something was set aside.
    pub fn shortfall(&self) -> Option<String> {
        let first = self.set_aside.first()?;
        Some(format!(
            "{} could not be fetched; the first is {:?}: {}",
            self.set_aside.len(),
            first.id,
            first.error
        ))
    }

    pub(crate) fn add_found(&mut self, found: Found) {
        if self.is_first(&found) {
            self.found_count += 1;
            if self.found.len() < MAX_LISTED {
                self.found.push(found);
            }
        }
    }

    pub(crate) fn add_held_back(&mut self, found: Found) {
        if self.is_first(&found) {
            self.held_back_count += 1;
            if self.held_back.len() < MAX_LISTED {
                self.held_back.push(found);
            }
        }
    }

    /// A payment that is not recorded is met again with each of its refunds.
    fn is_first(&mut self, found: &Found) -> bool {
        match &found.payment_id {
            Some(id) if self.listed.len() < 2 * MAX_LISTED => self.listed.insert(id.clone()),
            Some(id) => !self.listed.contains(id),
            None => true,
        }
    }
}
