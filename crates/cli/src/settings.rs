//! The tables of the settings file. The whole file is parsed at once, and each command takes the part that it needs.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result, anyhow};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use shiponce_broker::{BrokerSettings, QueueSettings, Topology};
use shiponce_deliver::{Deliveries, Target};
use shiponce_endpoints::file::{self, EndpointTables, secrets};
use shiponce_gateways::EndpointSettings;
use shiponce_operations::retention::prune::{Age, daily::Daily};
use url::Url;

use crate::arguments::age;

pub const DEFAULT_AGE: &str = "90d";

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Settings {
    /// Read into `endpoints`.
    endpoint: Vec<EndpointSettings>,
    #[serde(skip)]
    pub endpoints: EndpointTables,
    queue: Vec<QueueSettings>,
    broker: BrokerSettings,
    alerts: Alerts,
    prune: Option<Prune>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Prune {
    archive: PathBuf,
    older_than: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Alerts {
    /// Written like a secret, because a chat's URL is one.
    notify: Option<SecretString>,
}

impl Settings {
    /// With no file, the defaults.
    pub fn read(path: Option<PathBuf>, may_have_no_endpoint: bool) -> Result<Self> {
        let read: Option<Self> = path.as_deref().map(file::read_settings).transpose()?;
        let mut settings = read.unwrap_or_default();
        settings.endpoints = EndpointTables {
            path: path.unwrap_or_default(),
            may_be_empty: may_have_no_endpoint,
            in_file: std::mem::take(&mut settings.endpoint),
            stored: Vec::new(),
        };
        Ok(settings)
    }

    pub fn topology(self) -> Result<Topology> {
        Topology::new(self.broker, self.queue)
            .map_err(|problem| anyhow!("{}: {problem}", self.endpoints.path.display()))
    }

    /// With the target of each queue that has `deliver_to`.
    pub fn deliveries(self) -> Result<Deliveries> {
        let path = self.endpoints.path.clone();
        let folder = self.endpoints.folder().to_owned();
        let topology = self.topology()?;
        let mut targets = Vec::new();
        for queue in &topology.queues {
            let Some(url) = &queue.deliver_to else {
                continue;
            };
            let place = || format!("{}, queue {}", path.display(), queue.name);
            let mut keys = queue.secrets.clone();
            secrets::look_up_each(&mut keys, &folder)
                .context("`secrets`")
                .with_context(place)?;
            let mut headers = queue.headers.clone();
            secrets::look_up_each(headers.values_mut(), &folder)
                .context("`headers`")
                .with_context(place)?;
            let mut url = SecretString::from(url.as_str());
            secrets::look_up_each([&mut url], &folder)
                .context("`deliver_to`")
                .with_context(place)?;
            let target = Target::new(url.expose_secret(), &keys, &headers, &topology.content_type)
                .map_err(|problem| anyhow!(problem))
                .with_context(place)?;
            targets.push((queue.clone(), Arc::new(target)));
        }
        Ok(Deliveries {
            topology: Arc::new(topology),
            targets,
        })
    }

    /// What to prune each day, if anything.
    pub fn daily_pruning(&self) -> Result<Option<Daily>> {
        let Some(prune) = &self.prune else {
            return Ok(None);
        };
        let place = || format!("{}, [prune] `older_than`", self.endpoints.path.display());
        let older_than = age(prune.older_than.as_deref().unwrap_or(DEFAULT_AGE))
            .map_err(|problem| anyhow!(problem));
        let older_than = older_than.and_then(|age| {
            Age::checked(age).map_err(|_| {
                anyhow!("gateways resend events for up to a month, so it must be 35 days or more")
            })
        });
        Ok(Some(Daily {
            archive: self.endpoints.folder().join(&prune.archive),
            older_than: older_than.with_context(place)?,
        }))
    }

    /// Where to tell of problems.
    pub fn notify_url(&self) -> Result<Option<Url>> {
        let Some(mut url) = self.alerts.notify.clone() else {
            return Ok(None);
        };
        let place = || format!("{}, [alerts] `notify`", self.endpoints.path.display());
        secrets::look_up_each([&mut url], self.endpoints.folder()).with_context(place)?;
        let url = Url::parse(url.expose_secret())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Some)
            .context("it must be an http:// or https:// URL")
            .with_context(place)
    }

    /// The files that its `file:` secrets name.
    pub fn secret_files(&self) -> impl Iterator<Item = PathBuf> {
        let of_endpoints = self
            .endpoints
            .in_file
            .iter()
            .flat_map(EndpointSettings::all_secrets);
        let of_queues = self
            .queue
            .iter()
            .flat_map(|queue| queue.secrets.iter().chain(queue.headers.values()));
        let files = of_endpoints
            .chain(of_queues)
            .chain(&self.alerts.notify)
            .filter_map(secrets::file_of);
        files.map(|file| self.endpoints.folder().join(file))
    }
}
