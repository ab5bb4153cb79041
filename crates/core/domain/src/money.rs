//! Exact money in ISO 4217 minor units. No amount ever passes through a float.

use std::{fmt, str::FromStr};

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use sqlx::{Decode, Postgres, error::BoxDynError, postgres::PgValueRef};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum MoneyError {
    #[error("is not a number of at most 15 digits")]
    NotANumber,
    #[error("is negative")]
    Negative,
    #[error("is not a whole number of minor units")]
    Fractional,
    #[error("is not a three-letter currency code")]
    NotACurrency,
    #[error("is in {0}, which has no minor unit in ISO 4217")]
    NoMinorUnit(Currency),
}

/// A three-letter code in capitals. Unknown codes are allowed, so that they can mismatch.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Currency(String);

impl Currency {
    pub fn inr() -> Self {
        Self("INR".to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// How many decimals the major unit has.
    pub fn exponent(&self) -> Result<u32, MoneyError> {
        let exponent =
            iso_currency::Currency::from_code(&self.0).and_then(|known| known.exponent());
        exponent
            .map(u32::from)
            .ok_or_else(|| MoneyError::NoMinorUnit(self.clone()))
    }
}

impl TryFrom<String> for Currency {
    type Error = MoneyError;

    fn try_from(code: String) -> Result<Self, MoneyError> {
        code.parse()
    }
}

impl Decode<'_, Postgres> for Currency {
    fn decode(value: PgValueRef<'_>) -> Result<Self, BoxDynError> {
        Ok(<String as Decode<Postgres>>::decode(value)?.try_into()?)
    }
}

impl FromStr for Currency {
    type Err = MoneyError;

    fn from_str(code: &str) -> Result<Self, MoneyError> {
        let fits = code.len() == 3 && code.bytes().all(|b| b.is_ascii_alphabetic());
        fits.then(|| Self(code.to_ascii_uppercase()))
            .ok_or(MoneyError::NotACurrency)
    }
}

impl fmt::Display for Currency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A count of minor units that every JSON reader holds exactly.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize
)]
#[serde(try_from = "i64")]
pub struct Minor(i64);

impl Minor {
    pub const ZERO: Self = Self(0);
    const MAX: i64 = 999_999_999_999_999;

    /// Reads decimal text and multiplies it by ten to the power of `shift`.
    pub fn parse(text: &str, shift: i32) -> Result<Self, MoneyError> {
        let (digits, power) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let power: i8 = power.parse().map_err(|_| MoneyError::NotANumber)?;
        // `Decimal` would read "1_0" as ten.
        if digits.contains('_') {
            return Err(MoneyError::NotANumber);
        }
        let number = Decimal::from_str_exact(digits)
            .map_err(|_| MoneyError::NotANumber)?
            .normalize();
        let power = i64::from(power) + i64::from(shift) - i64::from(number.scale());
        let factor = u32::try_from(power.abs())
            .ok()
            .and_then(|power| 10_i128.checked_pow(power));
        let factor = factor.ok_or(MoneyError::NotANumber)?;
        let units = number.mantissa();
        let minor = match power {
            0.. => units.checked_mul(factor),
            _ if units % factor == 0 => Some(units / factor),
            _ => return Err(MoneyError::Fractional),
        };
        minor
            .and_then(|minor| i64::try_from(minor).ok())
            .ok_or(MoneyError::NotANumber)?
            .try_into()
    }

    /// Saturates, so that no run of refunds can make an order unreadable.
    pub(crate) fn plus(self, other: Self) -> Self {
        Self((self.0 + other.0).min(Self::MAX))
    }

    /// Never below zero.
    pub fn less(self, other: Self) -> Self {
        Self((self.0 - other.0).max(0))
    }

    /// The same share of this as `part` is of `whole`, to the nearest unit.
    pub(crate) fn share(self, part: Self, whole: Self) -> Self {
        if whole == Self::ZERO {
            return Self::ZERO;
        }
        let whole = i128::from(whole.0);
        let share = (i128::from(self.0) * i128::from(part.0) + whole / 2) / whole;
        Self(i64::try_from(share).unwrap_or(Self::MAX).min(Self::MAX))
    }

    pub const fn get(self) -> i64 {
        self.0
    }
}

impl Decode<'_, Postgres> for Minor {
    fn decode(value: PgValueRef<'_>) -> Result<Self, BoxDynError> {
        Ok(<i64 as Decode<Postgres>>::decode(value)?.try_into()?)
    }
}

impl TryFrom<i64> for Minor {
    type Error = MoneyError;

    fn try_from(minor: i64) -> Result<Self, MoneyError> {
        match minor {
            ..0 => Err(MoneyError::Negative),
            0..=Self::MAX => Ok(Self(minor)),
            _ => Err(MoneyError::NotANumber),
        }
    }
}

impl std::iter::Sum for Minor {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Self::plus)
    }
}

/// An amount in its currency. It has no order, because amounts in two currencies have none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Money {
    pub currency: Currency,
    pub minor: Minor,
}

impl Money {
    /// Reads an amount in major units, such as `159.2` rupees.
    pub fn parse_major(text: &str, currency: Currency) -> Result<Self, MoneyError> {
        Ok(Self {
            minor: Minor::parse(text, currency.exponent()?.cast_signed())?,
            currency,
        })
    }

    /// The amount in major units, such as `159.20`.
    pub fn major(&self) -> String {
        Decimal::new(self.minor.0, self.currency.exponent().unwrap_or(0)).to_string()
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.major(), self.currency)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minor(text: &str, currency: &str) -> Result<i64, MoneyError> {
        Money::parse_major(text, currency.parse()?).map(|money| money.minor.get())
    }

    #[test]
    fn major_units_convert_exactly() {
        for (text, paise) in [
            ("159.2", 15920),
            ("599.80", 59980),
            ("10", 1000),
            ("10.0", 1000),
            ("1.100", 110),
            ("1.5e2", 15000),
        ] {
            assert_eq!(minor(text, "INR"), Ok(paise), "{text}");
        }
        assert_eq!(minor("500", "jpy"), Ok(500));
        assert_eq!(minor("1.234", "KWD"), Ok(1234));
    }

    #[test]
    fn inexact_amounts_name_their_fault() {
        assert_eq!(minor("10.005", "INR"), Err(MoneyError::Fractional));
        assert_eq!(minor("0.5", "JPY"), Err(MoneyError::Fractional));
        assert_eq!(minor("-1", "INR"), Err(MoneyError::Negative));
        for text in [&"9".repeat(30), "1e100", "1_0", "", "NaN", "1,000"] {
            assert_eq!(minor(text, "INR"), Err(MoneyError::NotANumber), "{text}");
        }
    }
}
