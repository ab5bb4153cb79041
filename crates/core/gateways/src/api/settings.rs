//! An endpoint's `api` table, as it is written. Only the reconciler looks up its keys.

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use crate::SettingError;

#[derive(Clone, Debug, Serialize)]
pub struct ApiSettings {
    #[serde(skip)]
    pub key: Option<SecretString>,
    #[serde(skip)]
    pub secret: Option<SecretString>,
    #[serde(serialize_with = "origin_only")]
    pub url: Option<String>,
    pub every: Option<String>,
    pub max_per_minute: Option<u32>,
}

/// Only a reconciler refuses a URL that has more than an origin, and the rest may hold a key.
fn origin_only<S: Serializer>(url: &Option<String>, output: S) -> Result<S::Ok, S::Error> {
    let is_origin = |url: &str| {
        url.split_once("://")
            .is_some_and(|(_, rest)| !rest.trim_end_matches('/').contains(['@', '/', '?', '#']))
    };
    url.as_deref()
        .map(|url| if is_origin(url) { url } else { "hidden" })
        .serialize(output)
}

/// A value of the wrong type. The usual error would quote it, and it may be a key.
#[derive(Deserialize)]
#[serde(untagged)]
enum Checked<T> {
    Right(T),
    Wrong(serde::de::IgnoredAny),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    key: Option<String>,
    secret: Option<String>,
    url: Option<String>,
    every: Option<String>,
    max_per_minute: Option<u32>,
}

impl<'de> Deserialize<'de> for ApiSettings {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let Checked::<Table>::Right(table) = Checked::deserialize(input)? else {
            return Err(D::Error::custom(
                "`api` must be a table with only `key`, `secret`, `url` and `every`, which are \
                 strings, and `max_per_minute`, a number",
            ));
        };
        Ok(Self {
            key: table.key.map(SecretString::from),
            secret: table.secret.map(SecretString::from),
            url: table.url,
            every: table.every,
            max_per_minute: table.max_per_minute,
        })
    }
}

/// What a read API takes as proof of whose account is asked about.
#[derive(Clone)]
pub(crate) struct Credentials {
    /// `None` where the secret alone names the account.
    pub key: Option<SecretString>,
    pub secret: SecretString,
}

impl Credentials {
    pub fn key_and_secret(api: &ApiSettings) -> Result<Self, SettingError> {
        Ok(Self {
            key: Some(Self::required("api.key", api.key.as_ref())?),
            secret: Self::required("api.secret", api.secret.as_ref())?,
        })
    }

    /// Trims a key, and refuses one that is missing or cannot go in a header.
    pub fn required(
        setting: &'static str,
        value: Option<&SecretString>,
    ) -> Result<SecretString, SettingError> {
        let text = value.map_or("", |value| value.expose_secret().trim());
        if text.is_empty() {
            return Err(SettingError::new(setting, "is required"));
        }
        if !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(SettingError::new(
                setting,
                "holds a space, or a character that no key has",
            ));
        }
        Ok(text.into())
    }
}
