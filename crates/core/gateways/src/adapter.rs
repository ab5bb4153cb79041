//! How a gateway's webhooks are verified, read and signed.
//!
//! An adapter is a value that holds its own checked settings. The endpoint calls `verify` on a
//! request and `read` on an authentic body. `sample` and `sign` go the other way, for test
//! webhooks and drills.

use http::HeaderMap;
use serde_json::value::RawValue;
use shiponce_domain::{EventId, Time};

use crate::{
    Certificate, Meaning, Rejection, Sample, Unreadable,
    fetched::Parts,
    json::{self, Object},
};

pub(crate) trait Adapter: Send + Sync {
    fn verify(&self, request: Request) -> Result<Proof, Rejection>;

    /// Where to fetch the certificate without which this request cannot be verified, and when it says that it was signed.
    fn certificate_wanted(&self, _request: Request) -> Option<(String, i64)> {
        None
    }

    /// Why shiponce cannot sign as the gateway does, if it cannot.
    fn cannot_sign(&self) -> Option<&'static str> {
        None
    }

    /// How far a signed timestamp may be from now. With `None`, any age is accepted.
    fn tolerance_seconds(&self) -> Option<u32>;

    fn read(&self, body: &[u8]) -> Result<Parsed, Unreadable>;

    /// Reads what the gateway's read API has said, where it has one.
    fn read_fetched(&self, _evidence: &Object) -> Parts {
        Parts::default()
    }

    /// The part of a body that is the same in every attempt to deliver one event.
    fn content(&self, body: &[u8]) -> Vec<u8>;

    /// Whether two bodies with one event id are the same event.
    fn is_same_event(&self, first: &[u8], second: &[u8]) -> bool {
        self.content(first) == self.content(second)
    }

    /// The body as JSON, for `relay_events`.
    fn payload(&self, body: &[u8]) -> Result<Box<RawValue>, Unreadable> {
        json::payload(body)
    }

    fn sign(&self, event_id: &str, body: Vec<u8>, now: Time) -> Outgoing;

    /// A realistic body, where the gateway has such an event.
    fn sample(&self, sample: &Sample) -> Option<Vec<u8>>;
}

/// A request exactly as it arrived.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub headers: &'a HeaderMap,
    pub query: &'a str,
    pub body: &'a [u8],
    /// What has been fetched for it.
    pub certificate: Option<&'a Certificate>,
}

impl<'a> Request<'a> {
    pub fn header(&self, name: &str) -> Result<&'a str, Rejection> {
        let value = self.headers.get(name).ok_or(Rejection::Missing)?;
        value.to_str().map_err(|_| Rejection::Malformed)
    }

    /// A header that some senders give another name.
    pub fn header_or(&self, name: &str, other_name: &str) -> Result<&'a str, Rejection> {
        if self.headers.contains_key(name) {
            self.header(name)
        } else {
            self.header(other_name)
        }
    }
}

/// What the headers of an authentic request add to its body.
#[derive(Default)]
pub(crate) struct Proof {
    /// In Unix seconds.
    pub signed_at: Option<i64>,
    pub event_id: Option<EventId>,
    /// Present where the signature would fit other bodies too.
    pub transmission_id: Option<String>,
}

/// A body as its adapter understood it. With no `event_id`, the headers or a digest supply one.
pub(crate) struct Parsed {
    pub event_id: Option<EventId>,
    pub event_type: String,
    pub gateway_time: Option<Time>,
    pub meaning: Result<Meaning, Unreadable>,
}

/// A signed request, ready to post.
#[derive(Clone, Default)]
pub struct Outgoing {
    pub headers: Vec<(String, String)>,
    pub query: String,
    pub body: Vec<u8>,
}

impl Outgoing {
    pub(crate) fn json(body: Vec<u8>) -> Self {
        Self::of_type("application/json", body)
    }

    pub(crate) fn form(body: Vec<u8>) -> Self {
        Self::of_type("application/x-www-form-urlencoded", body)
    }

    fn of_type(content_type: &str, body: Vec<u8>) -> Self {
        let bare = Self {
            body,
            ..Self::default()
        };
        bare.with_header("content-type", content_type)
    }

    pub(crate) fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }
}
