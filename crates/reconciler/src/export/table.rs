//! A file's rows, one at a time, from under its header. The content says whether it is CSV or XLSX.
//!
//! Whatever stands above the header is passed over, such as a title or another table. In CSV the
//! delimiter is the one with which a header is found. Each sheet of a workbook has its own header.

use std::{
    cell::Cell as Counter,
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek},
    path::Path,
};

use calamine::{DataRef, Reader, Xlsx};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{ExportError, Format, layout::Layout};

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
const MAX_ROW_BYTES: usize = 1 << 20;
const MAX_COLUMNS: usize = 16_384;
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
        ZIP_MARK => read_workbook(file, format, each),
        OLD_EXCEL_MARK => Err(ExportError::File(
            "it is an old XLS workbook, or has a password; save it as XLSX or CSV".to_owned(),
        )),
        _ => read_text(file, format, each),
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

fn read_text(file: File, format: &Format, each: Each) -> Result<(), ExportError> {
    let decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(file);
    let mut input = BufReader::new(decoded);
    let mut number = 0;
    let (layout, delimiter) = 'search: loop {
        number += 1;
        let line = next_line(&mut input)?.ok_or_else(|| no_header(format))?;
        for delimiter in DELIMITERS {
            let record = records(line.as_slice(), delimiter)
                .into_byte_records()
                .next();
            if let Some(Ok(record)) = record
                && let Some(layout) = header(&cells(&record), number, format)?
            {
                break 'search (layout, delimiter);
            }
        }
    };

    let mut record = csv::ByteRecord::new();
    let unread = Counter::new(MAX_ROW_BYTES);
    let mut reader = records(
        Limited {
            input,
            unread: &unread,
        },
        delimiter,
    );
    loop {
        let at = |line| ExportError::Row {
            number: number + line,
            cause: "a quote is never closed, or the row is over 1 MiB".to_owned(),
        };
        let line_before = reader.position().line();
        match reader.read_byte_record(&mut record) {
            Ok(true) => unread.set(MAX_ROW_BYTES),
            Ok(false) => return Ok(()),
            Err(_) if unread.get() == 0 => return Err(at(line_before)),
            Err(error) => return Err(io::Error::from(error).into()),
        }
        // The reader stands after the row, and has passed over any empty lines before it.
        let breaks = record
            .as_slice()
            .iter()
            .filter(|byte| **byte == b'\n')
            .count() as u64;
        let own_line = (reader.position().line() - 1)
            .saturating_sub(breaks)
            .max(line_before);
        if breaks > 0
            && record
                .iter()
                .any(|cell| swallows_rows(cell, delimiter, layout.headings.len()))
        {
            return Err(at(own_line));
        }
        let line = Line {
            number: number + own_line,
            cells: cells(&record),
        };
        each(&layout, &line)?;
    }
}

/// Whether a cell holds what looks like a whole further row.
fn swallows_rows(cell: &[u8], delimiter: u8, columns: usize) -> bool {
    let later_lines = cell.split(|byte| *byte == b'\n').skip(1);
    later_lines
        .map(|line| line.iter().filter(|byte| **byte == delimiter).count())
        .any(|delimiters| delimiters + 1 >= columns.max(3))
}

fn records<R: Read>(input: R, delimiter: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(input)
}

/// What is not UTF-8 is taken for what Excel saves in the West.
fn cells(record: &csv::ByteRecord) -> Vec<Cell> {
    let cell = |bytes: &[u8]| Cell {
        text: match str::from_utf8(bytes) {
            Ok(text) => text.trim().to_owned(),
            Err(_) => encoding_rs::WINDOWS_1252.decode(bytes).0.trim().to_owned(),
        },
        is_number: false,
    };
    record.iter().map(cell).collect()
}

/// Ends at any kind of line ending, which is left out. An overlong line is cut into several.
fn next_line(input: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    while line.len() < MAX_ROW_BYTES {
        match next_byte(input)? {
            None if line.is_empty() => return Ok(None),
            None | Some(b'\n') => break,
            Some(byte) => line.push(byte),
        }
    }
    Ok(Some(line))
}

/// Every kind of line ending is given as `\n`.
fn next_byte(input: &mut impl BufRead) -> io::Result<Option<u8>> {
    let Some(&byte) = input.fill_buf()?.first() else {
        return Ok(None);
    };
    input.consume(1);
    if byte != b'\r' {
        return Ok(Some(byte));
    }
    if input.fill_buf()?.first() == Some(&b'\n') {
        input.consume(1);
    }
    Ok(Some(b'\n'))
}

/// Gives every line ending as `\n`, and fails once `unread` bytes have been taken.
struct Limited<'a, R> {
    input: R,
    unread: &'a Counter<usize>,
}

impl<R: BufRead> Read for Limited<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.get() == 0 {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut available = self.input.fill_buf()?;
        let length = match available.iter().position(|byte| *byte == b'\r') {
            Some(0) if !buffer.is_empty() => {
                buffer[0] = next_byte(&mut self.input)?.unwrap_or(b'\n');
                1
            }
            before_return => {
                available = &available[..before_return.unwrap_or(available.len())];
                let length = available.read(buffer)?;
                self.input.consume(length);
                length
            }
        };
        self.unread.set(self.unread.get().saturating_sub(length));
        Ok(length)
    }
}

fn read_workbook(file: File, format: &Format, each: Each) -> Result<(), ExportError> {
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
