//! One line of an archive: `kind`, the body, and the columns of its table.

use std::{borrow::Cow, collections::BTreeMap};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::{RawValue, to_raw_value};
use shiponce_domain::StoredBody;

use super::{ArchiveError, Kind};

/// Its members stay unparsed in the line, because one of them may list 100,000 deliveries.
#[derive(Serialize)]
#[serde(transparent)]
pub struct Row<'line>(BTreeMap<String, Cow<'line, RawValue>>);

impl<'line> Row<'line> {
    pub(crate) fn parse(line: &'line str) -> serde_json::Result<Self> {
        let members: BTreeMap<String, &RawValue> = serde_json::from_str(line)?;
        Ok(Self(
            members
                .into_iter()
                .map(|(name, value)| (name, Cow::Borrowed(value)))
                .collect(),
        ))
    }

    pub fn raw(&self, name: &str) -> Option<&RawValue> {
        self.0.get(name).map(AsRef::as_ref)
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.raw(name)?.get()).ok()
    }

    pub(crate) fn text(&self, name: &str) -> String {
        self.get(name).unwrap_or_default()
    }

    pub fn kind(&self) -> Option<Kind> {
        self.get("kind")
    }

    pub(crate) fn is_erased(&self) -> bool {
        self.0.contains_key("erased_at")
    }

    pub(crate) fn body(&self) -> Result<Vec<u8>, ArchiveError> {
        let body = match self.get("body_base64") {
            Some(text) => StoredBody::Base64(text),
            None => StoredBody::Text(self.text("body")),
        };
        Ok(body.bytes()?)
    }

    pub(crate) fn set(&mut self, name: &str, value: &impl Serialize) {
        let value = to_raw_value(value).expect("a member is plain data");
        self.0.insert(name.to_owned(), Cow::Owned(value));
    }

    pub(crate) fn set_body(&mut self, bytes: Vec<u8>) {
        self.0
            .retain(|name, _| name != "body" && name != "body_base64");
        match StoredBody::from(bytes) {
            StoredBody::Text(text) => self.set("body", &text),
            StoredBody::Base64(text) => self.set("body_base64", &text),
        }
    }
}
