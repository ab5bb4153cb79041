//! An endpoint's `api` table, checked, with the defaults filled in.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use shiponce_gateways::{
    ApiSettings, EVERY_ACCOUNT, EndpointSettings, GatewayKind, SettingError, is_live_key,
};
use url::{Host, Url};

const DEFAULT_EVERY: Duration = Duration::from_secs(600);
const SHORTEST_EVERY: Duration = Duration::from_millis(100);
const LONGEST_EVERY: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone)]
pub struct Access {
    pub(crate) origin: Url,
    pub(crate) credentials: Credentials,
    pub(crate) every: Duration,
    /// In place of each of the gateway's own limits.
    pub(crate) max_per_minute: Option<u32>,
}

#[derive(Clone)]
pub(crate) enum Credentials {
    Stripe {
        secret: SecretString,
        account: Option<String>,
    },
    Razorpay(KeyPair),
    Cashfree(KeyPair),
    PayU {
        /// The merchant key, and the salt.
        pair: KeyPair,
        txnid_is_reference: bool,
    },
}

#[derive(Clone)]
pub(crate) struct KeyPair {
    pub key: SecretString,
    pub secret: SecretString,
}

impl Access {
    /// Absent if the endpoint has no `api`. Expects the keys themselves, and for PayU the salt.
    pub fn new(table: &EndpointSettings, kind: GatewayKind) -> Result<Option<Self>, SettingError> {
        let Some(api) = &table.api else {
            return Ok(None);
        };
        let (credentials, live_host, test_host) = match kind {
            GatewayKind::Stripe => (stripe(table, api)?, "api.stripe.com", None),
            GatewayKind::Razorpay => (Credentials::Razorpay(pair(api)?), "api.razorpay.com", None),
            GatewayKind::Cashfree => (
                Credentials::Cashfree(pair(api)?),
                "api.cashfree.com",
                Some("sandbox.cashfree.com"),
            ),
            GatewayKind::PayU => (payu(table, api)?, "info.payu.in", Some("test.payu.in")),
            GatewayKind::Vyapar | GatewayKind::Standard => return Ok(None),
        };
        for (setting, key) in [("api.key", &api.key), ("api.secret", &api.secret)] {
            let key = key.as_ref().map_or("", |key| key.expose_secret());
            table.check_mode(setting, is_live_key(key.as_bytes()))?;
        }
        let own_host = test_host
            .filter(|_| !table.livemode_or_default())
            .unwrap_or(live_host);
        let origin = origin(api.url.as_ref().unwrap_or(&format!("https://{own_host}")))?;
        if test_host.is_some() && [Some(live_host), test_host].contains(&origin.host_str()) {
            table.check_mode("api.url", Some(origin.host_str() == Some(live_host)))?;
        }
        if api.max_per_minute == Some(0) {
            return Err(SettingError::new(
                "api.max_per_minute",
                "must be at least 1",
            ));
        }
        Ok(Some(Self {
            origin,
            credentials,
            every: api.every.as_deref().map_or(Ok(DEFAULT_EVERY), every)?,
            max_per_minute: api.max_per_minute,
        }))
    }
}

impl Credentials {
    pub fn secrets(&self) -> Vec<&str> {
        match self {
            Self::Stripe { secret, .. } => vec![secret.expose_secret()],
            Self::Razorpay(pair) | Self::Cashfree(pair) | Self::PayU { pair, .. } => {
                vec![pair.secret.expose_secret(), pair.key.expose_secret()]
            }
        }
    }
}

fn stripe(table: &EndpointSettings, api: &ApiSettings) -> Result<Credentials, SettingError> {
    if api.key.is_some() {
        let problem = "does not apply to stripe; put the restricted key in `api.secret`";
        return Err(SettingError::new("api.key", problem));
    }
    if table.account.as_deref() == Some(EVERY_ACCOUNT) {
        let problem =
            "cannot go with `account = \"*\"`, because Stripe lists one account at a time";
        return Err(SettingError::new("api", problem));
    }
    Ok(Credentials::Stripe {
        secret: required("api.secret", api.secret.as_ref())?,
        account: table.account.clone(),
    })
}

fn payu(table: &EndpointSettings, api: &ApiSettings) -> Result<Credentials, SettingError> {
    if api.key.is_some() || api.secret.is_some() {
        let problem = "takes no key for payu, which uses `merchant_key` and the first of `secrets`";
        return Err(SettingError::new("api", problem));
    }
    let merchant_key = table.merchant_key.as_deref().map(SecretString::from);
    let missing_salt = || SettingError::new("secrets", "must list the salt");
    Ok(Credentials::PayU {
        pair: KeyPair {
            key: required("merchant_key", merchant_key.as_ref())?,
            secret: table
                .secrets
                .first()
                .ok_or_else(missing_salt)?
                .value
                .clone(),
        },
        txnid_is_reference: table.reference_key.is_none(),
    })
}

fn pair(api: &ApiSettings) -> Result<KeyPair, SettingError> {
    Ok(KeyPair {
        key: required("api.key", api.key.as_ref())?,
        secret: required("api.secret", api.secret.as_ref())?,
    })
}

fn required(
    setting: &'static str,
    value: Option<&SecretString>,
) -> Result<SecretString, SettingError> {
    let text = value.map_or("", |value| value.expose_secret().trim());
    if text.is_empty() {
        return Err(SettingError::new(setting, "is required"));
    }
    if !text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(SettingError::new(
            setting,
            "holds a space, or a character that no key has",
        ));
    }
    Ok(text.into())
}

fn origin(text: &str) -> Result<Url, SettingError> {
    let wrong = |problem| SettingError::new("api.url", problem);
    let not_an_origin =
        "must be an origin with no path or password, such as https://sandbox.cashfree.com";
    let url = Url::parse(text).map_err(|_| wrong(not_an_origin))?;
    if url.as_str().trim_end_matches('/') != url.origin().ascii_serialization() {
        return Err(wrong(not_an_origin));
    }
    let is_loopback = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    match url.scheme() {
        "https" => Ok(url),
        "http" if is_loopback => Ok(url),
        _ => Err(wrong(
            "must be https://, except on loopback, because the key is sent to it",
        )),
    }
}

fn every(text: &str) -> Result<Duration, SettingError> {
    let every = humantime::parse_duration(text).ok();
    every
        .filter(|every| (SHORTEST_EVERY..=LONGEST_EVERY).contains(every))
        .ok_or_else(|| {
            SettingError::new(
                "api.every",
                "must be a time such as \"10m\", from 100ms to a day",
            )
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_sent_in_clear_only_on_loopback() {
        for text in [
            "https://pay.example",
            "http://127.0.0.1:9/",
            "http://localhost:9",
            "http://[::1]:9",
        ] {
            assert!(origin(text).is_ok(), "{text}");
        }
        for text in [
            "http://pay.example",
            "http://127.0.0.1.example",
            "http://localhost@pay.example",
            "https://user:word@pay.example",
            "https://pay.example/pg",
            "pay.example",
        ] {
            assert!(origin(text).is_err(), "{text}");
        }
    }
}
