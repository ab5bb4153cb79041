//! A Standard Webhooks sender's part of an endpoint's table, with its secret decoded into a key.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

use crate::{EndpointSettings, SettingError, secrets::Secret, settings::DEFAULT_TOLERANCE_SECONDS};

pub(super) struct Settings {
    pub secret: Secret,
    pub tolerance_seconds: u32,
    pub reads_invoices: bool,
}

impl Settings {
    pub fn new(table: &EndpointSettings, secret: Secret) -> Result<Self, SettingError> {
        let Some(secret) = secret.decoded(decode) else {
            return Err(SettingError::new(
                "secrets",
                "must each be whsec_ and a key in base64",
            ));
        };
        Ok(Self {
            secret,
            reads_invoices: table.invoices_or_default(),
            tolerance_seconds: table.tolerance_seconds.unwrap_or(DEFAULT_TOLERANCE_SECONDS),
        })
    }
}

/// Unlike Stripe's, which has the same prefix, this secret is base64.
fn decode(secret: &[u8]) -> Option<Vec<u8>> {
    let text = str::from_utf8(secret).ok()?;
    let encoded = text.trim_start_matches("whsec_").trim_end_matches('=');
    let key = BASE64_STANDARD_NO_PAD.decode(encoded).ok()?;
    if key.is_empty() { None } else { Some(key) }
}
