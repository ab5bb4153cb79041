//! A folder per gateway.
//!
//! In each, `settings` takes the gateway's part of the endpoint's table, `verify` checks and makes
//! signatures, `read` says what a body means, and `sample` writes test bodies. The folder's
//! `mod.rs` joins them into an [`Adapter`].

mod cashfree;
mod payu;
mod razorpay;
mod standard;
mod stripe;
mod vyapar;

use shiponce_domain::UnknownWord;
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

pub use self::stripe::EVERY_ACCOUNT;
use crate::{EndpointSettings, SettingError, adapter::Adapter, secrets::Secret};

/// A wire format: the value of the `gateway` setting.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray
)]
#[strum(serialize_all = "lowercase", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum GatewayKind {
    Razorpay,
    Stripe,
    PayU,
    Cashfree,
    Vyapar,
    Standard,
}

pub(crate) fn build(
    kind: GatewayKind,
    table: &EndpointSettings,
    secret: Secret,
) -> Result<Box<dyn Adapter>, SettingError> {
    Ok(match kind {
        GatewayKind::Razorpay => Box::new(razorpay::Razorpay::new(table, secret)?),
        GatewayKind::Stripe => Box::new(stripe::Stripe::new(table, secret)?),
        GatewayKind::PayU => Box::new(payu::PayU::new(table, secret)?),
        GatewayKind::Cashfree => Box::new(cashfree::Cashfree::new(table, secret)?),
        GatewayKind::Vyapar => Box::new(vyapar::Vyapar::new(table, secret)?),
        GatewayKind::Standard => Box::new(standard::Standard::new(table, secret)?),
    })
}

/// The values that the `gateway` setting can take.
pub fn names() -> impl Iterator<Item = &'static str> {
    GatewayKind::VARIANTS.iter().map(|kind| kind.into_str())
}
