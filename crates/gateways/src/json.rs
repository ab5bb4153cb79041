//! JSON that is decoded only where it is read.
//!
//! A strict parse of the whole body would lose a payment to a lone surrogate in a buyer's note,
//! and would pass decimal amounts through a float.

use std::{borrow::Cow, fmt};

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::{Value, value::RawValue};

use crate::{Unreadable, fields::Field};

/// Mends what cannot change a meaning: a byte order mark, bad UTF-8 and raw control characters.
pub(crate) fn repair(body: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(body.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(body));
    if !text.bytes().any(|b| b < b' ') {
        return text;
    }
    // A NUL becomes its escape, so that it is still refused in an id.
    text.replace('\0', "\\u0000")
        .replace(|c| c < ' ', " ")
        .into()
}

pub(crate) fn looks_like_object(body: &[u8]) -> bool {
    body.strip_prefix(b"\xEF\xBB\xBF")
        .unwrap_or(body)
        .trim_ascii_start()
        .starts_with(b"{")
}

/// An object whose members are still text. A missing or misshapen one is empty.
#[derive(Default)]
pub(crate) struct Object<'a> {
    members: Vec<(Vec<u8>, &'a RawValue)>,
}

impl<'a> Object<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Unreadable> {
        let mut input = serde_json::Deserializer::from_str(text);
        let members = input
            .deserialize_map(Members)
            .and_then(|members| input.end().map(|()| members));
        members
            .map(|members| Self { members })
            .map_err(|_| Unreadable::not_json())
    }

    pub fn members(&self) -> impl Iterator<Item = (Cow<'_, str>, &'a RawValue)> {
        self.members
            .iter()
            .map(|(name, value)| (String::from_utf8_lossy(name), *value))
    }

    fn raw(&self, name: &str) -> Option<&'a str> {
        self.members
            .iter()
            .rfind(|(found, _)| found == name.as_bytes())
            .map(|(_, value)| value.get())
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn object(&self, name: &str) -> Self {
        self.raw(name)
            .and_then(|raw| Self::parse(raw).ok())
            .unwrap_or_default()
    }

    /// A string, number or boolean as text. Anything else counts as absent.
    pub fn field<'n>(&self, name: &'n str) -> Field<'n> {
        let raw = self.raw(name).unwrap_or("null");
        match raw.as_bytes().first() {
            Some(b'"') => serde_json::from_str(raw)
                .map_or(Field::garbled(name), |text| Field::new(name, text)),
            Some(b'{' | b'[' | b'n') | None => Field::new(name, String::new()),
            Some(_) => Field::new(name, raw.to_owned()),
        }
    }
}

/// The top-level members that `counts`, whatever their order and spacing.
pub(crate) fn canonical(body: &[u8], counts: impl Fn(&str) -> bool) -> Vec<u8> {
    let text = repair(body);
    let Ok(object) = Object::parse(&text) else {
        return body.to_vec();
    };
    let normal = |raw: &RawValue| match serde_json::from_str::<Value>(raw.get()) {
        Ok(mut value) => {
            value.sort_all_objects();
            value.to_string()
        }
        Err(_) => raw.get().to_owned(),
    };
    let members = object.members().filter(|(name, _)| counts(name));
    let mut members: Vec<String> = members
        .map(|(name, raw)| format!("{name:?}:{}", normal(raw)))
        .collect();
    members.sort();
    members.join(",").into_bytes()
}

struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(Vec<u8>, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut members = Vec::new();
        // As bytes, because a name too may hold a lone surrogate.
        while let Some((name, value)) = map.next_entry::<bytes::Bytes, _>()? {
            members.push((name.into(), value));
        }
        Ok(members)
    }
}
