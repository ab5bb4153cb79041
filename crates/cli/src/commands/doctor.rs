//! `shiponce doctor`. It changes nothing.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use chrono::Utc;
use serde::Serialize;
use shiponce_domain::{MessageType, words};
use shiponce_relay::{NO_QUEUE, Topology, inspect};
use shiponce_store::{Database, operator::health, schema};

use crate::{context::Context, output};

/// Gateways' signatures go stale at 300.
const MAX_SKEW_SECONDS: f64 = 5.0;

#[derive(clap::Args)]
#[command(after_help = "It exits non-zero if a check fails. A warning does not.")]
pub struct Doctor {
    /// Warn of a transaction that has been open this long
    #[arg(long, default_value = "60s", value_parser = humantime::parse_duration, value_name = "DURATION")]
    long_transaction: std::time::Duration,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

words! {
    Level {
        Ok = "ok",
        Warn = "warn",
        Fail = "fail",
    }
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    level: Level,
    finding: String,
    remedy: Option<String>,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Doctor {
    pub async fn run(self, context: &Context) -> Result<()> {
        let mut findings = Findings::default();
        let topology = findings.settings(context);
        let mut required: BTreeSet<String> = context
            .settings()
            .iter()
            .flat_map(|settings| settings.listings())
            .map(|e| format!("{}.order.paid", e.tenant))
            .collect();
        let checked = async {
            findings
                .database(
                    context.database()?,
                    self.long_transaction.as_secs_f64(),
                    &mut required,
                )
                .await
        };
        if let Err(error) = checked.await {
            findings.add(
                "database",
                Level::Fail,
                format!("{error:#}"),
                "check DATABASE_URL, and that Postgres is up",
            );
        }
        if let Some(topology) = topology {
            findings.bindings(&topology, &required);
            if let Err(error) = findings.broker(context, &topology).await {
                findings.add("broker", Level::Fail, format!("{error:#}"), "set AMQP_URL");
            }
        }

        if self.json {
            output::json(&findings.0)?;
        }
        for Finding {
            check,
            level,
            finding,
            remedy,
        } in findings.0.iter().filter(|_| !self.json)
        {
            output::line(format!("{level:5}{check:14}{finding}"))?;
            remedy
                .iter()
                .try_for_each(|remedy| output::line(format!("{:19}remedy: {remedy}", "")))?;
        }
        let failed = findings
            .0
            .iter()
            .filter(|finding| finding.level == Level::Fail)
            .count();
        ensure!(failed == 0, "checks that failed: {failed}");
        Ok(())
    }
}

impl Findings {
    fn add(&mut self, check: &'static str, level: Level, finding: String, remedy: &str) {
        self.0.push(Finding {
            check,
            level,
            finding,
            remedy: (level != Level::Ok).then(|| remedy.to_owned()),
        });
    }

    fn settings(&mut self, context: &Context) -> Option<Topology> {
        let topology = context.settings().and_then(|settings| settings.topology());
        let endpoints = context.settings().and_then(|settings| settings.endpoints());
        let (level, finding) = match (&endpoints, &topology) {
            (Err(error), _) | (_, Err(error)) => (Level::Fail, format!("{error:#}")),
            (Ok(endpoints), Ok(_)) => (
                Level::Ok,
                endpoints
                    .iter()
                    .map(ToString::to_string)
                    .collect::<Vec<_>>()
                    .join(", "),
            ),
        };
        self.add(
            "settings",
            level,
            finding,
            "mend that setting; the receiver will not start with it",
        );
        topology.ok()
    }

    /// Adds the required routing keys that are in use.
    async fn database(
        &mut self,
        database: &Database,
        long: f64,
        required: &mut BTreeSet<String>,
    ) -> Result<()> {
        health::server(database).await?;
        let (server, now) = (health::server(database).await?, Utc::now());
        let unless = |is_bad: bool, level| if is_bad { level } else { Level::Ok };
        let role = if server.is_standby {
            "a standby"
        } else {
            "the primary"
        };
        self.add(
            "database",
            unless(server.is_standby, Level::Fail),
            format!("Postgres {}, {role}", server.version),
            "point DATABASE_URL at the primary",
        );
        self.add(
            "durability",
            unless(
                server.fsync == "off" || server.synchronous_commit == "off",
                Level::Fail,
            ),
            format!(
                "fsync is {} and synchronous_commit is {}",
                server.fsync, server.synchronous_commit
            ),
            "turn both on, or a crash loses payments that were answered with 200",
        );
        let skew = (now - server.now).as_seconds_f64().abs();
        self.add(
            "clock",
            unless(skew > MAX_SKEW_SECONDS, Level::Warn),
            format!("{skew:.1} s from the database's"),
            "run NTP on both; a wrong clock makes signatures look stale",
        );

        let open = health::transactions_older_than(database, long).await?;
        if open.is_empty() {
            self.add(
                "transactions",
                Level::Ok,
                format!("none has been open for {long} s"),
                "",
            );
        }
        for health::OpenTransaction {
            pid,
            application,
            seconds,
        } in open
        {
            let remedy = format!(
                "end it, if need be with pg_terminate_backend({pid}); it stops vacuum and so slows the relay"
            );
            self.add(
                "transactions",
                Level::Warn,
                format!("process {pid} {application:?} has had one open for {seconds:.0} s"),
                &remedy,
            );
        }

        match schema::check(database).await {
            Ok(version) => self.add("schema", Level::Ok, format!("version {version}"), ""),
            Err(error) => {
                self.add(
                    "schema",
                    Level::Fail,
                    error.to_string(),
                    "run `shiponce migrate`",
                );
                return Ok(());
            }
        }
        let in_use = health::routing_keys_in_use(database).await?.into_iter();
        required.extend(
            in_use
                .filter(|(_, kind)| MessageType::is_required(kind))
                .map(|(tenant, kind)| format!("{tenant}.{kind}")),
        );
        for key in health::returned_routing_keys(database, NO_QUEUE).await? {
            let remedy = format!(
                "add {key:?} to a [[queue]]'s `bind` and restart the relays, or bind a queue yourself"
            );
            self.add(
                "bindings",
                Level::Fail,
                format!("the broker returns {key}: no queue is bound"),
                &remedy,
            );
            required.remove(&key);
        }
        Ok(())
    }

    /// AMQP cannot list bindings, so this goes by the settings.
    fn bindings(&mut self, topology: &Topology, required: &BTreeSet<String>) {
        for key in required {
            let queues: Vec<&str> = topology
                .queues_for(key)
                .map(|queue| queue.name.as_str())
                .collect();
            let remedy = "add it to a [[queue]]'s `bind`, unless a consumer binds it; \
                          without a queue these messages stay pending";
            match (topology.declares, queues.is_empty()) {
                (true, false) => self.add(
                    "bindings",
                    Level::Ok,
                    format!("{key} goes to {}", queues.join(", ")),
                    "",
                ),
                (true, true) => self.add(
                    "bindings",
                    Level::Warn,
                    format!("no queue in the settings takes {key}"),
                    remedy,
                ),
                (false, _) => self.add(
                    "bindings",
                    Level::Warn,
                    format!("{key} is required, and `declare` is off"),
                    "check it with `rabbitmqctl list_bindings`",
                ),
            }
        }
    }

    async fn broker(&mut self, context: &Context, topology: &Topology) -> Result<()> {
        let remedy = if topology.declares {
            "start a relay, which declares it"
        } else {
            "have its owner declare it"
        };
        for (url, inspection) in inspect(&context.broker_urls()?, topology).await {
            let inspection = match inspection {
                Ok(inspection) => inspection,
                Err(error) => {
                    self.add(
                        "broker",
                        Level::Fail,
                        format!("{url}: {error}"),
                        "check AMQP_URL, and that RabbitMQ is up",
                    );
                    continue;
                }
            };
            let (level, has) = if inspection.has_exchange {
                (Level::Ok, "has")
            } else {
                (Level::Fail, "lacks")
            };
            self.add(
                "broker",
                level,
                format!("{url} {has} the exchange {}", topology.exchange),
                remedy,
            );
            for (queue, depth) in inspection.queues {
                match depth {
                    None if topology.declares => self.add(
                        "queues",
                        Level::Fail,
                        format!("{queue} does not exist"),
                        remedy,
                    ),
                    Some(depth @ 1..) if queue.ends_with(".dead") => {
                        self.add(
                            "queues",
                            Level::Warn,
                            format!("{queue} holds {depth}"),
                            "mend the consumer, and then `shiponce outbox resend` them",
                        );
                    }
                    Some(depth) if !queue.ends_with(".dead") => {
                        self.add("queues", Level::Ok, format!("{queue} holds {depth}"), "")
                    }
                    Some(_) | None => {}
                }
            }
        }
        Ok(())
    }
}
