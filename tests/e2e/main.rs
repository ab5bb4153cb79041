//! End-to-end tests: the built binary, against real Postgres and RabbitMQ. Run them with `./tests/run`.
#![allow(clippy::unwrap_used, reason = "a failure here should fail the test")]

mod alerts;
mod api;
mod broker_faults;
mod console;
mod consumers;
mod consuming;
mod database_faults;
mod deploy;
mod doctor;
mod drill;
mod dumps;
mod edge;
mod hosts;
mod isolation;
mod lists;
mod messages;
mod migrate;
mod misjudged;
mod modes;
mod money;
mod odd_input;
mod operator;
mod order_commands;
mod order_functions;
mod payments;
mod privileges;
mod prune;
mod queues;
mod races;
mod reconciling;
mod relay;
mod release;
mod resting;
mod scheduling;
mod schema;
mod settings;
mod shop_calls;
mod telemetry;
mod tenants;
mod tutorial;
mod worked_examples;

mod prelude {
    pub use std::{
        collections::{BTreeMap, BTreeSet},
        time::Duration,
    };

    pub use futures_util::future::join_all;
    pub use nix::sys::signal::Signal;
    pub use serde_json::{Value, json};
    pub use shiponce_tests::{
        broker::Message,
        from_runner,
        gateway::{Event, Gateway, Gateway::*, Kind::*, SECRET},
        http,
        mock::Mock,
        process::Process,
        proxy::{self, Fault, Proxy},
        repository,
        shop::{Server, Shop},
        wait,
    };

    pub async fn shop_with_receiver() -> (Shop, Server) {
        let shop = Shop::open().await;
        let receiver = shop.receiver().await;
        (shop, receiver)
    }

    /// Registers an order that is named after the gateway and the case, and returns its reference.
    pub async fn order_for(shop: &Shop, gateway: Gateway, case: &str) -> String {
        let reference = format!("{}-{case}", gateway.name());
        shop.register(&reference).await;
        reference
    }

    /// Such as `applied 1, duplicate 2`.
    pub fn tally(words: impl IntoIterator<Item = String>) -> String {
        let mut counts = BTreeMap::<String, usize>::new();
        for word in words {
            *counts.entry(word).or_default() += 1;
        }
        counts
            .iter()
            .map(|(word, count)| format!("{word} {count}"))
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// Checks that each key's messages first came in sequence, and returns how many distinct ones there are.
    pub fn distinct_in_order(messages: &[Message]) -> usize {
        let mut seen = BTreeMap::new();
        let mut last = BTreeMap::new();
        for message in messages {
            let event = message.json();
            match seen.insert(&message.id, &message.bytes) {
                Some(earlier) => {
                    assert_eq!(earlier, &message.bytes, "two bodies for {}", message.id)
                }
                None if event["sequence"].is_null() => {}
                None => {
                    let sequence = event["sequence"].to_string();
                    let previous = last.insert(event["partitionkey"].to_string(), sequence.clone());
                    assert!(previous < Some(sequence), "{} was overtaken", message.id);
                }
            }
        }
        seen.len()
    }

    /// Makes each write of this kind run the PL/pgSQL `body`, as a shop's own trigger would.
    pub async fn add_trigger(shop: &Shop, when: &str, body: &str) {
        shop.sql(&format!(
            "create or replace function shop_trigger() returns trigger language plpgsql as $$ begin {body}; \
             return new; end $$;
             create or replace trigger shop_trigger {when} for each row execute function shop_trigger()"
        ))
        .await;
    }

    /// Enqueues a message that is over the test broker's limit.
    pub async fn enqueue_oversized(shop: &Shop, id: &str, key: &str) {
        shop.sql(&format!(
            "select shiponce.enqueue('note', '{id}', to_jsonb(repeat('x', 140000)), {key})"
        ))
        .await;
    }
}
