//! The settings file.
//!
//! The whole file is parsed at once, and each command then takes the part that it needs. So a
//! relay starts without any gateway's secret: those are looked up only to build endpoints.

mod distinct;
mod file;
mod reader;
mod secrets;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use shiponce_broker::{BrokerSettings, QueueSettings, Topology};
use shiponce_deliver::Target;
use shiponce_gateways::{Endpoint, EndpointSettings};
use shiponce_store::modes::Listing;

pub use self::{file::read_toml, reader::Reader};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Settings {
    #[serde(skip)]
    path: PathBuf,
    endpoint: Vec<EndpointSettings>,
    queue: Vec<QueueSettings>,
    broker: BrokerSettings,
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

    /// With the target of each queue that has `deliver_to`.
    pub fn deliveries(self) -> Result<(Topology, Vec<(QueueSettings, Target)>)> {
        let path = self.path.clone();
        let topology = self.topology()?;
        let mut targets = Vec::new();
        for queue in &topology.queues {
            let Some(url) = &queue.deliver_to else {
                continue;
            };
            let place = || format!("{}, queue {}", path.display(), queue.name);
            let mut keys = queue.secrets.clone();
            secrets::look_up_each(&mut keys, path.parent().unwrap_or(&path))
                .context("`secrets`")
                .with_context(place)?;
            let target = Target::new(url, &keys, &topology.content_type)
                .map_err(|problem| anyhow!(problem))
                .with_context(place)?;
            targets.push((queue.clone(), target));
        }
        Ok((topology, targets))
    }

    /// The endpoints, as far as they can be described without their secrets.
    pub fn listings(&self) -> Vec<Listing> {
        self.endpoint.iter().map(listing).collect()
    }

    /// Endpoints that can read and scrub, and whose secrets nobody knows.
    pub fn endpoints_without_secrets(mut self) -> Result<Vec<Endpoint>> {
        for table in &mut self.endpoint {
            secrets::replace_with_random(table);
        }
        self.endpoints()
    }

    pub fn readers(self) -> Result<Vec<Reader>> {
        let tables = self.endpoint.clone();
        let path = self.path.clone();
        let reader = |(endpoint, table)| Reader {
            endpoint: Arc::new(endpoint),
            table,
            settings_path: path.clone(),
        };
        Ok(self
            .endpoints_without_secrets()?
            .into_iter()
            .zip(tables)
            .map(reader)
            .collect())
    }

    pub fn endpoints(self) -> Result<Vec<Endpoint>> {
        ensure!(
            self.path != PathBuf::new(),
            "no settings: name a file with --config or SHIPONCE_CONFIG. `shiponce init` writes one"
        );
        let file = self.path.display();
        ensure!(!self.endpoint.is_empty(), "{file} has no [[endpoint]]");
        let folder = self.path.parent().unwrap_or(&self.path);
        let mut endpoints = Vec::new();
        for table in self.endpoint {
            let place = format!(
                "{file}, endpoint {}/{}",
                table.tenant,
                table.name_or_default()
            );
            endpoints.push(endpoint(table, folder).context(place)?);
        }
        distinct::check(&endpoints).with_context(|| file.to_string())?;
        Ok(endpoints)
    }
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
