//! How a file is written: what its gateway's dashboard does, and what the operator says.

use std::collections::BTreeMap;

use chrono::FixedOffset;
use encoding_rs::Encoding;
use shiponce_domain::Currency;
use shiponce_gateways::{
    Endpoint,
    export::{ExportSpec, Field},
};

use super::{date::DateOrder, number::DecimalMark};

/// What is known of a file before it is read.
pub struct Format {
    pub(super) spec: &'static ExportSpec,
    pub(super) reference_key: String,
    pub(super) livemode: bool,
    /// The heading of each field that the operator has named.
    pub columns: BTreeMap<Field, String>,
    pub notation: Notation,
    /// The zone of a time that names none.
    pub zone: FixedOffset,
    /// The currency of a row that names none.
    pub currency: Option<Currency>,
    pub is_in_minor_units: bool,
    /// Of a CSV file that has no byte order mark.
    pub encoding: &'static Encoding,
}

/// How the file writes numbers and dates, as far as that is known.
#[derive(Clone, Copy, Debug, Default)]
pub struct Notation {
    pub decimal_mark: Option<DecimalMark>,
    pub date_order: Option<DateOrder>,
}

impl Format {
    /// The format in which the endpoint's dashboard writes.
    pub fn of(endpoint: &Endpoint) -> Self {
        let spec = endpoint.kind.gateway().export;
        let settings = &endpoint.settings;
        let default_currency = spec.currency.map(|currency| currency());
        Self {
            spec,
            reference_key: settings.reference_key_or_default().to_owned(),
            livemode: settings.livemode_or_default(),
            columns: BTreeMap::new(),
            notation: Notation::default(),
            zone: spec.zone,
            currency: settings.currency.clone().or(default_currency),
            is_in_minor_units: false,
            encoding: encoding_rs::UTF_8,
        }
    }
}
