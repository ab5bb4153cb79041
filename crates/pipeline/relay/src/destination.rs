//! One database, one destination: a relay publishes only where the other live relays do.
//!
//! An address cannot tell brokers apart, because a cluster has several and an empty broker may take an old
//! one's. So the first relay declares an exchange with a random name, the marker, and any other looks for it.
//! A relay that finds it at none of its addresses waits until the old destination's relays have fallen silent,
//! and takes over.
//! `functions/destination.sql` explains the record.

use std::time::Duration;

use futures_util::future::join_all;
use shiponce_broker::{BrokerError, BrokerUrl, BrokerUrls, Declarer, Topology};
use shiponce_postgres::{Database, DatabaseError, Limits};
use shiponce_service::{Remaining, troubles::Trouble};
use tokio::time::{Instant, sleep};

use crate::{broker::Broker, error::RelayError};

/// How often a relay says that it is alive.
pub(crate) const CLAIM_EVERY: Duration = Duration::from_secs(2);
/// How long the old destination's relays must have been silent.
const SILENCE: Duration = Duration::from_secs(6);
/// The exchange of the destination that is no broker.
const NO_BROKER: &str = "";
const POLL: Duration = Duration::from_millis(500);
const _: () = assert!(CLAIM_EVERY.as_secs() * 3 <= SILENCE.as_secs());

struct Destination {
    version: i64,
    exchange: String,
    vhost: String,
    addresses: Vec<String>,
    /// Absent if the first relay could not declare one.
    marker: Option<String>,
    epoch: i64,
    is_witnessed: bool,
    claims: i64,
    confirmations: i64,
}

/// Returns the destination's version, once that is this broker. `on_waiting` is called while it is not.
pub(crate) async fn join(
    database: &Database,
    broker: &Broker,
    urls: &BrokerUrls,
    on_waiting: impl Fn(),
) -> Result<i64, RelayError> {
    let mut declarer = broker.declarer();
    let mut sought_version = None;
    let mut last_sign_of_life = None;
    let mut heard_at = Instant::now();
    loop {
        let Some(known) = read(database).await? else {
            take_over(database, broker, &mut declarer, 0).await?;
            continue;
        };
        if known.is(broker, &mut declarer).await? {
            return Ok(known.version);
        }
        if known.exchange == NO_BROKER {
            take_over(database, broker, &mut declarer, known.version).await?;
            continue;
        }
        if sought_version.replace(known.version) != Some(known.version) {
            if known.is_at_another_address(broker, urls).await {
                return Err(RelayError::StrayNode);
            }
            continue;
        }
        // A relay that may itself have used it claims it too, so only a connected one can say otherwise.
        let is_own = known.exchange == broker.topology.exchange
            && urls
                .each()
                .any(|url| known.addresses.contains(&url.to_string()));
        let sign_of_life = (
            known.version,
            known.confirmations,
            if is_own { 0 } else { known.claims },
        );
        match last_sign_of_life.replace(sign_of_life) {
            Some(last) if last != sign_of_life => {
                heard_at = Instant::now();
                known.report_against(broker);
            }
            Some(_) | None if heard_at.elapsed() > SILENCE => {
                take_over(database, broker, &mut declarer, known.version).await?;
                continue;
            }
            Some(_) | None => {}
        }
        on_waiting();
        sleep(POLL).await;
    }
}

/// Returns the destination's version, once that is no broker.
pub(crate) async fn join_without_broker(database: &Database) -> Result<i64, DatabaseError> {
    let mut last_sign_of_life = None;
    let mut heard_at = Instant::now();
    loop {
        let old_version = match read(database).await? {
            Some(known) if known.exchange == NO_BROKER => return Ok(known.version),
            Some(known) => {
                let sign_of_life = Some((known.version, known.confirmations, known.claims));
                if last_sign_of_life.is_none() {
                    tracing::info!(
                        "the last relay had a broker; this one stands by while such a relay is running"
                    );
                }
                if std::mem::replace(&mut last_sign_of_life, sign_of_life) != sign_of_life {
                    heard_at = Instant::now();
                }
                if heard_at.elapsed() <= SILENCE {
                    sleep(POLL).await;
                    continue;
                }
                known.version
            }
            None => 0,
        };
        let query = sqlx::query!(
            "select from shiponce.change_destination($1, $2, '', 'no broker', null)",
            old_version,
            NO_BROKER
        );
        query
            .execute(&database.with_limits(Limits::PATIENT))
            .await?;
    }
}

/// Returns false if a relay with a broker has taken over.
pub(crate) async fn confirm_without_broker(
    database: &Database,
    version: i64,
) -> Result<bool, DatabaseError> {
    let query = sqlx::query_scalar!(
        "select version from shiponce.confirm_destination($1, 'no broker', null)",
        version
    );
    Ok(query.fetch_optional(database).await?.is_some())
}

/// Says that a relay with these settings is running, even if it cannot reach its broker.
pub(crate) async fn claim(
    database: &Database,
    urls: &BrokerUrls,
    topology: &Topology,
) -> Result<Remaining, DatabaseError> {
    let addresses: Vec<String> = urls.each().map(BrokerUrl::to_string).collect();
    let query = sqlx::query!(
        "select from shiponce.claim_destination($1, $2)",
        topology.exchange,
        &addresses
    );
    query.execute(database).await?;
    Ok(Remaining::Nothing)
}

/// Checks that the broker is still the destination, and keeps it a witness of how far the database has come.
pub(crate) async fn confirm(
    database: &Database,
    broker: &Broker,
    declarer: &mut Declarer<'_>,
) -> Result<(), RelayError> {
    let known = read(database)
        .await?
        .filter(|known| known.version == broker.destination);
    let known = known.ok_or(RelayError::LostDestination)?;
    let marker = known.marker.as_deref().filter(|_| broker.topology.declares);
    let name_of = |epoch: i64| format!("{}.{epoch}", marker.unwrap_or_default());
    let name = name_of(known.epoch);
    if marker.is_some() && !declarer.has_exchange_named(&name).await? {
        // A relay declares an epoch's exchange before it deletes the last one, so they are looked for the other way round.
        let has_gone_back = known.is_witnessed
            && !declarer
                .has_exchange_named(&name_of(known.epoch - 1))
                .await?
            && !declarer.has_exchange_named(&name).await?;
        if !known.is(broker, declarer).await? {
            return Err(RelayError::LostDestination);
        }
        if has_gone_back {
            let query = sqlx::query!(
                "select from shiponce.note_epoch_missing($1, $2)",
                known.version,
                known.epoch
            );
            query.execute(database).await?;
            return Ok(());
        }
        declarer.declare_marker(&name).await?;
        declarer.delete_marker(&name_of(known.epoch - 1)).await?;
    }
    let query = sqlx::query_scalar!(
        r#"select epoch as "epoch!" from shiponce.confirm_destination($1, $2, $3)"#,
        known.version,
        broker.url.to_string(),
        marker.map(|_| known.epoch)
    );
    let epoch = query.fetch_optional(database).await?;
    if epoch.ok_or(RelayError::LostDestination)? == known.epoch + 1 && marker.is_some() {
        declarer.declare_marker(&name_of(known.epoch + 1)).await?;
        declarer.delete_marker(&name).await?;
    }
    Ok(())
}

impl Destination {
    async fn is(&self, broker: &Broker, declarer: &mut Declarer<'_>) -> Result<bool, BrokerError> {
        if self.exchange != broker.topology.exchange || self.vhost != broker.url.vhost() {
            return Ok(false);
        }
        match &self.marker {
            Some(marker) => declarer.has_exchange_named(marker).await,
            None => Ok(true),
        }
    }

    /// So it is if `broker` is a node that has fallen out of its cluster. To take over there would have
    /// the relays take the destination from each other, with a refill each time.
    async fn is_at_another_address(&self, broker: &Broker, urls: &BrokerUrls) -> bool {
        let own = broker.url.to_string();
        let others = urls.each().filter(|url| url.to_string() != own);
        let answers = others.map(async |url| {
            let other = Broker::connect(url, broker.topology.clone()).await.ok()?;
            let answer = self.is(&other, &mut other.declarer()).await.ok();
            other.close().await;
            answer
        });
        join_all(answers).await.contains(&Some(true))
    }

    fn report_against(&self, broker: &Broker) {
        let own = format!(
            "the exchange {} at {}",
            broker.topology.exchange, broker.url
        );
        let cause = format!(
            "a live relay uses the exchange {} at {}",
            self.exchange,
            self.addresses.join(", ")
        );
        Trouble::new("wrong_destination", own, cause).raise_for(SILENCE);
    }
}

async fn read(database: &Database) -> Result<Option<Destination>, DatabaseError> {
    let query = sqlx::query_as!(
        Destination,
        r#"select version as "version!", exchange as "exchange!", vhost as "vhost!", addresses as "addresses!", marker,
                  epoch as "epoch!", is_witnessed as "is_witnessed!", claims as "claims!", confirmations as "confirmations!"
           from shiponce.read_destination()"#
    );
    Ok(query.fetch_optional(database).await?)
}

/// Makes this broker the destination, unless another relay has changed it since `old_version`.
async fn take_over(
    database: &Database,
    broker: &Broker,
    declarer: &mut Declarer<'_>,
    old_version: i64,
) -> Result<(), RelayError> {
    let exchange = &broker.topology.exchange;
    let marker = declare_marker(&broker.topology, declarer).await?;
    let query = sqlx::query_scalar!(
        r#"select shiponce.change_destination($1, $2, $3, $4, $5) as "is_changed!""#,
        old_version,
        exchange,
        broker.url.vhost(),
        broker.url.to_string(),
        marker
    );
    let is_changed = query
        .fetch_one(&database.with_limits(Limits::PATIENT))
        .await?;
    if is_changed && old_version > 0 {
        tracing::warn!(
            exchange,
            "this is not where the last relay published; the queues will get all that they may have held"
        );
    } else if !is_changed && let Some(marker) = &marker {
        declarer.delete_marker(marker).await?;
    }
    Ok(())
}

async fn declare_marker(
    topology: &Topology,
    declarer: &mut Declarer<'_>,
) -> Result<Option<String>, BrokerError> {
    if !topology.declares {
        return Ok(None);
    }
    // This leaves room in AMQP's 255 bytes for the rest of the name, and for an epoch.
    let prefix = &topology.exchange[..topology.exchange.floor_char_boundary(200)];
    let marker = format!("{prefix}.id.{:016x}", rand::random::<u64>());
    match declarer.declare_marker(&marker).await {
        Err(error @ BrokerError::Forbidden { .. }) => {
            tracing::warn!(%error, "this broker cannot be told from another with the same vhost");
            Ok(None)
        }
        declared => declared.map(|()| Some(marker)),
    }
}
