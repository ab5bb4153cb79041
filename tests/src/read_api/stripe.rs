//! Stripe: events that never change, and the objects as they stand now. Lists page by cursor.

use serde_json::{Value, json};

use super::{
    API_SECRET, Asked, Reply,
    books::{Books, Entry, text},
};

pub fn note(books: &mut Books, body: &[u8], at: i64) {
    let mut event: Value = serde_json::from_slice(body).unwrap();
    let is_change = text(&event["type"]).starts_with("customer.subscription.");
    if !is_change {
        event["created"] = json!(at);
    }
    event["object"] = json!("event");
    let mut object = event["data"]["object"].clone();
    let kind = match text(&event["type"]).as_str() {
        "payment_intent.succeeded" => Some(("payment_intent", json!("succeeded"))),
        "payment_intent.amount_capturable_updated" => {
            Some(("payment_intent", json!("requires_capture")))
        }
        "checkout.session.completed" => Some(("checkout.session", json!("complete"))),
        name if name.starts_with("refund.") => Some(("refund", object["status"].clone())),
        name if name.starts_with("charge.dispute.") => Some(("dispute", object["status"].clone())),
        "invoice.paid" => Some(("invoice", json!("paid"))),
        "invoice_payment.paid" => Some(("invoice_payment", json!("paid"))),
        _ => None,
    };
    let parent = match kind {
        Some(("invoice", _)) => {
            text(&object["subscription"])
                + &text(&object["parent"]["subscription_details"]["subscription"])
        }
        Some(("invoice_payment", _)) => text(&object["invoice"]),
        _ => text(&object["payment_intent"]),
    };
    let entry = |object: Value, status| Entry {
        id: text(&object["id"]),
        parent: parent.clone(),
        created: at,
        status,
        object,
    };
    books.put("event", entry(event, String::new()));
    if is_change {
        books.put("subscription", entry(object, String::new()));
    } else if let Some((kind, status)) = kind {
        object["object"] = json!(kind);
        object["status"] = status.clone();
        books.put(kind, entry(object, text(&status)));
    }
}

fn shown(entry: &Entry) -> Value {
    let mut object = entry.object.clone();
    if object["object"] != "event" && object["object"] != "invoice" {
        object["created"] = json!(entry.created);
    }
    object
}

pub fn answer(books: &Books, asked: &Asked) -> Reply {
    let error = |status, message: &str| {
        (
            status,
            json!({ "error": { "type": "invalid_request_error", "message": message } }),
        )
    };
    let offered = asked.header("authorization");
    if offered != format!("Bearer {API_SECRET}") {
        return error(401, &format!("no such key: {offered}"));
    }
    let one = |kind, id| {
        books
            .get(kind, id)
            .map_or(error(404, "no such object"), |entry| (200, shown(entry)))
    };
    let kind = match asked.path().as_slice() {
        ["v1", "payment_intents", id] => return one("payment_intent", id),
        ["v1", "checkout", "sessions", id] => return one("checkout.session", id),
        ["v1", "subscriptions", id] => return one("subscription", id),
        ["v1", "charges", id] => {
            let mut intents = books.created("payment_intent", 0, i64::MAX);
            let Some(intent) = intents.find(|intent| intent.object["latest_charge"] == *id) else {
                return error(404, "no such object");
            };
            let mut charge = shown(intent);
            charge["payment_intent"] = charge["id"].take();
            charge["id"] = charge["latest_charge"].take();
            charge["captured"] = json!(true);
            return (200, charge);
        }
        ["v1", "invoices", id] => return one("invoice", id),
        ["v1", "invoices"] => "invoice",
        ["v1", "invoice_payments"] => "invoice_payment",
        ["v1", "events"] => "event",
        ["v1", "refunds"] => "refund",
        ["v1", "disputes"] => "dispute",
        ["v1", "payment_intents"] => "payment_intent",
        ["v1", "checkout", "sessions"] => "checkout.session",
        _ => return error(404, "no such URL"),
    };
    let parent = ["payment_intent", "subscription", "invoice"]
        .map(|name| asked.field(name))
        .concat();
    let mut entries: Vec<&Entry> = match parent.as_str() {
        "" => books
            .created(
                kind,
                asked.number("created[gte]", 0),
                asked.number("created[lt]", i64::MAX) - 1,
            )
            .collect(),
        parent => books.of(kind, parent),
    };
    if let Some(place) = entries
        .iter()
        .position(|entry| entry.id == asked.field("starting_after"))
    {
        entries.drain(..=place);
    }
    let limit = asked.page_size.min(asked.number("limit", 10) as usize);
    let data: Vec<Value> = entries
        .iter()
        .take(limit)
        .map(|entry| shown(entry))
        .collect();
    let url = format!("/{}", asked.path.join("/"));
    (
        200,
        json!({ "object": "list", "data": data, "has_more": entries.len() > limit, "url": url }),
    )
}
