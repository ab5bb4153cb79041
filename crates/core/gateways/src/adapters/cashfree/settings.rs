//! Cashfree's part of an endpoint's table, with the defaults filled in.

use super::api;
use crate::{EndpointSettings, SettingError, secrets::Secret};

pub(super) struct Settings {
    pub secret: Secret,
    /// With `None`, a signature of any age is accepted.
    pub tolerance_seconds: Option<u32>,
    /// The key of `order_tags` that holds the shop's reference.
    pub reference_key: String,
}

impl Settings {
    pub fn new(table: &EndpointSettings, secret: Secret) -> Result<Self, SettingError> {
        // Webhooks are signed with the API's secret.
        table.check_mode("secrets", api::SPEC.is_live_key(secret.key()))?;
        Ok(Self {
            secret,
            tolerance_seconds: table.tolerance_seconds,
            reference_key: table.reference_key_or_default().to_owned(),
        })
    }
}
