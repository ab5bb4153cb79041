//! Checking the settings, the database and the broker. A check changes nothing.
//!
//! The caller reads the settings, and hands over what it found as plain data.
//! Whatever the caller could not get is an `Err` with the reason, and becomes a failed check.

mod broker;
mod database;
mod finding;
mod installation;
mod routing;

use std::{collections::BTreeSet, time::Duration};

use shiponce_domain::{MessageType, Tenant};
use shiponce_postgres::Database;

pub use self::{
    broker::Messaging,
    finding::{Finding, Level},
};

pub struct Installation<'a> {
    /// Each endpoint as `tenant/name`, if all of the settings are sound.
    pub endpoints: Result<Vec<String>, String>,
    /// The tenants in the settings.
    pub tenants: Vec<Tenant>,
    pub database: Result<&'a Database, String>,
    /// Absent where the settings for it are not sound.
    pub messaging: Option<Messaging<'a>>,
}

/// Warns of any transaction that has been open for `long_transaction`.
pub async fn examine(installation: Installation<'_>, long_transaction: Duration) -> Vec<Finding> {
    let mut findings = vec![match installation.endpoints {
        Ok(endpoints) => Finding::ok("settings", endpoints.join(", ")),
        Err(problem) => Finding::fail(
            "settings",
            problem,
            "mend that setting; the receiver will not start with it",
        ),
    }];

    // The routing keys that need a queue.
    let mut required: BTreeSet<String> = installation
        .tenants
        .iter()
        .map(|tenant| format!("{tenant}.{}", MessageType::OrderPaid))
        .collect();

    let checked = match installation.database {
        Ok(database) => database::check(database, long_transaction, &mut required, &mut findings)
            .await
            .map_err(|error| error.to_string()),
        Err(problem) => Err(problem),
    };
    if let Err(problem) = checked {
        findings.push(Finding::fail(
            "database",
            problem,
            "check DATABASE_URL, and that Postgres is up",
        ));
    }

    if let Some(messaging) = installation.messaging {
        findings.extend(required.iter().map(|key| messaging.binding(key)));
        findings.extend(messaging.brokers().await);
    }
    findings
}
