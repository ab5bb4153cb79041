//! A first reading of the whole file, before anything is compared or recorded.
//!
//! It refuses a file with a row that cannot be read, learns how the file writes numbers and dates,
//! and notes which payments its other rows refund or dispute.

use std::{
    collections::HashSet,
    hash::{BuildHasher, Hash, RandomState},
    path::Path,
};

use shiponce_domain::{Money, Time};

use super::{
    date::DateOrder,
    entry::{self, Entry},
    error::{CellError, ExportError},
    format::{Format, Notation},
    kind::{Kind, Proof},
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
    /// A table in it has no column that tells a capture from a failure.
    pub lacks_status: bool,
    /// The times of its first and its last capture.
    pub times: Option<(Time, Time)>,
    /// A capture has only an id that shiponce keeps as an alias, if at all.
    pub has_aliases: bool,
    pub has_captures: bool,
    /// It has a refund or a dispute.
    pub has_returns: bool,
    /// The ids, orders and references of the rows that take money back, or may.
    taken_back: Digests,
    /// The amounts of the refunds and disputes that name no payment.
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
            Kind::Capture(capture) => {
                self.has_captures = true;
                self.has_aliases |= !entry.is_own_id;
                self.lacks_status |= capture.proof == Proof::Unsaid;
                if let Some(time) = entry.made_at {
                    let (first, last) = self.times.unwrap_or((time, time));
                    self.times = Some((first.min(time), last.max(time)));
                }
                if capture.has_money_back() {
                    self.taken_back.insert(entry.id.as_str());
                }
                return;
            }
            Kind::Refund {
                amount, has_own_id, ..
            }
            | Kind::Dispute {
                amount, has_own_id, ..
            } => {
                self.has_returns = true;
                if names(entry).count() <= usize::from(*has_own_id) {
                    self.loose_refunds.insert(amount.minor.get());
                }
            }
            Kind::Other(_) | Kind::Unclear(_) => {}
            Kind::Unpaid(_) => return,
        }
        for name in names(entry) {
            self.taken_back.insert(name);
        }
    }

    /// Whether another row takes back money that may be this capture's.
    pub fn may_be_taken_back(&self, capture: &Entry, amount: &Money) -> bool {
        names(capture).any(|name| self.taken_back.contains(name))
            || self.loose_refunds.contains(amount.minor.get())
    }
}

/// Whatever may tie the row to another, each once.
fn names(entry: &Entry) -> impl Iterator<Item = &str> {
    let ids = entry
        .ids
        .iter()
        .chain([&entry.order_id])
        .map(String::as_str);
    let references = entry.claims.iter().map(|(_, reference)| reference.as_str());
    let names: HashSet<&str> = ids.chain(references).collect();
    names.into_iter().filter(|name| !name.is_empty())
}
