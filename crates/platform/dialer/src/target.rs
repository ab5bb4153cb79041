//! What libpq's parameters ask for. One that asks for security is either honoured or refused.

use sqlx::{ConnectOptions, postgres::PgConnectOptions};
use strum::{Display, EnumString, VariantArray};
use url::Url;

use crate::{
    parameters::{Parameters, one_of},
    tls::Tls,
};

/// Each stands in where the URL has no such parameter. sqlx reads those of the login itself.
const VARIABLES: [(&str, &str); 19] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("application_name", "PGAPPNAME"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("gssencmode", "PGGSSENCMODE"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("requiressl", "PGREQUIRESSL"),
    ("service", "PGSERVICE"),
];

const VERIFY_INSTEAD: &str =
    "remove it, and use sslmode=verify-full, which proves the server by its certificate";

/// Each parameter, the values that ask nothing of us, and what to do about any other.
const UNSUPPORTED: [(&str, &[&str], &str); 10] = [
    ("channel_binding", &["prefer", "disable"], VERIFY_INSTEAD),
    ("require_auth", &[], VERIFY_INSTEAD),
    ("gssencmode", &["prefer", "disable"], VERIFY_INSTEAD),
    (
        "sslcrl",
        &[],
        "remove it, and name in sslrootcert only what you still trust",
    ),
    (
        "sslcrldir",
        &[],
        "remove it, and name in sslrootcert only what you still trust",
    ),
    (
        "sslcertmode",
        &["allow"],
        "remove it, and give sslcert and sslkey if the server wants them",
    ),
    (
        "requirepeer",
        &[],
        "remove it, and keep the socket in a folder that only Postgres can write to",
    ),
    (
        "service",
        &[],
        "write the service's host, user and database in the URL",
    ),
    ("passfile", &[], "name the file in PGPASSFILE"),
    ("replication", &["false", "off", "no", "0"], "remove it"),
];

/// They tune a connection and protect nothing. Our own deadlines do the work of most.
const IGNORED: [&str; 20] = [
    "client_encoding",
    "connect_timeout",
    "fallback_application_name",
    "gssdelegation",
    "gsslib",
    "keepalives",
    "keepalives_count",
    "keepalives_idle",
    "keepalives_interval",
    "krbsrvname",
    "load_balance_hosts",
    "max_protocol_version",
    "min_protocol_version",
    "requiressl",
    "ssl_max_protocol_version",
    "sslcompression",
    "sslnegotiation",
    "sslpassword",
    "sslsni",
    "tcp_user_timeout",
];

const FOR_SQLX: [&str; 5] = [
    "user",
    "password",
    "dbname",
    "options",
    "statement-cache-capacity",
];

/// `target_session_attrs`
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Session {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    /// Nearly all that shiponce does is a write, so this is the same as `any`.
    PreferStandby,
}

pub(crate) struct Target {
    pub hosts: Vec<Host>,
    pub session: Session,
    pub tls: Tls,
    pub application: String,
    login: Parameters,
}

/// What is absent has sqlx's default.
pub(crate) struct Host {
    name: Option<String>,
    /// Where to connect, in place of looking the name up.
    pub address: Option<String>,
    port: Option<u16>,
}

impl Session {
    pub fn objection(self, is_standby: bool, is_read_only: bool) -> Option<String> {
        let state = match self {
            Self::ReadWrite if is_read_only => "read-only",
            Self::ReadOnly if !is_read_only => "not read-only",
            Self::Primary if is_standby => "a standby",
            Self::Standby if !is_standby => "not a standby",
            Self::Any
            | Self::PreferStandby
            | Self::ReadWrite
            | Self::ReadOnly
            | Self::Primary
            | Self::Standby => return None,
        };
        Some(format!("it is {state}, and target_session_attrs is {self}"))
    }
}

impl Target {
    pub fn new(
        url: &str,
        application: &str,
        environment: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        let mut parameters = crate::parameters::read(url)?;
        let has_password_in_query = url.contains("password=");
        for (name, variable) in VARIABLES {
            if let Some(value) = environment(variable) {
                parameters.entry(name.to_owned()).or_insert(value);
            }
        }
        parameters.retain(|_, value| !value.is_empty());
        refuse_unsupported(&mut parameters)?;
        let session = parameters
            .remove("target_session_attrs")
            .map(|word| word.parse());
        let target = Self {
            hosts: hosts(&mut parameters)?,
            session: session
                .transpose()
                .map_err(|_| one_of("target_session_attrs", Session::VARIANTS))?
                .unwrap_or(Session::Any),
            tls: Tls::new(&mut parameters, environment("HOME"))?,
            application: parameters
                .remove("application_name")
                .unwrap_or_else(|| application.to_owned()),
            login: parameters
                .extract_if(.., |name, _| {
                    FOR_SQLX.contains(&name.as_str()) || name.starts_with("options[")
                })
                .collect(),
        };
        for host in &target.hosts {
            let problem =
                "`hostaddr` must be an IP address, and `statement-cache-capacity` a number";
            target.options_for(host).map_err(|_| problem)?;
        }
        warn_of_unknown(&parameters, has_password_in_query);
        Ok(target)
    }

    /// Made for each connection, so that a changed password file takes effect.
    pub fn options_for(&self, host: &Host) -> sqlx::Result<PgConnectOptions> {
        let name = host.name.as_ref().or(host.address.as_ref());
        let mut url = Url::parse("postgres:///").map_err(sqlx::Error::config)?;
        url.query_pairs_mut()
            .extend_pairs(&self.login)
            .extend_pairs(name.map(|name| ("host", name)))
            .extend_pairs(host.address.iter().map(|address| ("hostaddr", address)))
            .extend_pairs(host.port.map(|port| ("port", port.to_string())));
        let options = PgConnectOptions::from_url(&url)?.application_name(&self.application);
        Ok(options.extra_float_digits(None).disable_statement_logging())
    }
}

/// Takes each of [`UNSUPPORTED`] out of `parameters`.
fn refuse_unsupported(parameters: &mut Parameters) -> Result<(), String> {
    for (name, harmless, remedy) in UNSUPPORTED {
        if parameters
            .remove(name)
            .is_some_and(|value| !harmless.contains(&value.as_str()))
        {
            return Err(format!("shiponce cannot honour `{name}`; {remedy}"));
        }
    }
    Ok(())
}

/// For the parameters that nothing has taken.
fn warn_of_unknown(parameters: &Parameters, has_password_in_query: bool) {
    for name in parameters
        .keys()
        .filter(|name| !IGNORED.contains(&name.as_str()))
    {
        // After a password with a raw `&`, the name may be the rest of it.
        let name = if has_password_in_query {
            "not shown"
        } else {
            name
        };
        tracing::warn!(
            name,
            "DATABASE_URL has a parameter that Postgres does not know; it is ignored"
        );
    }
}

fn hosts(parameters: &mut Parameters) -> Result<Vec<Host>, String> {
    let names = take_list(parameters, "host");
    let addresses = take_list(parameters, "hostaddr");
    let ports = take_list(parameters, "port");
    let count = names.len().max(addresses.len());
    if ![1, count].contains(&ports.len()) {
        return Err("give one port, or one for each host".to_owned());
    }
    let mut hosts = Vec::new();
    for place in 0..count {
        // A single port serves every host.
        let port = ports[place % ports.len()].as_deref();
        let port = port.map(str::parse::<u16>).transpose().map_err(
            |_| "a port is not a number; write it as postgres://user:password@host:5432/database",
        )?;
        hosts.push(Host {
            name: names.get(place).cloned().flatten(),
            address: addresses.get(place).cloned().flatten(),
            port,
        });
    }
    Ok(hosts)
}

/// The items between a parameter's commas, of which an empty one is absent. There is at least one.
fn take_list(parameters: &mut Parameters, name: &str) -> Vec<Option<String>> {
    let list = parameters.remove(name).unwrap_or_default();
    list.split(',')
        .map(|item| (!item.is_empty()).then(|| item.to_owned()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(url: &str, variable: (&str, &str)) -> Result<Target, String> {
        Target::new(url, "test", |name| {
            (name == variable.0).then(|| variable.1.to_owned())
        })
    }

    #[test]
    fn one_port_serves_every_host() {
        let target = target("postgres://?host=a,b&port=7", ("", "")).unwrap();
        let options = target.options_for(&target.hosts[1]).unwrap();
        assert_eq!((options.get_host(), options.get_port()), ("b", 7));
    }

    #[test]
    fn the_environment_can_ask_for_security_too_and_the_url_wins() {
        let binding = ("PGCHANNELBINDING", "require");
        assert!(target("postgres://h", binding).is_err());
        assert!(target("postgres://h?channel_binding=disable", binding).is_ok());
    }
}
