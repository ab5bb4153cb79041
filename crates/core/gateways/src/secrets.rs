//! An endpoint's secrets.
//!
//! There is always at least one. While a secret is being rotated there are several: a request
//! may be signed with any that has not expired, and the first is the one that signs test webhooks.

use secrecy::{ExposeSecret, SecretSlice, SecretString};
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::Value;
use sha2::{Digest, Sha256};
use shiponce_domain::Time;

/// How much of a secret's SHA-256 is shown: enough to tell an endpoint's secrets apart, too few to confirm a guess.
const FINGERPRINT_BYTES: usize = 2;

/// One item of `secrets`: a string, or a table with `value` and `expires_at`.
#[derive(Clone, Debug)]
pub struct WebhookSecret {
    pub value: SecretString,
    pub expires_at: Option<Time>,
}

/// What may be shown of a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SecretMark {
    pub fingerprint: String,
    pub expires_at: Option<Time>,
}

/// The key of one adapter.
pub(crate) struct Secret(SecretSlice<u8>);

impl WebhookSecret {
    pub fn lasting(value: SecretString) -> Self {
        Self {
            value,
            expires_at: None,
        }
    }

    pub fn mark(&self) -> SecretMark {
        let digest = Sha256::digest(self.value.expose_secret());
        SecretMark {
            fingerprint: hex::encode(&digest[..FINGERPRINT_BYTES]),
            expires_at: self.expires_at,
        }
    }

    fn read(item: &Value) -> Option<Self> {
        let Value::Object(table) = item else {
            return Some(Self::lasting(item.as_str()?.into()));
        };
        if table
            .keys()
            .any(|key| key != "value" && key != "expires_at")
        {
            return None;
        }
        let expires_at = match table.get("expires_at") {
            None | Some(Value::Null) => None,
            // TOML hands over a time that has no quotes as a table with one member.
            Some(Value::Object(time)) => Some(time.values().next()?.as_str()?.parse().ok()?),
            Some(time) => Some(time.as_str()?.parse().ok()?),
        };
        Some(Self {
            value: table.get("value")?.as_str()?.into(),
            expires_at,
        })
    }
}

/// Reads `secrets`, whose values serde's usual error would quote.
pub(crate) fn list<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<WebhookSecret>, D::Error> {
    let items = Vec::<Value>::deserialize(input).ok();
    let secrets = items.and_then(|items| items.iter().map(WebhookSecret::read).collect());
    secrets.ok_or_else(|| {
        D::Error::custom(
            "`secrets` must be a list of strings, such as [\"env:NAME\"]; one that expires is \
             { value = \"…\", expires_at = \"2026-01-05T10:00:00Z\" }",
        )
    })
}

impl Secret {
    pub fn new(text: &SecretString) -> Self {
        Self(text.expose_secret().as_bytes().to_vec().into())
    }

    /// The key that this secret encodes, at a gateway whose secrets are not its keys.
    pub fn decoded(&self, decode: fn(&[u8]) -> Option<Vec<u8>>) -> Option<Self> {
        Some(Self(decode(self.key())?.into()))
    }

    pub fn key(&self) -> &[u8] {
        self.0.expose_secret()
    }
}

pub(crate) fn is_blank(secret: &SecretString) -> bool {
    secret.expose_secret().trim().is_empty()
}
