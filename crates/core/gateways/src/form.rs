//! A form body, URL-encoded or multipart.
//!
//! Entries keep their order and their repeats, and values stay bytes, because a hash is over
//! bytes. A value becomes text only when it is read as a field.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::{FutureExt, stream};
use percent_encoding::percent_decode;

use crate::{
    fields::Field,
    json::{self, Object},
};

/// A form with more entries is read as empty. A real one has under a hundred, and each costs memory
/// before the form is verified.
const MAX_ENTRIES: usize = 1000;
/// The multipart standard allows a boundary of 70 bytes.
const MAX_BOUNDARY_BYTES: usize = 200;

#[derive(Default)]
pub(crate) struct Form {
    pub entries: Vec<Entry>,
}

pub(crate) struct Entry {
    pub name: String,
    pub value: Vec<u8>,
}

impl Form {
    /// Goes by the body and not by `Content-Type`, so that a stored receipt reads the same.
    pub fn parse(body: &[u8]) -> Self {
        let Some(after_dashes) = body.trim_ascii_start().strip_prefix(b"--") else {
            return url_encoded(body);
        };
        // The whole body is at hand, so the future never has to wait.
        let form = multipart(body, after_dashes).now_or_never();
        form.flatten().unwrap_or_default()
    }

    /// The same fields, sent as one flat JSON object.
    pub fn from_json(object: &Object) -> Self {
        let mut form = Self::default();
        for member in object.members() {
            let name = member.name().into_owned();
            let value = json::field(&name, member.raw).into_bytes();
            form.entries.push(Entry { name, value });
        }
        form
    }

    pub fn encode(&self) -> Vec<u8> {
        let escape = |bytes: &[u8]| form_urlencoded::byte_serialize(bytes).collect::<String>();
        let pairs: Vec<String> = self
            .entries
            .iter()
            .map(|entry| format!("{}={}", escape(entry.name.as_bytes()), escape(&entry.value)))
            .collect();
        pairs.join("&").into_bytes()
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        self.entries
            .iter()
            .filter(move |entry| entry.name == name)
            .map(|entry| entry.value.as_slice())
    }

    /// The first value of that name, or nothing.
    pub fn get(&self, name: &str) -> &[u8] {
        match self.entries.iter().find(|entry| entry.name == name) {
            Some(entry) => &entry.value,
            None => &[],
        }
    }

    /// Puts the entry last, in place of any others of that name.
    pub fn set(&mut self, name: &str, value: &str) {
        self.entries.retain(|entry| entry.name != name);
        self.entries.push(Entry {
            name: name.to_owned(),
            value: value.into(),
        });
    }

    pub fn field<'n>(&self, name: &'n str) -> Field<'n> {
        match str::from_utf8(self.get(name)) {
            Ok(text) => Field::new(name, text.to_owned()),
            Err(_) => Field::garbled(name),
        }
    }
}

fn url_encoded(body: &[u8]) -> Form {
    let mut form = Form::default();
    for pair in body.trim_ascii().split(|byte| *byte == b'&') {
        if pair.is_empty() {
            continue;
        }
        if form.entries.len() == MAX_ENTRIES {
            return Form::default();
        }
        let mut halves = pair.splitn(2, |byte| *byte == b'=');
        let name = unescape(halves.next().unwrap_or_default());
        let value = unescape(halves.next().unwrap_or_default());
        let name = String::from_utf8_lossy(&name).into_owned();
        form.entries.push(Entry { name, value });
    }
    form
}

fn unescape(escaped: &[u8]) -> Vec<u8> {
    let spaced: Vec<u8> = escaped
        .iter()
        .map(|&byte| if byte == b'+' { b' ' } else { byte })
        .collect();
    percent_decode(&spaced).collect()
}

/// The boundary is the rest of the first line.
async fn multipart(body: &[u8], after_dashes: &[u8]) -> Option<Form> {
    let first_line = after_dashes.split(|byte| *byte == b'\r').next()?;
    if first_line.len() > MAX_BOUNDARY_BYTES {
        return None;
    }
    let boundary = str::from_utf8(first_line).ok()?;
    let whole = stream::iter([Ok::<_, Infallible>(Bytes::copy_from_slice(body))]);
    let mut parts = multer::Multipart::new(whole, boundary);
    let mut form = Form::default();
    while let Some(part) = parts.next_field().await.ok()? {
        if form.entries.len() == MAX_ENTRIES {
            return None;
        }
        let name = part.name()?.to_owned();
        let value = part.bytes().await.ok()?.into();
        form.entries.push(Entry { name, value });
    }
    Some(form)
}
