//! The rows of a CSV file. Its delimiter is the one with which a header is found.
//!
//! A quote that is never closed would make one cell of all the rows after it. So a row may take only
//! so many bytes, and a cell may not hold what looks like a further row.

use std::{
    cell::Cell as Counter,
    fs::File,
    io::{self, BufRead, BufReader, Read},
};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::line::{Cell, Each, Line, header, no_header};
use crate::export::{error::ExportError, format::Format};

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
const MAX_ROW_BYTES: usize = 1 << 20;

pub(super) fn read(file: File, format: &Format, each: Each) -> Result<(), ExportError> {
    let decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(file);
    let mut input = BufReader::new(decoded);
    let mut header_line = 0;
    let (layout, delimiter) = 'search: loop {
        header_line += 1;
        let line = next_line(&mut input)?.ok_or_else(|| no_header(format))?;
        for delimiter in DELIMITERS {
            let record = records(line.as_slice(), delimiter)
                .into_byte_records()
                .next();
            if let Some(Ok(record)) = record
                && let Some(layout) = header(&cells(&record), header_line, format)?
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
        let unclosed_quote = |line| ExportError::Row {
            number: header_line + line,
            cause: "a quote is never closed, or the row is over 1 MiB".to_owned(),
        };
        let line_before = reader.position().line();
        match reader.read_byte_record(&mut record) {
            Ok(true) => unread.set(MAX_ROW_BYTES),
            Ok(false) => return Ok(()),
            Err(_) if unread.get() == 0 => return Err(unclosed_quote(line_before)),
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
            return Err(unclosed_quote(own_line));
        }
        let line = Line {
            number: header_line + own_line,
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
