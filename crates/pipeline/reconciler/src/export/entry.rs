//! What one row of an export says.

use shiponce_domain::{Currency, Minor, Money, Rank, Reference, Time};
use shiponce_gateways::{Object, UTC, export::Field, gateways};

use super::{
    date,
    error::CellError,
    format::{Format, Notation},
    layout::Layout,
    number,
    table::{Cell, Line},
};

/// The most digits that a spreadsheet keeps of a number.
const EXACT_DIGITS: usize = 15;

#[derive(Debug)]
pub(super) struct Entry {
    pub row: u64,
    pub kind: Kind,
    pub id: String,
    /// Whether shiponce keeps a payment under this kind of id.
    pub is_own_id: bool,
    pub names_refund: bool,
    /// For a refund or a dispute, its own id and its payment's.
    pub other_ids: Vec<String>,
    pub order_id: String,
    /// The references that the row gives, most trusted first.
    pub claims: Vec<(Rank, Reference)>,
    pub made_at: Option<Time>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Capture {
        amount: Money,
        /// `None` where the file has no such column.
        refunded: Option<Minor>,
        /// Its status says that money has gone back, or is disputed.
        is_taken_back: bool,
    },
    Refund(Money),
    Dispute,
    /// The text says what the row is instead.
    NoCapture(String),
    UnknownStatus(String),
}

struct Row<'a> {
    layout: &'a Layout,
    line: &'a Line,
    format: &'a Format,
    notation: &'a mut Notation,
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
    row.check_mode()?;
    let id = row.id(Field::Payment)?;
    let kind = row.kind(&id)?;
    let mut entry = Entry {
        row: line.number,
        is_own_id: row.is_own_id(&id),
        names_refund: row.names_refund(&id),
        id,
        kind,
        other_ids: Vec::new(),
        order_id: String::new(),
        claims: Vec::new(),
        made_at: None,
    };
    if !matches!(entry.kind, Kind::NoCapture(_)) {
        entry.other_ids = vec![row.id(Field::Refund)?, row.id(Field::RefundOf)?];
        entry.other_ids.retain(|id| !id.is_empty());
        entry.order_id = row.id(Field::Order)?;
        entry.claims = row.claims(&entry)?;
        entry.made_at = row.time()?;
    }
    Ok(Some(entry))
}

impl Row<'_> {
    fn cell(&self, field: Field) -> Option<&Cell> {
        self.line.cells.get(self.layout.column(field)?)
    }

    fn text(&self, field: Field) -> &str {
        self.cell(field).map_or("", |cell| &cell.text)
    }

    fn word(&self, field: Field) -> String {
        self.text(field).to_lowercase().replace([' ', '-', '_'], "")
    }

    fn about(&self, field: Field, problem: CellError) -> CellError {
        let heading = self
            .layout
            .column(field)
            .map_or(field.into_str(), |column| &self.layout.headings[column]);
        match problem {
            CellError::Wrong(cause) => CellError::Wrong(format!("column {heading:?}: {cause}")),
            CellError::Unclear(cause) => CellError::Unclear(format!("column {heading:?}: {cause}")),
        }
    }

    /// An id, without what people put around it to keep a spreadsheet from taking it for a number.
    fn id(&self, field: Field) -> Result<String, CellError> {
        let text = self.text(field);
        let is_number = self.cell(field).is_some_and(|cell| cell.is_number);
        let is_scientific = text.contains("E+") && text.replace(',', ".").parse::<f64>().is_ok();
        if is_scientific || (is_number && text.len() > EXACT_DIGITS) {
            let cause = format!(
                "a spreadsheet has rounded the id to {text:?}; export it again, or keep that column as text"
            );
            return Err(self.about(field, CellError::Wrong(cause)));
        }
        if text.contains('\0') {
            return Err(self.about(field, CellError::Wrong("it holds a NUL".to_owned())));
        }
        let quoted = text
            .strip_prefix("=\"")
            .and_then(|rest| rest.strip_suffix('"'));
        Ok(quoted
            .or(text.strip_prefix('\''))
            .unwrap_or(text)
            .to_owned())
    }

    /// In some exports `mode` is the means of payment, so any other word says nothing.
    fn check_mode(&self) -> Result<(), CellError> {
        let cause = match (self.word(Field::Mode).as_str(), self.format.livemode) {
            ("test" | "sandbox" | "false", true) => {
                "the row is of test mode, and the endpoint is live"
            }
            ("live" | "production" | "true", false) => {
                "the row is of live mode, and the endpoint has `livemode = false`"
            }
            _ => return Ok(()),
        };
        Err(self.about(Field::Mode, CellError::Wrong(cause.to_owned())))
    }

    fn is_own_id(&self, id: &str) -> bool {
        let is_payment_id = self.format.spec.is_payment_id;
        !self.layout.has_aliases_for_ids && is_payment_id(id, self.text(Field::Order))
    }

    /// Any gateway's prefix counts, since a sender may pass on another's ids, and a refund that was
    /// taken for a capture could ship.
    fn names_refund(&self, id: &str) -> bool {
        let mut prefixes = gateways().flat_map(|gateway| gateway.export.refund_id_prefixes);
        let has_refund_id =
            !self.format.spec.has_refund_id_in_every_row && !self.text(Field::Refund).is_empty();
        has_refund_id || prefixes.any(|prefix| id.starts_with(prefix))
    }

    fn kind(&mut self, id: &str) -> Result<Kind, CellError> {
        let status = self.word(Field::Status);
        let has_failed = matches!(
            status.as_str(),
            "failed" | "failure" | "cancelled" | "canceled"
        );
        let kind = self.word(Field::Type);
        let is_refund = kind.is_empty() || (kind.contains("refund") && !kind.contains("revers"));
        // The type settles what is no payment. An empty arm leaves the row to its status, below.
        match kind.as_str() {
            "" if !self.names_refund(id) => {}
            "payment" | "charge" | "capture" | "sale" => {}
            _ if is_refund && has_failed => {
                return Ok(Kind::NoCapture("a refund that failed".to_owned()));
            }
            _ if is_refund => return Ok(Kind::Refund(self.money(Field::Amount)?)),
            _ if kind.contains("dispute") || kind.contains("chargeback") => {
                return Ok(Kind::Dispute);
            }
            _ if self.layout.has_vague_types && self.layout.has(Field::Status) => {}
            _ => return Ok(Kind::NoCapture(self.text(Field::Type).to_owned())),
        }

        let is_total = id.to_lowercase().contains("total") || id.eq_ignore_ascii_case("sum");
        let is_bare = status.is_empty() && self.text(Field::Time).is_empty();
        let is_remark = self.text(Field::Amount).is_empty() && id.contains(' ');
        if is_bare && (id.is_empty() || is_total || is_remark) {
            return Ok(Kind::NoCapture("a total or a remark".to_owned()));
        }
        let is_taken_back = match status.as_str() {
            _ if self.says_captured() == Some(false) => {
                return Ok(Kind::NoCapture("not captured".to_owned()));
            }
            "" if self.is_capture_without_status() => false,
            "captured" | "paid" | "success" | "successful" | "succeeded" | "settled" => false,
            "refunded" | "partiallyrefunded" | "partialrefund" | "disputed" => true,
            _ if has_failed || is_unpaid(&status) => {
                return Ok(Kind::NoCapture(self.text(Field::Status).to_owned()));
            }
            _ => return Ok(Kind::UnknownStatus(self.text(Field::Status).to_owned())),
        };
        if id.is_empty() {
            return Ok(Kind::UnknownStatus("a capture with no id".to_owned()));
        }
        if self.line.cells.len() < self.layout.headings.len()
            && self.layout.has(Field::Refunded)
            && self.cell(Field::Refunded).is_none()
        {
            return Ok(Kind::UnknownStatus("a row that is cut short".to_owned()));
        }
        let amount = self.money(Field::Amount)?;
        if number::is_negative(self.text(Field::Amount)) {
            return Ok(Kind::Refund(amount));
        }
        let refunded = match self.text(Field::Refunded) {
            _ if !self.layout.has(Field::Refunded) => None,
            "" | "-" => Some(Minor::ZERO),
            _ => Some(self.money(Field::Refunded)?.minor),
        };
        Ok(Kind::Capture {
            amount,
            refunded,
            is_taken_back: is_taken_back || !matches!(self.text(Field::Dispute), "" | "-"),
        })
    }

    fn says_captured(&self) -> Option<bool> {
        match self.word(Field::Captured).as_str() {
            "true" | "t" | "yes" | "y" | "1" | "captured" => Some(true),
            "false" | "f" | "no" | "n" | "0" => Some(false),
            _ => None,
        }
    }

    /// In a file with no status, the best column that it does have must say so. With none, only
    /// `--all-captured` lets a row be applied.
    fn is_capture_without_status(&self) -> bool {
        if self.layout.has(Field::Status) {
            false
        } else if self.layout.has(Field::Captured) {
            self.says_captured() == Some(true)
        } else {
            !self.layout.has(Field::Type) || !self.text(Field::Type).is_empty()
        }
    }

    fn currency(&self) -> Result<Currency, CellError> {
        let text = self.text(Field::Currency);
        match &self.format.currency {
            Some(currency) if text.is_empty() => Ok(currency.clone()),
            None if text.is_empty() => Err(CellError::Wrong(
                "it names no currency; pass --currency".to_owned(),
            )),
            Some(_) | None => text.parse().map_err(|error| {
                self.about(
                    Field::Currency,
                    CellError::Wrong(format!("{text:?} {error}")),
                )
            }),
        }
    }

    fn money(&mut self, field: Field) -> Result<Money, CellError> {
        let currency = self.currency()?;
        let cell = self.cell(field).cloned().unwrap_or_default();
        let digits = match cell.text.parse::<f64>() {
            // A sum in a workbook can be off in its last binary digit.
            Ok(number) if cell.is_number => Ok(format!("{:.6}", number.abs())),
            Ok(_) | Err(_) => number::read(&cell.text, &mut self.notation.decimal_mark),
        };
        let digits = digits.map_err(|problem| self.about(field, problem))?;
        let money = if self.format.is_in_minor_units {
            Minor::parse(&digits, 0).map(|minor| Money { currency, minor })
        } else {
            Money::parse_major(&digits, currency)
        };
        money.map_err(|error| {
            self.about(field, CellError::Wrong(format!("{:?} {error}", cell.text)))
        })
    }

    fn time(&mut self) -> Result<Option<Time>, CellError> {
        let text = self.text(Field::Time).to_owned();
        if text.is_empty() || text.starts_with("0000-00-00") {
            return Ok(None);
        }
        let zone = if self.layout.is_in_utc {
            UTC
        } else {
            self.format.zone
        };
        let time = date::read(&text, zone, &mut self.notation.date_order);
        time.map(Some)
            .map_err(|problem| self.about(Field::Time, problem))
    }

    fn claims(&self, entry: &Entry) -> Result<Vec<(Rank, Reference)>, CellError> {
        let note = |field| {
            Object::parse(self.text(field))
                .unwrap_or_default()
                .text(&self.format.reference_key)
        };
        let mut texts = vec![
            (Rank::Key, self.id(Field::Reference)?),
            (Rank::Key, note(Field::OrderNotes)),
            (Rank::Field, self.id(Field::Receipt)?),
            (Rank::Browser, note(Field::Notes)),
        ];
        if self.format.spec.is_payment_id_a_reference && entry.is_own_id {
            texts.push((Rank::Field, entry.id.clone()));
        }
        let usable = |(rank, text): (Rank, String)| Some((rank, text.parse().ok()?));
        Ok(texts.into_iter().filter_map(usable).collect())
    }
}

fn is_unpaid(status: &str) -> bool {
    const WORDS: [&str; 17] = [
        "authorized",
        "auth",
        "uncaptured",
        "created",
        "pending",
        "incomplete",
        "processing",
        "initiated",
        "inprogress",
        "userdropped",
        "usercancelled",
        "dropped",
        "bounced",
        "notattempted",
        "void",
        "expired",
        "blocked",
    ];
    WORDS.contains(&status) || status.starts_with("requires")
}
