//! The one list of problems.

mod backstop;
mod broker;
mod clock;
mod list;
mod money;
mod notifying;
mod processes;
mod quiet_day;
mod reconciling;
mod restores;
mod watching;

use crate::prelude::*;

async fn pay(shop: &Shop, receiver: &Server, reference: &str) {
    shop.register(reference).await;
    assert_eq!(receiver.send(Stripe, Captured, reference).await, "applied");
}

/// Waits until this many problems of a kind are found, whether or not their grace is over.
async fn expect_found(shop: &Shop, kind: &str, count: usize) {
    let query = format!(
        "select found_count from shiponce.count_problems(null, 1000) where kind = '{kind}'"
    );
    shop.expect(&query, &count.to_string()).await;
}

/// Such as `review 2, unrouted 1`.
async fn kinds(shop: &Shop) -> String {
    let page = shop.json("problems").await;
    let problems = page["items"].as_array().unwrap().iter();
    tally(problems.map(|problem| problem["kind"].as_str().unwrap().to_owned()))
}

/// Moves back the times of all that is stored about payments and messages, as if this long had passed.
async fn pass(shop: &Shop, interval: &str) {
    let mut statements =
        String::from("select pg_advisory_xact_lock(hashtext('shiponce.watching'));");
    for (table, columns) in [
        ("webhook_receipts", "received_at"),
        ("webhook_deliveries", "received_at"),
        ("fulfilment_outbox", "created_at queued_at published_at"),
        ("open_captures", "since check_at"),
        ("acknowledged_types", "since"),
        ("watches", "due_at"),
        ("posts", "taken_at"),
        (
            "queues",
            "watched_until held_since emptied_at unconsumed_since",
        ),
    ] {
        let moves: Vec<String> = columns
            .split(' ')
            .map(|column| format!("{column} = {column} - interval '{interval}'"))
            .collect();
        statements += &format!("update shiponce.{table} set {};", moves.join(", "));
    }
    shop.sql(&statements).await;
}
