//! The rows of a CSV file. Its delimiter is the one with which a header is found.

use std::{
    fs::File,
    io::{self, Read},
};

use csv::{ByteRecord, ReaderBuilder, Terminator};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Each, Line, MAX_ROW_BYTES, no_header};
use crate::export::{error::ExportError, format::Format, layout::Layout};

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// The header must be within this much of the top.
const TOP_BYTES: u64 = 1 << 20;

struct Rows<R> {
    reader: csv::Reader<io::Take<R>>,
    record: ByteRecord,
    number: u64,
}

pub(super) fn read(file: File, format: &Format, each: Each) -> Result<(), ExportError> {
    let mut text = DecodeReaderBytesBuilder::new()
        .encoding(Some(format.encoding))
        .bom_override(true)
        .build(file);
    let mut top = Vec::new();
    text.by_ref().take(TOP_BYTES).read_to_end(&mut top)?;
    // The `\r` of a `\r\n` is trimmed from its cell, so that the reader counts lines rightly.
    let count = |byte| top.iter().filter(|found| **found == byte).count();
    let line_end = if count(b'\r') > 2 * count(b'\n') {
        b'\r'
    } else {
        b'\n'
    };
    for delimiter in DELIMITERS {
        if Rows::new(top.as_slice(), delimiter, line_end)
            .header(format)?
            .is_none()
        {
            continue;
        }
        let mut rows = Rows::new(top.as_slice().chain(text), delimiter, line_end);
        let layout = rows.header(format)?.ok_or_else(|| no_header(format))?;
        while let Some(line) = rows.next()? {
            // A quote that is never closed makes one cell of all the rows after it.
            let is_row = |text: &str| {
                text.matches(char::from(delimiter)).count() + 1 >= layout.headings.len().max(3)
            };
            if line
                .cells
                .iter()
                .any(|cell| cell.text.split(char::from(line_end)).skip(1).any(is_row))
            {
                return Err(line.refusal("a quote is never closed"));
            }
            each(&layout, &line)?;
        }
        return Ok(());
    }
    Err(no_header(format))
}

impl<R: Read> Rows<R> {
    fn new(input: R, delimiter: u8, line_end: u8) -> Self {
        let mut builder = ReaderBuilder::new();
        builder
            .has_headers(false)
            .flexible(true)
            .delimiter(delimiter)
            .terminator(Terminator::Any(line_end));
        Self {
            reader: builder.from_reader(input.take(0)),
            record: ByteRecord::new(),
            number: 0,
        }
    }

    fn header(&mut self, format: &Format) -> Result<Option<Layout>, ExportError> {
        // A row that is over a limit may only have been split at the wrong delimiter.
        while let Ok(Some(line)) = self.next() {
            if let Some(layout) = line.as_header(format)? {
                return Ok(Some(layout));
            }
        }
        Ok(None)
    }

    fn next(&mut self) -> Result<Option<Line>, ExportError> {
        self.reader.get_mut().set_limit(2 * MAX_ROW_BYTES as u64);
        let has_row = self
            .reader
            .read_byte_record(&mut self.record)
            .map_err(io::Error::from)?;
        // The reader stands after the row, and has passed over any empty lines before it.
        let breaks = self
            .record
            .as_slice()
            .iter()
            .filter(|byte| **byte == b'\n')
            .count() as u64;
        self.number = (self.reader.position().line() - 1)
            .saturating_sub(breaks)
            .max(self.number + 1);
        let mut line = Line::new(self.number);
        if self.reader.get_ref().limit() == 0 {
            return Err(
                line.refusal("it is over the limit of 1 MiB for a row, or a quote is never closed")
            );
        }
        for (column, cell) in self.record.iter().enumerate() {
            line.set(column, &String::from_utf8_lossy(cell), false)?;
        }
        Ok(has_row.then_some(line))
    }
}
