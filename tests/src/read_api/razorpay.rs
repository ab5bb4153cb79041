//! Razorpay: entities as they stand now, listed by when they were created. Lists page by offset.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{
    API_SECRET, Asked, KEY, Reply,
    books::{Books, Entry, text},
};

pub fn note(books: &mut Books, body: &[u8], at: i64) {
    let event: Value = serde_json::from_slice(body).unwrap();
    let entity = |name: &str| event["payload"][name]["entity"].clone();
    let entry = |object: Value, parent: &str, status: &str| Entry {
        id: text(&object["id"]),
        parent: text(&object[parent]),
        created: at,
        status: status.to_owned(),
        object,
    };
    let mut payment = entity("payment");
    let subscription = entity("subscription");
    if !subscription.is_null() {
        books.put("subscription", entry(subscription.clone(), "", ""));
        if payment.is_null() {
            return;
        }
        let invoice = json!({ "id": payment["invoice_id"], "subscription_id": subscription["id"], "created_at": payment["created_at"],
            "billing_start": subscription["current_start"], "billing_end": subscription["current_end"] });
        books.put("invoice", entry(invoice, "subscription_id", "paid"));
    }
    let is_released = payment["captured"] == false;
    let status = match text(&event["event"]).as_str() {
        "payment.failed" => "failed",
        "payment.authorized" => "authorized",
        "payment.captured" | "order.paid" | "subscription.charged" => "captured",
        _ if is_released => "refunded",
        name => {
            let kind = if name.starts_with("refund.") {
                "refund"
            } else {
                "dispute"
            };
            let case = entity(kind);
            return books.put(
                kind,
                entry(case.clone(), "payment_id", &text(&case["status"])),
            );
        }
    };
    payment["captured"] = json!(status == "captured");
    let mut order = entity("order");
    if order.is_null() && books.get("order", &text(&payment["order_id"])).is_none() {
        order = json!({ "id": payment["order_id"], "amount": payment["amount"], "currency": payment["currency"],
            "receipt": null, "notes": [] });
    }
    if !order.is_null() {
        books.put("order", entry(order, "receipt", ""));
    }
    for collector in ["payment_link", "qr_code", "virtual_account"] {
        if let Some(id) = entity(collector)["id"].as_str() {
            books.put(
                "collected",
                entry(
                    json!({ "id": payment["id"], "collector": id }),
                    "collector",
                    "",
                ),
            );
        }
    }
    books.put("payment", entry(payment, "order_id", status));
}

fn total<'a>(entries: impl IntoIterator<Item = &'a Entry>, status: &str) -> i64 {
    let counted = entries.into_iter().filter(|entry| entry.status == status);
    counted
        .map(|entry| entry.object["amount"].as_i64().unwrap())
        .sum()
}

fn shown(books: &Books, kind: &str, entry: &Entry) -> Value {
    let mut object = entry.object.clone();
    object["entity"] = json!(kind);
    if matches!(kind, "subscription" | "invoice") {
        return object;
    }
    object["created_at"] = json!(entry.created);
    object["status"] = json!(entry.status);
    let amount = object["amount"].as_i64().unwrap();
    if kind == "payment" {
        let refunded = total(books.of("refund", &entry.id), "processed");
        object["amount_refunded"] = json!(refunded);
        if refunded >= amount {
            object["status"] = json!("refunded");
        }
    } else if kind == "order" {
        let payments = books.of("payment", &entry.id);
        object["attempts"] = json!(payments.len());
        object["status"] = json!(if total(payments, "captured") >= amount {
            "paid"
        } else {
            "attempted"
        });
    }
    object
}

pub fn answer(books: &Books, asked: &Asked) -> Reply {
    let error = |status, words: &str| {
        (
            status,
            json!({ "error": { "code": "BAD_REQUEST_ERROR", "description": words } }),
        )
    };
    if asked.header("authorization")
        != format!(
            "Basic {}",
            BASE64_STANDARD.encode(format!("{KEY}:{API_SECRET}"))
        )
    {
        return error(401, "the key is wrong");
    }
    let one = |kind, id| match books.get(kind, id) {
        Some(entry) => (200, shown(books, kind, entry)),
        None => error(400, "that id does not exist"),
    };
    let window = |kind| {
        books
            .created(kind, asked.number("from", 0), asked.number("to", i64::MAX))
            .collect()
    };
    let collected = |id| -> Vec<&Entry> {
        let payments = books.of("collected", id).into_iter();
        payments
            .filter_map(|one| books.get("payment", &one.id))
            .collect()
    };
    let mut count = asked.number("count", 10).min(100) as usize;
    let (kind, entries): (&str, Vec<&Entry>) = match asked.path().as_slice() {
        ["v1", "payments", id] => return one("payment", id),
        ["v1", "orders", id] => return one("order", id),
        ["v1", "invoices", id] => return one("invoice", id),
        ["v1", "subscriptions", id] => return one("subscription", id),
        ["v1", "payment_links", id] => {
            let payments: Vec<Value> = collected(id)
                .iter()
                .map(|one| json!({ "payment_id": one.id }))
                .collect();
            return (200, json!({ "id": id, "payments": payments }));
        }
        ["v1", "payments", "qr_codes", id, "payments"]
        | ["v1", "virtual_accounts", id, "payments"] => ("payment", collected(id)),
        ["v1", "subscriptions"] => ("subscription", window("subscription")),
        ["v1", "payments"] => ("payment", window("payment")),
        ["v1", "refunds"] => ("refund", window("refund")),
        ["v1", "disputes"] => ("dispute", window("dispute")),
        ["v1", "payments", id, "refunds"] => ("refund", books.of("refund", id)),
        ["v1", "orders", id, "payments"] => {
            count = usize::MAX;
            ("payment", books.of("payment", id))
        }
        ["v1", "orders"] => {
            let contains =
                |entry: &&Entry| text(&entry.object["receipt"]).contains(asked.field("receipt"));
            (
                "order",
                books
                    .created("order", 0, i64::MAX)
                    .filter(contains)
                    .collect(),
            )
        }
        _ => return error(400, "no such URL"),
    };
    let page = entries
        .into_iter()
        .skip(asked.number("skip", 0) as usize)
        .take(count);
    let items: Vec<Value> = page.map(|entry| shown(books, kind, entry)).collect();
    (
        200,
        json!({ "entity": "collection", "count": items.len(), "items": items }),
    )
}
