//! The money that receipts, messages and actions are about, in words and by their ids.

use std::collections::HashMap;

use serde::Deserialize;
use shiponce_domain::MessageType;
use shiponce_postgres::Database;

use crate::{
    Result,
    actions::Action,
    outbox::Message,
    queries::{amounts as rows, messages},
    receipts::Receipt,
    text::amount,
};

/// What a list shows of a receipt beyond its own columns.
#[derive(Default)]
pub struct ReceiptSummary {
    pub amount: Option<String>,
    /// The order that its payment names, whether or not there is one.
    pub claimed_reference: Option<String>,
    pub has_open_conflict: bool,
}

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

pub async fn of_receipts(
    database: &Database,
    receipts: &[Receipt],
) -> Result<HashMap<i64, ReceiptSummary>> {
    let ids: Vec<i64> = receipts.iter().map(|receipt| receipt.id).collect();
    let mut summaries = HashMap::new();
    for row in rows::of_receipts(database, &ids).await? {
        let money = row.minor.zip(row.currency);
        let summary = ReceiptSummary {
            amount: money.map(|(minor, currency)| amount(minor, &currency)),
            claimed_reference: row.claimed_reference,
            has_open_conflict: row.has_open_conflict,
        };
        summaries.insert(row.id, summary);
    }
    Ok(summaries)
}

pub async fn of_receipt(database: &Database, receipt: &Receipt) -> Result<ReceiptSummary> {
    let mut summaries = of_receipts(database, std::slice::from_ref(receipt)).await?;
    Ok(summaries.remove(&receipt.id).unwrap_or_default())
}

/// Only shiponce's own types have one.
pub async fn of_messages(
    database: &Database,
    messages: &[Message],
) -> Result<HashMap<i64, String>> {
    let is_ours = |message: &&Message| message.event_type.as_str().parse::<MessageType>().is_ok();
    let ids: Vec<i64> = messages
        .iter()
        .filter(is_ours)
        .map(|message| message.id)
        .collect();
    let mut amounts = HashMap::new();
    for (id, body) in messages::bodies(database, &ids).await? {
        if let Ok(body) = serde_json::from_str::<Body>(&body) {
            amounts.insert(id, body.data.own());
        }
    }
    Ok(amounts)
}

/// Only an action on an order has one, which is the order's price.
pub async fn of_actions(database: &Database, actions: &[Action]) -> Result<HashMap<i64, String>> {
    let ids: Vec<i64> = actions.iter().map(|action| action.id).collect();
    let found = rows::of_actions(database, &ids).await?;
    Ok(found
        .iter()
        .map(|row| (row.id, amount(row.minor, &row.currency)))
        .collect())
}
