//! What a gateway's module provides.

use http::HeaderMap;
use serde_json::value::RawValue;
use shiponce_domain::{Key, PaymentEvent, Time};

use crate::{EndpointSettings, Rejection, Sample, SettingError, Unreadable, json};

/// A request exactly as it arrived.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub headers: &'a HeaderMap,
    pub query: &'a str,
    pub body: &'a [u8],
}

/// A signed request, ready to post.
#[derive(Clone, Default)]
pub struct Outgoing {
    pub headers: Vec<(String, String)>,
    pub query: String,
    pub body: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Meaning {
    Payment(Box<PaymentEvent>),
    /// `payment_id` keeps the event from an old handler that does not own that payment.
    Ignored {
        reason: String,
        payment_id: Option<Key>,
    },
    /// From another account, or test traffic at a live endpoint. Never relayed.
    Foreign {
        reason: String,
    },
}

impl Meaning {
    pub(crate) fn ignored(reason: impl Into<String>, payment_id: Option<Key>) -> Self {
        Self::Ignored {
            reason: reason.into(),
            payment_id,
        }
    }

    pub(crate) fn unhandled_type(payment_id: Option<Key>) -> Self {
        Self::ignored("this type of event changes no order", payment_id)
    }

    pub(crate) fn unknown_status(status: &str, payment_id: Option<Key>) -> Self {
        Self::ignored(
            format!("unknown status {:?}", Key::fitting(status).as_str()),
            payment_id,
        )
    }
}

impl From<PaymentEvent> for Meaning {
    fn from(event: PaymentEvent) -> Self {
        Self::Payment(Box::new(event))
    }
}

/// What the headers of an authentic request add to its body.
#[derive(Default)]
pub(crate) struct Proof {
    pub signed_at: Option<i64>,
    pub event_id: Option<Key>,
}

/// A body as its adapter understood it. With no `event_id`, the headers or a digest supply one.
pub(crate) struct Parsed {
    pub event_id: Option<Key>,
    pub event_type: String,
    pub gateway_time: Option<Time>,
    pub meaning: Result<Meaning, Unreadable>,
}

pub(crate) trait Adapter: Sync {
    fn name(&self) -> &'static str;

    /// The settings that this gateway has, beyond those of every endpoint.
    fn own_settings(&self) -> &'static [&'static str] {
        &[]
    }

    fn check(&self, _settings: &EndpointSettings) -> Result<(), SettingError> {
        Ok(())
    }

    fn default_tolerance_seconds(&self) -> Option<u32> {
        None
    }

    fn verify(&self, settings: &EndpointSettings, request: Request) -> Result<Proof, Rejection>;

    fn parse(&self, settings: &EndpointSettings, body: &[u8]) -> Result<Parsed, Unreadable>;

    /// The part of a body that is the same in every attempt to deliver one event.
    fn content(&self, body: &[u8]) -> Vec<u8>;

    /// The body as JSON, for `relay_events`.
    fn payload(&self, body: &[u8]) -> Result<Box<RawValue>, Unreadable> {
        RawValue::from_string(json::repair(body).into_owned()).map_err(|_| Unreadable::not_json())
    }

    /// Signs with the endpoint's first secret.
    fn sign(
        &self,
        settings: &EndpointSettings,
        event_id: &str,
        body: Vec<u8>,
        now: Time,
    ) -> Outgoing;

    /// A realistic body, where the gateway has such an event.
    fn compose(&self, settings: &EndpointSettings, sample: &Sample) -> Option<Vec<u8>>;

    /// The paths that hold no personal data. `*` is any one key, and `$` the `reference_key`.
    fn impersonal_paths(&self) -> &'static [&'static str];
}
