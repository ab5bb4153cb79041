//! PhonePe signs nothing. Its `Authorization` header is always the SHA-256 of `username:password`, in lowercase hex, so
//! whoever sees one can send any body.

use sha2::{Digest, Sha256};

use super::settings::Settings;
use crate::{
    Outgoing, Rejection,
    adapter::{Proof, Request},
    signature::any_match,
};

const HEADER: &str = "authorization";

pub(super) fn verify(settings: &Settings, request: Request) -> Result<Proof, Rejection> {
    any_match(
        [expected(settings).into_bytes()],
        &[request.header(HEADER)?.into()],
    )?;
    Ok(Proof::default())
}

pub(super) fn sign(settings: &Settings, body: Vec<u8>) -> Outgoing {
    Outgoing::json(body).with_header(HEADER, &expected(settings))
}

fn expected(settings: &Settings) -> String {
    hex::encode(Sha256::digest(settings.secret.key()))
}
