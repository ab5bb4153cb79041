//! The rows of an XLSX workbook, read a cell at a time. Each sheet has its own header.

use std::{fs::File, io::BufReader};

use calamine::{DataRef, Reader, Xlsx};

use super::line::{Cell, Each, Line, header, no_header};
use crate::export::{error::ExportError, format::Format};

const MAX_COLUMNS: usize = 16_384;

pub(super) fn read(file: File, format: &Format, each: Each) -> Result<(), ExportError> {
    let damaged = |error| {
        ExportError::File(format!(
            "it is a ZIP file, and no XLSX workbook that can be read: {error}"
        ))
    };
    let mut workbook = Xlsx::new(BufReader::new(file)).map_err(damaged)?;
    let mut has_header = false;
    for sheet in workbook.sheet_names() {
        // A chart has no cells.
        let Ok(mut reader) = workbook.worksheet_cells_reader(&sheet) else {
            continue;
        };
        let mut layout = None;
        let mut line = Line {
            number: 0,
            cells: Vec::new(),
        };
        loop {
            let cell = reader.next_cell().map_err(damaged)?;
            let number = cell
                .as_ref()
                .map(|cell| u64::from(cell.get_position().0) + 1);
            // A cell of another row, or the end of the sheet, completes the row at hand.
            if number != Some(line.number) {
                match &layout {
                    Some(layout) => each(layout, &line)?,
                    None => layout = header(&line.cells, line.number, format)?,
                }
                line.number = number.unwrap_or_default();
                line.cells.clear();
            }
            let Some(cell) = cell else { break };
            let column = cell.get_position().1 as usize;
            if column < MAX_COLUMNS {
                line.cells
                    .resize(line.cells.len().max(column + 1), Cell::default());
                line.cells[column] = workbook_cell(cell.get_value());
            }
        }
        has_header |= layout.is_some();
    }
    if has_header {
        Ok(())
    } else {
        Err(no_header(format))
    }
}

fn workbook_cell(value: &DataRef) -> Cell {
    let text = match value {
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.trim().to_owned()
        }
        DataRef::SharedString(text) => text.trim().to_owned(),
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::DateTime(time) => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
        }
        DataRef::Error(error) => error.to_string(),
        DataRef::Empty => String::new(),
    };
    Cell {
        text,
        is_number: matches!(value, DataRef::Int(_) | DataRef::Float(_)),
    }
}
