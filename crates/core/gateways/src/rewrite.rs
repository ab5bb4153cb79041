//! Changing a body's values while keeping its shape: to export it, and to drill with it.
//!
//! A [`Rewrite`] walks a JSON body or a form and shows each string and number, with its path, to a
//! function that may replace it. The gateway's list of impersonal paths says which values may
//! be kept.

use std::borrow::Cow;

use serde_json::value::RawValue;

use crate::{
    Endpoint, Gateway,
    form::Form,
    json::{self, Object},
};

const REDACTED: &str = "redacted";
/// Anything nested deeper becomes null.
const MAX_DEPTH: usize = 32;
/// A prime, by which a numeric id moves for each tag.
const NUMERIC_ID_STEP: u128 = 1_000_003;
const MAX_FIELD_NAME_BYTES: usize = 48;
/// A name with more digits may be a phone number or the like.
const MAX_FIELD_NAME_DIGITS: usize = 2;

/// What scrubbing and drills know of the fields in a gateway's bodies.
pub(crate) struct BodyFields {
    /// The paths that hold no personal data. `.` separates keys and `|` the choices for one key.
    /// `*` is any one key, and `$` the `reference_key`.
    pub impersonal_paths: &'static [&'static str],
    /// The fields that hold an id, besides `id` and those whose name ends in `_id`.
    pub other_ids: &'static [&'static str],
    /// The ids that belong to the account and not to an order, which a drill leaves as they are.
    pub account_ids: &'static [&'static str],
    /// The JSON fields that could be used to charge the buyer again.
    pub admin_only: &'static [&'static str],
    /// The fields that hold an amount, besides those whose name has `amount` in it.
    pub other_amounts: &'static [&'static str],
}

/// A string or a number, and where it stands. Places in a list are not part of the path.
struct Leaf<'a> {
    path: &'a [String],
    text: &'a str,
    is_number: bool,
}

impl Leaf<'_> {
    fn name(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }
}

struct Rewrite<'a> {
    /// Gives a leaf's new text, if it has one.
    value: &'a dyn Fn(&Leaf) -> Option<String>,
    keeps_name: &'a dyn Fn(&str) -> bool,
}

impl Gateway {
    /// The body as anyone but an admin may see it.
    pub fn without_admin_only<'a>(&self, body: &'a [u8]) -> Cow<'a, [u8]> {
        let names = self.body_fields.admin_only;
        if names.is_empty() {
            return body.into();
        }
        if !json::looks_like_object(body) {
            return REDACTED.as_bytes().into();
        }
        let value = |leaf: &Leaf| {
            (!leaf.is_number && names.contains(&leaf.name())).then(|| REDACTED.to_owned())
        };
        Rewrite {
            value: &value,
            keeps_name: &|_| true,
        }
        .body(body)
        .into()
    }
}

impl Endpoint {
    /// Keeps only the values on the gateway's list, so a field that nobody foresaw is scrubbed.
    pub fn scrubbed(&self, body: &[u8]) -> Vec<u8> {
        let value = |leaf: &Leaf| {
            if leaf.text.is_empty() || self.is_impersonal(leaf.path) {
                return None;
            }
            let blank = if leaf.is_number { "0" } else { REDACTED };
            Some(blank.to_owned())
        };
        // In notes and metadata, the buyer may have chosen the names too.
        let keeps_name = |name: &str| {
            name == self.settings.reference_key_or_default() || looks_like_field_name(name)
        };
        Rewrite {
            value: &value,
            keeps_name: &keeps_name,
        }
        .body(body)
    }

    /// The same event about another order and payment. Bodies with one `tag` still belong together.
    pub fn with_fresh_ids(&self, body: &[u8], tag: u32) -> Vec<u8> {
        let value = |leaf: &Leaf| {
            if leaf.text.is_empty() || !self.is_id(leaf.name()) || !self.is_impersonal(leaf.path) {
                return None;
            }
            Some(fresh_id(leaf.text.trim(), tag))
        };
        Rewrite {
            value: &value,
            keeps_name: &|_| true,
        }
        .body(body)
    }

    /// The same ids with other amounts.
    pub fn with_other_amounts(&self, body: &[u8]) -> Vec<u8> {
        let value = |leaf: &Leaf| {
            let is_amount = leaf.name().contains("amount")
                || self.body_fields().other_amounts.contains(&leaf.name());
            if !is_amount || !leaf.text.starts_with(|c: char| c.is_ascii_digit()) {
                return None;
            }
            Some(format!("1{}", leaf.text))
        };
        Rewrite {
            value: &value,
            keeps_name: &|_| true,
        }
        .body(body)
    }

    fn body_fields(&self) -> &'static BodyFields {
        &self.kind.gateway().body_fields
    }

    fn is_id(&self, name: &str) -> bool {
        let fields = self.body_fields();
        if fields.account_ids.contains(&name) {
            return false;
        }
        name == "id"
            || name.ends_with("_id")
            || fields.other_ids.contains(&name)
            || name == self.settings.reference_key_or_default()
    }

    fn is_impersonal(&self, path: &[String]) -> bool {
        let patterns = self.body_fields().impersonal_paths;
        patterns.iter().any(|pattern| self.fits(pattern, path))
    }

    fn fits(&self, pattern: &str, path: &[String]) -> bool {
        if pattern.split('.').count() != path.len() {
            return false;
        }
        let mut steps = pattern.split('.').zip(path);
        steps.all(|(choices, name)| self.is_among(choices, name))
    }

    fn is_among(&self, choices: &str, name: &str) -> bool {
        choices.split('|').any(|choice| match choice {
            "*" => true,
            "$" => name == self.settings.reference_key_or_default(),
            _ => name == choice,
        })
    }
}

/// What `with_fresh_ids` makes of an id. A number stays a number.
pub fn fresh_id(id: &str, tag: u32) -> String {
    match id.parse::<u64>() {
        Ok(number) if number.to_string() == id => {
            (u128::from(number) + u128::from(tag) * NUMERIC_ID_STEP).to_string()
        }
        _ => format!("{id}d{tag}"),
    }
}

fn looks_like_field_name(name: &str) -> bool {
    name.len() <= MAX_FIELD_NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && name.chars().filter(char::is_ascii_digit).count() <= MAX_FIELD_NAME_DIGITS
}

impl Rewrite<'_> {
    fn body(&self, body: &[u8]) -> Vec<u8> {
        if json::looks_like_object(body) {
            return self
                .json(json::repair(body).trim(), &mut Vec::new(), 0)
                .into_bytes();
        }
        let mut form = Form::parse(body);
        for (index, entry) in form.entries.iter_mut().enumerate() {
            let leaf = Leaf {
                path: std::slice::from_ref(&entry.name),
                text: &String::from_utf8_lossy(&entry.value),
                is_number: false,
            };
            if let Some(new) = (self.value)(&leaf) {
                entry.value = new.into_bytes();
            }
            entry.name = self.name(&entry.name, index);
        }
        form.encode()
    }

    fn name(&self, name: &str, index: usize) -> String {
        if (self.keeps_name)(name) {
            name.to_owned()
        } else {
            format!("{REDACTED}_{index}")
        }
    }

    /// Works on the text, so that an amount such as `170.00` keeps every digit.
    fn json(&self, raw: &str, path: &mut Vec<String>, depth: usize) -> String {
        if depth >= MAX_DEPTH {
            return "null".to_owned();
        }
        match raw.as_bytes().first() {
            Some(b'{') => self.object(raw, path, depth),
            Some(b'[') => self.list(raw, path, depth),
            Some(b'"') => self.string(raw, path),
            Some(b't' | b'f') => raw.to_owned(),
            Some(b'n') | None => "null".to_owned(),
            Some(_) => self.number(raw, path),
        }
    }

    fn object(&self, raw: &str, path: &mut Vec<String>, depth: usize) -> String {
        let object = Object::parse(raw).unwrap_or_default();
        let mut members = Vec::new();
        for (index, member) in object.members().iter().enumerate() {
            let name = quoted(self.name(&member.name(), index));
            path.push(member.name().into_owned());
            let value = self.json(member.raw, path, depth + 1);
            path.pop();
            members.push(format!("{name}:{value}"));
        }
        format!("{{{}}}", members.join(","))
    }

    fn list(&self, raw: &str, path: &mut Vec<String>, depth: usize) -> String {
        let mut items = Vec::new();
        for item in serde_json::from_str::<Vec<&RawValue>>(raw).unwrap_or_default() {
            items.push(self.json(item.get(), path, depth + 1));
        }
        format!("[{}]", items.join(","))
    }

    fn string(&self, raw: &str, path: &[String]) -> String {
        let text =
            serde_json::from_str(raw).unwrap_or_else(|_| char::REPLACEMENT_CHARACTER.to_string());
        let leaf = Leaf {
            path,
            text: &text,
            is_number: false,
        };
        match (self.value)(&leaf) {
            Some(new) => quoted(new),
            None => raw.to_owned(),
        }
    }

    fn number(&self, raw: &str, path: &[String]) -> String {
        let leaf = Leaf {
            path,
            text: raw,
            is_number: true,
        };
        (self.value)(&leaf).unwrap_or_else(|| raw.to_owned())
    }
}

fn quoted(text: String) -> String {
    serde_json::Value::from(text).to_string()
}
