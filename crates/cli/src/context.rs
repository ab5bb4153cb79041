//! What every command may draw on: the common flags and the environment.
//!
//! Nothing is read until a command asks for it, so each command needs only the variables that it uses.

use std::{path::PathBuf, sync::OnceLock};

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use shiponce_broker::BrokerUrls;
use shiponce_endpoints::{
    file::{EndpointTables, Loaded, Reloading},
    stored::{self, KEY_VARIABLE, Vault},
};
use shiponce_operations::endpoints::Endpoints;
use shiponce_postgres::Database;
use tokio::sync::watch;
use url::Url;

use crate::settings::Settings;

const CONNECTIONS: usize = 4;
pub const DEFAULT_SETTINGS: &str = "shiponce.toml";

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub struct Context {
    /// The settings file [default: ./shiponce.toml, if there is one]
    #[arg(
        long,
        global = true,
        env = "SHIPONCE_CONFIG",
        hide_env_values = true,
        value_name = "FILE"
    )]
    config: Option<String>,
    /// How to write the log. RUST_LOG sets how much
    #[arg(
        long,
        global = true,
        env = "SHIPONCE_LOG_FORMAT",
        hide_env_values = true,
        default_value = "text",
        value_name = "FORMAT"
    )]
    pub log_format: LogFormat,
    #[arg(skip)]
    database: OnceLock<Database>,
    /// `[alerts] notify`, as the reloading settings last had it.
    #[arg(skip)]
    notify_url: watch::Sender<Option<Url>>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// A variable that must be set, and not to blanks.
pub fn required_variable(name: &str, example: &str) -> Result<String> {
    let value = std::env::var(name).unwrap_or_default();
    let value = value.trim();
    ensure!(!value.is_empty(), "{name} is not set; set it to {example}");
    Ok(value.to_owned())
}

pub fn is_set(variable: &str) -> bool {
    required_variable(variable, "").is_ok()
}

impl Context {
    pub fn settings_path(&self) -> Option<PathBuf> {
        match self.config.as_deref() {
            Some("") => None,
            Some(path) => Some(path.into()),
            None => Some(PathBuf::from(DEFAULT_SETTINGS)).filter(|path| path.is_file()),
        }
    }

    /// With no file, the defaults.
    pub fn settings(&self) -> Result<Settings> {
        Settings::read(self.settings_path(), self.vault()?.has_key())
    }

    /// The part of the settings that `take` picks, for a process that follows their changes.
    pub fn reloading_settings<T: Send + Sync + 'static>(
        &self,
        take: fn(Settings) -> Result<T>,
    ) -> Result<Reloading<T>> {
        let path = self.settings_path();
        let has_key = self.vault()?.has_key();
        let notify_url = self.notify_url.clone();
        Reloading::read(path.clone().unwrap_or_default(), move |watch_file| {
            let settings = Settings::read(path.clone(), has_key)?;
            settings.secret_files().for_each(watch_file);
            let url = settings.notify_url()?;
            let names = settings.endpoints.names();
            let value = take(settings)?;
            notify_url.send_replace(url);
            Ok(Loaded { names, value })
        })
    }

    pub fn notify_url(&self) -> watch::Receiver<Option<Url>> {
        self.notify_url.subscribe()
    }

    /// The file's endpoints, and those in the database if there is a key to open them with.
    pub async fn all_endpoints(&self) -> Result<EndpointTables> {
        let mut tables = self.settings()?.endpoints;
        let vault = self.vault()?;
        if vault.has_key() {
            tables.add_stored(stored::read_all(self.database()?, &vault).await?);
        }
        Ok(tables)
    }

    pub fn vault(&self) -> Result<Vault> {
        Ok(Vault::new(
            &std::env::var(KEY_VARIABLE).unwrap_or_default(),
        )?)
    }

    /// What the `endpoints` commands and routes work with.
    pub fn endpoints(&self, in_file: watch::Receiver<Vec<String>>) -> Result<Endpoints> {
        Ok(Endpoints {
            vault: self.vault()?,
            in_file,
        })
    }

    pub fn database(&self) -> Result<&Database> {
        self.database_for("shiponce", CONNECTIONS)
    }

    pub fn database_for(&self, application: &str, connections: usize) -> Result<&Database> {
        if let Some(database) = self.database.get() {
            return Ok(database);
        }
        let url = required_variable("DATABASE_URL", "postgres://user:password@host/database")?;
        let database = Database::new(&url, application, connections).context("DATABASE_URL")?;
        Ok(self.database.get_or_init(|| database))
    }

    /// A mistake in the settings is told first, since mending it needs no server.
    pub fn database_of_service(&self, application: &str, connections: usize) -> Result<&Database> {
        self.settings()?;
        self.database_for(application, connections)
    }

    pub fn broker_urls(&self) -> Result<BrokerUrls> {
        required_variable("AMQP_URL", "amqp://user:password@host")?
            .parse()
            .context("AMQP_URL")
    }

    /// `None` if `AMQP_URL` is not set.
    pub fn optional_broker_urls(&self) -> Result<Option<BrokerUrls>> {
        is_set("AMQP_URL").then(|| self.broker_urls()).transpose()
    }

    pub async fn close(&self) {
        if let Some(database) = self.database.get() {
            database.close().await;
        }
    }
}
