//! Whether a receipt could be committed just now.
//!
//! A small write can still fit on a disk that is full. So once even a bare receipt has been refused,
//! the probe writes enough to need new pages, until that succeeds.

use std::sync::atomic::{AtomicBool, Ordering};

use shiponce_postgres::{Database, Limits, Result};
use sqlx::Executor;

use crate::Ingest;

const RECEIPTS_AFTER_A_REFUSAL: i32 = 256;

/// Postgres has refused a bare receipt since the last probe that passed.
#[derive(Default)]
pub(crate) struct ReceiptRefused(AtomicBool);

impl ReceiptRefused {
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
        rehearse(&self.database, receipts).await?;
        if was_refused {
            refusal.clear();
        }
        Ok(())
    }
}

/// Writes made-up receipts, takes them back, and commits. Having written, the commit waits for the
/// disk and for any synchronous standby.
///
/// A commit that hangs keeps its server process even after its client has gone. So probes take turns,
/// and those behind it give up on its lock.
async fn rehearse(database: &Database, receipts: i32) -> Result<()> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    tx.execute("select pg_advisory_xact_lock(hashtext('shiponce.readiness')); savepoint rehearsal")
        .await?;
    sqlx::query!(
        "insert into shiponce.webhook_receipts
             (id, tenant, gateway, event_id, event_type, outcome, endpoint, mode, body, body_sha256)
         overriding system value
         select -n, '', '', n::text, '', 'ignored', '', 'enforce', convert_to(repeat(' ', 1500), 'UTF8'), ''
         from generate_series(1, $1::integer) n",
        receipts
    )
    .execute(&mut tx)
    .await?;
    tx.commit_with("rollback to savepoint rehearsal").await
}
