//! One `[[endpoint]]` table of the settings file.

use http::{HeaderName, Uri};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer, de::Error};
use shiponce_domain::{Currency, Mode, Money, Name, words};

use crate::adapter::Adapter;

#[derive(Debug, thiserror::Error)]
#[error("`{setting}` {problem}")]
pub struct SettingError {
    pub setting: &'static str,
    pub problem: String,
}

impl SettingError {
    pub(crate) fn new(setting: &'static str, problem: impl Into<String>) -> Self {
        Self {
            setting,
            problem: problem.into(),
        }
    }
}

words! {
    AmountBasis {
        Charged = "charged",
        List = "list",
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EndpointSettings {
    #[serde(default = "Name::default_tenant")]
    pub tenant: Name,
    pub gateway: String,
    pub name: Option<Name>,
    #[serde(deserialize_with = "secret_list")]
    pub secrets: Vec<SecretString>,
    pub reference_key: Option<String>,
    pub amount_basis: Option<AmountBasis>,
    #[serde(default)]
    pub relay_events: Vec<String>,
    pub mode: Option<Mode>,
    pub forward_to: Option<String>,
    pub tolerance_seconds: Option<u32>,
    pub livemode: Option<bool>,
    pub account: Option<String>,
    pub merchant_key: Option<String>,
    pub currency: Option<Currency>,
    pub url_token: Option<SecretString>,
    pub signature_header: Option<String>,
    pub timestamp_header: Option<String>,
}

/// The usual error would quote the value, which is the secret.
fn secret_list<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<SecretString>, D::Error> {
    let texts = Vec::<String>::deserialize(input);
    let texts = texts.map_err(|_| {
        D::Error::custom("`secrets` must be a list of strings, such as [\"env:NAME\"]")
    })?;
    Ok(texts.into_iter().map(SecretString::from).collect())
}

impl EndpointSettings {
    pub(crate) fn reference_key(&self) -> &str {
        self.reference_key.as_deref().unwrap_or("order_ref")
    }

    pub(crate) fn currency(&self) -> Currency {
        self.currency.clone().unwrap_or_else(Currency::inr)
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.secrets
            .iter()
            .map(|secret| secret.expose_secret().as_bytes())
    }

    pub(crate) fn signing_key(&self) -> &[u8] {
        self.keys().next().unwrap_or_default()
    }

    /// The figure of a report that says only what the buyer paid.
    pub(crate) fn figure_of_charge(&self, charged: &Money) -> Option<Money> {
        (self.amount_basis != Some(AmountBasis::List)).then(|| charged.clone())
    }

    pub(crate) fn check(&self, adapter: &dyn Adapter) -> Result<(), SettingError> {
        let is_blank = |secret: &SecretString| secret.expose_secret().trim().is_empty();
        if self.secrets.is_empty() || self.secrets.iter().any(is_blank) {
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
        for (setting, name) in [
            ("signature_header", &self.signature_header),
            ("timestamp_header", &self.timestamp_header),
        ] {
            if name
                .as_ref()
                .is_some_and(|name| HeaderName::try_from(name).is_err())
            {
                return Err(SettingError::new(setting, "is not a header name"));
            }
        }
        // A setting that silently did nothing, such as a `url_token`, would be trusted all the same.
        match self
            .gateway_settings()
            .find(|setting| !adapter.own_settings().contains(setting))
        {
            Some(setting) => Err(SettingError::new(
                setting,
                format!("does not apply to {}", adapter.name()),
            )),
            None => adapter.check(self),
        }
    }

    fn gateway_settings(&self) -> impl Iterator<Item = &'static str> {
        [
            ("tolerance_seconds", self.tolerance_seconds.is_some()),
            ("livemode", self.livemode.is_some()),
            ("account", self.account.is_some()),
            ("merchant_key", self.merchant_key.is_some()),
            ("currency", self.currency.is_some()),
            ("url_token", self.url_token.is_some()),
            ("signature_header", self.signature_header.is_some()),
            ("timestamp_header", self.timestamp_header.is_some()),
        ]
        .into_iter()
        .filter_map(|(setting, is_set)| is_set.then_some(setting))
    }

    pub(crate) fn old_handler(&self) -> Result<Option<Uri>, SettingError> {
        let is_plain = |uri: &Uri| {
            matches!(uri.scheme_str(), Some("http" | "https"))
                && uri
                    .authority()
                    .is_some_and(|authority| !authority.as_str().contains('@'))
        };
        let invalid = || {
            SettingError::new(
                "forward_to",
                "must be an http:// or https:// URL with no password",
            )
        };
        self.forward_to
            .as_ref()
            .map(|url| url.parse().ok().filter(is_plain).ok_or_else(invalid))
            .transpose()
    }
}
