//! An observation on its way through the batcher and the fallback.

use crate::{Deadlines, Observation};

pub(crate) struct Job {
    pub observation: Observation,
    pub origin: Origin,
    pub deadlines: Deadlines,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// It has just been observed, and someone waits for the answer.
    Delivery,
    /// It has been read again from its receipt.
    Retry { receipt_id: i64 },
}
