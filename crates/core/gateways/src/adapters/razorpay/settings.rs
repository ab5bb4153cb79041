//! Razorpay's part of an endpoint's table, with the defaults filled in.

use crate::{AmountBasis, EndpointSettings, SettingError, secrets::Secret};

pub(super) struct Settings {
    pub secret: Secret,
    /// The key of `notes` that holds the shop's reference.
    pub reference_key: String,
    pub amount_basis: AmountBasis,
    pub reads_invoices: bool,
}

impl Settings {
    pub fn new(table: &EndpointSettings, secret: Secret) -> Result<Self, SettingError> {
        Ok(Self {
            secret,
            reference_key: table.reference_key_or_default().to_owned(),
            amount_basis: table.amount_basis_or_default(),
            reads_invoices: table.invoices_or_default(),
        })
    }
}
