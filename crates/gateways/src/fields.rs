//! One field of a body, read leniently as an id, an amount or a time.

use std::fmt::Display;

use chrono::{DateTime, Datelike};
use shiponce_domain::{Currency, Key, Minor, Money, Time};

use crate::signature::unix_seconds;

/// Why an authentic body could not be understood. It names the field and never quotes the body.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Unreadable {
    cause: String,
    /// Where that much can be read, so that the event still goes to whoever owns the payment.
    pub payment_id: Option<Key>,
}

impl Unreadable {
    pub(crate) fn new(subject: &str, problem: impl Display) -> Self {
        Self {
            cause: format!("{subject} {problem}"),
            payment_id: None,
        }
    }

    pub(crate) fn about(self, payment_id: Field) -> Self {
        Self {
            payment_id: payment_id.optional_id(),
            ..self
        }
    }

    pub(crate) fn not_json() -> Self {
        Self::new("the body", "is not a JSON object")
    }
}

pub(crate) struct Field<'a> {
    name: &'a str,
    /// Empty when absent; `None` when it is not valid Unicode.
    text: Option<String>,
}

impl<'a> Field<'a> {
    pub fn new(name: &'a str, text: String) -> Self {
        Self {
            name,
            text: Some(text),
        }
    }

    pub fn garbled(name: &'a str) -> Self {
        Self { name, text: None }
    }

    pub fn is_present(&self) -> bool {
        self.text
            .as_ref()
            .is_none_or(|text| !text.trim().is_empty())
    }

    pub fn or(self, other: Self) -> Self {
        if self.is_present() { self } else { other }
    }

    pub fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default().trim()
    }

    pub fn lowercase(&self) -> String {
        self.text().to_lowercase()
    }

    fn fault(&self, problem: impl Display) -> Unreadable {
        Unreadable::new(&format!("`{}`", self.name), problem)
    }

    fn required(&self) -> Result<&str, Unreadable> {
        match self.text.as_deref() {
            None => Err(self.fault("is not valid Unicode")),
            Some(text) if text.trim().is_empty() => Err(self.fault("is missing")),
            Some(text) => Ok(text),
        }
    }

    /// A gateway's id. PayU pads some with spaces.
    pub fn id(&self) -> Result<Key, Unreadable> {
        self.required()?
            .trim()
            .parse()
            .map_err(|invalid| self.fault(invalid))
    }

    pub fn optional_id(&self) -> Option<Key> {
        self.id().ok()
    }

    /// An event's id, which may be of any length because it is only ever compared.
    pub fn event_id(&self) -> Option<Key> {
        self.required().ok().map(Key::fitting)
    }

    pub fn currency(&self) -> Result<Currency, Unreadable> {
        self.required()?
            .trim()
            .parse()
            .map_err(|invalid| self.fault(invalid))
    }

    /// An amount whose unit is ten to the power of `shift` minor units.
    pub fn scaled(&self, shift: i32) -> Result<Minor, Unreadable> {
        Minor::parse(self.required()?.trim(), shift).map_err(|invalid| self.fault(invalid))
    }

    pub fn minor(&self, currency: Currency) -> Result<Money, Unreadable> {
        Ok(Money {
            minor: self.scaled(0)?,
            currency,
        })
    }

    pub fn major(&self, currency: Currency) -> Result<Money, Unreadable> {
        Money::parse_major(self.required()?.trim(), currency).map_err(|invalid| self.fault(invalid))
    }

    /// Unix time or RFC 3339. An odd time is no reason to refuse a payment.
    pub fn time(&self) -> Option<Time> {
        let time = match unix_seconds(self.text()) {
            Ok(seconds) => DateTime::from_timestamp(seconds, 0),
            Err(_) => DateTime::parse_from_rfc3339(self.text())
                .ok()
                .map(|time| time.to_utc()),
        };
        time.filter(|time| (1970..=9999).contains(&time.year()))
    }
}

/// The usable references among `candidates`. It is an error if some were given and none is usable.
pub(crate) fn references(candidates: &[Field]) -> Result<Vec<Key>, Unreadable> {
    let exact = |field: &Field| {
        field
            .required()?
            .parse::<Key>()
            .map_err(|invalid| field.fault(invalid))
    };
    let read: Vec<_> = candidates
        .iter()
        .filter(|field| field.is_present())
        .map(exact)
        .collect();
    let mut usable: Vec<Key> = read.iter().flatten().cloned().collect();
    usable.dedup();
    match read.into_iter().find_map(Result::err) {
        Some(unreadable) if usable.is_empty() => Err(unreadable),
        _ => Ok(usable),
    }
}

/// An event id for a gateway that sends none.
pub(crate) fn derived_id(parts: &[&str]) -> Key {
    Key::fitting(&parts.join(":"))
}
