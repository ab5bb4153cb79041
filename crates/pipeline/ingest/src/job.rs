//! An observation on its way through the batcher and the fallback.

use shiponce_domain::Tenant;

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
    Retry { receipt_id: i64, has_failed: bool },
}

impl Job {
    pub fn tenant(&self) -> &Tenant {
        self.observation.source.tenant()
    }
}

impl Origin {
    /// Its last try met a lock, was too slow, or was refused.
    pub fn has_failed(self) -> bool {
        matches!(
            self,
            Self::Retry {
                has_failed: true,
                ..
            }
        )
    }
}
