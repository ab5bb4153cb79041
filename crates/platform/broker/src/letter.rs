//! A message as a queue holds it.

use lapin::{
    BasicProperties,
    types::{AMQPValue, FieldTable, ShortString},
};
use serde::Deserialize;

/// The delivery mode of a message that outlasts a restart of the broker.
pub const PERSISTENT: u8 = 2;
/// The header that carries a trace on to the consumer.
pub const TRACEPARENT: &str = "traceparent";
const LAST_ANSWER: &str = "x-shiponce-last-answer";
/// No id or key of shiponce's is longer.
const MAX_FIELD_BYTES: usize = 255;

pub struct Letter {
    pub body: Vec<u8>,
    pub(crate) properties: BasicProperties,
}

/// What a CloudEvent says of itself.
#[derive(Clone, Debug, Deserialize)]
pub struct Envelope {
    pub id: String,
    source: String,
    #[serde(rename = "type")]
    pub event_type: String,
    #[serde(rename = "partitionkey")]
    pub ordering_key: Option<String>,
    sequence: Option<String>,
}

impl Envelope {
    /// Absent for what shiponce cannot have written.
    pub fn read(body: &[u8]) -> Option<Self> {
        let envelope: Self = serde_json::from_slice(body).ok()?;
        let fields = [&envelope.id, &envelope.source, &envelope.routing_key()];
        let fits =
            |field: &String| (1..=MAX_FIELD_BYTES).contains(&field.len()) && !field.contains('\0');
        let is_sound = fields.into_iter().chain(&envelope.ordering_key).all(fits);
        is_sound.then_some(envelope)
    }

    pub fn tenant(&self) -> &str {
        self.source.trim_start_matches("/shiponce/")
    }

    pub fn sequence(&self) -> Option<i64> {
        self.sequence.as_ref()?.parse().ok()
    }

    pub fn routing_key(&self) -> String {
        format!("{}.{}", self.tenant(), self.event_type)
    }
}

impl Letter {
    pub fn new(body: Vec<u8>, properties: BasicProperties) -> Self {
        Self { body, properties }
    }

    /// As the relay published it, with the answer that made `deliver` give up.
    pub fn given_up(
        body: Vec<u8>,
        content_type: &str,
        traceparent: Option<&str>,
        last_answer: &str,
    ) -> Self {
        let mut headers = FieldTable::default();
        headers.insert(
            LAST_ANSWER.into(),
            AMQPValue::LongString(last_answer.into()),
        );
        if let Some(traceparent) = traceparent {
            headers.insert(
                TRACEPARENT.into(),
                AMQPValue::LongString(traceparent.into()),
            );
        }
        let mut properties = BasicProperties::default()
            .with_content_type(content_type.into())
            .with_delivery_mode(PERSISTENT)
            .with_headers(headers);
        if let Some(envelope) = Envelope::read(&body) {
            properties = properties
                .with_message_id(envelope.id.into())
                .with_type(envelope.event_type.into());
        }
        Self { body, properties }
    }

    /// The reverse of [`Self::properties_json`].
    pub fn from_stored(body: Vec<u8>, properties: &str) -> Self {
        Self::new(body, serde_json::from_str(properties).unwrap_or_default())
    }

    pub fn properties_json(&self) -> String {
        serde_json::to_string(&self.properties).unwrap_or_default()
    }

    pub fn envelope(&self) -> Option<Envelope> {
        Envelope::read(&self.body)
    }

    pub fn traceparent(&self) -> Option<String> {
        self.header(TRACEPARENT)
    }

    /// The endpoint's last answer, or the broker's word for it, such as `rejected`.
    pub fn why_dead(&self) -> Option<String> {
        self.header(LAST_ANSWER)
            .or_else(|| self.header("x-first-death-reason"))
    }

    fn header(&self, name: &str) -> Option<String> {
        let value = self.properties.headers().as_ref()?.inner().get(name)?;
        Some(value.as_long_string()?.to_string())
    }

    /// Its properties with `key` as a second routing key. It loses the marks of its death.
    pub(crate) fn properties_for(&self, key: &str) -> BasicProperties {
        let is_mark = |name: &ShortString| {
            let name = name.as_str();
            name == LAST_ANSWER || name == "x-delivery-count" || name.contains("-death")
        };
        let mut headers = FieldTable::default();
        for (name, value) in self.properties.headers().iter().flat_map(FieldTable::inner) {
            if !is_mark(name) {
                headers.insert(name.clone(), value.clone());
            }
        }
        // The broker routes by it, and takes it off.
        let keys = vec![AMQPValue::LongString(key.into())];
        headers.insert("BCC".into(), AMQPValue::FieldArray(keys.into()));
        self.properties
            .clone()
            .with_headers(headers)
            .with_delivery_mode(PERSISTENT)
    }
}
