//! Paystack's part of an endpoint's table, with the defaults filled in. Its secret is the API's secret key.

use super::api;
use crate::{EndpointSettings, SettingError, secrets::Secret};

pub(super) struct Settings {
    pub secret: Secret,
    pub livemode: bool,
    /// The key of `metadata` that holds the shop's reference.
    pub reference_key: String,
    pub reads_invoices: bool,
}

impl Settings {
    pub fn new(table: &EndpointSettings, secret: Secret) -> Result<Self, SettingError> {
        // With that one, anyone who has seen the checkout could sign.
        if secret.key().starts_with(b"pk_") {
            return Err(SettingError::new(
                "secrets",
                "holds the public key; use the secret one, sk_…",
            ));
        }
        table.check_mode("secrets", api::SPEC.is_live_key(secret.key()))?;
        Ok(Self {
            secret,
            livemode: table.livemode_or_default(),
            reference_key: table.reference_key_or_default().to_owned(),
            reads_invoices: table.invoices_or_default(),
        })
    }
}
