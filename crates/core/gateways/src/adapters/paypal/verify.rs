//! PayPal's signature: RSA over `TRANSMISSION_ID|TIME|WEBHOOK_ID|CRC32(body)`.
//!
//! A forger can give any body a chosen CRC-32. So the proof names its transmission, which the receiver holds to
//! one body. The certificate's URL is not signed, so only PayPal's own are ever fetched.

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, SecondsFormat};
use ring::{rand::SystemRandom, signature::RSA_PKCS1_SHA256};
use shiponce_domain::Time;

use super::settings::Settings;
use crate::{
    Outgoing, Rejection,
    adapter::{Proof, Request},
    signature::{any_match, hmac_sha256},
};

const ID: &str = "paypal-transmission-id";
const TIME: &str = "paypal-transmission-time";
const SIGNATURE: &str = "paypal-transmission-sig";
const ALGORITHM: &str = "paypal-auth-algo";
const CERTIFICATE_URL: &str = "paypal-cert-url";

const RSA: &str = "SHA256withRSA";
/// How `shiponce send` signs for a sandbox endpoint. A webhook's id is no secret to trust real money to.
const SANDBOX_HMAC: &str = "shiponce-hmac-sha256";

const CERTIFICATES_PATH: &str = "/v1/notifications/certs/";
const MAX_CERTIFICATE_NAME_BYTES: usize = 100;

struct Headers<'a> {
    id: &'a str,
    time: &'a str,
    signed_at: i64,
    algorithm: &'a str,
    signature: Vec<u8>,
}

impl<'a> Headers<'a> {
    fn of(request: Request<'a>) -> Result<Self, Rejection> {
        let (id, time) = (request.header(ID)?, request.header(TIME)?);
        // Otherwise text could move between the id and the next field.
        if id.is_empty() || id.contains('|') {
            return Err(Rejection::Malformed);
        }
        Ok(Self {
            id,
            time,
            signed_at: DateTime::parse_from_rfc3339(time)
                .map_err(|_| Rejection::Malformed)?
                .timestamp(),
            algorithm: request.header(ALGORITHM)?,
            signature: BASE64_STANDARD
                .decode(request.header(SIGNATURE)?)
                .map_err(|_| Rejection::Malformed)?,
        })
    }
}

fn message(settings: &Settings, id: &str, time: &str, body: &[u8]) -> Vec<u8> {
    let checksum = crc32fast::hash(body).to_string();
    [
        id.as_bytes(),
        time.as_bytes(),
        settings.webhook_id.key(),
        checksum.as_bytes(),
    ]
    .join(&b'|')
}

pub(super) fn certificate_wanted(settings: &Settings, request: Request) -> Option<(String, i64)> {
    let headers = Headers::of(request).ok()?;
    let url = request.header(CERTIFICATE_URL).ok()?;
    let is_wanted =
        settings.pinned.is_none() && headers.algorithm == RSA && is_paypals(settings, url);
    is_wanted.then(|| (url.to_owned(), headers.signed_at))
}

/// It compares text and parses nothing, so no spelling of a URL can lead elsewhere.
fn is_paypals(settings: &Settings, url: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
    settings.hosts().iter().any(|host| {
        let name = url
            .strip_prefix(&format!("https://{host}{CERTIFICATES_PATH}"))
            .unwrap_or_default();
        (1..=MAX_CERTIFICATE_NAME_BYTES).contains(&name.len()) && name.bytes().all(is_plain)
    })
}

pub(super) fn verify(settings: &Settings, request: Request) -> Result<Proof, Rejection> {
    let headers = Headers::of(request)?;
    let message = message(settings, headers.id, headers.time, request.body);
    match headers.algorithm {
        RSA => {
            let certificate = settings
                .pinned
                .as_ref()
                .or(request.certificate)
                .ok_or(Rejection::Malformed)?;
            if !certificate.verifies(&message, &headers.signature, headers.signed_at) {
                return Err(Rejection::Mismatch);
            }
        }
        SANDBOX_HMAC if !settings.livemode => {
            any_match(
                [hmac_sha256(
                    settings.webhook_id.key(),
                    &[&message, request.body],
                )],
                &[headers.signature],
            )?;
        }
        _ => return Err(Rejection::Malformed),
    }
    Ok(Proof {
        signed_at: Some(headers.signed_at),
        event_id: None,
        transmission_id: Some(headers.id.to_owned()),
    })
}

pub(super) fn cannot_sign(settings: &Settings) -> Option<&'static str> {
    (settings.livemode && settings.test_key.is_none()).then_some(
        "only PayPal can sign for a live endpoint. Test on one with `livemode = false`, or pin a certificate of your own \
         with its key: `openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout - > test.pem`, and \
         `certificate = \"file:test.pem\"`",
    )
}

pub(super) fn sign(settings: &Settings, body: Vec<u8>, now: Time) -> Outgoing {
    let id = hex::encode(rand::random::<[u8; 16]>());
    let time = now.to_rfc3339_opts(SecondsFormat::Secs, true);
    let message = message(settings, &id, &time, &body);
    let (algorithm, signature) = match &settings.test_key {
        Some(key) => {
            let mut signature = vec![0; key.public().modulus_len()];
            key.sign(
                &RSA_PKCS1_SHA256,
                &SystemRandom::new(),
                &message,
                &mut signature,
            )
            .expect("it has the modulus's length");
            (RSA, signature)
        }
        None => (
            SANDBOX_HMAC,
            hmac_sha256(settings.webhook_id.key(), &[&message, &body]),
        ),
    };
    Outgoing::json(body)
        .with_header(ID, &id)
        .with_header(TIME, &time)
        .with_header(ALGORITHM, algorithm)
        .with_header(SIGNATURE, &BASE64_STANDARD.encode(signature))
        .with_header(
            CERTIFICATE_URL,
            &format!(
                "https://{}{CERTIFICATES_PATH}CERT-shiponce-test",
                settings.hosts()[0]
            ),
        )
}
