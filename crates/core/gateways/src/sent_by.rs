//! The header by which `shiponce send` says that a webhook is its own, and who ran it.
//!
//! Its signature is as good as a gateway's, so without this the order would ship and nothing would
//! show why. The header is signed with the endpoint's secret, so nobody else can put a name on the record.

use http::HeaderMap;

use crate::{
    Outgoing,
    secrets::Secret,
    signature::{any_match, hmac_sha256},
};

const HEADER: &str = "shiponce-sent-by";

fn signature(secret: &Secret, name: &[u8], body: &[u8]) -> Vec<u8> {
    hmac_sha256(secret.key(), &[HEADER.as_bytes(), b"\0", name, b"\0", body])
}

pub(crate) fn add(outgoing: Outgoing, secret: &Secret, name: &str) -> Outgoing {
    let signature = signature(secret, name.as_bytes(), &outgoing.body);
    let value = format!("{}.{}", hex::encode(name), hex::encode(signature));
    outgoing.with_header(HEADER, &value)
}

pub(crate) fn read(headers: &HeaderMap, secret: &Secret, body: &[u8]) -> Option<String> {
    let (name, offered) = headers.get(HEADER)?.to_str().ok()?.split_once('.')?;
    let name = hex::decode(name).ok()?;
    any_match(
        [signature(secret, &name, body)],
        &[hex::decode(offered).ok()?],
    )
    .ok()?;
    String::from_utf8(name).ok()
}
