//! A first reading of the whole file, before anything is compared or recorded.
//!
//! It refuses a file with a row that cannot be read, learns how the file writes numbers and dates,
//! and notes which payments its other rows refund or dispute.

use std::{
    collections::HashSet,
    hash::{BuildHasher, Hash, RandomState},
    path::Path,
};

use shiponce_domain::Money;
use shiponce_gateways::export::Field;

use super::{
    date::DateOrder,
    entry::{self, Entry, Kind},
    error::{CellError, ExportError},
    format::{Format, Notation},
    table,
};

/// A set of digests, which take a tenth of the room of the ids.
#[derive(Default)]
pub(super) struct Digests {
    hasher: RandomState,
    digests: HashSet<u64>,
}

#[derive(Default)]
pub(super) struct Survey {
    pub notation: Notation,
    /// Every table in it has a column that tells a capture from a failure.
    pub tells_captures: bool,
    /// The ids, orders and references of the rows that take money back.
    taken_back: Digests,
    /// The amounts of the refunds that name no payment.
    loose_refunds: Digests,
}

impl Digests {
    /// Returns whether it is new.
    pub fn insert(&mut self, value: impl Hash) -> bool {
        self.digests.insert(self.hasher.hash_one(value))
    }

    pub fn contains(&self, value: impl Hash) -> bool {
        self.digests.contains(&self.hasher.hash_one(value))
    }
}

impl Survey {
    pub fn of(path: &Path, format: &Format) -> Result<Self, ExportError> {
        let mut survey = Self {
            notation: format.notation,
            tells_captures: true,
            ..Self::default()
        };
        if survey.read(path, format)?.is_none() {
            return Ok(survey);
        }
        // Later rows may have shown what an earlier one left unclear.
        if format.spec.is_day_first {
            survey
                .notation
                .date_order
                .get_or_insert(DateOrder::DayFirst);
        }
        match survey.read(path, format)? {
            Some(unclear) => Err(unclear),
            None => Ok(survey),
        }
    }

    /// Returns the first row that is unclear.
    fn read(&mut self, path: &Path, format: &Format) -> Result<Option<ExportError>, ExportError> {
        let mut unclear = None;
        table::read(path, format, &mut |layout, line| {
            self.tells_captures &= [Field::Status, Field::Type, Field::Captured]
                .into_iter()
                .any(|field| layout.has(field));
            let number = line.number;
            match entry::read(layout, line, format, &mut self.notation) {
                Ok(Some(entry)) => self.note(&entry),
                Ok(None) => {}
                Err(CellError::Unclear(cause)) => {
                    _ = unclear.get_or_insert(ExportError::Row { number, cause })
                }
                Err(CellError::Wrong(cause)) => return Err(ExportError::Row { number, cause }),
            }
            Ok(())
        })?;
        Ok(unclear)
    }

    fn note(&mut self, entry: &Entry) {
        match &entry.kind {
            Kind::Refund(_) | Kind::Dispute => {}
            Kind::Capture {
                is_taken_back: true,
                ..
            } => {
                self.taken_back.insert(entry.id.as_str());
                return;
            }
            // An unknown status may mean a refund.
            Kind::UnknownStatus(_) => {}
            Kind::Capture { .. } | Kind::NoCapture(_) => return,
        }
        for name in names(entry) {
            self.taken_back.insert(name);
        }
        let names_its_payment = entry.is_own_id || names(entry).count() > 1;
        if let Kind::Refund(amount) = &entry.kind
            && !names_its_payment
        {
            self.loose_refunds.insert(amount.minor.get());
        }
    }

    /// Whether another row takes back money that may be this capture's.
    pub fn may_be_taken_back(&self, capture: &Entry, amount: &Money) -> bool {
        names(capture).any(|name| self.taken_back.contains(name))
            || self.loose_refunds.contains(amount.minor.get())
    }
}

/// Whatever may tie the row to another.
fn names(entry: &Entry) -> impl Iterator<Item = &str> {
    let ids = [&entry.id, &entry.order_id]
        .into_iter()
        .chain(&entry.other_ids);
    let references = entry.claims.iter().map(|(_, reference)| reference.as_str());
    ids.map(String::as_str)
        .chain(references)
        .filter(|name| !name.is_empty())
}
