//! The pieces that the gateways' signature schemes share.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use shiponce_domain::words;
use subtle::ConstantTimeEq;

use crate::{Outgoing, Request};

words! {
    /// Why a request is not authentic. The log and the metrics say which; the answer does not.
    Rejection {
        Missing = "missing",
        Malformed = "malformed",
        Mismatch = "mismatch",
        Stale = "stale",
        Token = "token",
    }
}

pub(crate) fn hmac_sha256(key: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    parts.iter().for_each(|part| mac.update(part));
    mac.finalize().into_bytes().to_vec()
}

/// Succeeds if any offered digest is an expected one, comparing in constant time.
pub(crate) fn any_match(
    mut expected: impl Iterator<Item = Vec<u8>>,
    offered: &[Vec<u8>],
) -> Result<(), Rejection> {
    if offered.is_empty() {
        return Err(Rejection::Malformed);
    }
    let matches = expected.any(|expected| {
        offered
            .iter()
            .any(|offered| offered.ct_eq(&expected).into())
    });
    matches.then_some(()).ok_or(Rejection::Mismatch)
}

impl<'a> Request<'a> {
    pub(crate) fn header(&self, name: &str) -> Result<&'a str, Rejection> {
        self.headers
            .get(name)
            .ok_or(Rejection::Missing)?
            .to_str()
            .map_err(|_| Rejection::Malformed)
    }
}

/// Reads a signed timestamp in seconds or milliseconds. Digits only: where nothing separates it
/// from the body, anything more could be moved across the boundary.
pub(crate) fn unix_seconds(text: &str) -> Result<i64, Rejection> {
    let number = text
        .parse::<i64>()
        .ok()
        .filter(|_| text.bytes().all(|b| b.is_ascii_digit()));
    number
        .map(|n| if n >= 100_000_000_000 { n / 1000 } else { n })
        .ok_or(Rejection::Malformed)
}

impl Outgoing {
    pub(crate) fn json(body: Vec<u8>, headers: &[(&str, &str)]) -> Self {
        let headers = [("content-type", "application/json")].iter().chain(headers);
        let headers = headers
            .map(|(name, value)| (name.to_string(), value.to_string()))
            .collect();
        Self {
            headers,
            query: String::new(),
            body,
        }
    }
}
