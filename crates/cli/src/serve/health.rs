//! What a process answers on its ops port.

use std::time::Duration;

use futures_util::future::join_all;
use shiponce_postgres::{Database, readiness, schema};
use shiponce_service::{probes::Probed, prometheus};
use tokio_util::sync::CancellationToken;

use super::{Unready, gauges::Gauges};

const READY_DEADLINE: Duration = Duration::from_secs(2);

pub struct Health {
    pub database: Database,
    pub recorder: prometheus::Handle,
    pub gauges: Gauges,
    pub unready: Vec<Unready>,
    pub stop: CancellationToken,
}

impl Probed for Health {
    /// A stop comes first, then the database, and then each part's own reason.
    async fn why_unready(&self) -> Option<String> {
        if self.stop.is_cancelled() {
            return Some("stopping".to_owned());
        }
        let asking = async {
            if let Err(error) = self.check_database().await {
                return Some(error.to_string());
            }
            let reasons = join_all(self.unready.iter().map(|part| part())).await;
            reasons.into_iter().flatten().next()
        };
        let answer = tokio::time::timeout(READY_DEADLINE, asking).await;
        answer.unwrap_or_else(|_| Some("Postgres does not answer".to_owned()))
    }

    async fn metrics(&self) -> String {
        self.gauges.refresh().await;
        self.recorder.render()
    }
}

impl Health {
    async fn check_database(&self) -> shiponce_postgres::Result<()> {
        schema::check(&self.database).await?;
        readiness::check_writable(&self.database).await
    }
}
