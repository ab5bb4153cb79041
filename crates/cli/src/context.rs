//! What every command may draw on: the common flags and the environment.
//!
//! Nothing is read until a command asks for it, so each command needs only the variables that it uses.

use std::{path::PathBuf, sync::OnceLock};

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use shiponce_broker::BrokerUrls;
use shiponce_endpoints::{Entry, KEY_VARIABLE, Keys, Vault, open, read_all};
use shiponce_operations::endpoints::Endpoints;
use shiponce_postgres::Database;
use shiponce_reconciler::Access;
use tokio::sync::watch;

use crate::{settings::Settings, telemetry::LogFormat};

const CONNECTIONS: usize = 4;

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub struct Context {
    /// The settings file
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
}

/// A variable that must be set, and not to blanks.
pub fn required_variable(name: &str, example: &str) -> Result<String> {
    let value = std::env::var(name).unwrap_or_default();
    let value = value.trim();
    ensure!(!value.is_empty(), "{name} is not set; set it to {example}");
    Ok(value.to_owned())
}

impl Context {
    pub fn settings_path(&self) -> Option<PathBuf> {
        self.config
            .as_deref()
            .filter(|path| !path.is_empty())
            .map(PathBuf::from)
    }

    /// With no file named, the defaults.
    pub fn settings(&self) -> Result<Settings> {
        let mut settings = self
            .settings_path()
            .map(Settings::read)
            .transpose()?
            .unwrap_or_default();
        settings.may_be_empty = self.vault()?.has_key();
        Ok(settings)
    }

    /// With the endpoints in the database too, if there is a key to open them with.
    pub async fn settings_with_stored(&self) -> Result<Settings> {
        let settings = self.settings()?;
        let vault = self.vault()?;
        if !vault.has_key() {
            return Ok(settings);
        }
        let stored = read_all(self.database()?, &[], |row| open(&vault, row, Keys::All)).await?;
        let usable = stored.entries.values().filter_map(Entry::usable);
        Ok(settings.with_stored(usable.cloned().collect()))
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
            check_api: |table, kind| Access::new(table, kind).map(drop),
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

    pub fn broker_urls(&self) -> Result<BrokerUrls> {
        required_variable("AMQP_URL", "amqp://user:password@host")?
            .parse()
            .context("AMQP_URL")
    }

    pub async fn close(&self) {
        if let Some(database) = self.database.get() {
            database.close().await;
        }
    }
}
