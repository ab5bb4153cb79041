//! A file's rows, one at a time, from under its header.
//!
//! Its first bytes say whether it is a `workbook` or `delimited` text. In both, whatever stands above
//! the header is passed over, such as a title or another table.

mod delimited;
mod line;
mod workbook;

use std::{
    fs::File,
    io::{Read, Seek},
    path::Path,
};

use self::line::Each;
pub(super) use self::line::{Cell, Line};
use super::{error::ExportError, format::Format};

const ZIP_MARK: &[u8] = b"PK\x03\x04";
const OLD_EXCEL_MARK: &[u8] = b"\xD0\xCF\x11\xE0";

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
