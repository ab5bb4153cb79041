//! What one row of an export says.

use shiponce_domain::{Rank, Reference, Time};
use shiponce_gateways::{Object, export::Field};

use super::{
    error::CellError,
    format::{Format, Notation},
    kind::{self, Kind},
    layout::Layout,
    row::{Row, decoded},
    table::Line,
};

#[derive(Debug)]
pub(super) struct Entry {
    pub row: u64,
    pub kind: Kind,
    /// The best of its ids, which is empty if it has none.
    pub id: String,
    /// Whether shiponce keeps a payment under this kind of id, and not only as an alias.
    pub is_own_id: bool,
    /// All of its ids: the payment's, and any refund's or dispute's.
    pub ids: Vec<String>,
    pub order_id: String,
    /// The references that the row gives, most trusted first.
    pub claims: Vec<(Rank, Reference)>,
    pub made_at: Option<Time>,
}

/// Returns `None` for an empty row, or one that repeats the header.
pub(super) fn read(
    layout: &Layout,
    line: &Line,
    format: &Format,
    notation: &mut Notation,
) -> Result<Option<Entry>, CellError> {
    let texts = || line.cells.iter().map(|cell| &cell.text);
    if texts().all(String::is_empty) || texts().eq(&layout.headings) {
        return Ok(None);
    }
    if texts()
        .skip(layout.headings.len())
        .any(|text| !text.is_empty())
    {
        let cause =
            "it has more cells than the header; a cell may hold the delimiter and lack its quotes";
        return Err(CellError::Wrong(cause.to_owned()));
    }
    let mut row = Row {
        layout,
        line,
        format,
        notation,
    };
    check_mode(&row)?;
    let order_id = row.id(Field::Order)?;
    let mut ids = Vec::new();
    let mut is_own_id = false;
    for &(column, is_alias) in &layout.id_columns {
        let id = row.id_in(column)?;
        let is_row_id = format
            .spec
            .row_id_prefixes
            .iter()
            .any(|prefix| id.starts_with(prefix));
        if !id.is_empty() && !is_row_id {
            is_own_id |= ids.is_empty() && !is_alias && (format.spec.is_payment_id)(&id, &order_id);
            ids.push(id);
        }
    }
    let id = ids.first().cloned().unwrap_or_default();
    let kind = kind::of(&mut row, &ids)?;
    for field in [Field::Refund, Field::RefundOf, Field::Dispute] {
        ids.push(row.id(field)?);
    }
    ids.retain(|id| !matches!(id.as_str(), "" | "-"));
    let mut entry = Entry {
        row: line.number,
        kind,
        id,
        is_own_id,
        ids,
        order_id,
        claims: Vec::new(),
        made_at: None,
    };
    if !matches!(entry.kind, Kind::Unpaid(_)) {
        entry.claims = claims(&row, &entry)?;
        entry.made_at = row.time()?;
    }
    Ok(Some(entry))
}

/// In some exports `mode` is the means of payment, so any other word says nothing.
fn check_mode(row: &Row) -> Result<(), CellError> {
    let cause = match (row.word(Field::Mode).as_str(), row.format.livemode) {
        ("test" | "sandbox" | "false", true) => "the row is of test mode, and the endpoint is live",
        ("live" | "production" | "true", false) => {
            "the row is of live mode, and the endpoint has `livemode = false`"
        }
        _ => return Ok(()),
    };
    Err(row.about(Field::Mode, CellError::Wrong(cause.to_owned())))
}

fn claims(row: &Row, entry: &Entry) -> Result<Vec<(Rank, Reference)>, CellError> {
    let note = |field| {
        let notes = Object::parse(row.text(field)).unwrap_or_default();
        decoded(&notes.text(&row.format.reference_key))
            .map(str::to_owned)
            .map_err(|problem| row.about(field, problem))
    };
    let mut texts = vec![
        (Rank::Key, row.id(Field::Reference)?),
        (Rank::Key, note(Field::OrderNotes)?),
        (Rank::Field, row.id(Field::Receipt)?),
        (Rank::Browser, note(Field::Notes)?),
    ];
    if row.format.spec.is_payment_id_a_reference && entry.is_own_id {
        texts.push((Rank::Field, entry.id.clone()));
    }
    let usable = |(rank, text): (Rank, String)| Some((rank, text.parse().ok()?));
    Ok(texts.into_iter().filter_map(usable).collect())
}

impl Entry {
    pub fn reference(&self) -> Option<&str> {
        self.claims.first().map(|(_, reference)| reference.as_str())
    }
}
