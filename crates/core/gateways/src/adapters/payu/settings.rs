//! PayU's part of an endpoint's table, with the defaults filled in. Its secret is a salt.

use secrecy::SecretString;
use shiponce_domain::Currency;

use crate::{EndpointSettings, SettingError, secrets::Secret};

const HASHED_UDFS: [&str; 5] = ["udf1", "udf2", "udf3", "udf4", "udf5"];

pub(super) struct Settings {
    pub secret: Secret,
    pub merchant_key: String,
    /// PayU's bodies name none.
    pub currency: Currency,
    pub url_token: SecretString,
    pub reference_field: ReferenceField,
}

/// Where the shop puts its reference.
pub(super) enum ReferenceField {
    Txnid,
    Udf(String),
}

impl Settings {
    pub fn new(table: &EndpointSettings, secret: Secret) -> Result<Self, SettingError> {
        Ok(Self {
            secret,
            merchant_key: merchant_key(table)?,
            currency: table.currency.clone().unwrap_or_else(Currency::inr),
            url_token: url_token(table)?,
            reference_field: reference_field(table)?,
        })
    }
}

fn merchant_key(table: &EndpointSettings) -> Result<String, SettingError> {
    match &table.merchant_key {
        Some(key) if !key.trim().is_empty() => Ok(key.clone()),
        _ => Err(SettingError::new("merchant_key", "is required for payu")),
    }
}

fn url_token(table: &EndpointSettings) -> Result<SecretString, SettingError> {
    let problem = "is required for payu, whose hash does not cover whether a payment was captured. \
        Make a token with `openssl rand -hex 24`. In PayU's dashboard, add `?token=` and the token to \
        each webhook's URL, but not to `surl` or `furl`. Then set `url_token` to it";
    let token = table.url_token.clone();
    token.ok_or_else(|| SettingError::new("url_token", problem))
}

fn reference_field(table: &EndpointSettings) -> Result<ReferenceField, SettingError> {
    match table.reference_key.as_deref() {
        None => Ok(ReferenceField::Txnid),
        Some(udf) if HASHED_UDFS.contains(&udf) => Ok(ReferenceField::Udf(udf.to_owned())),
        Some(_) => Err(SettingError::new(
            "reference_key",
            "must be udf1 to udf5, the ones that PayU hashes",
        )),
    }
}
