//! Comparing a dashboard's export with what is stored.
//!
//! The file is read twice and never held whole. The `survey` refuses it if any row cannot be read,
//! so nothing is applied from half a file. Then `compare` gives each row its `verdict`, and
//! `apply` records what was never seen. Both readings go through `table` (bytes to rows),
//! `layout` (the header) and `entry` (one row's meaning).

mod apply;
mod compare;
mod date;
mod entry;
mod layout;
mod number;
mod survey;
mod table;
mod verdict;

use std::collections::BTreeMap;

use chrono::{FixedOffset, Offset, Utc};
use shiponce_domain::Currency;
use shiponce_gateways::{EndpointSettings, GatewayKind};
use shiponce_postgres::DatabaseError;

pub use self::{
    compare::{Applier, Comparison, Export},
    date::DateOrder,
    entry::Notation,
    layout::Field,
    number::DecimalMark,
    verdict::{Standing, Verdict},
};
use crate::{AskError, api::INDIA};

/// What is known of a file before it is read.
#[derive(Debug)]
pub struct Format {
    kind: GatewayKind,
    reference_key: String,
    livemode: bool,
    /// The heading of each field that the operator has named.
    pub columns: BTreeMap<Field, String>,
    pub notation: Notation,
    /// For times that name none.
    pub zone: FixedOffset,
    /// For rows that name none.
    pub currency: Option<Currency>,
    pub is_in_minor_units: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("{0}")]
    File(String),
    #[error("row {number}: {cause}")]
    Row { number: u64, cause: String },
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Output(std::io::Error),
    #[error(transparent)]
    Store(#[from] DatabaseError),
    #[error(transparent)]
    Recording(#[from] AskError),
}

/// Why a cell cannot be read.
#[derive(Debug, PartialEq, Eq)]
enum Problem {
    Wrong(String),
    /// It has two readings, and a later row may show which is meant.
    Unclear(String),
}

impl Format {
    /// As this gateway's dashboard writes it.
    pub fn of(table: &EndpointSettings, kind: GatewayKind) -> Self {
        let is_indian = !matches!(kind, GatewayKind::Stripe | GatewayKind::Standard);
        Self {
            kind,
            reference_key: table.reference_key_or_default().to_owned(),
            livemode: table.livemode_or_default(),
            columns: BTreeMap::new(),
            notation: Notation::default(),
            zone: if is_indian { INDIA } else { Utc.fix() },
            currency: is_indian.then(|| table.currency_or_default()),
            is_in_minor_units: false,
        }
    }

    fn zone_of(&self, layout: &layout::Layout) -> FixedOffset {
        if layout.is_in_utc {
            Utc.fix()
        } else {
            self.zone
        }
    }
}
