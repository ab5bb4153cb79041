//! What observations would come to, worked out with no lock and no write.
//!
//! A gateway's lists repeat nearly everything that its webhooks have said. So whoever reads them
//! looks first, and submits only the news.

use chrono::Utc;
use shiponce_domain::{Ledger, Preview};
use shiponce_postgres::{Limits, Result};

use crate::{
    Ingest, Observation, ledger,
    ledger::{Load, Locks},
};

impl Ingest {
    /// One for each observation, as if those before it had been submitted. Absent where it says
    /// nothing of a payment.
    pub async fn preview(&self, observations: &[Observation]) -> Result<Vec<Option<Preview>>> {
        let mut load = Load::new(Locks::None);
        for observation in observations {
            if let Some(event) = observation.reading.payment_event() {
                let source = &observation.source;
                load.wanted.event(source.tenant(), source.gateway(), event);
            }
        }
        let mut tx = self.database.begin(Limits::BRIEF).await?;
        let mut ledger = Ledger::from(ledger::load(&mut tx, &load).await?);
        tx.commit().await?;

        let now = Utc::now();
        let preview = |observation: &Observation| {
            let event = observation.reading.payment_event()?;
            ledger.preview(observation.report(event), now)
        };
        Ok(observations.iter().map(preview).collect())
    }
}
