//! The money that messages are about, read from their bodies.

use std::collections::HashMap;

use serde::Deserialize;
use shiponce_domain::MessageType;
use shiponce_postgres::Database;

use super::{Message, bodies};
use crate::{Result, text::amount};

#[derive(Deserialize)]
struct Body {
    data: Figures,
}

#[derive(Deserialize)]
struct Figures {
    amount_minor: i64,
    currency: String,
    captured_minor: Option<i64>,
    captured_currency: Option<String>,
    refund_minor: Option<i64>,
    refund_currency: Option<String>,
}

impl Figures {
    /// The refund's, or else the payment's, or else the order's.
    fn own(&self) -> String {
        let (minor, currency) = match (self.refund_minor, self.captured_minor) {
            (Some(minor), _) => (minor, &self.refund_currency),
            (None, Some(minor)) => (minor, &self.captured_currency),
            (None, None) => (self.amount_minor, &None),
        };
        amount(minor, currency.as_ref().unwrap_or(&self.currency))
    }
}

/// Each message's amount in words, by its id. Only shiponce's own types have one.
pub async fn of_messages(
    database: &Database,
    messages: &[Message],
) -> Result<HashMap<i64, String>> {
    let is_ours = |message: &&Message| message.event_type.parse::<MessageType>().is_ok();
    let ids: Vec<i64> = messages
        .iter()
        .filter(is_ours)
        .map(|message| message.id)
        .collect();
    let mut amounts = HashMap::new();
    for (id, body) in bodies(database, &ids).await? {
        if let Ok(body) = serde_json::from_str::<Body>(&body) {
            amounts.insert(id, body.data.own());
        }
    }
    Ok(amounts)
}
