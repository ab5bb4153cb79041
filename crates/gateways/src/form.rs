//! A form body, URL-encoded or multipart. Values stay bytes, because a hash is over bytes.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::{FutureExt, stream};
use percent_encoding::percent_decode;

use crate::fields::Field;

#[derive(Default)]
pub(crate) struct Form {
    pub fields: Vec<(String, Vec<u8>)>,
}

impl Form {
    /// Goes by the body and not by `Content-Type`, so that a stored receipt reads the same.
    pub fn parse(body: &[u8]) -> Self {
        let fields = match body.trim_ascii_start().strip_prefix(b"--") {
            // The whole body is at hand, so the future never has to wait.
            Some(rest) => multipart(body, rest)
                .now_or_never()
                .flatten()
                .unwrap_or_default(),
            None => body
                .trim_ascii()
                .split(|b| *b == b'&')
                .filter(|pair| !pair.is_empty())
                .map(pair)
                .collect(),
        };
        Self { fields }
    }

    pub fn encode(&self) -> Vec<u8> {
        let escape = |bytes: &[u8]| form_urlencoded::byte_serialize(bytes).collect::<String>();
        let pairs = self
            .fields
            .iter()
            .map(|(name, value)| format!("{}={}", escape(name.as_bytes()), escape(value)));
        pairs.collect::<Vec<_>>().join("&").into_bytes()
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        self.fields
            .iter()
            .filter(move |(found, _)| found == name)
            .map(|(_, value)| value.as_slice())
    }

    pub fn get(&self, name: &str) -> &[u8] {
        self.fields
            .iter()
            .find(|(found, _)| found == name)
            .map_or(&[], |(_, value)| value)
    }

    pub fn field<'n>(&self, name: &'n str) -> Field<'n> {
        String::from_utf8(self.get(name).to_vec())
            .map_or(Field::garbled(name), |text| Field::new(name, text))
    }
}

fn pair(pair: &[u8]) -> (String, Vec<u8>) {
    let mut parts = pair.splitn(2, |b| *b == b'=').map(|part| {
        let spaced: Vec<u8> = part
            .iter()
            .map(|b| if *b == b'+' { b' ' } else { *b })
            .collect();
        percent_decode(&spaced).collect::<Vec<u8>>()
    });
    (
        String::from_utf8_lossy(&parts.next().unwrap_or_default()).into_owned(),
        parts.next().unwrap_or_default(),
    )
}

async fn multipart(body: &[u8], after_dashes: &[u8]) -> Option<Vec<(String, Vec<u8>)>> {
    let boundary = str::from_utf8(after_dashes.split(|b| *b == b'\r').next()?).ok()?;
    let whole = stream::iter([Ok::<_, Infallible>(Bytes::copy_from_slice(body))]);
    let mut parts = multer::Multipart::new(whole, boundary);
    let mut fields = Vec::new();
    while let Some(part) = parts.next_field().await.ok()? {
        fields.push((part.name()?.to_owned(), part.bytes().await.ok()?.into()));
    }
    Some(fields)
}
