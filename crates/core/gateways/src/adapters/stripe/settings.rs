//! Stripe's part of an endpoint's table, with the defaults filled in.

use crate::{
    AmountBasis, EndpointSettings, SettingError, secrets::Secret,
    settings::DEFAULT_TOLERANCE_SECONDS,
};

pub(super) const EVERY_ACCOUNT: &str = "*";

pub(super) struct Settings {
    pub secret: Secret,
    pub tolerance_seconds: u32,
    /// The key of `metadata` that holds the shop's reference.
    pub reference_key: String,
    pub amount_basis: AmountBasis,
    pub livemode: bool,
    /// A connected account, or one of an organisation's. With `None`, the endpoint takes the shop's
    /// own events, and with [`EVERY_ACCOUNT`] anybody's.
    pub account: Option<String>,
    pub reads_invoices: bool,
}

impl Settings {
    pub fn new(table: &EndpointSettings, secret: Secret) -> Result<Self, SettingError> {
        Ok(Self {
            secret,
            tolerance_seconds: table.tolerance_seconds.unwrap_or(DEFAULT_TOLERANCE_SECONDS),
            reference_key: table.reference_key_or_default().to_owned(),
            amount_basis: table.amount_basis_or_default(),
            livemode: table.livemode_or_default(),
            account: table.account.clone(),
            reads_invoices: table.invoices_or_default(),
        })
    }
}
