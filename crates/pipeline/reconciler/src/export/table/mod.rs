//! A file's rows, one at a time, from under its header, and the limits on them.
//!
//! Whatever stands above the header is passed over, such as a title or another table.

mod delimited;
mod workbook;

use std::{
    fs::File,
    io::{Read, Seek},
    path::Path,
};

use super::{error::ExportError, format::Format, layout::Layout};

/// Of the file, and of the text in it once it is unpacked.
const MAX_FILE_BYTES: u64 = 2 << 30;
const MAX_ROWS: u64 = 5_000_000;
const MAX_ROW_BYTES: usize = 1 << 20;
const MAX_CELL_BYTES: usize = 64 << 10;
const MAX_COLUMNS: usize = 2000;
const ZIP_MARK: &[u8] = b"PK\x03\x04";
const OLD_EXCEL_MARK: &[u8] = b"\xD0\xCF\x11\xE0";

#[derive(Clone, Debug, Default)]
pub(super) struct Cell {
    pub text: String,
    /// A workbook holds it as a number, so it has a decimal point and at most 15 true digits.
    pub is_number: bool,
}

#[derive(Default)]
pub(super) struct Line {
    /// The row's number as a spreadsheet or an editor counts, from 1.
    pub number: u64,
    pub cells: Vec<Cell>,
    bytes: usize,
}

/// Takes each row under the header.
type Each<'a> = &'a mut dyn FnMut(&Layout, &Line) -> Result<(), ExportError>;

pub(super) fn read(path: &Path, format: &Format, each: Each) -> Result<(), ExportError> {
    let refused = |cause: &str| Err(ExportError::File(cause.to_owned()));
    let mut file = File::open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return refused("it is read twice, so it must be a plain file");
    }
    let mut start = Vec::new();
    file.by_ref().take(4).read_to_end(&mut start)?;
    file.rewind()?;
    let mut rows = 0;
    let mut bytes = metadata.len();
    let limited: Each = &mut |layout, line| {
        rows += 1;
        bytes += if start == ZIP_MARK {
            line.bytes as u64
        } else {
            0
        };
        if rows > MAX_ROWS || bytes > MAX_FILE_BYTES {
            return Err(too_large());
        }
        each(layout, line)
    };
    match start.as_slice() {
        _ if metadata.len() > MAX_FILE_BYTES => Err(too_large()),
        ZIP_MARK => workbook::read(file, format, limited),
        OLD_EXCEL_MARK => {
            refused("it is an old XLS workbook, or has a password; save it as XLSX or CSV")
        }
        _ => delimited::read(file, format, limited),
    }
}

fn too_large() -> ExportError {
    ExportError::File(
        "it is over the limit of 2 GiB or 5,000,000 rows; export a shorter time".to_owned(),
    )
}

impl Line {
    fn new(number: u64) -> Self {
        Self {
            number,
            ..Self::default()
        }
    }

    fn refusal(&self, cause: impl Into<String>) -> ExportError {
        ExportError::Row {
            number: self.number,
            cause: cause.into(),
        }
    }

    fn set(&mut self, column: usize, text: &str, is_number: bool) -> Result<(), ExportError> {
        let text = text.trim();
        self.bytes += text.len();
        if text.len() > MAX_CELL_BYTES || self.bytes > MAX_ROW_BYTES {
            return Err(self.refusal("it is over the limit of 64 KiB for a cell or 1 MiB for a row, or a quote is never closed"));
        }
        if column < MAX_COLUMNS {
            self.cells
                .resize(self.cells.len().max(column + 1), Cell::default());
            self.cells[column] = Cell {
                text: text.to_owned(),
                is_number,
            };
        } else if !text.is_empty() {
            return Err(self.refusal("it is over the limit of 2,000 columns"));
        }
        Ok(())
    }

    /// `None` if this row is no header.
    fn as_header(&self, format: &Format) -> Result<Option<Layout>, ExportError> {
        let headings: Vec<&str> = self.cells.iter().map(|cell| cell.text.as_str()).collect();
        Layout::of(&headings, format).map_err(|cause| self.refusal(cause))
    }
}

fn no_header(format: &Format) -> ExportError {
    let mut wanted: Vec<String> = format
        .columns
        .values()
        .map(|heading| format!("{heading:?}"))
        .collect();
    wanted.push("for a payment's id and its amount".to_owned());
    ExportError::File(format!(
        "no row near its top has the headings {}; name them as in --column payment='Txn Id' --column amount='Total'",
        wanted.join(", ")
    ))
}
