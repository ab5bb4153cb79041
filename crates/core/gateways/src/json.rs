//! JSON that is decoded only where it is read.
//!
//! A strict parse of the whole body would lose a payment to a lone surrogate in a buyer's note,
//! and would pass decimal amounts through a float. So an object is split into its members, and
//! each stays text until an adapter asks for it as a field or as another object.

use std::{borrow::Cow, fmt};

use bytes::Bytes;
use serde::de::{Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use serde_json::{Value, value::RawValue};

use crate::{Unreadable, fields::Field};

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// The most members of one object or list. Each takes ten times the memory of the shortest text for it.
const MAX_MEMBERS: usize = 10_000;
/// A tree of values can take fifty times the memory of its text, so a larger one is compared as text.
const MAX_NORMALIZED_BYTES: usize = 64 << 10;

fn without_byte_order_mark(body: &[u8]) -> &[u8] {
    body.strip_prefix(BYTE_ORDER_MARK).unwrap_or(body)
}

/// Mends what cannot change a meaning: a byte order mark, bad UTF-8 and raw control characters.
pub fn repair(body: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(without_byte_order_mark(body));
    if !text.bytes().any(|b| b < b' ') {
        return text;
    }
    let mut mended = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            // A NUL is written as its escape, so that it is still refused in an id.
            '\0' => mended.push_str("\\u0000"),
            ..' ' => mended.push(' '),
            _ => mended.push(character),
        }
    }
    mended.into()
}

pub(crate) fn looks_like_object(body: &[u8]) -> bool {
    without_byte_order_mark(body)
        .trim_ascii_start()
        .starts_with(b"{")
}

/// The whole body, mended, to be relayed. One that is mostly bytes that need mending is no event.
pub(crate) fn payload(body: &[u8]) -> Result<Box<RawValue>, Unreadable> {
    let mended = repair(body);
    if mended.len() > 2 * body.len().max(MAX_NORMALIZED_BYTES) {
        return Err(Unreadable::not_json());
    }
    RawValue::from_string(mended.into_owned()).map_err(|_| Unreadable::not_json())
}

/// An object whose members are still text. A missing or misshapen one is empty.
#[derive(Default)]
pub struct Object<'a> {
    /// The object's text, as it was written.
    whole: Option<&'a str>,
    members: Vec<Member<'a>>,
}

pub(crate) struct Member<'a> {
    /// Bytes, because a name too may hold a lone surrogate.
    name: Bytes,
    pub raw: &'a str,
}

impl Member<'_> {
    pub fn name(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.name)
    }
}

impl<'a> Object<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Unreadable> {
        let mut input = serde_json::Deserializer::from_str(text);
        let members = input
            .deserialize_map(Members)
            .map_err(|_| Unreadable::not_json())?;
        input.end().map_err(|_| Unreadable::not_json())?;
        Ok(Self {
            whole: Some(text),
            members,
        })
    }

    pub(crate) fn members(&self) -> &[Member<'a>] {
        &self.members
    }

    /// A member's JSON text. If its name is repeated, the last one counts.
    pub fn raw(&self, name: &str) -> Option<&'a str> {
        self.members
            .iter()
            .rfind(|member| member.name == name.as_bytes())
            .map(|member| member.raw)
    }

    pub fn or(self, other: Self) -> Self {
        if self.is_empty() { other } else { self }
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn object(&self, name: &str) -> Self {
        self.raw(name)
            .and_then(|raw| Self::parse(raw).ok())
            .unwrap_or_default()
    }

    /// The objects in a member that is a list.
    pub fn objects(&self, name: &str) -> Vec<Self> {
        self.raw(name).and_then(list_items).unwrap_or_default()
    }

    /// A string, number or boolean, trimmed. Anything else is empty.
    pub fn text(&self, name: &str) -> String {
        self.field(name).text().to_owned()
    }

    pub fn names(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.members.iter().map(Member::name)
    }

    pub fn json(&self) -> &'a str {
        self.whole.unwrap_or("{}")
    }

    pub fn json_without(&self, name: &str) -> String {
        let mut members = Vec::new();
        for member in self.members.iter().filter(|member| member.name() != name) {
            members.push(format!("{}:{}", Value::from(member.name()), member.raw));
        }
        format!("{{{}}}", members.join(","))
    }

    /// Whether the member is a list with something in it.
    pub fn has_items(&self, name: &str) -> bool {
        let raw = self.raw(name).unwrap_or_default();
        raw.strip_prefix('[')
            .is_some_and(|rest| !rest.trim_start().starts_with(']'))
    }

    pub(crate) fn field<'n>(&self, name: &'n str) -> Field<'n> {
        field(name, self.raw(name).unwrap_or("null"))
    }
}

/// The items of a list of objects, or `None` for any other text.
pub(crate) fn list_items(text: &str) -> Option<Vec<Object<'_>>> {
    // This counts without keeping anything, as each item takes no room.
    let counted: Vec<IgnoredAny> = serde_json::from_str(text).ok()?;
    if counted.len() > MAX_MEMBERS {
        return None;
    }
    let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
    items
        .iter()
        .map(|item| Object::parse(item.get()).ok())
        .collect()
}

/// A string, number or boolean as text. Anything else counts as absent.
pub(crate) fn field<'n>(name: &'n str, raw: &str) -> Field<'n> {
    match raw.as_bytes().first() {
        Some(b'"') => {
            serde_json::from_str(raw).map_or(Field::garbled(name), |text| Field::new(name, text))
        }
        Some(b'{' | b'[' | b'n') | None => Field::new(name, String::new()),
        Some(_) => Field::new(name, raw.to_owned()),
    }
}

/// The top-level members whose names `counts` accepts, in one fixed order and spacing.
pub(crate) fn canonical(body: &[u8], counts: impl Fn(&str) -> bool) -> Vec<u8> {
    let text = repair(body);
    let Ok(object) = Object::parse(&text) else {
        return body.to_vec();
    };
    let mut members = Vec::new();
    for member in object.members() {
        let name = member.name();
        if counts(&name) {
            members.push(format!("{name:?}:{}", normalized(member.raw)));
        }
    }
    members.sort();
    members.join(",").into_bytes()
}

fn normalized(raw: &str) -> String {
    if raw.len() > MAX_NORMALIZED_BYTES {
        return raw.to_owned();
    }
    match serde_json::from_str::<Value>(raw) {
        Ok(mut value) => {
            value.sort_all_objects();
            value.to_string()
        }
        Err(_) => raw.to_owned(),
    }
}

struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<Member<'de>>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut members = Vec::new();
        while let Some(name) = map.next_key()? {
            if members.len() == MAX_MEMBERS {
                return Err(M::Error::custom("too many members"));
            }
            let raw = map.next_value::<&RawValue>()?.get();
            members.push(Member { name, raw });
        }
        Ok(members)
    }
}
