//! A file's rows, one at a time, from under its header.
//!
//! Its first bytes say whether it is a `workbook` or `delimited` text. In both, whatever stands above
//! the header is passed over, such as a title or another table.

mod delimited;
mod workbook;

use std::{
    fs::File,
    io::{Read, Seek},
    path::Path,
};

use super::{ExportError, Format, layout::Layout};

const ZIP_MARK: &[u8] = b"PK\x03\x04";
const OLD_EXCEL_MARK: &[u8] = b"\xD0\xCF\x11\xE0";

#[derive(Clone, Debug, Default)]
pub(super) struct Cell {
    pub text: String,
    /// A workbook holds it as a number, so it has a decimal point and at most 15 true digits.
    pub is_number: bool,
}

pub(super) struct Line {
    /// As a spreadsheet or an editor counts, from 1.
    pub number: u64,
    pub cells: Vec<Cell>,
}

type Each<'a> = &'a mut dyn FnMut(&Layout, &Line) -> Result<(), ExportError>;

pub(super) fn read(path: &Path, format: &Format, each: Each) -> Result<(), ExportError> {
    let mut file = File::open(path)?;
    if !file.metadata()?.is_file() {
        return Err(ExportError::File(
            "it is read twice, so it must be a plain file".to_owned(),
        ));
    }
    let mut start = Vec::new();
    file.by_ref().take(4).read_to_end(&mut start)?;
    file.rewind()?;
    match start.as_slice() {
        ZIP_MARK => workbook::read(file, format, each),
        OLD_EXCEL_MARK => Err(ExportError::File(
            "it is an old XLS workbook, or has a password; save it as XLSX or CSV".to_owned(),
        )),
        _ => delimited::read(file, format, each),
    }
}

fn header(cells: &[Cell], number: u64, format: &Format) -> Result<Option<Layout>, ExportError> {
    let headings: Vec<&str> = cells.iter().map(|cell| cell.text.as_str()).collect();
    Layout::of(&headings, format).map_err(|cause| ExportError::Row { number, cause })
}

fn no_header(format: &Format) -> ExportError {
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
