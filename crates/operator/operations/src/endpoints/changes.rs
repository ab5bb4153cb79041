//! What a new version of an endpoint changes, for the record of actions.

use std::collections::{BTreeMap, BTreeSet};

use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use shiponce_gateways::EndpointSettings;
use shiponce_postgres::audit::Change;

pub(super) fn between(before: Option<&EndpointSettings>, after: &EndpointSettings) -> Vec<Change> {
    let (old, new) = (before.map(shown).unwrap_or_default(), shown(after));
    let names: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    let changed = names
        .into_iter()
        .filter(|name| old.get(*name) != new.get(*name));
    let mut changes: Vec<Change> = changed
        .map(|name| Change::new(name, old.get(name).cloned(), new.get(name).cloned()))
        .collect();
    for ((name, old), (_, new)) in before.into_iter().flat_map(hidden).zip(hidden(after)) {
        if let Some((old, new)) = old.zip(new)
            && old.expose_secret() != new.expose_secret()
        {
            changes.push(Change::new(name, "hidden", "replaced"));
        }
    }
    changes
}

/// Each setting that is set, and each secret by its fingerprint.
fn shown(settings: &EndpointSettings) -> BTreeMap<String, Value> {
    let public = settings.public();
    let mut shown: BTreeMap<_, _> = public.as_object().cloned().into_iter().flatten().collect();
    shown.retain(|name, value| {
        let is_default = value.as_array().is_some_and(Vec::is_empty)
            || (name == "shared_account" && *value == false);
        !is_default && name != "tenant" && name != "name"
    });
    for mark in settings.secrets.iter().map(|secret| secret.mark()) {
        let life = mark.expires_at.map_or("lasting".to_owned(), |at| {
            at.format("until %Y-%m-%d %H:%M UTC").to_string()
        });
        shown.insert(format!("secret {}", mark.fingerprint), life.into());
    }
    shown
}

fn hidden(settings: &EndpointSettings) -> [(&'static str, Option<&SecretString>); 4] {
    let api = settings.api.as_ref();
    [
        ("url_token", settings.url_token.as_ref()),
        ("certificate", settings.certificate.as_ref()),
        ("api.key", api.and_then(|api| api.key.as_ref())),
        ("api.secret", api.and_then(|api| api.secret.as_ref())),
    ]
}
