//! An endpoint's settings as the fields of a form, and back. The operation checks the values.

use chrono::{TimeDelta, Utc};
use serde_json::{Map, Value, json};
use shiponce_domain::Time;
use shiponce_operations::{
    OperationError, Result,
    endpoints::{EndpointView, GatewayKind, SecretView},
};

use crate::console::{
    html::{fields::Field, parts::span},
    params::Params,
};

#[derive(Clone, Copy)]
enum Kind {
    Text,
    Number,
    Flag,
    List,
    Word(&'static [&'static str]),
    /// Left empty, it stays as it is.
    Secret,
}

/// A setting's key, its label and its kind. The key of one in `api` begins with `api.`.
type Setting = (&'static str, &'static str, Kind);

/// Each gateway takes only some of these.
const OWN: [Setting; 10] = [
    ("merchant_key", "Merchant key", Kind::Text),
    ("url_token", "The token in the webhook's URL", Kind::Secret),
    ("livemode", "Live, and not test mode", Kind::Flag),
    ("client_version", "The API's client version", Kind::Number),
    ("account", "Account", Kind::Text),
    (
        "currency",
        "Currency, for an event that names none",
        Kind::Text,
    ),
    ("invoices", "Handle subscriptions", Kind::Flag),
    (
        "tolerance_seconds",
        "Oldest signature, in seconds",
        Kind::Number,
    ),
    ("signature_header", "The signature's header", Kind::Text),
    ("timestamp_header", "The timestamp's header", Kind::Text),
];

const COMMON: [Setting; 6] = [
    (
        "reference_key",
        "Where a payment holds the order's reference",
        Kind::Text,
    ),
    (
        "amount_basis",
        "The amount to compare with the price",
        Kind::Word(&["charged", "list"]),
    ),
    (
        "shared_account",
        "Others take payments on this account too",
        Kind::Flag,
    ),
    (
        "relay_events",
        "Events to pass on, with commas between",
        Kind::List,
    ),
    ("forward_to", "The old handler's URL", Kind::Text),
    ("mode", "Mode", Kind::Word(&["shadow", "dedupe", "enforce"])),
];

const API: [Setting; 5] = [
    ("api.key", "API key", Kind::Secret),
    (
        "api.secret",
        "API secret, if the gateway has one",
        Kind::Secret,
    ),
    ("api.every", "Reconcile every, such as 5m", Kind::Text),
    (
        "api.max_per_minute",
        "Most API requests in a minute",
        Kind::Number,
    ),
    (
        "api.url",
        "The API's address, if not the gateway's own",
        Kind::Text,
    ),
];

const YES_OR_NO: [(&str, &str); 3] = [("", "the default"), ("true", "yes"), ("false", "no")];

/// What may become of a secret that is there. An expired one has only the first two.
const SECRET_CHANGES: [&str; 4] = ["keep", "drop now", "expire in a day", "expire in a week"];

const WITHOUT_SECRET: [(&str, &str); 2] = [
    ("", "Refuse the change"),
    (
        "yes",
        "Save it: once the last has expired, every webhook gets 401",
    ),
];

fn settings(gateway: GatewayKind) -> impl Iterator<Item = Setting> {
    let own = OWN
        .into_iter()
        .filter(move |(key, ..)| gateway.gateway().own_settings.contains(key));
    own.chain(COMMON)
}

/// `stored` is absent for a new endpoint.
pub(super) fn fields(gateway: GatewayKind, stored: Option<&EndpointView>) -> Vec<Field> {
    let values = stored.map_or(Value::Null, |view| view.settings.clone().into());
    let mut fields = Vec::new();
    match stored {
        None => fields.push(Field::secret("secret", gateway.gateway().secret_is).required()),
        Some(view) => {
            fields.push(
                Field::secret("secret", "A new secret, if any").hinted(gateway.gateway().secret_is),
            );
            fields.extend(view.secrets.iter().map(secret_field));
            fields.push(Field::choice(
                "without_secret",
                "If every secret is then due to expire",
                &WITHOUT_SECRET,
            ));
        }
    }
    fields.extend(settings(gateway).map(|setting| field(setting, &values, stored.is_some())));
    if gateway.gateway().api.is_some() {
        let is_on = values.get("api").is_some();
        let choices = [("", "no, unless a key is given below"), ("yes", "yes")];
        fields.push(
            Field::choice("api", "Reconcile through the gateway's API", &choices)
                .starting_at(is_on.then_some("yes")),
        );
        fields.extend(API.map(|setting| field(setting, &values, is_on)));
    }
    fields
}

fn secret_field(secret: &SecretView) -> Field {
    let now = Utc::now();
    let is_expired = secret.expires_at.is_some_and(|at| at <= now);
    let matched = secret
        .last_matched_at
        .map_or("It has never matched.".to_owned(), |at| {
            format!("It last matched {} ago.", span((now - at).num_seconds()))
        });
    let end = match secret.expires_at {
        Some(_) if is_expired => " It has expired.".to_owned(),
        Some(at) => format!(" It expires in {}.", span((at - now).num_seconds())),
        None => String::new(),
    };
    let changes = &SECRET_CHANGES[..if is_expired { 2 } else { 4 }];
    let name = &secret.fingerprint;
    Field::word(
        &format!("secret_{name}"),
        &format!("The secret {name}"),
        None,
        changes,
    )
    .hinted(matched + &end)
}

fn field((key, label, kind): Setting, values: &Value, may_be_stored: bool) -> Field {
    let text = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    let value = values
        .pointer(&format!("/{}", key.replace('.', "/")))
        .map(|value| match value {
            Value::Array(items) => Vec::from_iter(items.iter().map(text)).join(", "),
            other => text(other),
        });
    match kind {
        Kind::Text | Kind::Number | Kind::List => {
            Field::text(key, label).starting_at(value).hinted(key)
        }
        Kind::Flag => Field::choice(key, label, &YES_OR_NO)
            .starting_at(value)
            .hinted(key),
        Kind::Word(words) => Field::word(key, label, Some("the default"), words)
            .starting_at(value)
            .hinted(key),
        Kind::Secret if may_be_stored => {
            Field::secret(key, label).hinted(format!("{key}; leave it empty to keep it"))
        }
        Kind::Secret => Field::secret(key, label).hinted(key),
    }
}

/// The keys to put. Any that has no field stays as it is stored.
pub(super) fn read(
    gateway: GatewayKind,
    stored: Option<&EndpointView>,
    entered: &Params,
) -> Result<Map<String, Value>> {
    let mut keys = stored.map(|view| view.settings.clone()).unwrap_or_default();
    keys.insert("gateway".to_owned(), gateway.into_str().into());
    keys.insert(
        "secrets".to_owned(),
        secrets(stored.map_or(&[], |view| &view.secrets), entered)?.into(),
    );
    for setting in settings(gateway) {
        set(&mut keys, setting, entered)?;
    }
    keys.remove("api");
    if ["api", "api.key", "api.secret"]
        .iter()
        .any(|name| entered.typed(name).is_some())
    {
        let mut api = Map::new();
        for setting in API {
            set(&mut api, setting, entered)?;
        }
        keys.insert("api".to_owned(), api.into());
    }
    Ok(keys)
}

fn set(table: &mut Map<String, Value>, (name, _, kind): Setting, entered: &Params) -> Result<()> {
    let key = name.trim_start_matches("api.");
    let Some(text) = entered.typed(name) else {
        if !matches!(kind, Kind::Secret) {
            table.remove(key);
        }
        return Ok(());
    };
    let value = match kind {
        Kind::Text | Kind::Word(_) | Kind::Secret => text.into(),
        Kind::Number => entered.number(name)?.into(),
        Kind::Flag => (text == "true").into(),
        Kind::List => text
            .split([',', ' '])
            .filter(|item| !item.is_empty())
            .collect(),
    };
    table.insert(key.to_owned(), value);
    Ok(())
}

fn secrets(stored: &[SecretView], entered: &Params) -> Result<Vec<Value>> {
    let forever = Time::MAX_UTC;
    let end_of = |secret: &SecretView| secret.expires_at.unwrap_or(forever);
    let mut secrets = Vec::new();
    let mut last_end = None;
    for secret in stored {
        let limit = match entered.typed(&format!("secret_{}", secret.fingerprint)) {
            Some("drop now") => continue,
            Some("expire in a day") => Utc::now() + TimeDelta::days(1),
            Some("expire in a week") => Utc::now() + TimeDelta::weeks(1),
            Some(_) | None => forever,
        };
        // No choice lengthens a secret's life, so none revives one that has expired.
        let end = end_of(secret).min(limit);
        last_end = last_end.max(Some(end));
        secrets.push(json!({ "fingerprint": secret.fingerprint, "expires_at": (end < forever).then_some(end) }));
    }
    match entered.typed("secret") {
        Some(new) => secrets.push(new.into()),
        None if last_end < stored.iter().map(end_of).max()
            && entered.typed("without_secret").is_none() =>
        {
            return Err(OperationError::Invalid(
                "this would leave the endpoint without a lasting secret, and its webhooks would get 401; \
                 give a new secret, or choose below to save it all the same"
                    .to_owned(),
            ));
        }
        None => {}
    }
    Ok(secrets)
}
