//! An endpoint's keys.
//!
//! There is always at least one. While a secret is being rotated there are several: a request
//! may be signed with any of them, and the first is the one that signs test webhooks.

use secrecy::{ExposeSecret, SecretSlice, SecretString};

use crate::SettingError;

pub(crate) struct Secrets {
    first: SecretSlice<u8>,
    others: Vec<SecretSlice<u8>>,
}

impl Secrets {
    pub fn new(texts: &[SecretString]) -> Result<Self, SettingError> {
        let key = |text: &SecretString| SecretSlice::from(text.expose_secret().as_bytes().to_vec());
        match texts {
            [first, others @ ..] if !texts.iter().any(is_blank) => Ok(Self {
                first: key(first),
                others: others.iter().map(key).collect(),
            }),
            _ => Err(SettingError::new(
                "secrets",
                "must list at least one secret, and no empty one",
            )),
        }
    }

    /// For a gateway whose secrets encode its keys. `None` if any one cannot be decoded.
    pub fn decoded(&self, decode: fn(&[u8]) -> Option<Vec<u8>>) -> Option<Self> {
        let key = |secret: &SecretSlice<u8>| decode(secret.expose_secret()).map(SecretSlice::from);
        Some(Self {
            first: key(&self.first)?,
            others: self.others.iter().map(key).collect::<Option<_>>()?,
        })
    }

    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        std::iter::once(&self.first)
            .chain(&self.others)
            .map(ExposeSecret::expose_secret)
    }

    pub fn signing_key(&self) -> &[u8] {
        self.first.expose_secret()
    }
}

pub(crate) fn is_blank(secret: &SecretString) -> bool {
    secret.expose_secret().trim().is_empty()
}
