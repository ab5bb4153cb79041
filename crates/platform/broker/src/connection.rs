//! Reaching a broker, with a deadline on every wait.

use std::{
    fmt,
    net::Shutdown,
    os::fd::AsFd,
    str::FromStr,
    sync::{Arc, OnceLock},
    time::Duration,
};

use lapin::{
    AsyncTcpStream, Connection, ConnectionProperties, ErrorKind,
    protocol::{AMQPErrorKind, AMQPSoftError},
    tcp::TLSConfig,
    uri::{AMQPScheme, AMQPUri},
};
use tokio::time::timeout;

/// For connecting, and for any one answer after that.
pub const DEADLINE: Duration = Duration::from_secs(10);
const HEARTBEAT_SECONDS: u16 = 10;

#[derive(Debug, thiserror::Error)]
pub enum BrokerError {
    #[error("{0}")]
    Amqp(#[from] lapin::Error),
    #[error("the broker did not answer in time")]
    Silent,
    #[error("the broker's user needs {rights}: {error}")]
    Forbidden { rights: String, error: lapin::Error },
    #[error("there is no queue {0}; a relay declares those in the settings")]
    NoQueue(String),
    #[error("the queue {0} did not take the message; it may be missing or full")]
    NotTaken(String),
    #[error(
        "URL {0} is not amqp://user:password@host:port/vhost, or the same with amqps://; in a password, \
         percent-encode a space, `#`, `/`, `?`, `@` and `%` as %20, %23, %2F, %3F, %40 and %25"
    )]
    InvalidUrl(usize),
}

/// Shown without its password.
#[derive(Clone)]
pub struct BrokerUrl(AMQPUri);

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
            if has_stray_password(text) {
                return Err(BrokerError::InvalidUrl(number));
            }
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

/// A password that is cut short, or is written after the host, would pass for the vhost and be shown.
fn has_stray_password(url: &str) -> bool {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    rest.split_once(['/', '?', '#'])
        .is_some_and(|(_, after_host)| {
            let vhost = after_host.split('?').next().unwrap_or_default();
            after_host.contains('@') || vhost.to_lowercase().contains("password=")
        })
}

impl BrokerUrls {
    pub fn each(&self) -> std::slice::Iter<'_, BrokerUrl> {
        self.0.iter()
    }

    pub fn in_turn(&self) -> impl Iterator<Item = &BrokerUrl> {
        self.each().cycle()
    }
}

impl BrokerUrl {
    pub fn vhost(&self) -> &str {
        &self.0.vhost
    }

    pub fn alone(&self) -> BrokerUrls {
        BrokerUrls(vec![self.clone()])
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
pub struct Socket(Arc<OnceLock<std::net::TcpStream>>);

impl Drop for Socket {
    fn drop(&mut self) {
        if let Some(socket) = self.0.get() {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}

pub async fn within<T>(work: impl Future<Output = lapin::Result<T>>) -> Result<T, BrokerError> {
    Ok(timeout(DEADLINE, work)
        .await
        .map_err(|_| BrokerError::Silent)??)
}

pub async fn open(url: &BrokerUrl) -> Result<(Connection, Socket), BrokerError> {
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
pub fn soft_error(error: &lapin::Error) -> Option<AMQPSoftError> {
    let ErrorKind::ProtocolError(error) = error.kind() else {
        return None;
    };
    let AMQPErrorKind::Soft(reason) = error.kind() else {
        return None;
    };
    Some(reason.clone())
}

/// The first of the brokers that answers.
pub async fn open_any(urls: &BrokerUrls) -> Result<(Connection, Socket), BrokerError> {
    let mut result = Err(BrokerError::Silent);
    for url in urls.each() {
        result = open(url).await;
        if result.is_ok() {
            break;
        }
    }
    result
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
