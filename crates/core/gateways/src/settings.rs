//! One `[[endpoint]]` table of the settings file, as it is written.
//!
//! The table is flat and has every gateway's settings, so that the parser can name the line of a
//! mistake. It is checked once, by `Endpoint::new`. What all gateways share is checked here; each
//! gateway's `settings` module checks its own part.
//!
//! To add a setting, add a field, and read it from `endpoint.settings` where it is used. If every
//! gateway takes it, name it in `COMMON_SETTINGS`; otherwise its gateway's folder names it.

use http::{HeaderName, Uri};
use secrecy::SecretString;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::{Map, Value};
use shiponce_domain::{Currency, EndpointName, Mode, Tenant};

use crate::{
    AmountBasis, ApiSettings, GatewayKind, WebhookSecret, gateway_names,
    secrets::{self, is_blank},
};

/// How old a signature may be, at the gateways that sign each attempt afresh.
pub(crate) const DEFAULT_TOLERANCE_SECONDS: u32 = 300;
const DEFAULT_REFERENCE_KEY: &str = "order_ref";

#[derive(Debug, thiserror::Error)]
#[error("`{setting}` {problem}")]
pub struct SettingError {
    pub setting: String,
    pub problem: String,
}

impl SettingError {
    pub fn new(setting: &str, problem: impl Into<String>) -> Self {
        Self {
            setting: setting.to_owned(),
            problem: problem.into(),
        }
    }
}

/// The settings that every gateway takes.
const COMMON_SETTINGS: [&str; 10] = [
    "tenant",
    "gateway",
    "name",
    "api",
    "reference_key",
    "amount_basis",
    "relay_events",
    "mode",
    "forward_to",
    "shared_account",
];

/// A secret, and the name of the setting that holds it.
pub type NamedSecret<'a> = (&'static str, &'a mut SecretString);

/// The settings are serialised without their secrets.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct EndpointSettings {
    #[serde(default)]
    pub tenant: Tenant,
    /// Still text, so that a command that builds no endpoint runs whatever it says.
    gateway: String,
    name: Option<EndpointName>,
    #[serde(deserialize_with = "secrets::list", skip_serializing)]
    pub secrets: Vec<WebhookSecret>,
    pub api: Option<ApiSettings>,
    pub reference_key: Option<String>,
    amount_basis: Option<AmountBasis>,
    #[serde(default)]
    pub(crate) relay_events: Vec<String>,
    mode: Option<Mode>,
    pub forward_to: Option<String>,
    /// Others take payments on the same account, so one that names no order is no cause for alarm.
    #[serde(default)]
    pub shared_account: bool,
    pub(crate) tolerance_seconds: Option<u32>,
    livemode: Option<bool>,
    pub account: Option<String>,
    invoices: Option<bool>,
    pub merchant_key: Option<String>,
    pub currency: Option<Currency>,
    #[serde(default, deserialize_with = "token", serialize_with = "hidden")]
    pub url_token: Option<SecretString>,
    /// PEM text. It is kept as a secret is, because it may hold its private key too.
    #[serde(default, deserialize_with = "pem", serialize_with = "hidden")]
    pub certificate: Option<SecretString>,
    pub(crate) client_version: Option<u32>,
    pub(crate) signature_header: Option<String>,
    pub(crate) timestamp_header: Option<String>,
    /// What verifies a webhook has not been looked up, or has been replaced.
    #[serde(skip)]
    pub(crate) is_blind: bool,
}

/// Writes only that a secret is set.
fn hidden<S: Serializer>(secret: &Option<SecretString>, output: S) -> Result<S::Ok, S::Error> {
    secret.as_ref().map(|_| "hidden").serialize(output)
}

/// Reads `url_token`, whose value serde's usual error would quote.
fn token<'de, D: Deserializer<'de>>(input: D) -> Result<Option<SecretString>, D::Error> {
    Option::deserialize(input).map_err(|_| D::Error::custom("`url_token` must be a string"))
}

fn pem<'de, D: Deserializer<'de>>(input: D) -> Result<Option<SecretString>, D::Error> {
    Option::deserialize(input)
        .map_err(|_| D::Error::custom("`certificate` must be a string, such as \"file:PATH\""))
}

impl EndpointSettings {
    /// An endpoint with no `name` is called after its gateway.
    pub fn name_or_default(&self) -> &str {
        match &self.name {
            Some(name) => name.as_str(),
            None => &self.gateway,
        }
    }

    /// The keys that are set, without any secret.
    pub fn public(&self) -> Value {
        let mut table = serde_json::to_value(self).expect("it holds only text, numbers and lists");
        // A query may hold a token.
        table["forward_to"] = self
            .forward_to
            .as_ref()
            .and_then(|url| url.split(['?', '#']).next())
            .into();
        drop_nulls(&mut table);
        table
    }

    /// The reverse of `public`, with no secrets.
    pub fn from_public(mut table: Value) -> serde_json::Result<Self> {
        if let Some(table) = table.as_object_mut() {
            table.insert("secrets".to_owned(), Value::Array(Vec::new()));
        }
        serde_json::from_value(table)
    }

    /// The secrets that verify a webhook.
    pub fn webhook_secrets_mut(&mut self) -> Vec<NamedSecret<'_>> {
        let secrets = self.secrets.iter_mut();
        let secrets = secrets.map(|secret| ("secrets", &mut secret.value));
        let token = self.url_token.as_mut().map(|token| ("url_token", token));
        let certificate = self.certificate.as_mut().map(|pem| ("certificate", pem));
        secrets.chain(token).chain(certificate).collect()
    }

    /// The secrets that the gateway's read API takes. At some gateways the first of `secrets` is one.
    pub fn api_secrets_mut(&mut self) -> Vec<NamedSecret<'_>> {
        let takes_first_secret = self.api_takes_first_secret();
        let Some(api) = &mut self.api else {
            return Vec::new();
        };
        let mut secrets = Vec::new();
        secrets.extend(api.key.as_mut().map(|key| ("api.key", key)));
        secrets.extend(api.secret.as_mut().map(|secret| ("api.secret", secret)));
        if takes_first_secret && let Some(first) = self.secrets.first_mut() {
            secrets.push(("secrets", &mut first.value));
        }
        secrets
    }

    /// Every secret, for webhooks and for the API.
    pub fn all_secrets(&self) -> impl Iterator<Item = &SecretString> {
        let secrets = self.secrets.iter().map(|secret| &secret.value);
        let api = self.api.iter();
        let api_keys = api.flat_map(|api| api.key.iter().chain(&api.secret));
        secrets
            .chain(&self.url_token)
            .chain(&self.certificate)
            .chain(api_keys)
    }

    fn api_takes_first_secret(&self) -> bool {
        let spec = self.kind().ok().and_then(|kind| kind.gateway().api);
        self.api.is_some() && spec.is_some_and(|spec| spec.takes_first_secret)
    }

    /// Puts secrets that nobody knows in place of those that verify a webhook. Its endpoint can then
    /// only read.
    pub fn blinded(mut self) -> Self {
        let random = || SecretString::from(hex::encode(rand::random::<[u8; 16]>()));
        self.secrets = vec![WebhookSecret::lasting(random())];
        self.is_blind = true;
        let takes_token = |kind: GatewayKind| kind.gateway().own_settings.contains(&"url_token");
        if self.url_token.is_some() || self.kind().is_ok_and(takes_token) {
            self.url_token = Some(random());
        }
        self
    }

    /// As [`Self::blinded`], but a secret that the read API takes too is kept.
    pub fn blinded_except_api(self) -> Self {
        if !self.api_takes_first_secret() {
            return self.blinded();
        }
        let secrets = self.secrets.iter().take(1).cloned().collect();
        Self {
            secrets,
            ..self.blinded()
        }
    }

    pub fn mode_or_default(&self) -> Mode {
        self.mode.unwrap_or(Mode::Enforce)
    }

    pub fn livemode_or_default(&self) -> bool {
        self.livemode.unwrap_or(true)
    }

    /// Refuses a setting that shows itself to be of the other mode. It is never quoted.
    pub fn check_mode(
        &self,
        setting: &'static str,
        is_live: Option<bool>,
    ) -> Result<(), SettingError> {
        let problem = match (is_live, self.livemode_or_default()) {
            (Some(false), true) => {
                "is for test mode, and the endpoint is live: use the live one, or set `livemode = false`"
            }
            (Some(true), false) => {
                "is for live mode, and the endpoint has `livemode = false`: use the test one"
            }
            (Some(true), true) | (Some(false), false) | (None, _) => return Ok(()),
        };
        Err(SettingError::new(setting, problem))
    }

    pub fn reference_key_or_default(&self) -> &str {
        let key = self.reference_key.as_deref();
        key.unwrap_or(DEFAULT_REFERENCE_KEY)
    }

    pub(crate) fn amount_basis_or_default(&self) -> AmountBasis {
        self.amount_basis.unwrap_or(AmountBasis::Charged)
    }

    /// An old handler keeps the shop's subscriptions until the shop says otherwise.
    pub(crate) fn invoices_or_default(&self) -> bool {
        self.invoices.unwrap_or(self.forward_to.is_none())
    }

    pub fn kind(&self) -> Result<GatewayKind, SettingError> {
        self.gateway.parse().map_err(|_| {
            let known = gateway_names().collect::<Vec<_>>().join(", ");
            SettingError::new("gateway", format!("is not one of: {known}"))
        })
    }

    /// Refuses the values that are wrong for any gateway.
    pub(crate) fn check_values(&self) -> Result<(), SettingError> {
        if self.secrets.is_empty() || self.secrets.iter().any(|secret| is_blank(&secret.value)) {
            return Err(SettingError::new(
                "secrets",
                "must list at least one secret, and no empty one",
            ));
        }
        if self.url_token.as_ref().is_some_and(is_blank) {
            return Err(SettingError::new("url_token", "is empty"));
        }
        if self.mode == Some(Mode::Dedupe) && self.forward_to.is_none() {
            return Err(SettingError::new("forward_to", "is needed in dedupe mode"));
        }
        if self.tolerance_seconds == Some(0) {
            return Err(SettingError::new("tolerance_seconds", "must be at least 1"));
        }
        check_header_name("signature_header", self.signature_header.as_deref())?;
        check_header_name("timestamp_header", self.timestamp_header.as_deref())
    }

    /// Refuses any other gateway's setting. One that silently did nothing, such as a `url_token`,
    /// would be trusted all the same.
    pub(crate) fn check_all_apply(&self, kind: GatewayKind) -> Result<(), SettingError> {
        if self.api.is_some() && kind.gateway().api.is_none() {
            let problem = format!("does not apply to {kind}, which has no read API");
            return Err(SettingError::new("api", problem));
        }
        let own = kind.gateway().own_settings;
        let public = self.public();
        let given = public.as_object().into_iter().flat_map(Map::keys);
        for setting in given.map(String::as_str) {
            if !COMMON_SETTINGS.contains(&setting) && !own.contains(&setting) {
                let problem = format!("does not apply to {}", self.gateway);
                return Err(SettingError::new(setting, problem));
            }
        }
        Ok(())
    }

    pub(crate) fn old_handler(&self) -> Result<Option<Uri>, SettingError> {
        let Some(url) = &self.forward_to else {
            return Ok(None);
        };
        match url.parse() {
            Ok(uri) if is_http_without_password(&uri) => Ok(Some(uri)),
            _ => Err(SettingError::new(
                "forward_to",
                "must be an http:// or https:// URL with no password",
            )),
        }
    }
}

fn drop_nulls(value: &mut Value) {
    if let Value::Object(table) = value {
        table.retain(|_, value| !value.is_null());
        table.values_mut().for_each(drop_nulls);
    }
}

fn check_header_name(setting: &'static str, name: Option<&str>) -> Result<(), SettingError> {
    if name.is_some_and(|name| HeaderName::try_from(name).is_err()) {
        return Err(SettingError::new(setting, "is not a header name"));
    }
    Ok(())
}

fn is_http_without_password(uri: &Uri) -> bool {
    let Some(authority) = uri.authority() else {
        return false;
    };
    matches!(uri.scheme_str(), Some("http" | "https")) && !authority.as_str().contains('@')
}
