//! Whether a receipt could be committed just now.
//!
//! A small write can still fit on a disk that is full. So once even a bare receipt has been refused,
//! the probe writes enough to need new pages, until that succeeds.

use std::sync::atomic::{AtomicBool, Ordering};

use shiponce_store::{Result, readiness};

use crate::Ingest;

const RECEIPTS_AFTER_A_REFUSAL: i32 = 256;

/// Postgres has refused a bare receipt since the last probe that passed.
#[derive(Default)]
pub(crate) struct Refusal(AtomicBool);

impl Refusal {
    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    fn clear(&self) {
        self.0.store(false, Ordering::Relaxed);
    }
}

impl Ingest {
    pub async fn check_readiness(&self) -> Result<()> {
        let refusal = self.batcher.refusal();
        let was_refused = refusal.is_raised();
        let receipts = if was_refused {
            RECEIPTS_AFTER_A_REFUSAL
        } else {
            1
        };
        readiness::rehearse(&self.database, receipts).await?;
        if was_refused {
            refusal.clear();
        }
        Ok(())
    }
}
