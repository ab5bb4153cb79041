//! Opening a connection as psql would, from the same URL.
//!
//! sqlx reads one host, ignores what it does not know, and trusts the system's authorities beside the
//! one that `sslrootcert` names. So the URL is read here (`parameters`, `target`), each host is tried in turn,
//! and TLS is ours (`tls`). sqlx then speaks through a private socket (`tunnel`).

mod parameters;
mod target;
mod tls;
mod tunnel;
mod verifier;

use std::{
    io,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use sqlx::{
    ConnectOptions, Executor, PgConnection, Row,
    postgres::{PgConnectOptions, PgSslMode},
};

use crate::{
    target::{Host, Session, Target},
    tls::{SslMode, Tls},
};

/// How long each host has to accept a connection.
pub const CONNECT_DEADLINE: Duration = Duration::from_secs(5);
/// Postgres's code for a connection that `pg_hba.conf` turns away.
const NOT_AUTHORIZED: &str = "28000";

pub struct Dialer {
    target: Target,
    /// The host to begin with. It moves past one that is silent, so that a caller's deadline is not
    /// spent on the same one each time.
    first: AtomicUsize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Statements {
    Cached,
    Uncached,
}

#[derive(Clone, Copy)]
enum Transport {
    Plain,
    /// sqlx's own TLS if the server has any, which verifies nothing. It takes one connection either way.
    Opportunistic,
    Tls,
    UnverifiedTls,
}

impl std::fmt::Debug for Dialer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Dialer").finish_non_exhaustive()
    }
}

impl Dialer {
    /// `application` names the session, unless the URL does.
    pub fn new(url: &str, application: &str) -> Result<Self, String> {
        let from_environment = |name: &str| std::env::var(name).ok();
        Ok(Self {
            target: Target::new(url, application, from_environment)?,
            first: AtomicUsize::new(0),
        })
    }

    pub fn application(&self) -> &str {
        &self.target.application
    }

    /// How long it may take to try every host.
    pub fn deadline(&self) -> Duration {
        CONNECT_DEADLINE * self.target.hosts.len() as u32
    }

    pub async fn connect(&self, statements: Statements) -> sqlx::Result<PgConnection> {
        let hosts = &self.target.hosts;
        let first = self.first.load(Relaxed);
        let mut failures = Vec::new();
        for place in (0..hosts.len()).map(|step| (first + step) % hosts.len()) {
            let mut options = self.target.options_for(&hosts[place])?;
            if statements == Statements::Uncached {
                options = options.statement_cache_capacity(0);
            }
            let error = match within(CONNECT_DEADLINE, self.reach(&hosts[place], &options)).await {
                Ok(connection) => return Ok(connection),
                Err(error @ sqlx::Error::Database(_)) if hosts.len() == 1 => return Err(error),
                Err(error) => error,
            };
            if matches!(&error, sqlx::Error::Io(error) if error.kind() == io::ErrorKind::TimedOut) {
                self.first.store(place + 1, Relaxed);
            }
            failures.push(format!("{}: {}", place_of(&options), cause_of(&error)));
        }
        Err(io::Error::other(failures.join("; ")).into())
    }

    async fn reach(&self, host: &Host, options: &PgConnectOptions) -> sqlx::Result<PgConnection> {
        let mut connection = self.negotiate(host, options).await?;
        if self.target.session == Session::Any {
            return Ok(connection);
        }
        let query = "/* shiponce */ select pg_is_in_recovery(), current_setting('transaction_read_only') = 'on'";
        let row = connection.fetch_one(query).await?;
        match self
            .target
            .session
            .objection(row.try_get(0)?, row.try_get(1)?)
        {
            Some(objection) => Err(io::Error::other(objection).into()),
            None => Ok(connection),
        }
    }

    /// Goes on to the next transport only where that may help. The error that it reports is the
    /// first that the server itself sent.
    async fn negotiate(
        &self,
        host: &Host,
        options: &PgConnectOptions,
    ) -> sqlx::Result<PgConnection> {
        let tls = &self.target.tls;
        let mut failures = Vec::new();
        for transport in self.transports(options) {
            let with_mode = |mode| options.clone().ssl_mode(mode);
            let attempt = match transport {
                Transport::Plain => with_mode(PgSslMode::Disable).connect().await,
                Transport::Opportunistic => with_mode(PgSslMode::Prefer).connect().await,
                Transport::Tls => over_tls(tls, host, with_mode(PgSslMode::Disable)).await,
                Transport::UnverifiedTls => {
                    over_tls(&tls.unverified(), host, with_mode(PgSslMode::Disable)).await
                }
            };
            match attempt {
                Err(error) if is_about_transport(&error) => failures.push(error),
                result => return result,
            }
        }
        let from_server = failures
            .iter()
            .position(|error| error.as_database_error().is_some());
        Err(failures.swap_remove(from_server.unwrap_or(0)))
    }

    fn transports(&self, options: &PgConnectOptions) -> &'static [Transport] {
        use Transport::{Opportunistic, Plain, Tls, UnverifiedTls};
        let tls = &self.target.tls;
        match tls.mode {
            _ if is_local_socket(options) => &[Plain],
            SslMode::Disable => &[Plain],
            SslMode::Allow => &[Plain, Tls],
            SslMode::Prefer if tls.asks_nothing() => &[Opportunistic, Tls, Plain],
            SslMode::Prefer => &[Tls, UnverifiedTls, Plain],
            SslMode::Require | SslMode::VerifyCa | SslMode::VerifyFull => &[Tls],
        }
    }
}

/// Fails with `TimedOut` at the deadline, as sqlx itself never does.
pub async fn within<T>(
    deadline: Duration,
    work: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<T> {
    let silent = || {
        io::Error::new(
            io::ErrorKind::TimedOut,
            format!("no answer within {deadline:?}"),
        )
    };
    tokio::time::timeout(deadline, work)
        .await
        .unwrap_or_else(|_| Err(silent().into()))
}

async fn over_tls(tls: &Tls, host: &Host, options: PgConnectOptions) -> sqlx::Result<PgConnection> {
    let name = options.get_host().trim_matches(['[', ']']).to_owned();
    let address = host.address.as_deref().unwrap_or(&name);
    let stream = tls.open(address, options.get_port(), &name).await?;
    tunnel::connect_through(stream, options).await
}

fn is_local_socket(options: &PgConnectOptions) -> bool {
    options.get_socket().is_some() || options.get_host().starts_with('/')
}

fn is_about_transport(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Tls(_) => true,
        // How rustls reports a failed handshake to sqlx.
        sqlx::Error::Io(error) => error.kind() == io::ErrorKind::InvalidData,
        sqlx::Error::Database(error) => error.code().as_deref() == Some(NOT_AUTHORIZED),
        _ => false,
    }
}

fn place_of(options: &PgConnectOptions) -> String {
    let socket = options
        .get_socket()
        .map(|folder| folder.display().to_string());
    format!(
        "{} port {}",
        socket.as_deref().unwrap_or(options.get_host()),
        options.get_port()
    )
}

fn cause_of(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Database(error) => error.message().to_owned(),
        sqlx::Error::Io(error) => error.to_string(),
        sqlx::Error::Tls(error) => error.to_string(),
        other => other.to_string(),
    }
}
