//! One URL that a gateway posts to.

use bytes::Bytes;
use http::{HeaderMap, Uri};
use serde_json::value::RawValue;
use shiponce_domain::{Class, EventType, Key, Mode, Name, PaymentEvent, Time};
use wildmatch::WildMatch;

use crate::{
    EndpointSettings, Meaning, Outgoing, Rejection, Request, Sample, SettingError, Unreadable,
    adapter::{Adapter, Parsed},
    adapters,
};

pub struct Endpoint {
    pub tenant: Name,
    pub name: Name,
    /// The id space. A `standard` endpoint is a sender of its own, and this is its name.
    pub gateway: Name,
    /// The mode in the settings file, which an operator may override.
    pub mode: Mode,
    pub forward_to: Option<Uri>,
    pub(crate) adapter: &'static dyn Adapter,
    pub(crate) settings: EndpointSettings,
    relay_events: Vec<WildMatch>,
}

/// A body that came from the gateway.
pub struct Verified {
    body: Bytes,
    event_id: Option<Key>,
}

impl Verified {
    /// A stored receipt. Its signature was checked on arrival, and may have expired since.
    pub fn from_receipt(event_id: Key, body: Bytes) -> Self {
        Self {
            body,
            event_id: Some(event_id),
        }
    }
}

#[derive(Debug)]
pub struct Reading {
    pub event_id: Key,
    pub event_type: Key,
    pub gateway_time: Option<Time>,
    pub meaning: Result<Meaning, Unreadable>,
    pub relayed: Option<Relayed>,
}

/// An event that matches `relay_events`.
#[derive(Debug)]
pub struct Relayed {
    pub event_type: EventType,
    pub payload: Box<RawValue>,
}

impl Reading {
    pub fn payment_event(&self) -> Option<&PaymentEvent> {
        match &self.meaning {
            Ok(Meaning::Payment(event)) => Some(event),
            Ok(Meaning::Ignored { .. } | Meaning::Foreign { .. }) | Err(_) => None,
        }
    }

    pub fn class(&self) -> Class {
        self.payment_event()
            .map_or(Class::Other, |event| event.fact.class())
    }
}

impl Endpoint {
    /// Expects the secrets themselves in `settings`, with `env:` and `file:` already looked up.
    pub fn new(settings: EndpointSettings) -> Result<Self, SettingError> {
        let unknown = || {
            let known = adapters::names().collect::<Vec<_>>().join(", ");
            SettingError::new(
                "gateway",
                format!("is {:?}, which is not one of: {known}", settings.gateway),
            )
        };
        let adapter = adapters::find(&settings.gateway).ok_or_else(unknown)?;
        settings.check(adapter)?;
        let kind: Name = adapter.name().parse().map_err(|_| unknown())?;
        let name = settings.name.clone().unwrap_or_else(|| kind.clone());
        Ok(Self {
            tenant: settings.tenant.clone(),
            gateway: if adapter.name() == adapters::STANDARD {
                name.clone()
            } else {
                kind
            },
            name,
            mode: settings.mode.unwrap_or(Mode::Enforce),
            forward_to: settings.old_handler()?,
            relay_events: settings
                .relay_events
                .iter()
                .map(|pattern| WildMatch::new(pattern))
                .collect(),
            adapter,
            settings,
        })
    }

    /// The `gateway` setting.
    pub fn format(&self) -> &'static str {
        self.adapter.name()
    }

    pub fn path(&self) -> String {
        format!("/webhooks/{}/{}", self.tenant, self.name)
    }

    pub fn verify(
        &self,
        headers: &HeaderMap,
        query: &str,
        body: &Bytes,
        now: Time,
    ) -> Result<Verified, Rejection> {
        let proof = self.adapter.verify(
            &self.settings,
            Request {
                headers,
                query,
                body,
            },
        )?;
        if let Some(tolerance) = self
            .settings
            .tolerance_seconds
            .or(self.adapter.default_tolerance_seconds())
            && proof
                .signed_at
                .is_none_or(|at| now.timestamp().abs_diff(at) > u64::from(tolerance))
        {
            return Err(Rejection::Stale);
        }
        Ok(Verified {
            body: body.clone(),
            event_id: proof.event_id,
        })
    }

    /// Never fails: an authentic request is stored even when it cannot be understood.
    pub fn read(&self, Verified { body, event_id }: &Verified) -> Reading {
        let parsed = self
            .adapter
            .parse(&self.settings, body)
            .unwrap_or_else(|unreadable| Parsed {
                event_id: None,
                event_type: String::new(),
                gateway_time: None,
                meaning: Err(unreadable),
            });
        let mut reading = Reading {
            event_id: event_id
                .clone()
                .or(parsed.event_id)
                .unwrap_or_else(|| Key::digest(body)),
            event_type: Key::fitting(if parsed.event_type.is_empty() {
                "unknown"
            } else {
                &parsed.event_type
            }),
            gateway_time: parsed.gateway_time,
            meaning: parsed.meaning,
            relayed: None,
        };
        let is_wanted = self
            .relay_events
            .iter()
            .any(|pattern| pattern.matches(&parsed.event_type));
        if is_wanted
            && matches!(
                reading.meaning,
                Ok(Meaning::Payment(_) | Meaning::Ignored { .. })
            )
        {
            match self.relayed(&parsed.event_type, body) {
                Ok(relayed) => reading.relayed = Some(relayed),
                Err(unreadable) if reading.payment_event().is_none() => {
                    reading.meaning = Err(unreadable)
                }
                Err(_) => {}
            }
        }
        reading
    }

    fn relayed(&self, event_type: &str, body: &[u8]) -> Result<Relayed, Unreadable> {
        let event_type = format!("gateway.{}.{event_type}", self.gateway).parse();
        Ok(Relayed {
            event_type: event_type
                .map_err(|invalid| Unreadable::new("the relayed message's type", invalid))?,
            payload: self.adapter.payload(body)?,
        })
    }

    /// Whether two bodies with one event id are the same event.
    pub fn is_same_event(&self, first: &[u8], second: &[u8]) -> bool {
        self.adapter.content(first) == self.adapter.content(second)
    }

    /// Signs a body as the gateway would, with the first secret.
    pub fn sign(&self, event_id: &str, body: Vec<u8>, now: Time) -> Outgoing {
        self.adapter.sign(&self.settings, event_id, body, now)
    }

    /// A signed test webhook, where the gateway has such an event.
    pub fn compose(&self, sample: &Sample) -> Option<Outgoing> {
        let body = self.adapter.compose(&self.settings, sample)?;
        Some(self.sign(&sample.event_id(), body, sample.time))
    }
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.tenant, self.name)
    }
}
