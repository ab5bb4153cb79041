//! What may be shown of an endpoint.

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use serde_json::{Map, Value};
use shiponce_domain::Time;
use shiponce_endpoints::listing;
use shiponce_postgres::Tx;
use utoipa::ToSchema;

use super::key::EndpointKey;
use crate::Result;

/// The endpoint's other settings stand beside these, under their own names.
#[derive(Debug, Serialize, ToSchema)]
pub struct EndpointView {
    pub tenant: String,
    pub name: String,
    /// `file` or `stored`.
    pub source: &'static str,
    pub secrets: Vec<SecretView>,
    #[serde(flatten)]
    #[schema(ignore, value_type = Object)]
    pub settings: Map<String, Value>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct SecretView {
    /// The first four hex digits of its SHA-256.
    pub fingerprint: String,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Option<Time>,
    /// When it last verified a webhook.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_matched_at: Option<Time>,
}

pub(super) async fn read(
    tx: &mut Tx,
    in_files: &HashSet<String>,
    tenant: Option<&str>,
    name: Option<&str>,
) -> Result<Vec<EndpointView>> {
    let mut secrets = HashMap::<String, Vec<SecretView>>::new();
    for row in listing::secrets(tx, tenant, name).await? {
        secrets
            .entry(format!("{}/{}", row.tenant, row.name))
            .or_default()
            .push(SecretView {
                fingerprint: row.fingerprint,
                expires_at: row.expires_at,
                last_matched_at: row.last_matched_at,
            });
    }
    let mut views = Vec::new();
    for row in listing::listed(tx, tenant, name).await? {
        let full_name = format!("{}/{}", row.tenant, row.name);
        let (source, settings) = match row.stored_settings {
            _ if in_files.contains(&full_name) => ("file", row.settings),
            Some(stored) => ("stored", Some(stored)),
            None => continue,
        };
        let mut settings = if let Some(Value::Object(settings)) = settings {
            settings
        } else {
            Map::new()
        };
        settings.retain(|key, _| key != "tenant" && key != "name");
        views.push(EndpointView {
            tenant: row.tenant,
            name: row.name,
            source,
            secrets: secrets.remove(&full_name).unwrap_or_default(),
            settings,
        });
    }
    Ok(views)
}

pub(super) async fn one(
    tx: &mut Tx,
    in_files: &HashSet<String>,
    endpoint_key: &EndpointKey,
) -> Result<EndpointView> {
    let mut found = read(
        tx,
        in_files,
        Some(endpoint_key.tenant.as_str()),
        Some(endpoint_key.name.as_str()),
    )
    .await?;
    found.pop().ok_or_else(|| endpoint_key.missing())
}
