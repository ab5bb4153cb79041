//! Paystack: lists that page by number, and a transaction by its reference or its number. A listed refund has only the number.

use serde_json::{Value, json};

use super::{
    Asked, Reply,
    books::{Books, Entry, in_utc, text},
};
use crate::gateway::SECRET;

pub fn note(books: &mut Books, body: &[u8], at: i64) {
    let mut event: Value = serde_json::from_slice(body).unwrap();
    let mut object = event["data"].take();
    let name = text(&event["event"]);
    let (kind, id, reference) = if name.starts_with("refund.") {
        let members = object.as_object_mut().unwrap();
        let [id, reference] = ["refund_reference", "transaction_reference"]
            .map(|name| text(&members.remove(name).unwrap()));
        object["transaction"] = json!(number_of(&reference));
        ("refund", id, reference)
    } else if name.starts_with("charge.dispute.") {
        let reference = text(&object["transaction"]["reference"]);
        object["transaction"]["id"] = json!(number_of(&reference));
        ("dispute", text(&object["id"]), reference)
    } else if name.starts_with("charge.") {
        let reference = text(&object["reference"]);
        object["id"] = json!(number_of(&reference));
        ("transaction", reference.clone(), reference)
    } else {
        // A hold is no transaction yet.
        return;
    };
    books.put(
        kind,
        Entry {
            id,
            parent: number_of(&reference),
            created: at,
            status: text(&object["status"]),
            object,
        },
    );
}

fn number_of(reference: &str) -> String {
    format!("n{reference}")
}

fn shown(entry: &Entry) -> Value {
    let mut object = entry.object.clone();
    object["createdAt"] = json!(in_utc(entry.created));
    object
}

fn list(books: &Books, kind: &str, asked: &Asked) -> Value {
    let entries = match asked.field("transaction") {
        "" => books
            .created(
                kind,
                asked.time("from").unwrap_or(0),
                asked.time("to").unwrap_or(i64::MAX),
            )
            .collect(),
        number => books.of(kind, number),
    };
    let skipped = (asked.number("page", 1) as usize - 1) * asked.page_size;
    let page: Vec<Value> = entries
        .iter()
        .skip(skipped)
        .take(asked.page_size)
        .map(|entry| shown(entry))
        .collect();
    json!({ "status": true, "data": page, "meta": { "pageCount": entries.len().div_ceil(asked.page_size) } })
}

pub fn answer(books: &Books, asked: &Asked) -> Reply {
    if asked.header("authorization") != format!("Bearer {SECRET}") {
        return (401, json!({ "status": false, "message": "Invalid key" }));
    }
    let found = match asked.path().as_slice() {
        [kind] => return (200, list(books, kind, asked)),
        ["transaction", "verify", reference] => books.get("transaction", reference),
        ["transaction", number] => books.of("transaction", number).pop(),
        _ => None,
    };
    let unknown = json!({ "status": false, "message": "Transaction reference not found" });
    found.map_or((400, unknown), |entry| {
        (200, json!({ "status": true, "data": shown(entry) }))
    })
}
