//! The cells of one row, as ids, amounts and times.

use shiponce_domain::{Currency, Minor, Money, Time};
use shiponce_gateways::{UTC, export::Field};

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
const MAX_ID_BYTES: usize = 1024;

pub(super) struct Row<'a> {
    pub layout: &'a Layout,
    pub line: &'a Line,
    pub format: &'a Format,
    pub notation: &'a mut Notation,
}

impl Row<'_> {
    pub fn cell(&self, field: Field) -> Option<&Cell> {
        self.line.cells.get(self.layout.column(field)?)
    }

    pub fn text(&self, field: Field) -> &str {
        self.cell(field).map_or("", |cell| &cell.text)
    }

    pub fn word(&self, field: Field) -> String {
        self.text(field).to_lowercase().replace([' ', '-', '_'], "")
    }

    pub fn about(&self, field: Field, problem: CellError) -> CellError {
        match self.layout.column(field) {
            Some(column) => self.about_column(column, problem),
            None => problem,
        }
    }

    fn about_column(&self, column: usize, problem: CellError) -> CellError {
        let heading = &self.layout.headings[column];
        match problem {
            CellError::Wrong(cause) => CellError::Wrong(format!("column {heading:?}: {cause}")),
            CellError::Unclear(cause) => CellError::Unclear(format!("column {heading:?}: {cause}")),
        }
    }

    pub fn id(&self, field: Field) -> Result<String, CellError> {
        self.layout
            .column(field)
            .map_or(Ok(String::new()), |column| self.id_in(column))
    }

    /// An id, without what people put around it to keep a spreadsheet from taking it for a number.
    pub fn id_in(&self, column: usize) -> Result<String, CellError> {
        let Some(Cell { text, is_number }) = self.line.cells.get(column) else {
            return Ok(String::new());
        };
        let is_scientific = text.contains("E+") && text.replace(',', ".").parse::<f64>().is_ok();
        let cause = if is_scientific || (*is_number && text.len() > EXACT_DIGITS) {
            format!(
                "a spreadsheet has rounded the id to {text:?}; export it again, or keep that column as text"
            )
        } else if text.contains('\0') || text.len() > MAX_ID_BYTES {
            "it holds a NUL, or is too long for an id".to_owned()
        } else {
            let quoted = text
                .strip_prefix("=\"")
                .and_then(|rest| rest.strip_suffix('"'));
            let id = quoted.or(text.strip_prefix('\'')).unwrap_or(text);
            // A program that took the id for a number may have added `.0`.
            let digits = id
                .strip_suffix(".0")
                .filter(|rest| rest.bytes().all(|byte| byte.is_ascii_digit()));
            return decoded(digits.unwrap_or(id))
                .map(str::to_owned)
                .map_err(|problem| self.about_column(column, problem));
        };
        Err(self.about_column(column, CellError::Wrong(cause)))
    }

    /// What the buyer paid or got back, and not what that came to in the shop's balance.
    pub fn amount(&mut self) -> Result<Money, CellError> {
        if self.text(Field::BuyerAmount).is_empty() || self.text(Field::BuyerCurrency).is_empty() {
            self.money(Field::Amount, Field::Currency)
        } else {
            self.money(Field::BuyerAmount, Field::BuyerCurrency)
        }
    }

    pub fn is_negative(&self) -> bool {
        number::is_negative(self.text(Field::Amount))
    }

    fn currency(&self, field: Field) -> Result<Currency, CellError> {
        match self.text(field) {
            "" => self.format.currency.clone().ok_or_else(|| {
                CellError::Wrong("it names no currency; pass --currency".to_owned())
            }),
            text => text
                .parse()
                .map_err(|error| self.about(field, CellError::Wrong(format!("{text:?} {error}")))),
        }
    }

    pub fn money(&mut self, field: Field, currency: Field) -> Result<Money, CellError> {
        let currency = self.currency(currency)?;
        let cell = self.cell(field).cloned().unwrap_or_default();
        let digits = match cell.text.parse::<f64>() {
            // A sum in a workbook can be off in its last binary digit.
            Ok(number) if cell.is_number => Ok(format!("{:.6}", number.abs())),
            Ok(_) | Err(_) => decoded(&cell.text).and_then(|text| {
                number::check_currency(text, &currency)?;
                number::read(text, &mut self.notation.decimal_mark)
            }),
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

    pub fn time(&mut self) -> Result<Option<Time>, CellError> {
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
}

/// A byte that is not of the file's encoding has been replaced, and what it stood for is unknown.
pub(super) fn decoded(text: &str) -> Result<&str, CellError> {
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return Err(CellError::Wrong(format!(
            "{text:?} is not UTF-8; save the file as \"CSV UTF-8\", or pass --encoding windows-1252"
        )));
    }
    Ok(text)
}
