//! An endpoint's table as a row, and back.
//!
//! The secrets that verify webhooks and the keys of the read API are sealed apart, so a process opens
//! only what it uses. Each is bound to the endpoint's name and to its other settings: a ciphertext that
//! is moved to another row does not open, and neither does one whose `api.url` was edited in the table.

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use shiponce_domain::Time;
use shiponce_gateways::{EndpointSettings, WebhookSecret};

use super::{Row, Vault, VaultError};
use crate::Secrets;

#[derive(Serialize, Deserialize)]
struct WebhookPart {
    secrets: Vec<(String, Option<Time>)>,
    url_token: Option<String>,
    certificate: Option<String>,
    /// With its query.
    forward_to: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct ApiPart {
    key: Option<String>,
    secret: Option<String>,
}

fn exposed(secret: &SecretString) -> String {
    secret.expose_secret().to_owned()
}

fn context(part: &str, row: &Row) -> String {
    format!(
        "{part} {}/{} {}",
        row.tenant,
        row.name,
        row.settings.as_deref().unwrap_or_default()
    )
}

pub fn seal(vault: &Vault, table: &EndpointSettings) -> Result<Row, VaultError> {
    let mut row = Row {
        tenant: table.tenant.to_string(),
        name: table.name_or_default().to_owned(),
        settings: Some(table.public().to_string()),
        ..Row::default()
    };
    let webhooks = WebhookPart {
        secrets: table
            .secrets
            .iter()
            .map(|secret| (exposed(&secret.value), secret.expires_at))
            .collect(),
        url_token: table.url_token.as_ref().map(exposed),
        certificate: table.certificate.as_ref().map(exposed),
        forward_to: table.forward_to.clone(),
    };
    row.sealed_secrets = Some(vault.seal(&context("webhooks", &row), json(&webhooks))?);
    if let Some(api) = &table.api {
        let keys = ApiPart {
            key: api.key.as_ref().map(exposed),
            secret: api.secret.as_ref().map(exposed),
        };
        row.sealed_api = Some(vault.seal(&context("api", &row), json(&keys))?);
    }
    Ok(row)
}

fn json(part: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(part).expect("it holds only text and times")
}

/// The webhooks' secrets are always opened, and the API's keys only for `Secrets::Api`. The error quotes no secret.
pub fn open(vault: &Vault, row: &Row, secrets: Secrets) -> Result<EndpointSettings, String> {
    let webhooks: WebhookPart = open_part(
        vault,
        &context("webhooks", row),
        row.sealed_secrets.as_deref(),
    )?;
    let mut table = serde_json::from_str(row.settings.as_deref().unwrap_or_default())
        .and_then(EndpointSettings::from_public)
        .map_err(|error| format!("this version cannot read its settings: {error}"))?;
    let secret = |(value, expires_at): (String, _)| WebhookSecret {
        value: value.into(),
        expires_at,
    };
    table.secrets = webhooks.secrets.into_iter().map(secret).collect();
    table.url_token = webhooks.url_token.map(SecretString::from);
    table.certificate = webhooks.certificate.map(SecretString::from);
    table.forward_to = webhooks.forward_to;
    if secrets == Secrets::Api
        && let Some(api) = &mut table.api
    {
        let part: ApiPart = open_part(vault, &context("api", row), row.sealed_api.as_deref())?;
        api.key = part.key.map(SecretString::from);
        api.secret = part.secret.map(SecretString::from);
    }
    Ok(table)
}

fn open_part<T: DeserializeOwned>(
    vault: &Vault,
    context: &str,
    sealed: Option<&[u8]>,
) -> Result<T, String> {
    let text = vault
        .open(context, sealed.unwrap_or_default())
        .map_err(|error| error.to_string())?;
    serde_json::from_slice(text.expose_secret())
        .map_err(|_| "this version cannot read its secrets".to_owned())
}
