//! The checks of Postgres: the server, its open transactions and the schema.

use std::{collections::BTreeSet, time::Duration};

use chrono::Utc;
use shiponce_domain::Time;
use shiponce_postgres::{Database, DatabaseError, Result, schema};

use super::{finding::Finding, installation, routing};
use crate::{
    health::server::{self, Server},
    problems::{self, KindCount, Severity},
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
    server::read(postgres).await?;
    let server = server::read(postgres).await?;
    findings.extend([
        role(&server),
        durability(&server),
        clock(&server, Utc::now()),
    ]);

    let seconds = long_transaction.as_secs_f64();
    let open = transactions_older_than(postgres, seconds).await?;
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

    routing::check(database, required, findings).await?;
    installation::check(database, findings).await?;
    findings.extend(listed_problems(database).await);
    Ok(())
}

/// An urgent problem fails, and a routine one warns.
async fn listed_problems(database: &Database) -> Vec<Finding> {
    let finding = |kind: &KindCount| {
        let count = problems::count_in_words(kind.count.unwrap_or_default());
        let text = format!("{}: {count}", kind.title);
        let remedy = format!("run `shiponce problems --kind {}`", kind.kind);
        match kind.severity {
            Severity::Urgent => Finding::fail("problems", text, &remedy),
            Severity::Routine => Finding::warn("problems", text, &remedy),
        }
    };
    match problems::count(database, None).await {
        Ok(counts) if counts.total() == 0 => vec![Finding::ok("problems", "none")],
        Ok(counts) => counts.listed().map(finding).collect(),
        Err(error) => vec![Finding::fail(
            "problems",
            format!("could not be counted: {error}"),
            "run `shiponce problems`",
        )],
    }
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

struct OpenTransaction {
    pub pid: i32,
    pub application: String,
    pub seconds: f64,
}

async fn transactions_older_than(
    database: &Database,
    seconds: f64,
) -> Result<Vec<OpenTransaction>> {
    let open = sqlx::query_as!(
        OpenTransaction,
        r#"select pid as "pid!", coalesce(application_name, '') as "application!",
                  extract(epoch from now() - xact_start)::float8 as "seconds!"
           from pg_stat_activity
           where datname = current_database() and backend_type = 'client backend'
             and xact_start < now() - make_interval(secs => $1)
           order by xact_start limit 5"#,
        seconds
    );
    Ok(open.fetch_all(database).await?)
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
