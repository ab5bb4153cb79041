//! PayU: commands under one URL, days in India, and every error under HTTP 200. Pages count from 1.

use std::collections::HashMap;

use chrono::NaiveDate;
use serde_json::{Value, json};
use sha2::{Digest, Sha512};

use super::{
    Asked, Reply,
    books::{Books, Entry, INDIA_OFFSET_SECONDS, in_india, text},
};
use crate::gateway::SECRET;

const DAY: i64 = 24 * 3600;

pub fn note(books: &mut Books, body: &[u8], at: i64) {
    let (kind, object, [id, parent, status]) = match serde_json::from_slice::<Value>(body) {
        // The merchant's key does not open PayU's disputes.
        Ok(notice) if notice["event"] == "dispute" => return,
        Ok(notice) => ("refund", notice, ["request_id", "merchantTxnId", "status"]),
        Err(_) => {
            let form: HashMap<_, _> = form_urlencoded::parse(body).collect();
            (
                "attempt",
                json!(form),
                ["mihpayid", "txnid", "unmappedstatus"],
            )
        }
    };
    let entry = Entry {
        id: text(&object[id]),
        parent: text(&object[parent]),
        created: at,
        status: text(&object[status]),
        object,
    };
    books.put(kind, entry);
}

fn time(entry: &Entry) -> String {
    in_india(entry.created).format("%F %T").to_string()
}

fn row(attempt: &Entry) -> Value {
    let form = &attempt.object;
    json!({ "id": attempt.id, "status": attempt.status, "key": "shop", "txnid": attempt.parent, "addedon": time(attempt),
        "transaction_fee": form["amount"], "amount": form["amount"], "discount": "0.00", "udf1": form["udf1"] })
}

fn list(books: &Books, asked: &Asked) -> Value {
    let start = |name| {
        let day: NaiveDate = asked.field(name).parse().ok()?;
        let utc_midnight = day.and_hms_opt(0, 0, 0)?.and_utc().timestamp();
        Some(utc_midnight - i64::from(INDIA_OFFSET_SECONDS))
    };
    let (Some(first), Some(last)) = (start("var1"), start("var2")) else {
        return json!({ "status": 0, "msg": "the date is wrong" });
    };
    let attempts = books
        .created("attempt", first, last + DAY - 1)
        .map(|attempt| (attempt, None));
    let refunds = books
        .created("refund", first, last + DAY - 1)
        .filter_map(|refund| Some((books.of("attempt", &refund.parent).pop()?, Some(&refund.id))));
    let skipped = (asked.number("var3", 1) as usize - 1) * asked.page_size;
    let shown = |(attempt, request_id)| {
        let mut row = row(attempt);
        row["request_id"] = json!(request_id);
        row
    };
    let rows: Vec<Value> = attempts
        .chain(refunds)
        .skip(skipped)
        .take(asked.page_size)
        .map(shown)
        .collect();
    json!({ "status": 1, "msg": "fetched", "Transaction_details": rows })
}

pub fn answer(books: &Books, asked: &Asked) -> Reply {
    let command = asked.field("command");
    let txnid = asked.field("var1");
    let hash = hex::encode(Sha512::digest(format!("shop|{command}|{txnid}|{SECRET}")));
    if asked.field("hash") != hash
        || asked.field("form") != "2"
        || asked.path() != ["merchant", "postservice.php"]
    {
        return (200, json!({ "status": 0, "msg": "Invalid Hash." }));
    }
    let latest = books.of("attempt", txnid).pop();
    let body = match (command, latest) {
        ("get_Transaction_Details", _) => list(books, asked),
        ("verify_payment", None) => json!({ "status": 0, "msg": "none fetched",
            "transaction_details": { txnid: { "mihpayid": "Not Found", "status": "Not Found" } } }),
        ("verify_payment", Some(attempt)) => {
            let form = &attempt.object;
            json!({ "status": 1, "transaction_details": { txnid: {
                "mihpayid": attempt.id, "txnid": txnid, "amt": form["amount"], "transaction_amount": form["amount"],
                "net_amount_debit": form["amount"], "udf1": form["udf1"], "addedon": time(attempt),
                "status": form["status"], "unmappedstatus": attempt.status } } })
        }
        ("getAllRefundsFromTxnIds", Some(attempt)) if !books.of("refund", txnid).is_empty() => {
            let shown = |refund: &Entry| {
                json!({ "PayuID": attempt.id, "RequestID": refund.id, "Amount": refund.object["amt"],
                    "Status": refund.status, "RefundCreationDate": time(refund) })
            };
            let refunds: Vec<Value> = books.of("refund", txnid).into_iter().map(shown).collect();
            json!({ "status": 1, "Refund Details": { &attempt.id: refunds } })
        }
        ("getAllRefundsFromTxnIds", _) => json!({ "status": 1, "msg": "no refunds" }),
        _ => json!({ "status": 0, "msg": "no such command" }),
    };
    (200, body)
}
