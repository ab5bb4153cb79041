//! A module per gateway.

mod cashfree;
mod payu;
mod razorpay;
mod standard;
mod stripe;
mod vyapar;

use crate::adapter::Adapter;

const ALL: &[&dyn Adapter] = &[
    &razorpay::Razorpay,
    &stripe::Stripe,
    &payu::PayU,
    &cashfree::Cashfree,
    &vyapar::Vyapar,
    &standard::Standard,
];

pub(crate) const STANDARD: &str = "standard";

pub(crate) fn find(name: &str) -> Option<&'static dyn Adapter> {
    ALL.iter().copied().find(|adapter| adapter.name() == name)
}

/// The values that the `gateway` setting can take.
pub fn names() -> impl Iterator<Item = &'static str> {
    ALL.iter().map(|adapter| adapter.name())
}
