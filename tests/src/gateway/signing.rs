//! Each gateway's signature.

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256, Sha512};

use super::{Gateway, Webhook, certificate};
use crate::http;

/// Valid as text and, for Standard Webhooks, as base64.
pub const SECRET: &str = "whsec_dGhlIHRlc3RzIHNpZ24gd2l0aCB0aGlz";
pub const TOKEN: &str = "token-in-the-url";

#[derive(Clone, Debug)]
pub struct Request {
    /// With the query.
    pub path: String,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

fn hmac(key: &[u8], prefix: &str, body: &[u8]) -> Vec<u8> {
    Hmac::<Sha256>::new_from_slice(key)
        .unwrap()
        .chain_update(prefix)
        .chain_update(body)
        .finalize()
        .into_bytes()
        .to_vec()
}

impl Webhook {
    pub fn signed(&self) -> Request {
        self.signed_with(SECRET, 0)
    }

    pub fn signed_with(&self, secret: &str, seconds_ago: i64) -> Request {
        self.signed_at(secret, chrono::Utc::now().timestamp() - seconds_ago)
    }

    pub fn signed_at(&self, secret: &str, time: i64) -> Request {
        let key = secret.as_bytes();
        let id = self.event_id.clone();
        let mut path = format!("/webhooks/{}", self.endpoint);
        let mut body = self.body.clone();
        let dotted = || hex::encode(hmac(key, &format!("{time}."), &self.body));
        let headers = match self.gateway {
            Gateway::Razorpay => {
                vec![
                    ("x-razorpay-signature", hex::encode(hmac(key, "", &body))),
                    ("x-razorpay-event-id", id),
                ]
            }
            Gateway::Stripe => vec![("stripe-signature", format!("t={time},v1={}", dotted()))],
            Gateway::Vyapar => {
                vec![
                    ("x-vyapargateway-signature", dotted()),
                    ("x-vyapargateway-timestamp", time.to_string()),
                ]
            }
            Gateway::Cashfree => {
                let time = format!("{time}000");
                vec![
                    (
                        "x-webhook-signature",
                        BASE64_STANDARD.encode(hmac(key, &time, &body)),
                    ),
                    ("x-webhook-timestamp", time),
                ]
            }
            Gateway::Standard => {
                let key = BASE64_STANDARD
                    .decode(secret.trim_start_matches("whsec_"))
                    .unwrap();
                let signature = BASE64_STANDARD.encode(hmac(&key, &format!("{id}.{time}."), &body));
                vec![
                    ("webhook-signature", format!("v1,{signature}")),
                    ("webhook-timestamp", time.to_string()),
                    ("webhook-id", id),
                ]
            }
            Gateway::Paypal => {
                let id = format!("{:032x}", rand::random::<u128>());
                let time = chrono::DateTime::from_timestamp(time, 0)
                    .unwrap()
                    .format("%FT%TZ")
                    .to_string();
                let signature =
                    certificate::sign(&format!("{id}|{time}|{secret}|{}", crc32fast::hash(&body)));
                vec![
                    ("paypal-transmission-id", id),
                    ("paypal-transmission-time", time),
                    ("paypal-transmission-sig", BASE64_STANDARD.encode(signature)),
                    ("paypal-auth-algo", "SHA256withRSA".to_owned()),
                    (
                        "paypal-cert-url",
                        "https://api.paypal.com/v1/notifications/certs/CERT-1".to_owned(),
                    ),
                ]
            }
            Gateway::Phonepe => vec![(
                "authorization",
                hex::encode(Sha256::digest(format!("shop:{secret}"))),
            )],
            Gateway::Paystack => {
                let mac = Hmac::<Sha512>::new_from_slice(key)
                    .unwrap()
                    .chain_update(&body);
                vec![(
                    "x-paystack-signature",
                    hex::encode(mac.finalize().into_bytes()),
                )]
            }
            Gateway::Payu => {
                path += &format!("?token={TOKEN}");
                if !body.starts_with(b"{") {
                    body.extend(format!("&hash={}", payu_hash(secret, &self.body)).bytes());
                }
                Vec::new()
            }
        };
        Request {
            path,
            headers,
            body,
        }
    }
}

fn payu_hash(salt: &str, form: &[u8]) -> String {
    let field = |name| {
        form_urlencoded::parse(form)
            .find(|(found, _)| found == name)
            .unwrap_or_default()
            .1
            .into_owned()
    };
    let tail = [
        "udf5",
        "udf4",
        "udf3",
        "udf2",
        "udf1",
        "email",
        "firstname",
        "productinfo",
        "amount",
        "txnid",
        "key",
    ];
    hex::encode(Sha512::digest(format!(
        "{salt}|{}||||||{}",
        field("status"),
        tail.map(field).join("|")
    )))
}

impl Request {
    pub async fn post(&self, client: &reqwest::Client, address: &str) -> http::Answer {
        let request = client
            .post(format!("http://{address}{}", self.path))
            .body(self.body.clone());
        http::send(self.headers.iter().fold(request, |request, (name, value)| {
            request.header(*name, value)
        }))
        .await
    }

    /// As bytes on the wire.
    pub fn to_http(&self) -> Vec<u8> {
        let headers: String = self
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        let head = format!(
            "POST {} HTTP/1.1\r\nhost: test\r\ncontent-length: {}\r\n{headers}\r\n",
            self.path,
            self.body.len()
        );
        [head.as_bytes(), &self.body].concat()
    }
}
