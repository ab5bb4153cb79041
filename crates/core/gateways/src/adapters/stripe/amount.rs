//! Stripe's amounts. They are in ISO 4217's minor units, except in three currencies, where the
//! decimal point is shifted on the way in and back on the way out.

use shiponce_domain::{Currency, Money};

use crate::{Unreadable, fields::Field};

pub(super) fn from_wire(amount: Field, currency: Field) -> Result<Money, Unreadable> {
    let currency = currency.currency()?;
    Ok(Money {
        minor: amount.scaled(shift(&currency))?,
        currency,
    })
}

pub(super) fn to_wire(amount: &Money) -> i64 {
    let shift = shift(&amount.currency);
    let factor = 10_i64.pow(shift.unsigned_abs());
    if shift >= 0 {
        amount.minor.get() / factor
    } else {
        amount.minor.get() * factor
    }
}

/// The power of ten from Stripe's unit to ISO 4217's minor unit.
fn shift(currency: &Currency) -> i32 {
    match currency.as_str() {
        "ISK" | "UGX" => -2,
        "MGA" => 2,
        _ => 0,
    }
}
