//! The checks of Postgres: the server, its open transactions, the schema, and what the outbox says of
//! the broker's bindings.

use std::{collections::BTreeSet, time::Duration};

use chrono::Utc;
use shiponce_domain::{MessageType, Time};
use shiponce_postgres::{Database, DatabaseError, Result, schema};

use super::{Finding, installation};
use crate::queries::{
    health,
    health::{OpenTransaction, Server},
};

/// Gateways' signatures go stale at 300.
const MAX_SKEW_SECONDS: f64 = 5.0;

/// Adds to `required` the routing keys in use that need a queue, and takes out those that it reports
/// itself. What it found before an error stays in `findings`.
pub(super) async fn check(
    database: &Database,
    long_transaction: Duration,
    required: &mut BTreeSet<String>,
    findings: &mut Vec<Finding>,
) -> Result<()> {
    let postgres = &database.clone().with_any_schema();
    // The first query opens the connection, and the time that takes must not count as skew.
    health::server(postgres).await?;
    let server = health::server(postgres).await?;
    findings.extend([
        role(&server),
        durability(&server),
        clock(&server, Utc::now()),
    ]);

    let seconds = long_transaction.as_secs_f64();
    let open = health::transactions_older_than(postgres, seconds).await?;
    if open.is_empty() {
        findings.push(Finding::ok(
            "transactions",
            format!("none has been open for {seconds} s"),
        ));
    }
    findings.extend(open.iter().map(long_open));

    match schema::check(database).await {
        Ok(version) => findings.push(Finding::ok("schema", format!("version {version}"))),
        Err(error) => {
            let remedy = match error {
                DatabaseError::NewerSchema => "use the release that last ran `shiponce migrate`",
                _ => "run `shiponce migrate`",
            };
            findings.push(Finding::fail("schema", error.to_string(), remedy));
            return Ok(());
        }
    }

    for route in health::routes_in_use(database).await? {
        if MessageType::is_required(route.event_type.as_str()) {
            required.insert(route.key());
        }
    }
    for key in health::returned_routing_keys(database).await? {
        findings.push(returned(&key));
        required.remove(&key);
    }
    for (event_type, count) in health::unrouted_types(database, None, health::MAX_COUNT).await? {
        findings.push(unrouted(&event_type, count));
    }
    installation::check(database, findings).await?;
    Ok(())
}

/// Most shops want no word of an attempt that has moved no money.
fn unrouted(event_type: &str, count: i64) -> Finding {
    let finding = format!("no queue took {count} of {event_type}");
    if matches!(
        event_type.parse(),
        Ok(MessageType::PaymentFailed | MessageType::OrderAuthorized)
    ) {
        return Finding::ok("unrouted", finding);
    }
    let remedy = format!(
        "if anyone should hear of these, add \"*.{event_type}\" to a [[queue]]'s `bind`, and run \
         `shiponce outbox resend --state unrouted --type {event_type}`"
    );
    Finding::warn("unrouted", finding, &remedy)
}

fn role(server: &Server) -> Finding {
    let version = &server.version;
    if server.is_standby {
        return Finding::fail(
            "database",
            format!("Postgres {version}, a standby"),
            "point DATABASE_URL at the primary",
        );
    }
    Finding::ok("database", format!("Postgres {version}, the primary"))
}

fn durability(server: &Server) -> Finding {
    let finding = format!(
        "fsync is {} and synchronous_commit is {}",
        server.fsync, server.synchronous_commit
    );
    if server.fsync == "off" || server.synchronous_commit == "off" {
        let remedy = "turn both on, or a crash loses payments that were answered with 200";
        return Finding::fail("durability", finding, remedy);
    }
    Finding::ok("durability", finding)
}

fn clock(server: &Server, now: Time) -> Finding {
    let skew = (now - server.now).as_seconds_f64().abs();
    let finding = format!("{skew:.1} s from the database's");
    if skew > MAX_SKEW_SECONDS {
        let remedy = "run NTP on both; a wrong clock makes signatures look stale";
        return Finding::warn("clock", finding, remedy);
    }
    Finding::ok("clock", finding)
}

fn long_open(transaction: &OpenTransaction) -> Finding {
    let OpenTransaction {
        pid,
        application,
        seconds,
    } = transaction;
    let finding = format!("process {pid} {application:?} has had one open for {seconds:.0} s");
    let remedy = format!(
        "end it, if need be with pg_terminate_backend({pid}); it stops vacuum and so slows the relay"
    );
    Finding::warn("transactions", finding, &remedy)
}

fn returned(key: &str) -> Finding {
    let finding = format!("the broker returns {key}: no queue is bound");
    let remedy = format!(
        "add {key:?} to a [[queue]]'s `bind` and restart the relays, or bind a queue yourself"
    );
    Finding::fail("bindings", finding, &remedy)
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;
    use crate::doctor::Level;

    fn server(synchronous_commit: &str) -> Server {
        Server {
            now: Time::UNIX_EPOCH,
            version: "17".to_owned(),
            is_standby: false,
            fsync: "on".to_owned(),
            synchronous_commit: synchronous_commit.to_owned(),
        }
    }

    #[test]
    fn only_a_commit_that_does_not_wait_for_the_disk_fails() {
        assert_eq!(durability(&server("off")).level, Level::Fail);
        assert_eq!(durability(&server("local")).level, Level::Ok);
    }

    #[test]
    fn a_clock_can_be_wrong_in_either_direction() {
        let server = server("on");
        let level = |seconds| clock(&server, server.now + TimeDelta::seconds(seconds)).level;
        assert_eq!(level(5), Level::Ok);
        assert_eq!(level(6), Level::Warn);
        assert_eq!(level(-6), Level::Warn);
    }
}
