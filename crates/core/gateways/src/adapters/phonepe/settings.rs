//! PhonePe's part of an endpoint's table, with the defaults filled in.

use crate::{EndpointSettings, SettingError, secrets::Secret};

pub(super) struct Settings {
    /// `username:password`
    pub secret: Secret,
    /// The key of `metaInfo` that holds the shop's reference, where that is not `merchantOrderId`.
    pub reference_key: Option<String>,
}

impl Settings {
    pub fn new(table: &EndpointSettings, secret: Secret) -> Result<Self, SettingError> {
        if !secret.key().contains(&b':') && !table.is_blind {
            return Err(SettingError::new(
                "secrets",
                "must each be the webhook's username and password, as username:password",
            ));
        }
        if table
            .reference_key
            .as_ref()
            .is_some_and(|key| !key.starts_with("udf"))
        {
            return Err(SettingError::new(
                "reference_key",
                "must be a key of `metaInfo`, such as udf1",
            ));
        }
        Ok(Self {
            secret,
            reference_key: table.reference_key.clone(),
        })
    }
}
