//! What a process answers on its ops port.

use std::time::Duration;

use shiponce_postgres::{Database, readiness, schema};
use shiponce_service::{probes::Probed, prometheus};
use tokio_util::sync::CancellationToken;

use super::{Unready, gauges::Gauges};

const READY_DEADLINE: Duration = Duration::from_secs(2);

pub struct Health {
    pub database: Database,
    pub recorder: prometheus::Handle,
    pub gauges: Gauges,
    pub unready: Unready,
    pub stop: CancellationToken,
}

impl Probed for Health {
    /// A stop comes first, then the database, and then the process's own reason.
    async fn why_unready(&self) -> Option<String> {
        if self.stop.is_cancelled() {
            return Some("stopping".to_owned());
        }
        let asking = async {
            match self.check_database().await {
                Ok(()) => (self.unready)().await,
                Err(error) => Some(error.to_string()),
            }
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
