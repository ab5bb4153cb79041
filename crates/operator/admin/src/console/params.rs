//! The named values of an address or a form. An empty one counts as absent, as a browser means it.

use std::{collections::BTreeMap, fmt::Display, str::FromStr};

use chrono::{NaiveDate, NaiveDateTime, NaiveTime};
use shiponce_domain::{Currency, Money, Time};
use shiponce_operations::{OperationError, Paging, Result};

use super::html::links::href;

#[derive(Clone, Debug, Default)]
pub(super) struct Params(BTreeMap<String, String>);

fn invalid(problem: String) -> OperationError {
    OperationError::Invalid(problem)
}

fn spoken(name: &str) -> String {
    name.replace('_', " ")
}

impl Params {
    pub fn read(encoded: &[u8]) -> Result<Self> {
        let mut params = Self::default();
        for (name, value) in form_urlencoded::parse(encoded) {
            if value.contains('\0') {
                return Err(invalid(format!(
                    "the {} holds a NUL character",
                    spoken(&name)
                )));
            }
            params = params.with(&name, &value);
        }
        Ok(params)
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        if value.is_empty() {
            self.0.remove(name);
        } else {
            self.0.insert(name.to_owned(), value.to_owned());
        }
        self
    }

    pub fn without(self, name: &str) -> Self {
        self.with(name, "")
    }

    /// What a link to another page keeps of this one.
    pub fn only_tenant(&self) -> Self {
        Self::default().with("tenant", self.typed("tenant").unwrap_or_default())
    }

    pub fn pairs(&self) -> Vec<(&str, &str)> {
        self.0
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
            .collect()
    }

    pub fn href(&self, path: &str) -> String {
        href(path, &self.pairs())
    }

    /// A value exactly as it came, because an id may begin or end with a space.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// A value that a person typed or pasted, without the spaces around it.
    pub fn typed(&self, name: &str) -> Option<&str> {
        self.text(name)
            .map(str::trim)
            .filter(|text| !text.is_empty())
    }

    pub fn required<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T> {
        parse(name, self.text(name))?.ok_or_else(|| missing(name))
    }

    pub fn optional<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        parse(name, self.typed(name))
    }

    /// A name or a word that has no capitals, however it was typed.
    pub fn word<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        parse(name, self.typed(name).map(str::to_lowercase).as_deref())
    }

    /// An amount as people write it, such as `499`, `1,499.00` or `₹ 1,00,000`.
    pub fn money(&self, name: &str, currency: Currency) -> Result<Money> {
        let text: String = self.filled(name)?;
        let refusal = |cause: &dyn Display| {
            invalid(format!("the amount {text:?} cannot be used: it {cause}"))
        };
        let number = text.to_uppercase().replace(currency.as_str(), "");
        let number = without_grouping(
            number
                .trim()
                .trim_start_matches(['₹', '$', '€', '£', '₦'])
                .trim(),
        );
        let number = number.ok_or_else(|| {
            refusal(&"has a comma that is not between thousands; write decimals with a point")
        })?;
        Money::parse_major(&number, currency).map_err(|cause| refusal(&cause))
    }

    pub fn filled<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| missing(name))
    }

    pub fn number(&self, name: &str) -> Result<Option<i64>> {
        let read = |text: &str| {
            let problem = format!("`{name}` must be a whole number, and not {text:?}");
            text.parse().map_err(|_| invalid(problem))
        };
        self.typed(name).map(read).transpose()
    }

    /// A time, which is in UTC unless it names its offset.
    pub fn time(&self, name: &str) -> Result<Option<Time>> {
        let read = |text: &str| {
            let problem =
                format!("`{name}` must be a time such as 2027-01-08T09:30, and not {text:?}");
            time_in(text).ok_or_else(|| invalid(problem))
        };
        self.typed(name).map(read).transpose()
    }

    pub fn paging(&self, size: i64) -> Result<Paging> {
        Ok(Paging {
            after: self.number("after")?,
            limit: Some(size),
        })
    }
}

pub(super) fn missing(name: &str) -> OperationError {
    invalid(format!("the {} is missing", spoken(name)))
}

fn parse<T: FromStr<Err: Display>>(name: &str, text: Option<&str>) -> Result<Option<T>> {
    let problem = |cause| invalid(format!("the {} cannot be used: {cause}", spoken(name)));
    text.map(|text| text.parse().map_err(problem)).transpose()
}

/// Absent if a comma may be a decimal one. Indian grouping has two digits between commas.
fn without_grouping(number: &str) -> Option<String> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let groups: Vec<usize> = whole.split(',').map(str::len).collect();
    let is_grouped = match groups[..] {
        [first, ref middle @ .., last] => {
            (1..=3).contains(&first)
                && !whole.starts_with('0')
                && last == 3
                && middle.iter().all(|size| (2..=3).contains(size))
        }
        [] | [_] => true,
    };
    (is_grouped && !fraction.contains(',')).then(|| number.replace(',', ""))
}

fn time_in(text: &str) -> Option<Time> {
    let to_the_minute = NaiveDateTime::parse_from_str(text, "%Y-%m-%dT%H:%M");
    let day = text
        .parse::<NaiveDate>()
        .map(|day| day.and_time(NaiveTime::MIN));
    let plain = to_the_minute.or(day).or_else(|_| text.parse());
    plain
        .map(|time| time.and_utc())
        .or_else(|_| text.parse())
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_keeps_its_spaces_and_an_empty_value_is_absent() {
        let params = Params::read(b"id=+a%26b&status=").unwrap();
        assert_eq!(params.text("id"), Some(" a&b"));
        assert_eq!(params.typed("id"), Some("a&b"));
        assert_eq!(params.href("/x"), "/x?id=+a%26b");
    }

    #[test]
    fn an_amount_may_be_grouped_but_has_no_decimal_comma() {
        let read = |text| {
            let money = Params::default()
                .with("amount", text)
                .money("amount", Currency::inr());
            money.ok().map(|money| money.minor.get())
        };
        for text in ["1499", "1,499.00", " ₹ 1,499 ", "1499.00 inr"] {
            assert_eq!(read(text), Some(149_900), "{text}");
        }
        assert_eq!(read("1,00,000"), Some(10_000_000));
        for text in ["14,99", "1.499,00", "0,499", "1,4,999", "1499 USD"] {
            assert_eq!(read(text), None, "{text}");
        }
    }

    #[test]
    fn a_time_may_be_a_day_a_minute_or_exact() {
        let midnight = time_in("2027-01-08T05:30:00+05:30");
        assert!(midnight.is_some());
        assert_eq!(time_in("2027-01-08"), midnight);
        assert_eq!(time_in("2027-01-08T00:00"), midnight);
        assert_eq!(time_in("soon"), None);
    }
}
