//! Telling the database that this process is running, and which endpoints its file has.
//!
//! The names go with a heartbeat only when they have changed, or the database may lack them.

use std::time::Duration;

use shiponce_postgres::Database;
use shiponce_receiver::RefusalCounts;
use shiponce_service::processes;
use tokio::{sync::watch, time::timeout};

const EVERY: Duration = Duration::from_secs(5);
const RETRY_AFTER: Duration = Duration::from_secs(2);

pub async fn keep_noting(
    database: Database,
    kind: &'static str,
    mut in_file: watch::Receiver<Vec<String>>,
    refusals: RefusalCounts,
) {
    let id = format!("{:016x}", rand::random::<u64>());
    let mut are_names_noted = false;
    loop {
        let names = (!are_names_noted).then(|| in_file.borrow_and_update().clone());
        let noted =
            processes::note(&database, &id, kind, names.as_deref(), &refusals.recent()).await;
        are_names_noted = noted.is_ok_and(|was_known| was_known || names.is_some());
        let pause = if are_names_noted { EVERY } else { RETRY_AFTER };
        match timeout(pause, in_file.changed()).await {
            Ok(Ok(())) => are_names_noted = false,
            Ok(Err(_)) => return,
            Err(_) => {}
        }
    }
}
