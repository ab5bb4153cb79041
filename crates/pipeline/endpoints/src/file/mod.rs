//! The settings file: reading it, finding its secrets, and reading it again when it changes.
//!
//! A secret is looked up only when an endpoint is built for a use that needs it. So a relay starts without
//! any gateway's secret, and a reconciler without the webhooks'.

mod distinct;
mod document;
mod reload;
pub mod secrets;
mod text;

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use shiponce_gateways::{Endpoint, EndpointSettings};

pub use self::{
    document::{read_settings, read_toml},
    reload::{Loaded, Reloading},
    text::{read_text, read_text_from},
};
use crate::{Secrets, modes::Listing};

/// The endpoints as they are written, before any secret is looked up.
#[derive(Clone, Default)]
pub struct EndpointTables {
    /// Empty where no file is named.
    pub path: PathBuf,
    /// Endpoints may be kept in the database, so the file need have none.
    pub may_be_empty: bool,
    pub in_file: Vec<EndpointSettings>,
    /// For a command that has asked for the stored endpoints too.
    pub stored: Vec<EndpointSettings>,
}

impl EndpointTables {
    /// Each `tenant/name` in the file.
    pub fn names(&self) -> Vec<String> {
        self.of_known_gateways().map(full_name).collect()
    }

    pub fn listings(&self) -> Vec<Listing> {
        let listing = |table: &EndpointSettings| Listing {
            tenant: table.tenant.to_string(),
            name: table.name_or_default().to_owned(),
            mode: table.mode_or_default(),
            has_old_handler: table.forward_to.is_some(),
        };
        self.of_known_gateways().map(listing).collect()
    }

    /// An endpoint is called after its `gateway` by default, and an unknown one may be any text, even a secret.
    fn of_known_gateways(&self) -> impl Iterator<Item = &EndpointSettings> {
        self.in_file.iter().filter(|table| table.kind().is_ok())
    }

    /// Where both have a name, the file's endpoint holds.
    pub fn add_stored(&mut self, mut stored: Vec<EndpointSettings>) {
        let in_file: HashSet<String> = self.names().into_iter().collect();
        stored.retain(|table| !in_file.contains(&full_name(table)));
        self.stored = stored;
    }

    /// What a `file:` secret's path is relative to.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn build(&self, secrets: Secrets) -> Result<Vec<Arc<Endpoint>>> {
        ensure!(
            self.may_be_empty || self.path != PathBuf::new(),
            "no settings: name a file with --config or SHIPONCE_CONFIG. `shiponce init` writes one"
        );
        let file = self.path.display();
        ensure!(
            self.may_be_empty || !self.in_file.is_empty(),
            "{file} has no [[endpoint]]"
        );
        let mut endpoints = Vec::new();
        for (number, table) in (1..).zip(&self.in_file) {
            table
                .kind()
                .with_context(|| format!("{file}, endpoint number {number}"))?;
            endpoints.push(self.build_from_file(table, secrets)?);
        }
        distinct::check(&endpoints).with_context(|| file.to_string())?;
        for table in &self.stored {
            endpoints.push(secrets.build(table.clone())?);
        }
        Ok(endpoints)
    }

    /// Builds one endpoint again with its API's keys, so that another's missing key does not stop a command.
    pub fn with_api_keys(&self, endpoint: &Endpoint) -> Result<Arc<Endpoint>> {
        let is_it = |table: &&EndpointSettings| full_name(table) == endpoint.to_string();
        if let Some(table) = self.in_file.iter().find(is_it) {
            return self.build_from_file(table, Secrets::Api);
        }
        let table = self.stored.iter().find(is_it).context("no such endpoint")?;
        Ok(Secrets::Api.build(table.clone())?)
    }

    fn build_from_file(
        &self,
        written: &EndpointSettings,
        wanted: Secrets,
    ) -> Result<Arc<Endpoint>> {
        let mut table = written.clone();
        let to_look_up = match wanted {
            Secrets::Webhooks => table.webhook_secrets_mut(),
            Secrets::Api => table.api_secrets_mut(),
            Secrets::None => Vec::new(),
        };
        let built = secrets::look_up_named(to_look_up, self.folder())
            .and_then(|()| Ok(wanted.build(table)?));
        built.with_context(|| format!("{}, endpoint {}", self.path.display(), full_name(written)))
    }
}

fn full_name(table: &EndpointSettings) -> String {
    format!("{}/{}", table.tenant, table.name_or_default())
}
