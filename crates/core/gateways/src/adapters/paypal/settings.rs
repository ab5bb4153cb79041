//! PayPal's part of an endpoint's table, with the defaults filled in. Its secret is the webhook's id.

use ring::rsa::KeyPair;
use secrecy::ExposeSecret;

use crate::{
    Certificate, EndpointSettings, SettingError, certificate::pem_block, secrets::Secret,
    settings::DEFAULT_TOLERANCE_SECONDS,
};

pub(super) struct Settings {
    pub webhook_id: Secret,
    pub tolerance_seconds: u32,
    pub livemode: bool,
    /// With one, nothing is fetched.
    pub pinned: Option<Certificate>,
    /// The pinned certificate's private key, where the shop has made the pair for its own tests.
    pub test_key: Option<KeyPair>,
    pub reads_invoices: bool,
}

impl Settings {
    pub fn new(table: &EndpointSettings, webhook_id: Secret) -> Result<Self, SettingError> {
        if table.reference_key.is_some() {
            return Err(SettingError::new(
                "reference_key",
                "does not apply to paypal, whose reference is `custom_id` or `invoice_id`",
            ));
        }
        let pem = table.certificate.as_ref().filter(|_| !table.is_blind);
        let pem = pem.map(|pem| pem.expose_secret().as_bytes());
        let no_certificate = || {
            SettingError::new(
                "certificate",
                "must be a certificate in PEM, such as \"file:paypal.pem\"",
            )
        };
        Ok(Self {
            webhook_id,
            tolerance_seconds: table.tolerance_seconds.unwrap_or(DEFAULT_TOLERANCE_SECONDS),
            livemode: table.livemode_or_default(),
            pinned: pem
                .map(|pem| Certificate::from_pem(pem).ok_or_else(no_certificate))
                .transpose()?,
            test_key: pem.and_then(|pem| KeyPair::from_pkcs8(&pem_block(pem, "PRIVATE KEY")?).ok()),
            reads_invoices: table.invoices_or_default(),
        })
    }

    /// The hosts of its mode. The first is the one that PayPal's own links name.
    pub fn hosts(&self) -> [&'static str; 2] {
        hosts(self.livemode)
    }
}

pub(super) fn hosts(livemode: bool) -> [&'static str; 2] {
    if livemode {
        ["api.paypal.com", "api-m.paypal.com"]
    } else {
        ["api.sandbox.paypal.com", "api-m.sandbox.paypal.com"]
    }
}
