//! Starting up: the settings file and the environment.

use shiponce_tests::{built, process::Ran};

use crate::prelude::*;

#[tokio::test]
async fn a_mistake_in_the_settings_stops_the_start_and_is_named() {
    let mut shop = Shop::unmigrated(&from_runner("DATABASE_URL"), "").await;
    shop.env = vec![("EMPTY", String::new()), ("BLANK", " \n".to_owned())];
    let secrets = |list: &str| format!("[[endpoint]]\ngateway = 'stripe'\nsecrets = {list}");
    for (file, words) in [
        (secrets("['env:UNSET']"), "UNSET is not set"),
        (secrets("['env:EMPTY']"), "EMPTY is empty"),
        (secrets("['env:BLANK']"), "BLANK is empty"),
        (secrets("['file:nowhere']"), "cannot read nowhere"),
        (secrets("[' ']"), "`secrets`"),
        (secrets("[]"), "`secrets`"),
        (secrets(&format!("'{SECRET}'")), "line 3"),
        (secrets(&format!("['{SECRET}")), "line 3"),
        (Stripe.endpoint("secret = 'x'"), "unknown field `secret`"),
        (Stripe.endpoint("tenant = 'Acme'"), "`tenant`"),
        (Stripe.endpoint("mode = 'dedupe'"), "`forward_to`"),
        (
            Stripe.endpoint("url_token = 'x'"),
            "`url_token` does not apply",
        ),
        (Stripe.endpoint("").repeat(2), "two endpoints"),
        (
            Stripe.endpoint("").replace("stripe", "barter"),
            "not one of: razorpay",
        ),
        (
            Payu.endpoint("").replace("merchant_key", "#"),
            "`merchant_key`",
        ),
        ("[brokr]".to_owned(), "unknown field `brokr`"),
        (String::new(), "no [[endpoint]]"),
    ] {
        shop.write("shiponce.toml", file);
        let ran = shop.cli("receiver --listen 127.0.0.1:0").await;
        ran.fails_saying(words);
        assert!(!ran.err.contains(SECRET));
    }
    for (name, command) in [
        ("AMQP_URL", "relay"),
        ("SHIPONCE_ADMIN_TOKEN", "admin"),
        ("DATABASE_URL", "migrate"),
    ] {
        shop.env = vec![(name, " ".to_owned())];
        shop.cli(command).await.fails_saying(name);
    }
}

#[tokio::test]
async fn an_admin_token_that_could_be_guessed_is_refused() {
    let mut shop = Shop::open().await;
    for token in ["a", "fifteen-letters"] {
        shop.env = vec![("SHIPONCE_ADMIN_TOKEN", token.to_owned())];
        let ran = shop.cli("admin --listen 127.0.0.1:0").await;
        ran.fails_saying("at least 16 characters; set it to a long random text");
    }
    let token = "sixteen--letters";
    shop.env = vec![("SHIPONCE_ADMIN_TOKEN", token.to_owned())];
    let admin = shop.admin().await;
    let answer = admin.api_as(token, "GET /v1/status", Value::Null).await;
    assert_eq!(answer.status, 200);
}

#[tokio::test]
async fn a_file_is_read_or_refused_within_a_gibibyte_of_memory() {
    let shop = Shop::unmigrated(&from_runner("DATABASE_URL"), "").await;
    let capped = async |line: &str| {
        let mut command = shop.program("sh".into());
        command.args(["-c", &format!("ulimit -v 1048576; exec \"$0\" {line}")]);
        command.arg(built("shiponce"));
        Ran::of(command).await
    };
    let list = |item: &str, count| format!("a = [{}]", item.repeat(count));
    // Each dot makes a table, which is the most that a byte can cost.
    let tables = format!("{{{}a=1}},", "a.".repeat(47));
    let endpoints = (0..10_000).map(|number| Stripe.endpoint(&format!("tenant = 't{number}'")));
    let secret_file = Stripe.endpoint("").replace(SECRET, "file:large");
    shop.write("large", "x".repeat(65 << 10));
    for (text, words) in [
        (list("1,", 15 << 19), "over the limit of 4 MiB"),
        (list(&tables, 40_000), "over 250000 keys and values"),
        (list(&tables, 4999), "unknown field `a`"),
        (endpoints.collect(), "t9999/stripe"),
        (secret_file, "large is over the limit of 16 KiB"),
    ] {
        shop.write("shiponce.toml", text);
        capped("send nobody").await.fails_saying(words);
    }
    for input in ["--file large", "< large"] {
        let ran = capped(&format!("endpoints put a {input}")).await;
        ran.fails_saying("over the limit of 64 KiB");
    }
}

#[tokio::test]
async fn the_starter_file_works_however_an_editor_saves_it() {
    let mut shop = Shop::open().await;
    shop.cli("init").await.fails_saying("shiponce.toml");
    shop.cli("init starter.toml").await.ok();
    let text = shop.read("starter.toml");
    let utf16 = format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let is_setting = |line: &&str| line.starts_with("[") || line.split(' ').nth(1) == Some("=");
    let uncommented = text
        .lines()
        .map(|line| line.strip_prefix("# ").filter(is_setting).unwrap_or(line))
        .collect::<Vec<_>>()
        .join("\n");
    shop.env = ["WEBHOOK_SECRET", "API_KEY", "API_SECRET"]
        .map(|name| (name, SECRET.to_owned()))
        .into();
    shop.env
        .push(("NOTIFY_URL", "http://127.0.0.1:1/".to_owned()));
    for saved in [
        text.clone().into_bytes(),
        format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        utf16,
    ] {
        shop.write("shiponce.toml", saved);
        let webhook = Razorpay.webhook(Captured, "o").signed();
        assert_eq!(shop.receiver().await.post(&webhook).await.status, 200);
    }
    shop.write("shiponce.toml", uncommented);
    assert!(shop.receiver().await.log().contains("POST /webhooks"));
}

#[tokio::test]
async fn a_relay_needs_no_secret_and_logs_json_on_request() {
    let mut shop = Shop::open().await;
    shop.configure(
        "[[endpoint]]\ngateway = 'stripe'\nsecrets = ['env:UNSET']",
        &["#"],
    );
    shop.env.push(("SHIPONCE_LOG_FORMAT", "json".to_owned()));
    let mut relay = shop.relay().await;
    assert_eq!(relay.terminate().await, Some(0));
    for line in relay.log().lines() {
        assert!(serde_json::from_str::<Value>(line).unwrap()["message"].is_string());
    }
}
