//! What the test files share: imports, ways to set a shop up, and checks.

use std::process::Command;
pub use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

pub use futures_util::future::join_all;
pub use nix::sys::signal::Signal;
pub use serde_json::{Value, json};
use shiponce_tests::servers::{free_port, servers};
pub use shiponce_tests::{
    broker::Message,
    from_runner,
    gateway::{Event, Gateway, Gateway::*, Kind::*, SECRET},
    http,
    mock::Mock,
    process::Process,
    proxy::{self, Fault, Proxy},
    repository,
    server::Server,
    shop::Shop,
    wait,
};

/// A well-formed secret that is not [`SECRET`].
pub const OTHER_SECRET: &str = "whsec_YW5vdGhlciBzZWNyZXQgZW50aXJlbHkh";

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

/// Later commands run as a user that has only this role of `roles.sql`.
pub async fn use_role(shop: &mut Shop, role: &str) {
    let user = format!("{}_{role}", shop.name);
    // Roles belong to the whole server, so each test makes its own.
    let mut roles = std::fs::read_to_string(repository("deploy/roles.sql")).unwrap();
    for name in ["service", "relay", "shop", "publisher", "consumer"] {
        roles = roles.replace(
            &format!("shiponce_{name}"),
            &format!("{}_{name}", shop.name),
        );
    }
    shop.sql(&format!("{roles}\nalter role {user} login")).await;
    let url = shop.database_url.replace("postgres@", &format!("{user}@"));
    shop.env = vec![("DATABASE_URL", url)];
}

/// Whatever is started from now on reaches Postgres through the proxy.
pub async fn use_database_proxy(shop: &mut Shop) -> Proxy {
    let proxy = Proxy::to(&shop.database_url).await;
    shop.env = vec![("DATABASE_URL", proxy.url(&shop.database_url))];
    proxy
}

/// Whatever is started from now on reaches Postgres through a PgBouncer in transaction mode, which
/// runs until the returned process is dropped.
pub async fn use_pgbouncer(shop: &mut Shop, pool_size: u32) -> Process {
    let port = free_port();
    let upstream = url::Url::parse(&shop.database_url).unwrap().port().unwrap();
    let settings = format!(
        "[databases]\n* = host=127.0.0.1 port={upstream} user=postgres\n[pgbouncer]\n\
         listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
         auth_type = any\npool_mode = transaction\ndefault_pool_size = {pool_size}\n"
    );
    shop.write("pgbouncer.ini", settings);
    let file = shop.path("pgbouncer.ini");
    let command = servers("unprivileged", &["pgbouncer", file.to_str().unwrap()]);
    let pgbouncer = Process::spawn(command);
    pgbouncer.says("process up").await;
    let url = format!("postgres://postgres@127.0.0.1:{port}/{}", shop.name);
    shop.env = vec![("DATABASE_URL", url)];
    pgbouncer
}

/// Python in a folder of the repository, with arguments whose words hold no spaces. `-B` keeps it
/// from leaving bytecode there.
pub fn python(shop: &Shop, folder: &str, line: &str) -> Command {
    let mut command = shop.program(from_runner("TEST_PYTHON").into());
    command
        .current_dir(repository(folder))
        .arg("-B")
        .args(line.split(' '));
    command
}

/// Waits until `status --json` gives this count under this name.
pub async fn expect_status(shop: &Shop, name: &str, count: i32) {
    wait::until_eq(name, count, async || {
        shop.json("status").await[name].clone()
    })
    .await;
}

pub async fn expect_one_refill_ended(shop: &Shop) {
    shop.expect(
        "select count(*) from shiponce.queues where refill_until is not null and refill_after is null",
        "1",
    )
    .await;
}

/// Waits until a relay has moved this many dead letters into Postgres.
pub async fn expect_dead_letters(shop: &Shop, count: u32) {
    shop.expect(
        "select count(*) from shiponce.dead_letters",
        &count.to_string(),
    )
    .await;
}

/// Waits until these are the subjects of the listed problems of one kind, oldest first, and returns the problems.
pub async fn expect_problems(shop: &Shop, kind: &str, subjects: &[&str]) -> Vec<Value> {
    let mut problems = Vec::new();
    wait::until_eq(kind, subjects.join(" "), async || {
        let page = shop.json(&format!("problems --kind {kind}")).await;
        problems = page["items"].as_array().unwrap().clone();
        let subjects = problems
            .iter()
            .map(|problem| problem["subject"].as_str().unwrap());
        subjects.collect::<Vec<_>>().join(" ")
    })
    .await;
    problems
}

/// Makes it 16 minutes since each capture, so that the backstop is due to check it.
pub async fn age_captures(shop: &Shop) {
    shop.sql(
        "update shiponce.open_captures set since = now() - interval '16 minutes', check_at = now()",
    )
    .await;
}
