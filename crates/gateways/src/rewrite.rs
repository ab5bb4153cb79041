//! Changing a body's values while keeping its shape: to export it, and to drill with it.

use serde_json::value::RawValue;

use crate::{
    Endpoint,
    form::Form,
    json::{self, Object},
};

const REDACTED: &str = "redacted";
/// Anything nested deeper becomes null.
const MAX_DEPTH: usize = 32;
const ID_FIELDS: [&str; 10] = [
    "id",
    "txnid",
    "mihpayid",
    "merchantTxnId",
    "token",
    "receipt",
    "reference",
    "payment_intent",
    "charge",
    "latest_charge",
];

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

impl Endpoint {
    /// Keeps only the values on the adapter's list, so a field that nobody foresaw is scrubbed.
    pub fn scrubbed(&self, body: &[u8]) -> Vec<u8> {
        let value = |leaf: &Leaf| {
            let stays = leaf.text.is_empty() || self.is_impersonal(leaf.path);
            (!stays).then(|| if leaf.is_number { "0" } else { REDACTED }.to_owned())
        };
        // In notes and metadata, the buyer may have chosen the names too.
        let keeps_name =
            |name: &str| name == self.settings.reference_key() || looks_like_field_name(name);
        Rewrite {
            value: &value,
            keeps_name: &keeps_name,
        }
        .body(body)
    }

    /// The same event about another order and payment. Bodies with one `tag` still belong together.
    pub fn with_fresh_ids(&self, body: &[u8], tag: u32) -> Vec<u8> {
        let value = |leaf: &Leaf| {
            let name = leaf.name();
            let is_id = ID_FIELDS.contains(&name)
                || name.ends_with("_id")
                || name == self.settings.reference_key();
            (is_id
                && name != "account_id"
                && !leaf.text.is_empty()
                && self.is_impersonal(leaf.path))
            .then(|| fresh_id(leaf.text.trim(), tag))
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
            let is_amount = leaf.name().contains("amount") || leaf.name() == "amt";
            (is_amount && leaf.text.starts_with(|c: char| c.is_ascii_digit()))
                .then(|| format!("1{}", leaf.text))
        };
        Rewrite {
            value: &value,
            keeps_name: &|_| true,
        }
        .body(body)
    }

    fn is_impersonal(&self, path: &[String]) -> bool {
        let allows = |(choices, name): (&str, &String)| {
            choices.split('|').any(|choice| match choice {
                "*" => true,
                "$" => name == self.settings.reference_key(),
                _ => name == choice,
            })
        };
        let fits = |pattern: &&str| {
            pattern.split('.').count() == path.len() && pattern.split('.').zip(path).all(allows)
        };
        self.adapter.impersonal_paths().iter().any(fits)
    }
}

/// What `with_fresh_ids` makes of an id. A number stays a number.
pub fn fresh_id(id: &str, tag: u32) -> String {
    match id.parse::<u64>() {
        Ok(number) if number.to_string() == id => {
            (u128::from(number) + u128::from(tag) * 1_000_003).to_string()
        }
        _ => format!("{id}d{tag}"),
    }
}

fn looks_like_field_name(name: &str) -> bool {
    name.len() <= 48
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && name.chars().filter(char::is_ascii_digit).count() <= 2
}

impl Rewrite<'_> {
    fn body(&self, body: &[u8]) -> Vec<u8> {
        if json::looks_like_object(body) {
            return self
                .json(json::repair(body).trim(), &mut Vec::new(), 0)
                .into_bytes();
        }
        let mut form = Form::parse(body);
        for (place, (name, value)) in form.fields.iter_mut().enumerate() {
            let text = String::from_utf8_lossy(value).into_owned();
            if let Some(new) = (self.value)(&Leaf {
                path: std::slice::from_ref(name),
                text: &text,
                is_number: false,
            }) {
                *value = new.into_bytes();
            }
            *name = self.name(name, place);
        }
        form.encode()
    }

    fn name(&self, name: &str, place: usize) -> String {
        if (self.keeps_name)(name) {
            name.to_owned()
        } else {
            format!("{REDACTED}_{place}")
        }
    }

    /// Works on the text, so that an amount such as `170.00` keeps every digit.
    fn json(&self, raw: &str, path: &mut Vec<String>, depth: usize) -> String {
        let quoted = |text: String| serde_json::Value::from(text).to_string();
        match raw.as_bytes().first().filter(|_| depth < MAX_DEPTH) {
            Some(b'{') => {
                let mut members = Vec::new();
                for (place, (name, value)) in
                    Object::parse(raw).unwrap_or_default().members().enumerate()
                {
                    path.push(name.to_string());
                    members.push(format!(
                        "{}:{}",
                        quoted(self.name(&name, place)),
                        self.json(value.get(), path, depth + 1)
                    ));
                    path.pop();
                }
                format!("{{{}}}", members.join(","))
            }
            Some(b'[') => {
                let items = serde_json::from_str::<Vec<&RawValue>>(raw).unwrap_or_default();
                let items: Vec<String> = items
                    .iter()
                    .map(|item| self.json(item.get(), path, depth + 1))
                    .collect();
                format!("[{}]", items.join(","))
            }
            Some(b'"') => {
                let text = serde_json::from_str(raw)
                    .unwrap_or_else(|_| char::REPLACEMENT_CHARACTER.to_string());
                (self.value)(&Leaf {
                    path,
                    text: &text,
                    is_number: false,
                })
                .map_or_else(|| raw.to_owned(), quoted)
            }
            Some(b't' | b'f') => raw.to_owned(),
            Some(b'n') | None => "null".to_owned(),
            Some(_) => (self.value)(&Leaf {
                path,
                text: raw,
                is_number: true,
            })
            .unwrap_or_else(|| raw.to_owned()),
        }
    }
}
