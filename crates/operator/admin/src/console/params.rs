//! The named values of an address or a form. An empty one counts as absent, as a browser means it.

use std::{collections::BTreeMap, fmt::Display, str::FromStr};

use chrono::{NaiveDate, NaiveDateTime, NaiveTime};
use shiponce_domain::Time;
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
    fn a_time_may_be_a_day_a_minute_or_exact() {
        let midnight = time_in("2027-01-08T05:30:00+05:30");
        assert!(midnight.is_some());
        assert_eq!(time_in("2027-01-08"), midnight);
        assert_eq!(time_in("2027-01-08T00:00"), midnight);
        assert_eq!(time_in("soon"), None);
    }
}
