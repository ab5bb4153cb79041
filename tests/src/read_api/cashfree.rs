//! Cashfree: a list of events that names orders, and bare lists for each order. It pages by cursor.

use chrono::DateTime;
use serde_json::{Value, json};

use super::{
    API_SECRET, Asked, KEY, Reply,
    books::{Books, Entry, in_india, text},
};

pub fn note(books: &mut Books, body: &[u8], at: i64) {
    let data = serde_json::from_slice::<Value>(body).unwrap()["data"].take();
    let (kind, id, status) = if data["refund"].is_object() {
        ("refund", "cf_refund_id", "refund_status")
    } else if data["dispute"].is_object() {
        ("dispute", "dispute_id", "dispute_status")
    } else {
        ("payment", "cf_payment_id", "payment_status")
    };
    let mut object = data[kind].clone();
    if kind == "dispute" {
        object["order_details"] = data["order_details"].clone();
        object["order_id"] = data["order_details"]["order_id"].clone();
    } else if kind == "payment" {
        for name in ["order_id", "order_amount", "order_currency"] {
            object[name] = data["order"][name].clone();
        }
        object["is_captured"] = json!(object[status] == "SUCCESS");
    }
    let entry = Entry {
        id: text(&object[id]),
        parent: text(&object["order_id"]),
        created: at,
        status: text(&object[status]),
        object,
    };
    books.put(kind, entry);
}

fn shown(entry: &Entry) -> Value {
    let mut object = entry.object.clone();
    let name = if object["payment_status"].is_null() {
        "created_at"
    } else {
        "payment_time"
    };
    object[name] = json!(in_india(entry.created).to_rfc3339());
    object
}

/// A payment's row is nested and any other flat, because Cashfree documents both.
fn row(kind: &str, entry: &Entry) -> Value {
    let object = &entry.object;
    let mut event = json!({ "event_id": entry.id, "event_type": kind.to_uppercase(), "event_status": entry.status,
        "event_currency": "INR", "event_time": in_india(entry.created).to_rfc3339() });
    if kind != "payment" {
        event["order_id"] = json!(entry.parent);
        return event;
    }
    json!({ "event_details": event, "order_details": { "order_id": entry.parent, "order_amount": object["order_amount"] },
        "payment_details": { "cf_payment_id": entry.id, "payment_amount": object["payment_amount"] } })
}

fn recon(books: &Books, asked: &Asked) -> Value {
    let time = |name: &str| {
        DateTime::parse_from_rfc3339(&text(&asked.json["filters"][name]))
            .unwrap()
            .timestamp()
    };
    let skipped: usize = text(&asked.json["pagination"]["cursor"])
        .parse()
        .unwrap_or(0);
    let mut entries = Vec::new();
    for kind in ["payment", "refund", "dispute"] {
        entries.extend(
            books
                .created(kind, time("start_date"), time("end_date"))
                .map(|entry| (kind, entry)),
        );
    }
    let page = entries.iter().skip(skipped).take(asked.page_size);
    let rows: Vec<Value> = page.map(|(kind, entry)| row(kind, entry)).collect();
    let next = skipped + rows.len();
    json!({ "cursor": (next < entries.len()).then(|| next.to_string()), "limit": rows.len(), "data": rows })
}

pub fn answer(books: &Books, asked: &Asked) -> Reply {
    if asked.header("x-client-id") != KEY || asked.header("x-client-secret") != API_SECRET {
        return (
            401,
            json!({ "message": "the key is wrong", "code": "request_failed", "type": "authentication_error" }),
        );
    }
    if asked.header("x-api-version").is_empty() {
        return (
            400,
            json!({ "message": "name a version", "type": "invalid_request_error" }),
        );
    }
    let all = |kind, order_id| {
        json!(
            books
                .of(kind, order_id)
                .into_iter()
                .map(shown)
                .collect::<Vec<_>>()
        )
    };
    let body = match asked.path().as_slice() {
        ["pg", "recon"] => recon(books, asked),
        ["pg", "orders", id, rest @ ..] if let Some(payment) = books.of("payment", id).pop() => {
            match rest {
                ["payments"] => all("payment", id),
                ["refunds"] => all("refund", id),
                ["disputes"] => all("dispute", id),
                _ => {
                    json!({ "order_id": id, "order_amount": payment.object["order_amount"], "order_currency": "INR",
                "order_tags": null, "payment_session_id": "session_secret" })
                }
            }
        }
        _ => {
            return (
                404,
                json!({ "message": "no such order", "code": "order_not_found", "type": "invalid_request_error" }),
            );
        }
    };
    (200, body)
}
