//! PhonePe: an OAuth token, and the state of one order or refund. An answer does not repeat the shop's id.

use serde_json::{Value, json};

use super::{
    API_SECRET, Asked, KEY, Reply,
    books::{Books, Entry, text},
};

const TOKEN: &str = "session_secret";

pub fn note(books: &mut Books, body: &[u8], at: i64) {
    let mut object = serde_json::from_slice::<Value>(body).unwrap()["payload"].take();
    let (kind, id) = if object["merchantRefundId"].is_null() {
        ("order", "merchantOrderId")
    } else {
        ("refund", "merchantRefundId")
    };
    let id = text(&object.as_object_mut().unwrap().remove(id).unwrap());
    object["paymentDetails"] = json!([{ "state": object["state"], "timestamp": at * 1000 }]);
    books.put(
        kind,
        Entry {
            id,
            parent: String::new(),
            created: at,
            status: text(&object["state"]),
            object,
        },
    );
}

pub fn answer(books: &Books, asked: &Asked) -> Reply {
    let login = ["client_id", "client_secret", "client_version"].map(|name| asked.field(name));
    let found = match asked.path().as_slice() {
        ["apis", "identity-manager", "v1", "oauth", "token"] if login == [KEY, API_SECRET, "1"] => {
            return (
                200,
                json!({ "access_token": TOKEN, "expires_at": chrono::Utc::now().timestamp() + 3600 }),
            );
        }
        _ if asked.header("authorization") != format!("O-Bearer {TOKEN}") => {
            return (401, json!({ "code": "AUTHORIZATION_FAILED" }));
        }
        ["apis", "pg", "checkout", "v2", "order", id, "status"] => books.get("order", id),
        ["apis", "pg", "payments", "v2", "refund", id, "status"] => books.get("refund", id),
        _ => None,
    };
    found.map_or((400, json!({ "code": "ORDER_NOT_FOUND" })), |entry| {
        (200, entry.object.clone())
    })
}
