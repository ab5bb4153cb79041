//! One field of a body, read leniently as an id, an amount or a time.
//!
//! A field is its name and its text, whether it came from JSON or a form. Nothing is wrong with it
//! until it is read as something, and then the error names it.

use std::{fmt::Display, str::FromStr};

use chrono::{DateTime, Datelike, FixedOffset, SubsecRound, Timelike};
use shiponce_domain::{
    Claim, Currency, EventId, InvalidName, Minor, Money, Rank, Reference, Time, Unreadable,
};

use crate::signature::unix_seconds;

pub const INDIA: FixedOffset = FixedOffset::east_opt(5 * 3600 + 1800).expect("under a day");
pub const UTC: FixedOffset = FixedOffset::east_opt(0).expect("no offset");
const NANOSECONDS_PER_SECOND: u32 = 1_000_000_000;
/// Postgres keeps microseconds.
const STORED_SUBSECOND_DIGITS: u16 = 6;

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

    /// Garbled text counts as present, so that it is reported and not passed over.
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

    /// With any spaces around it, as a hash covers it.
    pub fn into_bytes(self) -> Vec<u8> {
        self.text.unwrap_or_default().into_bytes()
    }

    pub fn lowercase(&self) -> String {
        self.text().to_lowercase()
    }

    /// Razorpay writes some booleans as 1 and 0.
    pub fn flag(&self) -> Option<bool> {
        match self.text() {
            "true" | "1" => Some(true),
            "false" | "0" => Some(false),
            _ => None,
        }
    }

    fn fault(&self, problem: impl Display) -> Unreadable {
        Unreadable::new(&format!("`{}`", self.name), problem)
    }

    /// The error for a status or a type that the adapter has no rule for.
    pub fn unknown(&self) -> Unreadable {
        Unreadable::unknown(&format!("`{}`", self.name), self.text())
    }

    /// For a status that the event's type implies. It may be left out, but must not say otherwise.
    pub fn absent_or_one_of(&self, words: &[&str]) -> Result<(), Unreadable> {
        if !self.is_present() || words.contains(&self.lowercase().as_str()) {
            return Ok(());
        }
        Err(self.unknown())
    }

    /// Reads a field that may be left out. One that is there must be readable.
    pub fn if_present<T>(
        &self,
        read: impl FnOnce(&Self) -> Result<T, Unreadable>,
    ) -> Result<Option<T>, Unreadable> {
        self.is_present().then(|| read(self)).transpose()
    }

    fn required(&self) -> Result<&str, Unreadable> {
        match self.text.as_deref() {
            None => Err(self.fault("is not valid Unicode")),
            Some(text) if text.trim().is_empty() => Err(self.fault("is missing")),
            Some(text) => Ok(text),
        }
    }

    fn parse<T: FromStr<Err: Display>>(&self, text: &str) -> Result<T, Unreadable> {
        text.parse().map_err(|invalid| self.fault(invalid))
    }

    /// An id of the kind that the caller needs. PayU pads some with spaces.
    pub fn id<Id: FromStr<Err = InvalidName>>(&self) -> Result<Id, Unreadable> {
        self.parse(self.required()?.trim())
    }

    pub fn optional_id<Id: FromStr<Err = InvalidName>>(&self) -> Option<Id> {
        self.id().ok()
    }

    /// The shop's own text, so spaces count.
    fn reference(&self) -> Result<Reference, Unreadable> {
        self.parse(self.required()?)
    }

    /// An event's id, which may be of any length because it is only ever compared.
    pub fn event_id(&self) -> Option<EventId> {
        self.required().ok().map(EventId::fitting)
    }

    pub fn currency(&self) -> Result<Currency, Unreadable> {
        self.parse(self.required()?.trim())
    }

    /// An amount whose unit is ten to the power of `shift` minor units.
    pub fn scaled(&self, shift: i32) -> Result<Minor, Unreadable> {
        Minor::parse(self.required()?.trim(), shift).map_err(|invalid| self.fault(invalid))
    }

    pub fn minor_units(&self) -> Result<Minor, Unreadable> {
        self.scaled(0)
    }

    pub fn minor(&self, currency: Currency) -> Result<Money, Unreadable> {
        Ok(Money {
            minor: self.minor_units()?,
            currency,
        })
    }

    pub fn major(&self, currency: Currency) -> Result<Money, Unreadable> {
        Money::parse_major(self.required()?.trim(), currency).map_err(|invalid| self.fault(invalid))
    }

    /// Unix time or RFC 3339. An odd time is no reason to refuse a payment, so one that could not
    /// be stored and read back counts as absent.
    pub fn time(&self) -> Option<Time> {
        let time = match unix_seconds(self.text()) {
            Ok(seconds) => DateTime::from_timestamp(seconds, 0)?,
            Err(_) => DateTime::parse_from_rfc3339(self.text()).ok()?.to_utc(),
        };
        // chrono holds a leap second as a second that is too long.
        let is_leap_second = time.nanosecond() >= NANOSECONDS_PER_SECOND;
        if is_leap_second || !(1970..=9999).contains(&time.year()) {
            return None;
        }
        Some(time.trunc_subsecs(STORED_SUBSECOND_DIGITS))
    }

    /// For a time that decides which of two events stands.
    pub fn required_time(&self) -> Result<Time, Unreadable> {
        self.required()?;
        self.time().ok_or_else(|| self.fault("is not a time"))
    }

    pub fn count(&self) -> Result<u32, Unreadable> {
        self.parse(self.required()?.trim())
    }

    /// A time that is India's if it names no zone.
    pub fn indian_time(&self) -> Option<Time> {
        let with_zone = || Self::new(self.name, format!("{}{INDIA}", self.text())).time();
        self.time().or_else(with_zone)
    }
}

/// The usable references among `candidates`. It is an error if some were given and none is usable.
pub(crate) fn claims(candidates: &[(Rank, Field)]) -> Result<Vec<Claim>, Unreadable> {
    let mut usable = Vec::new();
    let mut first_fault = None;
    for (rank, field) in candidates.iter().filter(|(_, field)| field.is_present()) {
        match field.reference() {
            Ok(reference) => usable.push(Claim::new(*rank, reference)),
            Err(fault) => first_fault = first_fault.or(Some(fault)),
        }
    }
    usable.dedup();
    match first_fault {
        Some(fault) if usable.is_empty() => Err(fault),
        _ => Ok(usable),
    }
}

/// An event id for a gateway that sends none.
pub(crate) fn derived_event_id(parts: &[&str]) -> EventId {
    EventId::fitting(&parts.join(":"))
}

/// The event id in a header's value, unless that is empty.
pub(crate) fn header_event_id(value: &str) -> Option<EventId> {
    if value.is_empty() {
        return None;
    }
    Some(EventId::fitting(value))
}
