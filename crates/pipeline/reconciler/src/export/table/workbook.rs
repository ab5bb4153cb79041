//! The rows of an XLSX workbook, read a cell at a time. Each sheet has its own header.

use std::{
    borrow::Cow,
    fmt::Display,
    fs::File,
    io::{BufReader, Read},
};

use calamine::{DataRef, Reader, Xlsx};
use zip::ZipArchive;

use super::{Each, Line, MAX_FILE_BYTES, no_header, too_large};
use crate::export::{error::ExportError, format::Format};

/// A sheet with no header in this many rows has none.
const TOP_ROWS: u64 = 10_000;
/// All but the sheets is held in memory, and most of that is the texts that the cells share.
const MAX_SHARED_BYTES: u64 = 128 << 20;
const MAX_SHARED_TAGS: usize = 12_000_000;
/// A row is held whole, so one must end in each piece of a sheet that is this long.
const PIECE_BYTES: u64 = 4 << 20;

pub(super) fn read(file: File, format: &Format, each: Each) -> Result<(), ExportError> {
    check_size(&file)?;
    let mut workbook = Xlsx::new(BufReader::new(file)).map_err(damaged)?;
    let mut has_header = false;
    for sheet in workbook.sheet_names() {
        // A chart has no cells.
        let Ok(mut reader) = workbook.worksheet_cells_reader(&sheet) else {
            continue;
        };
        let mut layout = None;
        let mut line = Line::default();
        while layout.is_some() || line.number <= TOP_ROWS {
            let cell = reader.next_cell().map_err(damaged)?;
            let number = cell
                .as_ref()
                .map(|cell| u64::from(cell.get_position().0) + 1);
            // A cell of another row, or the end of the sheet, completes the row at hand.
            if number != Some(line.number) {
                match &layout {
                    Some(layout) => each(layout, &line)?,
                    None => layout = line.as_header(format)?,
                }
                line = Line::new(number.unwrap_or_default());
            }
            let Some(cell) = cell else { break };
            let value = cell.get_value();
            let is_number = matches!(value, DataRef::Int(_) | DataRef::Float(_));
            line.set(cell.get_position().1 as usize, &text_of(value), is_number)?;
        }
        has_header |= layout.is_some();
    }
    if has_header {
        Ok(())
    } else {
        Err(no_header(format))
    }
}

fn damaged(error: impl Display) -> ExportError {
    ExportError::File(format!(
        "it is a ZIP file, and no XLSX workbook that can be read: {error}"
    ))
}

/// Unpacks each part, because the sizes that a ZIP file declares may be untrue, and `calamine` has no limits.
fn check_size(file: &File) -> Result<(), ExportError> {
    let refused = |cause: &str| Err(ExportError::File(cause.to_owned()));
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    let (mut bytes, mut shared_bytes, mut shared_tags) = (0, 0, 0);
    let mut piece = Vec::new();
    for index in 0..archive.len() {
        let mut part = archive.by_index(index).map_err(damaged)?;
        let is_sheet = part.name_raw().starts_with(b"xl/worksheets/sheet");
        loop {
            piece.clear();
            let length = part
                .by_ref()
                .take(PIECE_BYTES)
                .read_to_end(&mut piece)
                .map_err(damaged)? as u64;
            bytes += length;
            if !is_sheet {
                shared_bytes += length;
                shared_tags += piece.iter().filter(|byte| **byte == b'<').count();
            }
            if bytes > MAX_FILE_BYTES {
                return Err(too_large());
            } else if shared_bytes > MAX_SHARED_BYTES || shared_tags > MAX_SHARED_TAGS {
                return refused(
                    "its texts are over the limit of 128 MiB or 3,000,000 in a workbook; save it as CSV",
                );
            } else if length < PIECE_BYTES {
                break;
            } else if !piece.contains(&b'<')
                || (is_sheet && !piece.windows(3).any(|tag| tag == b"row"))
            {
                return refused("it is over the limit of 64 KiB for a cell or 1 MiB for a row");
            }
        }
    }
    Ok(())
}

fn text_of<'a>(value: &'a DataRef) -> Cow<'a, str> {
    match value {
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.into()
        }
        DataRef::SharedString(text) => (*text).into(),
        DataRef::Empty => "".into(),
        DataRef::Int(number) => number.to_string().into(),
        DataRef::Float(number) => number.to_string().into(),
        DataRef::Bool(flag) => flag.to_string().into(),
        DataRef::Error(error) => error.to_string().into(),
        DataRef::DateTime(time) => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}").into()
        }
    }
}
