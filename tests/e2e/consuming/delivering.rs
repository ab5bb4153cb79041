//! `shiponce deliver`.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use axum::http::StatusCode;
use sha2::{Digest, Sha256};
use shiponce_tests::mock::Seen;

use super::{acknowledge, listed, shop_with};
use crate::prelude::*;

pub(super) async fn shop_posting_to(endpoint: &Mock) -> (Shop, Process) {
    let settings = format!(
        "deliver_to = '{}'\nsecrets = ['{OTHER_SECRET}', '{SECRET}']\nacknowledge_within = '1s'",
        endpoint.url
    );
    let shop = shop_with("#", &settings).await;
    let relay = shop.relay().await;
    (shop, relay)
}

fn number(seen: &Seen) -> u64 {
    serde_json::from_slice::<Value>(&seen.body).unwrap()["data"]
        .as_u64()
        .unwrap()
}

fn numbers(endpoint: &Mock) -> Vec<u64> {
    endpoint.seen().iter().map(number).collect()
}

pub(super) async fn expect_delivered(shop: &Shop, count: u32) {
    shop.expect(
        "select count(*) from shiponce.acknowledgements where is_http_answer",
        &count.to_string(),
    )
    .await;
}

/// Skips the waits between tries, until the query is true.
async fn hurry_until(shop: &Shop, query: &str, mut meanwhile: impl AsyncFnMut()) {
    wait::until_eq(query, "t", async || {
        meanwhile().await;
        let due = "select id from shiponce.posts where due_at > now() for update skip locked";
        shop.sql(&format!(
            "update shiponce.posts set due_at = now() where id in ({due})"
        ))
        .await;
        shop.sql(query).await
    })
    .await;
}

#[tokio::test]
async fn each_message_is_posted_once_in_its_keys_order_and_signed_with_every_secret() {
    let endpoint = Mock::accepting().await;
    let (mut shop, _relay) = shop_posting_to(&endpoint).await;
    use_role(&mut shop, "service").await;
    let replicas = [shop.spawn_deliver(), shop.spawn_deliver()];
    shop.enqueue(1, 300, "(n % 7)::text").await;
    expect_delivered(&shop, 300).await;
    let posted = numbers(&endpoint);
    assert_eq!(posted.len(), 300);
    for key in 0..7 {
        assert!(
            posted
                .iter()
                .filter(|number| *number % 7 == key)
                .is_sorted()
        );
    }

    let seen = endpoint
        .seen()
        .into_iter()
        .find(|seen| number(seen) == 1)
        .unwrap();
    let body = shop
        .sql("select body from shiponce.fulfilment_outbox where dedupe_key = 'default:note:1'")
        .await;
    assert_eq!(seen.body, body);
    let header = |name: &str| seen.headers[name].to_str().unwrap();
    assert_eq!(
        header("webhook-id"),
        format!("msg_{}", hex::encode(Sha256::digest("default:note:1")))
    );
    let timestamp = header("webhook-timestamp").parse().unwrap();
    let signature = |secret| {
        Standard
            .raw(header("webhook-id"), body.clone())
            .signed_at(secret, timestamp)
            .headers[0]
            .1
            .clone()
    };
    assert_eq!(
        header("webhook-signature"),
        [OTHER_SECRET, SECRET].map(signature).join(" ")
    );

    shop.expect("select count(*) from shiponce.watches", "0")
        .await;
    assert_eq!(shop.sql(&acknowledge(&shop, "note:1")).await, "t");
    assert!(
        replicas
            .iter()
            .all(|replica| !replica.log().contains("whsec_"))
    );
}

#[tokio::test]
async fn an_endpoint_that_is_down_is_waited_out_with_nothing_held_or_dead_lettered() {
    let is_up = Arc::new(AtomicBool::new(false));
    let seen_up = is_up.clone();
    let endpoint = Mock::start(move |_| {
        let status = if seen_up.load(SeqCst) {
            StatusCode::OK
        } else {
            StatusCode::BAD_REQUEST
        };
        async move { status }
    })
    .await;
    let (shop, _relay) = shop_posting_to(&endpoint).await;
    let deliver = shop.spawn_deliver();
    shop.enqueue(1, 200, "(n % 2)::text").await;
    expect_status(&shop, "undelivered", 200).await;
    hurry_until(
        &shop,
        "select max(tries) > 12 from shiponce.posts",
        async || {},
    )
    .await;
    assert_eq!(BTreeSet::from_iter(numbers(&endpoint)), [1, 2].into());
    drop(deliver);
    let queue = &shop.json("queues list").await[0];
    assert_eq!(
        [
            &queue["messages"],
            &queue["dead_letters"],
            &queue["unacknowledged"]
        ],
        [0, 0, 200]
    );

    is_up.store(true, SeqCst);
    let _deliver = shop.spawn_deliver();
    hurry_until(
        &shop,
        "select count(*) = 0 from shiponce.posts",
        async || {},
    )
    .await;
    expect_delivered(&shop, 200).await;
}

#[tokio::test]
async fn a_message_that_fails_while_others_pass_is_dead_lettered_and_holds_its_key_until_it_is_dealt_with()
 {
    let is_mended = Arc::new(AtomicBool::new(false));
    let seen_mended = is_mended.clone();
    let endpoint = Mock::start(move |seen| {
        let fails = number(&seen) == 2 || (number(&seen) == 1 && !seen_mended.load(SeqCst));
        async move {
            if fails {
                (StatusCode::UNPROCESSABLE_ENTITY, "no such\0sku")
            } else {
                (StatusCode::OK, "")
            }
        }
    })
    .await;
    let (shop, _relay) = shop_posting_to(&endpoint).await;
    let name = &shop.name;
    let _deliver = shop.spawn_deliver();
    shop.enqueue(1, 6, "(n % 2)::text").await;
    let mut next = 100;
    let another = async || {
        next += 1;
        shop.enqueue(next, next, "null").await;
    };
    hurry_until(
        &shop,
        "select count(*) = 2 from shiponce.posts where is_given_up",
        another,
    )
    .await;
    assert_eq!(
        listed(&shop, &format!("queues dead {name}"), "reason").await,
        ["422 no such sku"; 2]
    );
    assert_eq!(
        shop.json(&format!("queues failing {name}")).await["items"][0]["holds_back"],
        2
    );
    assert!(
        !numbers(&endpoint)
            .iter()
            .any(|number| (3..=6).contains(number))
    );

    is_mended.store(true, SeqCst);
    expect_dead_letters(&shop, 2).await;
    shop.cli(&format!("queues redrive {name} default:note:1"))
        .await
        .ok();
    expect_dead_letters(&shop, 1).await;
    shop.cli(&format!("queues discard {name} default:note:2"))
        .await
        .ok();
    expect_status(&shop, "undelivered", 0).await;
    for (key, expected) in [(1, [1, 3, 5]), (0, [2, 4, 6])] {
        let mut of_key = numbers(&endpoint);
        of_key.retain(|number| *number < 100 && number % 2 == key);
        of_key.dedup();
        assert_eq!(of_key, expected);
    }
    expect_dead_letters(&shop, 0).await;
    expect_status(&shop, "unacknowledged", 0).await;
}

#[tokio::test]
async fn retry_after_is_obeyed_a_redirect_is_not_followed_and_a_hanging_post_holds_up_no_other() {
    let elsewhere = Mock::accepting().await;
    let location = elsewhere.url.clone();
    let endpoint = Mock::start(move |seen| {
        let location = location.clone();
        async move {
            match number(&seen) {
                1 => (StatusCode::CONFLICT, [("retry-after", "900".to_owned())]),
                2 => (StatusCode::TEMPORARY_REDIRECT, [("location", location)]),
                3 => std::future::pending().await,
                _ => (StatusCode::NO_CONTENT, [("x-fine", String::new())]),
            }
        }
    })
    .await;
    let (shop, _relay) = shop_posting_to(&endpoint).await;
    let _deliver = shop.spawn_deliver();
    shop.enqueue(1, 10, "n::text").await;
    expect_delivered(&shop, 7).await;
    let answers = "select last_answer, due_at > now() + interval '10 minutes' from shiponce.posts
                   where message_id < 'default:note:3' order by message_id";
    let redirect = format!(
        "307 redirects to {}; put that in `deliver_to`",
        elsewhere.url
    );
    shop.expect(answers, &format!("409|t\n{redirect}|f")).await;
    assert!(elsewhere.seen().is_empty());
}

#[tokio::test]
async fn nothing_is_lost_to_a_kill_or_to_a_commit_whose_answer_is_lost() {
    let endpoint = Mock::start(|_| tokio::time::sleep(Duration::from_millis(20))).await;
    let (mut shop, _relay) = shop_posting_to(&endpoint).await;
    let proxy = use_database_proxy(&mut shop).await;
    let first = shop.spawn_deliver();
    first.says("delivering").await;
    let mut second = shop.spawn_deliver();
    shop.enqueue(1, 400, "(n % 4)::text").await;
    wait::until("it has begun", async || endpoint.seen().len() > 20).await;
    drop(first);
    second.says("delivering").await;
    proxy.set(Fault::LoseReplyTo {
        request: proxy::COMMIT,
        cuts: true,
    });
    expect_delivered(&shop, 400).await;
    assert_eq!(proxy.lost_replies(), 1);
    for key in 0..4 {
        let mut firsts = Vec::new();
        for number in numbers(&endpoint) {
            if number % 4 == key && !firsts.contains(&number) {
                firsts.push(number);
            }
        }
        assert!(firsts.is_sorted() && firsts.len() == 100, "{firsts:?}");
    }
    assert_eq!(second.terminate().await, Some(0));
}

#[tokio::test]
async fn a_429_or_503_with_retry_after_and_a_410_pause_the_whole_endpoint() {
    join_all([429, 503, 410].map(async |status| {
        let endpoint = Mock::start(move |_| async move {
            (
                StatusCode::from_u16(status).unwrap(),
                [("retry-after", "600")],
            )
        })
        .await;
        let (shop, _relay) = shop_posting_to(&endpoint).await;
        shop.enqueue(1, 300, "null").await;
        shop.expect_outbox("published 300").await;
        let _deliver = shop.spawn_deliver();
        shop.expect("select sum(tries) from shiponce.posts", "32")
            .await;
        // Its lease shows that it has taken further steps.
        let later = shop
            .sql("select expires_at + interval '1 second' from shiponce.deliverers")
            .await;
        shop.expect(
            &format!("select expires_at > '{later}' from shiponce.deliverers"),
            "t",
        )
        .await;
        assert_eq!(endpoint.seen().len(), 32, "{status}");
        if status == 410 {
            expect_problems(&shop, "endpoint_gone", &[&shop.name]).await;
        }
    }))
    .await;
}

#[tokio::test]
async fn what_the_brokers_queue_holds_is_posted_first_once_the_queue_has_deliver_to() {
    let endpoint = Mock::accepting().await;
    let shop = shop_with("#", "single_active_consumer = true").await;
    let mut relay = shop.relay().await;
    shop.enqueue(1, 150, "'k'").await;
    shop.expect_outbox("published 150").await;
    relay.terminate().await;
    shop.broker()
        .await
        .publish(&shop.name, b"not a message")
        .await;
    shop.enqueue(151, 160, "'k'").await;

    shop.configure_queue(
        "",
        &["#"],
        &format!("deliver_to = '{}'\nsecrets = ['{SECRET}']", endpoint.url),
    );
    let _processes = (shop.spawn_deliver(), shop.relay().await);
    expect_delivered(&shop, 160).await;
    assert_eq!(numbers(&endpoint), Vec::from_iter(1..=160));
    expect_status(&shop, "dead_letters", 1).await;
    assert_eq!(shop.broker().await.depth(&shop.name).await, Some(0));
}

#[tokio::test]
async fn a_bad_setting_is_named_and_only_deliver_needs_the_secret() {
    for (settings, words) in [
        (
            "deliver_to = 'http://127.0.0.1:1/'",
            "`deliver_to` and `secrets` go together",
        ),
        (
            "deliver_to = 'ftp://127.0.0.1/'\nsecrets = ['whsec_YQ==']",
            "http:// or https://",
        ),
        (
            "deliver_to = 'http://127.0.0.1:1/'\nsecrets = ['whsec_!']",
            "a key in base64",
        ),
        ("acknowledge_within = 'soon'", "`acknowledge_within`"),
    ] {
        shop_with("#", settings)
            .await
            .cli("deliver")
            .await
            .fails_saying(words);
    }
    let shop = shop_with(
        "#",
        "deliver_to = 'http://127.0.0.1:1/'\nsecrets = ['env:UNSET']",
    )
    .await;
    shop.cli("deliver").await.fails_saying("UNSET is not set");
    shop.relay().await;
}

#[tokio::test]
async fn posts_to_an_endpoint_that_is_gone_can_be_abandoned() {
    let shop = Shop::open().await;
    let gone = format!("deliver_to = 'http://127.0.0.1:1/gone'\nsecrets = ['{SECRET}']");
    shop.configure_queue("", &["#"], &gone);
    let _relay = shop.relay().await;
    let deliver = shop.spawn_deliver();
    shop.enqueue(1, 3, "'k'").await;
    shop.expect("select count(*) from shiponce.posts", "3")
        .await;
    drop(deliver);
    shop.write("shiponce.toml", "");
    assert_eq!(
        shop.json(&format!("queues abandon {}", shop.name)).await["changed"],
        3
    );
    assert_eq!(shop.json("status").await["undelivered"], 0);
}
