//! The pieces that the gateways' signature schemes share.
//!
//! A scheme works out the digests that its key could give, decodes the digests
//! that the request offers, and hands both lists to [`any_match`].

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use strum::{IntoStaticStr, VariantArray};
use subtle::ConstantTimeEq;

/// A timestamp from here on is in milliseconds: as seconds this is the year 5138, and as
/// milliseconds 1973.
const LEAST_MILLISECONDS: i64 = 100_000_000_000;

/// Why a request is not authentic. The log and the metrics say which; the answer does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(strum::Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Rejection {
    Missing,
    Malformed,
    Mismatch,
    Stale,
    Token,
    /// Its headers have come before, with another body.
    Replayed,
}

pub(crate) fn hmac_sha256(key: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    for part in parts {
        mac.update(part);
    }
    mac.finalize().into_bytes().to_vec()
}

/// The HMAC-SHA256 of `TIMESTAMP.BODY`.
pub(crate) fn timestamped_hmac(key: &[u8], timestamp: &str, body: &[u8]) -> Vec<u8> {
    hmac_sha256(key, &[timestamp.as_bytes(), b".", body])
}

/// Succeeds if any offered digest is an expected one, comparing in constant time.
pub(crate) fn any_match(
    expected: impl IntoIterator<Item = Vec<u8>>,
    offered: &[Vec<u8>],
) -> Result<(), Rejection> {
    if offered.is_empty() {
        return Err(Rejection::Malformed);
    }
    for digest in expected {
        if offered.iter().any(|offer| offer.ct_eq(&digest).into()) {
            return Ok(());
        }
    }
    Err(Rejection::Mismatch)
}

/// Reads a signed timestamp in seconds or milliseconds. Digits only: where nothing separates it
/// from the body, anything more could be moved across the boundary.
pub(crate) fn unix_seconds(text: &str) -> Result<i64, Rejection> {
    if !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(Rejection::Malformed);
    }
    let number: i64 = text.parse().map_err(|_| Rejection::Malformed)?;
    if number >= LEAST_MILLISECONDS {
        Ok(number / 1000)
    } else {
        Ok(number)
    }
}
