//! The settings file.
//!
//! The whole file is parsed at once, and each command then takes the part that it needs. So a
//! relay starts without any gateway's secret: those are looked up only to build endpoints.

mod distinct;
mod document;
mod file;
mod live;
mod reader;
mod secrets;

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use shiponce_broker::{BrokerSettings, QueueSettings, Topology};
use shiponce_deliver::{Deliveries, Target};
use shiponce_endpoints::modes::Listing;
use shiponce_gateways::{Endpoint, EndpointSettings};

pub use self::{
    document::read_toml,
    file::{read_text, read_text_from},
    live::Live,
    reader::Reader,
};

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Settings {
    #[serde(skip)]
    path: PathBuf,
    /// Endpoints may be kept in the database, so the file need have none.
    #[serde(skip)]
    pub may_be_empty: bool,
    /// Those in the database, for a command that has asked for them. Their secrets are as they are.
    #[serde(skip)]
    stored: Vec<EndpointSettings>,
    endpoint: Vec<EndpointSettings>,
    queue: Vec<QueueSettings>,
    broker: BrokerSettings,
}

impl Settings {
    pub fn read(path: PathBuf) -> Result<Self> {
        let settings = document::read_settings(&path)?;
        Ok(Self { path, ..settings })
    }

    pub fn topology(self) -> Result<Topology> {
        Topology::new(self.broker, self.queue)
            .map_err(|problem| anyhow!("{}: {problem}", self.path.display()))
    }

    /// With the target of each queue that has `deliver_to`.
    pub fn deliveries(self) -> Result<Deliveries> {
        let path = self.path.clone();
        let topology = self.topology()?;
        let mut targets = Vec::new();
        for queue in &topology.queues {
            let Some(url) = &queue.deliver_to else {
                continue;
            };
            let place = || format!("{}, queue {}", path.display(), queue.name);
            let mut keys = queue.secrets.clone();
            secrets::look_up_each(&mut keys, folder_of(&path))
                .context("`secrets`")
                .with_context(place)?;
            let target = Target::new(url, &keys, &topology.content_type)
                .map_err(|problem| anyhow!(problem))
                .with_context(place)?;
            targets.push((queue.clone(), Arc::new(target)));
        }
        Ok(Deliveries {
            topology: Arc::new(topology),
            targets,
        })
    }

    /// The endpoints, as far as they can be described without their secrets.
    pub fn listings(&self) -> Vec<Listing> {
        self.of_known_gateways().map(listing).collect()
    }

    /// Each `tenant/name` in the file.
    pub fn names(&self) -> Vec<String> {
        self.of_known_gateways().map(full_name).collect()
    }

    /// An endpoint is called after its `gateway` by default, and an unknown one may be any text.
    fn of_known_gateways(&self) -> impl Iterator<Item = &EndpointSettings> {
        self.endpoint.iter().filter(|table| table.kind().is_ok())
    }

    /// Where both have a name, the file's holds.
    pub fn with_stored(mut self, mut stored: Vec<EndpointSettings>) -> Self {
        let in_file: HashSet<String> = self.names().into_iter().collect();
        stored.retain(|table| !in_file.contains(&full_name(table)));
        self.stored = stored;
        self
    }

    fn secret_files(&self) -> impl Iterator<Item = PathBuf> {
        let folder = folder_of(&self.path);
        let of_queues = self.queue.iter().flat_map(|queue| &queue.secrets);
        let written = self
            .endpoint
            .iter()
            .flat_map(EndpointSettings::all_secrets)
            .chain(of_queues);
        written
            .filter_map(secrets::file_of)
            .map(|file| folder.join(file))
    }

    /// Endpoints that can read and scrub, and whose secrets nobody knows.
    pub fn endpoints_without_secrets(mut self) -> Result<Vec<Endpoint>> {
        self.endpoint = self
            .endpoint
            .into_iter()
            .map(EndpointSettings::blinded)
            .collect();
        self.endpoints()
    }

    pub fn readers(mut self) -> Result<Vec<Reader>> {
        let stored = std::mem::take(&mut self.stored);
        let tables = self.endpoint.clone();
        let path = self.path.clone();
        let reader = |(endpoint, table)| {
            Ok(Reader {
                endpoint: Arc::new(endpoint),
                table,
                settings_path: Some(path.clone()),
            })
        };
        let in_file = self
            .endpoints_without_secrets()?
            .into_iter()
            .zip(tables)
            .map(reader);
        in_file
            .chain(stored.into_iter().map(Reader::of_stored))
            .collect()
    }

    pub fn endpoints(self) -> Result<Vec<Endpoint>> {
        ensure!(
            self.may_be_empty || self.path != PathBuf::new(),
            "no settings: name a file with --config or SHIPONCE_CONFIG. `shiponce init` writes one"
        );
        let file = self.path.display();
        ensure!(
            self.may_be_empty || !self.endpoint.is_empty(),
            "{file} has no [[endpoint]]"
        );
        let folder = folder_of(&self.path);
        let mut endpoints = Vec::new();
        for (number, table) in (1..).zip(self.endpoint) {
            table
                .kind()
                .with_context(|| format!("{file}, endpoint number {number}"))?;
            let place = format!("{file}, endpoint {}", full_name(&table));
            endpoints.push(endpoint(table, folder).context(place)?);
        }
        distinct::check(&endpoints).with_context(|| file.to_string())?;
        for table in self.stored {
            endpoints.push(Endpoint::new(table)?);
        }
        Ok(endpoints)
    }
}

/// What a `file:` secret's path is relative to.
fn folder_of(settings_path: &Path) -> &Path {
    settings_path.parent().unwrap_or(settings_path)
}

fn full_name(table: &EndpointSettings) -> String {
    format!("{}/{}", table.tenant, table.name_or_default())
}

fn endpoint(mut table: EndpointSettings, folder: &Path) -> Result<Endpoint> {
    secrets::look_up_all(&mut table, folder)?;
    Ok(Endpoint::new(table)?)
}

fn listing(table: &EndpointSettings) -> Listing {
    Listing {
        tenant: table.tenant.to_string(),
        name: table.name_or_default().to_owned(),
        mode: table.mode_or_default(),
        has_old_handler: table.forward_to.is_some(),
    }
}
