//! One row of a file as cells, and finding the row that is the header.

use crate::export::{error::ExportError, format::Format, layout::Layout};

#[derive(Clone, Debug, Default)]
pub struct Cell {
    pub text: String,
    /// A workbook holds it as a number, so it has a decimal point and at most 15 true digits.
    pub is_number: bool,
}

pub struct Line {
    /// The row's number as a spreadsheet or an editor counts, from 1.
    pub number: u64,
    pub cells: Vec<Cell>,
}

/// Takes each row under the header.
pub type Each<'a> = &'a mut dyn FnMut(&Layout, &Line) -> Result<(), ExportError>;

pub fn header(cells: &[Cell], number: u64, format: &Format) -> Result<Option<Layout>, ExportError> {
    let headings: Vec<&str> = cells.iter().map(|cell| cell.text.as_str()).collect();
    Layout::of(&headings, format).map_err(|cause| ExportError::Row { number, cause })
}

pub fn no_header(format: &Format) -> ExportError {
    let mut wanted: Vec<String> = format
        .columns
        .values()
        .map(|heading| format!("{heading:?}"))
        .collect();
    wanted.push("for a payment's id and its amount".to_owned());
    ExportError::File(format!(
        "no row has the headings {}; name them as in --column payment='Txn Id' --column amount='Total'",
        wanted.join(", ")
    ))
}
