//! PayPal: an OAuth token, a list of events that pages by a link, and each object by its id.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{
    API_SECRET, Asked, KEY, Reply,
    books::{Books, Entry, in_utc, text},
};

const TOKEN: &str = "session_secret";

pub fn note(books: &mut Books, body: &[u8], at: i64) {
    let mut event: Value = serde_json::from_slice(body).unwrap();
    event["create_time"] = json!(in_utc(at));
    event["resource"]["create_time"] = json!(in_utc(at));
    let resource = event["resource"].clone();
    let order_id = text(&resource["supplementary_data"]["related_ids"]["order_id"]);
    let (kind, parent) = match text(&resource["links"][0]["href"]).rsplit_once('/') {
        Some((_, capture)) => ("refund", capture.to_owned()),
        None if text(&event["event_type"]).contains("AUTHORIZATION") => ("authorization", order_id),
        None if order_id.is_empty() => ("dispute", order_id),
        None => ("capture", order_id),
    };
    let entry = |object: Value, parent| Entry {
        id: text(&object["id"]),
        parent,
        created: at,
        status: text(&object["status"]),
        object,
    };
    books.put(kind, entry(resource, parent));
    books.put("event", entry(event, String::new()));
}

fn shown(entry: &Entry) -> Value {
    let mut object = entry.object.clone();
    object["create_time"] = json!(in_utc(entry.created));
    object
}

fn events(books: &Books, asked: &Asked) -> Value {
    let events = books.created(
        "event",
        asked.time("start_time").unwrap(),
        asked.time("end_time").unwrap(),
    );
    let after = asked.field("index_id");
    let rest = events
        .skip_while(|event| !after.is_empty() && event.id != after)
        .skip(usize::from(!after.is_empty()));
    let page: Vec<&Entry> = rest.take(asked.page_size).collect();
    let next = page
        .last()
        .filter(|_| page.len() == asked.page_size)
        .map(|last| {
            let (since, until) = (asked.field("start_time"), asked.field("end_time"));
            let href = format!(
                "https://elsewhere.invalid/?start_time={since}&end_time={until}&index_id={}",
                last.id
            );
            json!({ "rel": "next", "href": href })
        });
    json!({ "events": Vec::from_iter(page.into_iter().map(shown)), "links": Vec::from_iter(next) })
}

fn order(books: &Books, id: &str) -> Option<Value> {
    let (captures, holds) = (books.of("capture", id), books.of("authorization", id));
    let reference = captures.iter().chain(&holds).next()?.object["custom_id"].clone();
    let refunds = captures
        .iter()
        .flat_map(|capture| books.of("refund", &capture.id))
        .collect();
    let [captures, holds, refunds] =
        [captures, holds, refunds].map(|entries| Vec::from_iter(entries.into_iter().map(shown)));
    let payments = json!({ "captures": captures, "authorizations": holds, "refunds": refunds });
    Some(json!({ "id": id, "purchase_units": [{ "custom_id": reference, "payments": payments }] }))
}

pub fn answer(books: &Books, asked: &Asked) -> Reply {
    let login = format!(
        "Basic {}",
        BASE64_STANDARD.encode(format!("{KEY}:{API_SECRET}"))
    );
    let found = match asked.path().as_slice() {
        ["v1", "oauth2", "token"] if asked.header("authorization") == login => {
            Some(json!({ "access_token": TOKEN, "expires_in": 32400 }))
        }
        _ if asked.header("authorization") != format!("Bearer {TOKEN}") => {
            return (401, json!({ "error": "invalid_client" }));
        }
        ["v1", "notifications", "webhooks-events"] => Some(events(books, asked)),
        ["v2", "checkout", "orders", id] => order(books, id),
        ["v2", "payments", "captures", id] => books.get("capture", id).map(shown),
        ["v2", "payments", "authorizations", id] => books.get("authorization", id).map(shown),
        _ => None,
    };
    found.map_or((404, json!({ "name": "RESOURCE_NOT_FOUND" })), |body| {
        (200, body)
    })
}
