//! The settings file. Secrets are looked up only for a command that needs them.

use std::{
    collections::HashSet,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use shiponce_domain::Mode;
use shiponce_gateways::{Endpoint, EndpointSettings};
use shiponce_relay::{BrokerSettings, QueueSettings, Topology};
use shiponce_store::modes::Listing;

const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Settings {
    #[serde(skip)]
    path: PathBuf,
    endpoint: Vec<EndpointSettings>,
    queue: Vec<QueueSettings>,
    broker: BrokerSettings,
}

/// A small text file, with or without the byte order marks that Windows tools write.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    ensure!(
        read.with_context(|| format!("cannot read {}", path.display()))? as u64 <= MAX_FILE_BYTES,
        "{} is over 16 MiB",
        path.display()
    );
    let utf16 = |units: &[u8], unit: fn([u8; 2]) -> u16| {
        let (units, odd_byte) = units.as_chunks();
        String::from_utf16(&units.iter().copied().map(unit).collect::<Vec<_>>())
            .ok()
            .filter(|_| odd_byte.is_empty())
    };
    let text = match bytes.as_slice() {
        [0xFF, 0xFE, units @ ..] => utf16(units, u16::from_le_bytes),
        [0xFE, 0xFF, units @ ..] => utf16(units, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, text @ ..] | text => String::from_utf8(text.to_vec()).ok(),
    };
    let text =
        text.ok_or_else(|| anyhow!("{} is not text in UTF-8; save it as UTF-8", path.display()))?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// The error gives the line's number and key. toml's own would quote the line, which may hold a secret.
pub fn read_toml<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    let text = read_text(path)?;
    toml::from_str(&text).map_err(|error: toml::de::Error| {
        let before = text
            .get(..error.span().map_or(0, |span| span.start))
            .unwrap_or_default();
        let key = before
            .rsplit('\n')
            .next()
            .and_then(|line| line.split_once('='))
            .map(|(key, _)| key.trim());
        let key = key.map_or(String::new(), |key| format!(", `{key}`"));
        anyhow!(
            "{}, line {}{key}: {}",
            path.display(),
            before.matches('\n').count() + 1,
            error.message()
        )
    })
}

impl Settings {
    pub fn read(path: PathBuf) -> Result<Self> {
        let settings = read_toml(&path)?;
        Ok(Self { path, ..settings })
    }

    pub fn topology(self) -> Result<Topology> {
        Topology::new(self.broker, self.queue)
            .map_err(|problem| anyhow!("{}: {problem}", self.path.display()))
    }

    /// The endpoints, as far as they can be described without their secrets.
    pub fn listings(&self) -> Vec<Listing> {
        self.endpoint.iter().map(listing).collect()
    }

    /// Endpoints that can read and scrub, and whose secrets nobody knows.
    pub fn endpoints_without_secrets(mut self) -> Result<Vec<Endpoint>> {
        for settings in &mut self.endpoint {
            let random = || SecretString::from(hex::encode(rand::random::<[u8; 16]>()));
            (settings.secrets, settings.url_token) = (
                vec![random()],
                settings.url_token.as_ref().map(|_| random()),
            );
        }
        self.endpoints()
    }

    pub fn endpoints(self) -> Result<Vec<Endpoint>> {
        let Self {
            path,
            endpoint: all,
            ..
        } = self;
        ensure!(
            path != PathBuf::new(),
            "no settings: name a file with --config or SHIPONCE_CONFIG. `shiponce init` writes one"
        );
        ensure!(!all.is_empty(), "{} has no [[endpoint]]", path.display());
        let mut endpoints = Vec::new();
        for settings in all {
            let Listing { tenant, name, .. } = listing(&settings);
            let endpoint = with_secrets(settings, path.parent().unwrap_or(&path))
                .and_then(|found| Ok(Endpoint::new(found)?));
            endpoints.push(
                endpoint
                    .with_context(|| format!("{}, endpoint {tenant}/{name}", path.display()))?,
            );
        }
        check_distinct(&endpoints).with_context(|| path.display().to_string())?;
        Ok(endpoints)
    }
}

fn listing(settings: &EndpointSettings) -> Listing {
    Listing {
        tenant: settings.tenant.to_string(),
        name: settings
            .name
            .as_ref()
            .map_or_else(|| settings.gateway.clone(), ToString::to_string),
        mode: settings.mode.unwrap_or(Mode::Enforce),
        has_old_handler: settings.forward_to.is_some(),
    }
}

fn with_secrets(mut settings: EndpointSettings, folder: &Path) -> Result<EndpointSettings> {
    for secret in &mut settings.secrets {
        *secret = look_up(secret, folder).context("`secrets`")?;
    }
    settings.url_token = settings
        .url_token
        .map(|token| look_up(&token, folder))
        .transpose()
        .context("`url_token`")?;
    Ok(settings)
}

fn look_up(secret: &SecretString, folder: &Path) -> Result<SecretString> {
    let (source, text) = match secret.expose_secret().split_once(':') {
        Some(("env", name)) => (
            name,
            std::env::var(name).map_err(|_| anyhow!("the variable {name} is not set"))?,
        ),
        Some(("file", path)) => (path, read_text(&folder.join(path))?),
        _ => return Ok(secret.clone()),
    };
    ensure!(!text.trim().is_empty(), "{source} is empty");
    // `echo` and most editors add a newline, which is never part of a secret.
    Ok(text.trim_end_matches(['\r', '\n']).into())
}

fn check_distinct(endpoints: &[Endpoint]) -> Result<()> {
    let mut paths = HashSet::new();
    for endpoint in endpoints {
        ensure!(
            paths.insert(endpoint.path()),
            "two endpoints are called {endpoint}; give one another `name`"
        );
        let shares_ids = |other: &&Endpoint| {
            other.tenant == endpoint.tenant && other.gateway == endpoint.gateway
        };
        if let Some(other) = endpoints
            .iter()
            .filter(shares_ids)
            .find(|other| other.format() != endpoint.format())
        {
            bail!(
                "{endpoint} and {other} would share one gateway's ids; give the standard endpoint another `name`"
            );
        }
    }
    Ok(())
}
