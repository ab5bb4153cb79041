//! VyaparGateway's part of an endpoint's table, with the defaults filled in.

use shiponce_domain::Currency;

use crate::{EndpointSettings, SettingError, secrets::Secret, settings::DEFAULT_TOLERANCE_SECONDS};

const DEFAULT_SIGNATURE_HEADER: &str = "x-vyapargateway-signature";
const DEFAULT_TIMESTAMP_HEADER: &str = "x-vyapargateway-timestamp";

pub(super) struct Settings {
    pub secret: Secret,
    pub tolerance_seconds: u32,
    /// The currency of an event that names none.
    pub currency: Currency,
    pub signature_header: String,
    pub timestamp_header: String,
}

impl Settings {
    pub fn new(table: &EndpointSettings, secret: Secret) -> Result<Self, SettingError> {
        let signature = table.signature_header.as_deref();
        let timestamp = table.timestamp_header.as_deref();
        Ok(Self {
            secret,
            tolerance_seconds: table.tolerance_seconds.unwrap_or(DEFAULT_TOLERANCE_SECONDS),
            currency: table.currency.clone().unwrap_or_else(Currency::inr),
            signature_header: signature.unwrap_or(DEFAULT_SIGNATURE_HEADER).to_owned(),
            timestamp_header: timestamp.unwrap_or(DEFAULT_TIMESTAMP_HEADER).to_owned(),
        })
    }
}
