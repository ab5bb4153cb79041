//! An endpoint's `api` table, checked, with the defaults filled in.

use std::{cell::Cell, sync::Arc, time::Duration};

use http::Response;
use secrecy::ExposeSecret;
use url::{Host, Url};

use super::{
    client::{self, Client, Transport},
    error::ApiError,
    interface::Api,
    settings::Credentials,
    spec::ApiSpec,
};
use crate::{ApiSettings, Endpoint, EndpointSettings, GatewayKind, SettingError};

const DEFAULT_EVERY: Duration = Duration::from_secs(600);
const SHORTEST_EVERY: Duration = Duration::from_millis(100);
const LONGEST_EVERY: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone)]
pub struct Access {
    pub spec: &'static ApiSpec,
    pub every: Duration,
    /// Takes the place of each of the gateway's own rate limits.
    pub max_per_minute: Option<u32>,
    origin: Url,
    credentials: Credentials,
}

impl Access {
    /// `None` if the endpoint has no `api`. Expects the API's secrets to have been looked up.
    pub fn of(endpoint: &Endpoint) -> Result<Option<Self>, SettingError> {
        Self::new(&endpoint.settings, endpoint.kind)
    }

    fn new(table: &EndpointSettings, kind: GatewayKind) -> Result<Option<Self>, SettingError> {
        let (Some(api), Some(spec)) = (&table.api, kind.gateway().api) else {
            return Ok(None);
        };
        let credentials = (spec.credentials)(table, api)?;
        for (setting, key) in [("api.key", &api.key), ("api.secret", &api.secret)] {
            let key = key.as_ref().map_or("", |key| key.expose_secret());
            table.check_mode(setting, spec.is_live_key(key.as_bytes()))?;
        }
        let origin = origin_for_mode(table, api, spec)?;
        if api.max_per_minute == Some(0) {
            return Err(SettingError::new(
                "api.max_per_minute",
                "must be at least 1",
            ));
        }
        Ok(Some(Self {
            spec,
            every: api.every.as_deref().map_or(Ok(DEFAULT_EVERY), every)?,
            max_per_minute: api.max_per_minute,
            origin,
            credentials,
        }))
    }

    /// The gateway's API, which makes its requests through `transport`.
    pub fn api(&self, endpoint: Arc<Endpoint>, transport: Box<dyn Transport>) -> Box<dyn Api> {
        (self.spec.new_api)(Client {
            endpoint,
            origin: self.origin.clone(),
            credentials: self.credentials.clone(),
            transport,
            clock_lead: Cell::default(),
        })
    }

    /// The error for a response that is no success. It quotes the gateway's message, and no key.
    pub fn failure(&self, what: &str, response: &Response<String>) -> ApiError {
        client::failure(&self.credentials, what, response)
    }
}

/// `api.url`, or else the gateway's own host for the endpoint's mode.
fn origin_for_mode(
    table: &EndpointSettings,
    api: &ApiSettings,
    spec: &ApiSpec,
) -> Result<Url, SettingError> {
    let own_host = match spec.test_host {
        Some(test_host) if !table.livemode_or_default() => test_host,
        Some(_) | None => spec.live_host,
    };
    let origin = origin(api.url.as_ref().unwrap_or(&format!("https://{own_host}")))?;
    let host = origin.host_str();
    if spec.test_host.is_some() && [Some(spec.live_host), spec.test_host].contains(&host) {
        table.check_mode("api.url", Some(host == Some(spec.live_host)))?;
    }
    Ok(origin)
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
