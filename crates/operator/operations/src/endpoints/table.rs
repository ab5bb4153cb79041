//! Reading an endpoint's keys from JSON.
//!
//! No secret is ever returned, so what was shown can be put back as it is: a secret that is named by its
//! fingerprint, a `url_token` or a `certificate` of `"hidden"`, a `forward_to` without its query and an `api` with no keys
//! all keep what is stored.

use secrecy::ExposeSecret;
use serde_json::{Value, json};
use serde_path_to_error::Segment;
use shiponce_gateways::EndpointSettings;

use super::key::EndpointKey;
use crate::{OperationError, Result, redact};

/// Every receiver keeps every endpoint in memory, and tries each secret on a request.
const MAX_BYTES: usize = 16 << 10;
const MAX_SECRETS: usize = 10;

pub(super) fn invalid(problem: impl ToString) -> OperationError {
    OperationError::Invalid(problem.to_string())
}

pub(super) fn read(
    endpoint_key: &EndpointKey,
    mut keys: Value,
    before: Option<&EndpointSettings>,
) -> Result<EndpointSettings> {
    if keys.to_string().len() > MAX_BYTES {
        return Err(invalid("an endpoint's settings must be under 16 KiB"));
    }
    let members = keys
        .as_object_mut()
        .ok_or_else(|| invalid("an endpoint must be a JSON object"))?;
    members.remove("source");
    for (key, own) in [
        ("tenant", endpoint_key.tenant.as_str()),
        ("name", endpoint_key.name.as_str()),
    ] {
        if members.entry(key).or_insert_with(|| own.into()) != own {
            return Err(invalid(format!("`{key}` must be left out, or be {own:?}")));
        }
    }
    let mut keeps_secret = false;
    if let Some(Value::Array(secrets)) = members.get_mut("secrets") {
        if secrets.len() > MAX_SECRETS {
            return Err(invalid("`secrets` may list at most ten"));
        }
        for secret in secrets {
            keeps_secret |= secret.get("fingerprint").is_some();
            keep_secret(secret, before)?;
        }
    }
    let mut table = parse(keys)?;
    if table
        .url_token
        .as_ref()
        .is_some_and(|token| token.expose_secret() == "hidden")
    {
        let kept = before.and_then(|before| before.url_token.clone());
        table.url_token = Some(kept.ok_or_else(|| invalid("there is no `url_token` to keep"))?);
    }
    if table
        .certificate
        .as_ref()
        .is_some_and(|pem| pem.expose_secret() == "hidden")
    {
        table.certificate = before.and_then(|before| before.certificate.clone());
    }
    if let Some(old) = before.and_then(|before| before.forward_to.as_ref())
        && table.forward_to.as_deref() == old.split(['?', '#']).next()
    {
        table.forward_to = Some(old.clone());
    }
    // A platform's key or secret serves all of its accounts, so none is kept for another.
    if before.is_some_and(|before| before.account != table.account) {
        return if keeps_secret {
            Err(invalid("a new `account` needs its `secrets` written out"))
        } else {
            Ok(table)
        };
    }
    // A key does not follow a change of the address, where it could be read.
    if let Some(api) = &mut table.api
        && let Some(old) = before.and_then(|before| before.api.as_ref())
        && api.key.is_none()
        && api.secret.is_none()
        && api.url == old.url
    {
        api.key.clone_from(&old.key);
        api.secret.clone_from(&old.secret);
    }
    Ok(table)
}

/// An error names the key, and never a value.
fn parse(keys: Value) -> Result<EndpointSettings> {
    let table: EndpointSettings = serde_path_to_error::deserialize(keys).map_err(|error| {
        let problem = redact::parse_error(error.inner());
        match error.path().iter().next() {
            Some(Segment::Map { key }) if redact::is_name(key) => {
                invalid(format!("`{key}`: {problem}"))
            }
            Some(_) | None => invalid(problem),
        }
    })?;
    for (key, value) in table.public().as_object().into_iter().flatten() {
        if redact::holds_secret(&value.to_string()) {
            return Err(invalid(format!("`{key}` {}", redact::MISPLACED_SECRET)));
        }
    }
    Ok(table)
}

fn keep_secret(item: &mut Value, before: Option<&EndpointSettings>) -> Result<()> {
    let Some(fingerprint) = item.get("fingerprint") else {
        return Ok(());
    };
    let mut stored = before.into_iter().flat_map(|before| &before.secrets);
    let kept = stored
        .find(|secret| *fingerprint == secret.mark().fingerprint)
        .ok_or_else(|| invalid("`secrets` names a fingerprint that no stored secret has"))?;
    let expires_at = item
        .get("expires_at")
        .cloned()
        .unwrap_or_else(|| json!(kept.expires_at));
    *item = json!({ "value": kept.value.expose_secret(), "expires_at": expires_at });
    Ok(())
}

/// Whether shiponce would call an address that it did not call before.
pub(super) fn names_new_url(table: &EndpointSettings, before: Option<&EndpointSettings>) -> bool {
    let urls = |table: &EndpointSettings| {
        [
            table.forward_to.clone(),
            table.api.as_ref().and_then(|api| api.url.clone()),
        ]
    };
    let old = before.map(urls).unwrap_or_default();
    urls(table)
        .iter()
        .zip(&old)
        .any(|(new, old)| new.is_some() && new != old)
}
