//! Putting, showing and removing the endpoints that are kept in the database.
//!
//! A change is listed in `shiponce.endpoints` by its own transaction, and the listing outlives a removal.
//! So a receipt can always be read again by the settings that it came under.

mod changes;
mod key;
pub mod modes;
mod table;
mod view;

use std::{collections::HashSet, sync::Arc};

use serde::Serialize;
use serde_json::Value;
use shiponce_endpoints::{
    Secrets, listing, processes,
    stored::{self, Row, Vault, open, seal},
};
pub use shiponce_gateways::GatewayKind;
use shiponce_gateways::{Endpoint, api::Access};
use shiponce_postgres::{Database, Limits, Tx, audit};
use tokio::sync::watch;

use self::table::invalid;
pub use self::{
    key::EndpointKey,
    view::{EndpointView, SecretView},
};
use crate::{Actor, OperationError, Result, Rights};

const REKEYED_AT_ONCE: i64 = 200;

pub struct Endpoints {
    pub vault: Vault,
    /// Each `tenant/name` in this process's settings file.
    pub in_file: watch::Receiver<Vec<String>>,
}

#[derive(Debug, Default, Serialize)]
pub struct Rekeyed {
    pub rekeyed: u64,
    /// No key opens these.
    pub unusable: Vec<String>,
}

fn conflict(problem: impl ToString) -> OperationError {
    OperationError::Conflict(problem.to_string())
}

impl Endpoints {
    pub async fn list(
        &self,
        database: &Database,
        tenant: Option<&str>,
    ) -> Result<Vec<EndpointView>> {
        let mut tx = database.begin(Limits::PATIENT).await?;
        let in_files = self.in_files(&mut tx).await?;
        let views = view::read(&mut tx, &in_files, tenant, None).await?;
        tx.commit().await?;
        Ok(views)
    }

    pub async fn show(
        &self,
        database: &Database,
        endpoint_key: &EndpointKey,
    ) -> Result<EndpointView> {
        let mut tx = database.begin(Limits::PATIENT).await?;
        let in_files = self.in_files(&mut tx).await?;
        let view = view::one(&mut tx, &in_files, endpoint_key).await?;
        tx.commit().await?;
        Ok(view)
    }

    /// `keys` are those of an `[[endpoint]]`. They replace all that it had.
    pub async fn put(
        &self,
        database: &Database,
        endpoint_key: &EndpointKey,
        keys: Value,
        rights: &Rights,
        actor: &Actor,
    ) -> Result<EndpointView> {
        let mut tx = database.begin(Limits::PATIENT).await?;
        stored::lock(&mut tx).await?;
        let in_files = self.in_files(&mut tx).await?;
        if in_files.contains(&endpoint_key.to_string()) {
            return Err(belongs_to_file(endpoint_key));
        }
        let row = stored::get(
            &mut tx,
            endpoint_key.tenant.as_str(),
            endpoint_key.name.as_str(),
        )
        .await?;
        let before = row.and_then(|row| open(&self.vault, &row, Secrets::Api).ok());
        let table = table::read(endpoint_key, keys, before.as_ref())?;
        if rights.tenant.is_some() && table::names_new_url(&table, before.as_ref()) {
            return Err(OperationError::Forbidden(
                "only a token with no tenant may set `forward_to` or `api.url`".to_owned(),
            ));
        }
        let endpoint = Endpoint::new(table.clone()).map_err(invalid)?;
        Access::of(&endpoint).map_err(invalid)?;
        check_id_space(&mut tx, &endpoint).await?;

        stored::put(&mut tx, &seal(&self.vault, &table).map_err(conflict)?).await?;
        listing::put(&mut tx, &[Arc::new(endpoint)]).await?;
        if table.api.is_none() {
            forget_reconciling(
                &mut tx,
                endpoint_key.tenant.as_str(),
                endpoint_key.name.as_str(),
            )
            .await?;
        }
        let changes = changes::between(before.as_ref(), &table);
        audit::record_changes(
            &mut tx,
            actor,
            "endpoints.put",
            Some(&endpoint_key.tenant),
            &endpoint_key.to_string(),
            &changes,
        )
        .await?;
        let view = view::one(&mut tx, &in_files, endpoint_key).await?;
        tx.commit().await?;
        Ok(view)
    }

    /// Returns it as it was.
    pub async fn delete(
        &self,
        database: &Database,
        endpoint_key: &EndpointKey,
        actor: &Actor,
    ) -> Result<EndpointView> {
        let tenant = endpoint_key.tenant.as_str();
        let name = endpoint_key.name.as_str();
        let mut tx = database.begin(Limits::PATIENT).await?;
        stored::lock(&mut tx).await?;
        let in_files = self.in_files(&mut tx).await?;
        let is_in_file = in_files.contains(&endpoint_key.to_string());
        if stored::get(&mut tx, tenant, name).await?.is_none() {
            return Err(if is_in_file {
                belongs_to_file(endpoint_key)
            } else {
                endpoint_key.missing()
            });
        }
        let view = view::one(&mut tx, &in_files, endpoint_key).await?;
        let removed = Row {
            tenant: tenant.to_owned(),
            name: name.to_owned(),
            ..Row::default()
        };
        stored::put(&mut tx, &removed).await?;
        // Where a file has taken its name over, these are the file's now.
        if !is_in_file {
            listing::forget(&mut tx, tenant, name).await?;
            forget_reconciling(&mut tx, tenant, name).await?;
        }
        audit::record(
            &mut tx,
            actor,
            "endpoints.delete",
            Some(&endpoint_key.tenant),
            &endpoint_key.to_string(),
        )
        .await?;
        tx.commit().await?;
        Ok(view)
    }

    /// Seals every endpoint's secrets again, under the first key.
    pub async fn rekey(&self, database: &Database, actor: &Actor) -> Result<Rekeyed> {
        let mut done = Rekeyed::default();
        let last_version = stored::latest_version(database).await?;
        let mut past = 0;
        while past < last_version {
            let mut tx = database.begin(Limits::PATIENT).await?;
            stored::lock(&mut tx).await?;
            let found = stored::changed_since(&mut tx, past, REKEYED_AT_ONCE).await?;
            past = found.last().map_or(last_version, |row| row.version);
            for row in found
                .iter()
                .filter(|row| row.version <= last_version && row.settings.is_some())
            {
                let Ok(table) = open(&self.vault, row, Secrets::Api) else {
                    done.unusable.push(format!("{}/{}", row.tenant, row.name));
                    continue;
                };
                stored::put(&mut tx, &seal(&self.vault, &table).map_err(conflict)?).await?;
                done.rekeyed += 1;
            }
            if past >= last_version {
                audit::record(
                    &mut tx,
                    actor,
                    "endpoints.rekey",
                    None,
                    &format!("{} endpoints", done.rekeyed),
                )
                .await?;
            }
            tx.commit().await?;
        }
        Ok(done)
    }

    async fn in_files(&self, tx: &mut Tx) -> Result<HashSet<String>> {
        let mut names = HashSet::from_iter(processes::file_endpoints(tx).await?);
        names.extend(self.in_file.borrow().iter().cloned());
        Ok(names)
    }
}

fn belongs_to_file(endpoint_key: &EndpointKey) -> OperationError {
    conflict(format!(
        "{endpoint_key} is in a settings file, and can be changed only there"
    ))
}

/// A name keeps its wire format, by which its receipts are read. And a `standard` sender's name is its id space.
async fn check_id_space(tx: &mut Tx, endpoint: &Endpoint) -> Result<()> {
    for other in listing::sharing_ids(
        tx,
        endpoint.tenant.as_str(),
        endpoint.name.as_str(),
        endpoint.gateway.as_str(),
    )
    .await?
    {
        if other.format != endpoint.format() {
            return Err(conflict(format!(
                "{}/{} is or was a {} endpoint, and the two would share their ids; choose another name",
                endpoint.tenant, other.name, other.format
            )));
        }
    }
    Ok(())
}

/// Stops the reconcilers asking an endpoint's gateway. Returns whether they had been.
pub async fn forget_reconciling(tx: &mut Tx, tenant: &str, endpoint: &str) -> Result<bool> {
    let forgotten = sqlx::query!(
        "with questions as (delete from shiponce.questions where tenant = $1 and endpoint = $2),
              items as (delete from shiponce.set_aside_items where tenant = $1 and endpoint = $2)
         delete from shiponce.reconciliations where tenant = $1 and endpoint = $2",
        tenant,
        endpoint
    );
    Ok(forgotten.execute(tx).await?.rows_affected() > 0)
}
