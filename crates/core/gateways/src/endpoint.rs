//! One URL that a gateway posts to.
//!
//! The endpoint does what is the same for every gateway: it refuses a stale signature, gives
//! each event an id and applies `relay_events`. The rest it asks of its adapter.

use bytes::Bytes;
use http::{HeaderMap, Uri};
use sha2::{Digest, Sha256};
use shiponce_domain::{EndpointName, EventId, GatewayEventType, GatewayName, Tenant, Time};
use wildmatch::WildMatch;

use crate::{
    Certificate, EndpointSettings, GatewayKind, Meaning, Outgoing, Reading, Rejection, Relayed,
    Sample, SecretMark, SettingError, Unreadable,
    adapter::{Adapter, Parsed, Proof, Request},
    json::{self, Object},
    secrets::Secret,
    sent_by,
};

pub struct Endpoint {
    pub tenant: Tenant,
    pub name: EndpointName,
    /// The wire format.
    pub kind: GatewayKind,
    /// The id space. A `standard` endpoint is a sender of its own, and this is its name.
    pub gateway: GatewayName,
    /// The settings as they were given, with their secrets.
    pub settings: EndpointSettings,
    /// The `forward_to` setting, parsed.
    pub forward_to: Option<Uri>,
    /// There is a verifier for each secret. They all read a body alike.
    verifiers: Vec<Verifier>,
    relay_events: Vec<WildMatch>,
}

struct Verifier {
    adapter: Box<dyn Adapter>,
    secret: Secret,
    mark: SecretMark,
}

/// A body that came from the gateway.
pub struct Verified {
    body: Bytes,
    event_id: Option<EventId>,
    /// The fingerprint of the secret that matched. A stored receipt has none.
    pub fingerprint: Option<String>,
    /// Who ran `shiponce send`, if that is where it came from.
    pub sent_by: Option<String>,
    /// If present, it is authentic only if no other body has come with this transmission.
    pub transmission: Option<Transmission>,
}

/// One signed attempt to deliver a body. It holds only digests, so it can be stored.
pub struct Transmission {
    pub id_sha256: Vec<u8>,
    pub body_sha256: Vec<u8>,
    /// Its signature is accepted for at most this long from now.
    pub lasts_seconds: f64,
}

impl Verified {
    /// A stored receipt. Its signature was checked on arrival, and may have expired since.
    pub fn from_receipt(event_id: EventId, body: Bytes) -> Self {
        Self {
            body,
            event_id: Some(event_id),
            fingerprint: None,
            sent_by: None,
            transmission: None,
        }
    }
}

impl Endpoint {
    /// Expects the secrets themselves in `table`, with `env:` and `file:` already looked up.
    pub fn new(table: EndpointSettings) -> Result<Self, SettingError> {
        let kind = table.kind()?;
        table.check_values()?;
        table.check_all_apply(kind)?;
        let mut verifiers = Vec::new();
        for secret in &table.secrets {
            verifiers.push(Verifier {
                adapter: (kind.gateway().new_adapter)(&table, Secret::new(&secret.value))?,
                secret: Secret::new(&secret.value),
                mark: secret.mark(),
            });
        }
        let gateway = if kind.gateway().has_ids_per_endpoint {
            table.name_or_default()
        } else {
            kind.into_str()
        };
        let invalid_name = |invalid| SettingError::new("name", format!("{invalid}"));
        let patterns = table.relay_events.iter();
        Ok(Self {
            tenant: table.tenant.clone(),
            name: table.name_or_default().parse().map_err(invalid_name)?,
            kind,
            gateway: gateway.parse().map_err(invalid_name)?,
            forward_to: table.old_handler()?,
            verifiers,
            relay_events: patterns.map(|pattern| WildMatch::new(pattern)).collect(),
            settings: table,
        })
    }

    /// The `gateway` setting.
    pub fn format(&self) -> &'static str {
        self.kind.into_str()
    }

    /// False while its invoices and subscriptions are an old handler's.
    pub fn reads_subscriptions(&self) -> bool {
        self.settings.invoices_or_default()
    }

    pub fn path(&self) -> String {
        format!("/webhooks/{}/{}", self.tenant, self.name)
    }

    /// The URL of the certificate to give to `verify`. It is the gateway's own, and the request is not stale.
    pub fn certificate_wanted(&self, headers: &HeaderMap, now: Time) -> Option<String> {
        let request = Request {
            headers,
            query: "",
            body: &[],
            certificate: None,
        };
        let (url, signed_at) = self.adapter().certificate_wanted(request)?;
        self.is_fresh(Some(signed_at), now).then_some(url)
    }

    pub fn verify(
        &self,
        headers: &HeaderMap,
        query: &str,
        body: &Bytes,
        certificate: Option<&Certificate>,
        now: Time,
    ) -> Result<Verified, Rejection> {
        let request = Request {
            headers,
            query,
            body,
            certificate,
        };
        let wanted = self.adapter().certificate_wanted(request);
        if wanted.is_some_and(|(_, signed_at)| !self.is_fresh(Some(signed_at), now)) {
            return Err(Rejection::Stale);
        }
        let (proof, verifier) = self.prove(request, now)?;
        if !self.is_fresh(proof.signed_at, now) {
            return Err(Rejection::Stale);
        }
        Ok(Verified {
            body: body.clone(),
            event_id: proof.event_id,
            transmission: proof.transmission_id.map(|id| Transmission {
                id_sha256: Sha256::digest(id).to_vec(),
                body_sha256: Sha256::digest(body).to_vec(),
                lasts_seconds: 2.0
                    * f64::from(self.adapter().tolerance_seconds().unwrap_or(u32::MAX)),
            }),
            fingerprint: Some(verifier.mark.fingerprint.clone()),
            sent_by: sent_by::read(headers, &verifier.secret, body),
        })
    }

    fn prove(&self, request: Request, now: Time) -> Result<(Proof, &Verifier), Rejection> {
        for verifier in &self.verifiers {
            let Verifier { adapter, mark, .. } = verifier;
            match adapter.verify(request) {
                Ok(proof) if mark.expires_at.is_none_or(|expires_at| now < expires_at) => {
                    return Ok((proof, verifier));
                }
                Ok(_) | Err(Rejection::Mismatch) => {}
                // No other secret would change that.
                Err(other) => return Err(other),
            }
        }
        Err(Rejection::Mismatch)
    }

    pub fn secret_marks(&self) -> impl Iterator<Item = &SecretMark> {
        self.verifiers.iter().map(|verifier| &verifier.mark)
    }

    pub(crate) fn adapter(&self) -> &dyn Adapter {
        self.verifiers[0].adapter.as_ref()
    }

    fn is_fresh(&self, signed_at: Option<i64>, now: Time) -> bool {
        let Some(tolerance) = self.adapter().tolerance_seconds() else {
            return true;
        };
        let Some(signed_at) = signed_at else {
            return false;
        };
        now.timestamp().abs_diff(signed_at) <= u64::from(tolerance)
    }

    /// Never fails: an authentic request is stored even when it cannot be understood.
    pub fn read(&self, verified: &Verified) -> Reading {
        let body = &verified.body;
        let parsed = self
            .adapter()
            .read(body)
            .unwrap_or_else(|unreadable| Parsed {
                event_id: None,
                event_type: String::new(),
                gateway_time: None,
                meaning: Err(unreadable),
            });
        let given_id = verified.event_id.clone().or(parsed.event_id);
        let event_type = match parsed.event_type.as_str() {
            "" => "unknown",
            named => named,
        };
        let mut reading = Reading {
            event_id: given_id.unwrap_or_else(|| EventId::digest(body)),
            event_type: GatewayEventType::fitting(event_type),
            gateway_time: parsed.gateway_time,
            meaning: parsed.meaning,
            relayed: None,
        };
        if self.relays(&parsed.event_type, &reading) {
            match self.relayed(&parsed.event_type, body) {
                Ok(relayed) => reading.relayed = Some(relayed),
                // A payment still counts when its event cannot be relayed.
                Err(_) if reading.payment_event().is_some() || reading.meaning.is_err() => {}
                Err(unreadable) => reading.meaning = Err(unreadable),
            }
        }
        reading
    }

    /// Reads what the caller has fetched from the gateway of one payment.
    pub fn read_fetched(&self, evidence: &[u8]) -> Reading {
        let text = json::repair(evidence);
        let object = Object::parse(&text).unwrap_or_default();
        self.adapter().read_fetched(&object).into_reading(evidence)
    }

    fn relays(&self, event_type: &str, reading: &Reading) -> bool {
        match reading.meaning {
            Err(_) if event_type.is_empty() => false,
            Ok(Meaning::Payment(_) | Meaning::Ignored { .. }) | Err(_) => self
                .relay_events
                .iter()
                .any(|pattern| pattern.matches(event_type)),
            Ok(Meaning::Foreign { .. }) => false,
        }
    }

    fn relayed(&self, event_type: &str, body: &[u8]) -> Result<Relayed, Unreadable> {
        let event_type = format!("gateway.{}.{event_type}", self.gateway)
            .parse()
            .map_err(|invalid| Unreadable::new("the relayed message's type", invalid))?;
        Ok(Relayed {
            event_type,
            payload: self
                .adapter()
                .payload(&self.kind.gateway().without_admin_only(body))?,
        })
    }

    /// Whether two bodies with one event id are the same event.
    pub fn is_same_event(&self, first: &[u8], second: &[u8]) -> bool {
        self.adapter().is_same_event(first, second)
    }

    /// Why `sign` cannot make a request that this endpoint accepts, if it cannot.
    pub fn cannot_sign(&self) -> Option<&'static str> {
        self.adapter().cannot_sign()
    }

    /// Signs a body as the gateway would, with the first secret.
    pub fn sign(&self, event_id: &str, body: Vec<u8>, now: Time) -> Outgoing {
        self.adapter().sign(event_id, body, now)
    }

    /// A signed test webhook, where the gateway has such an event.
    pub fn compose(&self, sample: &Sample) -> Option<Outgoing> {
        let body = self.adapter().sample(sample)?;
        Some(self.sign(&sample.event_id(), body, sample.time))
    }

    /// Has the receiver put this person on the record for the test webhook.
    pub fn sent_by(&self, outgoing: Outgoing, name: &str) -> Outgoing {
        sent_by::add(outgoing, &self.verifiers[0].secret, name)
    }
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.tenant, self.name)
    }
}
