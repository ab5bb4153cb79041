//! A report's list, kept compressed until it is written out.
//!
//! A hundred thousand rows take a few MiB this way, and a process with a read-only disk needs no file.

use std::io::{BufReader, Write};

use flate2::{Compression, read::DeflateDecoder, write::DeflateEncoder};
use serde::{Serialize, Serializer, de::DeserializeOwned};

const ROWS_IN_A_BLOCK: usize = 2000;

#[derive(Debug)]
pub struct CompressedList<T> {
    /// Each is a deflated JSON array.
    blocks: Vec<Box<[u8]>>,
    rest: Vec<T>,
}

impl<T> Default for CompressedList<T> {
    fn default() -> Self {
        Self {
            blocks: Vec::new(),
            rest: Vec::new(),
        }
    }
}

impl<T: Clone + Serialize + DeserializeOwned> CompressedList<T> {
    pub fn push(&mut self, row: T) {
        self.rest.push(row);
        if self.rest.len() == ROWS_IN_A_BLOCK {
            let json = serde_json::to_vec(&self.rest).expect("a row is plain data");
            let mut block = DeflateEncoder::new(Vec::new(), Compression::fast());
            let block = block.write_all(&json).and_then(|()| block.finish());
            self.blocks
                .push(block.expect("it is written to memory").into());
            self.rest.clear();
        }
    }

    pub fn count(&self) -> usize {
        self.blocks.len() * ROWS_IN_A_BLOCK + self.rest.len()
    }

    pub fn rows(&self) -> impl Iterator<Item = T> {
        let inflate = |block: &[u8]| -> Vec<T> {
            serde_json::from_reader(BufReader::new(DeflateDecoder::new(block)))
                .expect("`push` wrote it")
        };
        self.blocks
            .iter()
            .flat_map(move |block| inflate(block))
            .chain(self.rest.iter().cloned())
    }
}

impl<T: Clone + Serialize + DeserializeOwned> Serialize for CompressedList<T> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_seq(self.rows())
    }
}

impl<T: Clone + Serialize + DeserializeOwned> FromIterator<T> for CompressedList<T> {
    fn from_iter<Rows: IntoIterator<Item = T>>(rows: Rows) -> Self {
        let mut compressed = Self::default();
        for row in rows {
            compressed.push(row);
        }
        compressed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_as_the_list_that_it_was_given() {
        for count in [0, 1, ROWS_IN_A_BLOCK, 2 * ROWS_IN_A_BLOCK + 1] {
            let compressed: CompressedList<usize> = (0..count).collect();
            assert_eq!(compressed.count(), count);
            assert_eq!(
                serde_json::json!(compressed),
                serde_json::json!(Vec::from_iter(0..count))
            );
        }
    }
}
