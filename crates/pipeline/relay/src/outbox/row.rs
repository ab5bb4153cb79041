//! A locked row, and where its message goes.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::scheduler::Route;

#[derive(Clone, Debug)]
pub struct Row {
    pub id: i64,
    pub route: Route,
    pub dedupe_key: String,
    /// `{tenant}.{type}`.
    pub route_name: String,
    pub ordering_key: Option<String>,
    pub attempts: i32,
    /// When it became pending, in microseconds since 1970.
    pub queued_micros: i64,
    pub traceparent: Option<String>,
    /// The error, if they cannot be read.
    pub options: Result<Option<Box<Options>>, String>,
    pub body: Vec<u8>,
}

/// What `enqueue` or `publish` was given beside the body.
#[derive(Clone, Debug, Deserialize)]
pub struct Options {
    #[serde(default)]
    pub headers: Map<String, Value>,
    /// Present for `publish`, whose message has only the properties below.
    pub exchange: Option<String>,
    pub routing_key: Option<String>,
    pub message_id: Option<String>,
    pub content_type: Option<String>,
    pub content_encoding: Option<String>,
    pub correlation_id: Option<String>,
    pub reply_to: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub priority: Option<u8>,
    pub expiration: Option<String>,
}

impl Row {
    pub fn options(&self) -> Option<&Options> {
        self.options.as_ref().ok()?.as_deref()
    }

    pub fn event_type(&self) -> &str {
        self.route_name
            .split_once('.')
            .map_or("", |(_, event_type)| event_type)
    }

    /// The exchange that `publish` named. Any other message goes to shiponce's.
    pub fn foreign_exchange(&self) -> Option<&str> {
        self.options()?.exchange.as_deref()
    }

    pub fn routing_key(&self) -> &str {
        let given = self
            .options()
            .and_then(|options| options.routing_key.as_deref());
        given.unwrap_or(&self.route_name)
    }

    pub fn message_id(&self) -> &str {
        let given = self
            .options()
            .and_then(|options| options.message_id.as_deref());
        given.unwrap_or(&self.dedupe_key)
    }
}
