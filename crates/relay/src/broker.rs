//! One connection to one broker. It is never mended: when it fails, the relay makes another.
//!
//! Channels are in confirm mode, and each is lent to one sender at a time.

use std::{
    collections::BTreeMap,
    fmt,
    net::Shutdown,
    os::fd::AsFd,
    str::FromStr,
    sync::{
        Arc, Mutex, OnceLock, PoisonError,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use lapin::{
    AsyncTcpStream, Channel, Connection, ConnectionProperties, ErrorKind,
    options::ConfirmSelectOptions,
    protocol::{AMQPErrorKind, AMQPSoftError},
    tcp::TLSConfig,
    uri::{AMQPScheme, AMQPUri},
};
use tokio::{sync::Notify, time::timeout};

use crate::{
    QueueSettings, Topology,
    declare::{Binding, Declarer},
};

/// For connecting, and for any one answer after that.
pub(crate) const DEADLINE: Duration = Duration::from_secs(10);
const HEARTBEAT_SECONDS: u16 = 10;
const CLOSE_DEADLINE: Duration = Duration::from_millis(500);

#[derive(Debug, thiserror::Error)]
pub enum BrokerError {
    #[error("{0}")]
    Amqp(#[from] lapin::Error),
    #[error("the broker did not answer in time")]
    Silent,
    #[error("the broker's user needs {rights}: {error}")]
    Forbidden { rights: String, error: lapin::Error },
    #[error("URL {0} is not amqp://user:password@host:port/vhost, or the same with amqps://")]
    InvalidUrl(usize),
}

/// Shown without its password.
#[derive(Clone)]
pub(crate) struct BrokerUrl(AMQPUri);

/// The brokers to try in turn, written with commas or spaces between them.
#[derive(Clone)]
pub struct BrokerUrls(Vec<BrokerUrl>);

impl FromStr for BrokerUrls {
    type Err = BrokerError;

    fn from_str(text: &str) -> Result<Self, BrokerError> {
        // A comma may also be part of a password.
        let text = text.replace(",amqp", " amqp");
        let mut urls = Vec::new();
        for (number, text) in (1..).zip(text.split_whitespace()) {
            let mut uri: AMQPUri = text
                .trim_end_matches(',')
                .parse()
                .map_err(|_| BrokerError::InvalidUrl(number))?;
            // By the letter of the standard, `amqp://host/` names the empty vhost. Nobody means that.
            if uri.vhost.is_empty() {
                uri.vhost = "/".to_owned();
            }
            uri.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
            urls.push(BrokerUrl(uri));
        }
        if urls.is_empty() {
            Err(BrokerError::InvalidUrl(1))
        } else {
            Ok(Self(urls))
        }
    }
}

impl BrokerUrls {
    pub(crate) fn each(&self) -> std::slice::Iter<'_, BrokerUrl> {
        self.0.iter()
    }

    pub(crate) fn in_turn(&self) -> impl Iterator<Item = &BrokerUrl> {
        self.each().cycle()
    }
}

impl fmt::Display for BrokerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}:{} vhost {}",
            self.0.authority.host, self.0.authority.port, self.0.vhost
        )
    }
}

/// A second handle on the connection's socket, which shuts it when dropped. lapin cannot close a
/// connection that is blocked or silent, and would send its queued messages whenever that ended.
#[derive(Default)]
pub(crate) struct Socket(Arc<OnceLock<std::net::TcpStream>>);

impl Drop for Socket {
    fn drop(&mut self) {
        if let Some(socket) = self.0.get() {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}

pub(crate) async fn within<T>(
    work: impl Future<Output = lapin::Result<T>>,
) -> Result<T, BrokerError> {
    Ok(timeout(DEADLINE, work)
        .await
        .map_err(|_| BrokerError::Silent)??)
}

pub(crate) async fn open(url: &BrokerUrl) -> Result<(Connection, Socket), BrokerError> {
    let socket = Socket::default();
    let handle = socket.0.clone();
    let connect = async move |uri: AMQPUri, _| {
        let host = uri.authority.host.trim_matches(['[', ']']);
        let port = uri.authority.port;
        let stream = timeout(DEADLINE, tokio::net::TcpStream::connect((host, port)))
            .await
            .map_err(std::io::Error::from)??;
        stream.set_nodelay(true)?;
        let _ = handle.set(stream.as_fd().try_clone_to_owned()?.into());
        let stream = AsyncTcpStream::Plain(async_compat::Compat::new(stream));
        Ok(if uri.scheme == AMQPScheme::AMQPS {
            stream.into_tls(host, TLSConfig::default()).await?
        } else {
            stream
        })
    };
    let properties = ConnectionProperties::default().with_connection_name("shiponce".into());
    let connecting = Connection::connector(
        url.0.clone(),
        lapin::runtime::default_runtime()?,
        connect,
        properties,
    );
    Ok((within(connecting).await?, socket))
}

/// The reason, if the broker closed only the channel.
pub(crate) fn soft_error(error: &lapin::Error) -> Option<AMQPSoftError> {
    let ErrorKind::ProtocolError(error) = error.kind() else {
        return None;
    };
    let AMQPErrorKind::Soft(reason) = error.kind() else {
        return None;
    };
    Some(reason.clone())
}

pub(crate) struct Broker {
    pub topology: Arc<Topology>,
    /// The largest body that this broker has taken.
    pub largest_taken: AtomicUsize,
    connection: Connection,
    idle_channels: Mutex<Vec<Channel>>,
    /// Wakes the keeper of the queues.
    doubt: Notify,
    is_abandoned: AtomicBool,
    _socket: Socket,
}

impl Broker {
    pub async fn connect(url: &BrokerUrl, topology: Arc<Topology>) -> Result<Self, BrokerError> {
        let (connection, _socket) = open(url).await?;
        Ok(Self {
            topology,
            largest_taken: AtomicUsize::new(0),
            connection,
            idle_channels: Mutex::default(),
            doubt: Notify::new(),
            is_abandoned: AtomicBool::new(false),
            _socket,
        })
    }

    pub fn is_blocked(&self) -> bool {
        self.connection.status().blocked()
    }

    pub fn is_lost(&self) -> bool {
        self.is_abandoned.load(Ordering::Relaxed) || !self.connection.status().connected()
    }

    pub fn abandon(&self, error: &BrokerError) {
        if !self.is_abandoned.swap(true, Ordering::Relaxed) {
            tracing::warn!(%error, "giving up this connection; what it has not confirmed will be sent again");
        }
    }

    /// A channel with nothing in flight, so that every return on it belongs to the caller's wave.
    pub async fn channel(&self) -> lapin::Result<Channel> {
        let idle = self
            .idle_channels
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .pop();
        if let Some(channel) = idle {
            return Ok(channel);
        }
        let channel = self.connection.create_channel().await?;
        channel
            .confirm_select(ConfirmSelectOptions::default())
            .await?;
        Ok(channel)
    }

    pub fn give_back(&self, channel: Channel) {
        self.idle_channels
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(channel);
    }

    pub fn declarer(&self) -> Declarer<'_> {
        Declarer::new(&self.connection, &self.topology)
    }

    /// Has the keeper look for a deleted queue or binding now. It does not wait for the result.
    pub fn redeclare(&self) {
        self.doubt.notify_one();
    }

    /// Waits until someone has reason to think that a queue or binding is missing.
    pub async fn doubted(&self) {
        self.doubt.notified().await;
    }

    /// Binds again each queue that shares one of these keys with another configured queue, since the
    /// broker confirms a message that only one of them took. Returns the keys with which nothing
    /// should be sent, as for a missing queue, and why.
    pub async fn assert_bindings(&self, routing_keys: Vec<String>) -> BTreeMap<String, String> {
        let mut unbound = BTreeMap::new();
        if !self.topology.declares {
            return unbound;
        }
        let mut results = BTreeMap::new();
        for key in routing_keys {
            if !self.topology.is_shared(&key) {
                continue;
            }
            for queue in self.topology.queues_for(&key).collect::<Vec<_>>() {
                if !results.contains_key(&queue.name) {
                    results.insert(&queue.name, self.bind(queue).await);
                }
                if let Err(error) = &results[&queue.name] {
                    self.doubt.notify_one();
                    unbound.insert(key.clone(), error.to_string());
                }
            }
        }
        unbound
    }

    async fn bind(&self, queue: &QueueSettings) -> Result<(), BrokerError> {
        let channel = within(self.channel()).await?;
        for pattern in &queue.bind {
            let binding = Binding {
                queue: &queue.name,
                exchange: &self.topology.exchange,
                pattern,
            };
            within(binding.assert(channel.clone()))
                .await
                .map_err(|error| binding.explain(error))?;
        }
        self.give_back(channel);
        Ok(())
    }

    /// Says goodbye, if the broker is listening.
    pub async fn close(&self) {
        let _ = timeout(
            CLOSE_DEADLINE,
            self.connection.close(200, "stopping".into()),
        )
        .await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_urls_is_shown_without_passwords() {
        let urls: BrokerUrls = "amqp://u:a,b@one/,amqps://u:c@two/shop, amqp://three:1"
            .parse()
            .unwrap();
        let shown: Vec<String> = urls.each().map(ToString::to_string).collect();
        assert_eq!(
            shown,
            ["one:5672 vhost /", "two:5671 vhost shop", "three:1 vhost /"]
        );
    }
}
