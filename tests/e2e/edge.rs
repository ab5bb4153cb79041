//! What the receiver refuses, and its limits.

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::prelude::*;

const ROWS: &str = "select (select count(*) from shiponce.webhook_receipts)
    + (select count(*) from shiponce.webhook_deliveries)
    + (select count(*) from shiponce.payments)
    + (select count(*) from shiponce.fulfilment_outbox)";

#[tokio::test]
async fn a_tampered_unsigned_forged_or_stale_request_gets_401_and_leaves_no_row() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.register("o").await;
    let mut answers = BTreeSet::new();
    for gateway in Gateway::ALL {
        let event = gateway.event(Captured, "o").of(10000).webhook();
        let mut tampered = event.signed();
        let mut unsigned = event.signed();
        tampered.body = String::from_utf8(tampered.body)
            .unwrap()
            .replacen("100", "500", 1)
            .into();
        unsigned.headers = Vec::new();
        unsigned.body = event.body.clone();
        let mut requests = vec![unsigned, event.signed_with(OTHER_SECRET, 0)];
        // PhonePe signs nothing.
        requests.extend((gateway != Phonepe).then_some(tampered));
        if matches!(gateway, Stripe | Vyapar | Standard | Paypal) {
            requests.extend([
                event.signed_with(SECRET, 400),
                event.signed_with(SECRET, -400),
            ]);
        }
        for request in requests {
            let answer = receiver.post(&request).await;
            answers.insert((answer.status, answer.text));
        }
    }
    assert_eq!(
        answers
            .iter()
            .map(|(status, _)| *status)
            .collect::<Vec<_>>(),
        [401],
        "every refusal reads the same"
    );
    assert_eq!(shop.sql(ROWS).await, "0");
    for cause in ["cause=mismatch", "cause=missing", "cause=stale"] {
        receiver.says(cause).await;
    }
    assert!(!receiver.log().contains(SECRET) && !receiver.log().contains("Buyer"));
}

#[tokio::test]
async fn stripes_good_signature_counts_in_any_place_and_only_as_v1() {
    let (_shop, receiver) = shop_with_receiver().await;
    let bad = format!("v1={}", "0".repeat(64));
    for (pattern, expected) in [
        ("GOOD,BAD,BAD", 200),
        ("BAD,GOOD,BAD", 200),
        ("BAD,BAD,GOOD", 200),
        ("OLD", 401),
    ] {
        let mut request = Stripe.webhook(Captured, "o").signed();
        let (time, good) = request.headers[0].1.split_once(',').unwrap();
        request.headers[0].1 = format!(
            "{time},{}",
            pattern
                .replace("BAD", &bad)
                .replace("GOOD", good)
                .replace("OLD", &good.replace("v1", "v0"))
        );
        assert_eq!(receiver.post(&request).await.status, expected, "{pattern}");
    }
}

#[tokio::test]
async fn either_secret_works_during_a_rotation_from_the_environment_or_a_file() {
    let mut shop = Shop::open().await;
    shop.env.push(("NEW_SECRET", OTHER_SECRET.to_owned()));
    shop.write("old", format!("{SECRET}\r\n"));
    let endpoints = Gateway::ALL.map(|gateway| gateway.endpoint("")).concat();
    let endpoints = endpoints.replace("['shop:", &format!("['shop:{OTHER_SECRET}', 'shop:"));
    shop.configure(
        &endpoints.replace(&format!("'{SECRET}'"), "'env:NEW_SECRET', 'file:old'"),
        &["#"],
    );
    let receiver = shop.receiver().await;
    for gateway in Gateway::ALL {
        let event = gateway.webhook(Captured, "o");
        assert_eq!(
            receiver.post(&event.signed_with(SECRET, 0)).await.outcome(),
            "waiting"
        );
        assert_eq!(
            receiver
                .post(&event.signed_with(OTHER_SECRET, 0))
                .await
                .outcome(),
            "duplicate"
        );
    }
}

#[tokio::test]
async fn payu_needs_the_token_in_the_url() {
    let shop = Shop::open().await;
    shop.configure(&Payu.endpoint("").replace("url_token", "#"), &["#"]);
    shop.cli("receiver").await.fails_saying("url_token");
    shop.configure(&Payu.endpoint(""), &["#"]);
    let receiver = shop.receiver().await;
    for (kind, path) in [
        (Captured, "payu"),
        (Captured, "payu?token=wrong"),
        (Refund, "payu"),
        (DisputeOpened, "payu?token="),
    ] {
        let mut request = Payu.webhook(kind, "o").signed();
        request.path = format!("/webhooks/{path}");
        assert_eq!(
            receiver.post(&request).await.status,
            401,
            "{kind:?} at {path}"
        );
    }
    assert_eq!(shop.sql(ROWS).await, "0");
}

#[tokio::test]
async fn only_a_post_of_at_most_a_mebibyte_to_a_known_path_is_taken() {
    let (shop, receiver) = shop_with_receiver().await;
    assert_eq!(
        http::get(&format!("http://{}/healthz", receiver.address))
            .await
            .status,
        200
    );
    for (path, status) in [
        ("/metrics", 404),
        ("/webhooks/nobody", 404),
        ("/webhooks/acme/stripe", 404),
        ("/webhooks/stripe", 200),
    ] {
        assert_eq!(
            http::get(&format!("http://{}{path}", receiver.address))
                .await
                .status,
            status,
            "{path}"
        );
    }
    let mut event = Razorpay.webhook(Captured, "o").at("razorpay");
    event.body.resize((1 << 20) + 1, b' ');
    assert_eq!(receiver.deliver(&event).await, "413");
    assert_eq!(shop.sql(ROWS).await, "0");
    event.body.pop();
    assert_eq!(receiver.deliver(&event).await, "waiting");
}

#[tokio::test]
async fn slow_headers_and_slow_bodies_are_cut_off_and_starve_nobody() {
    http::allow_many_connections();
    let (_shop, receiver) = shop_with_receiver().await;
    let mut idle = Vec::new();
    for _ in 0..1200 {
        idle.push(TcpStream::connect(&receiver.address).await.unwrap());
    }
    let whole = Razorpay.webhook(Captured, "o").signed().to_http();
    let stall = async |sent: usize| {
        let mut stream = TcpStream::connect(&receiver.address).await.unwrap();
        let mut answer = String::new();
        stream.write_all(&whole[..sent]).await.unwrap();
        tokio::time::timeout(wait::DEADLINE, stream.read_to_string(&mut answer))
            .await
            .unwrap()
            .unwrap();
        answer
    };
    let (headers, body, real) = tokio::join!(
        stall(30),
        stall(whole.len() - 5),
        receiver.send(Stripe, Captured, "o")
    );
    assert_eq!(
        (headers.as_str(), &body[..12], real.as_str()),
        ("", "HTTP/1.1 408", "waiting")
    );
}

#[tokio::test]
async fn more_than_it_can_hold_is_shed_with_retry_after() {
    let (shop, receiver) = shop_with_receiver().await;
    let mut holder = shop.session().await;
    holder
        .sql("begin; lock table shiponce.webhook_receipts")
        .await;
    let requests: Vec<_> = (0..700)
        .map(|number| Razorpay.webhook(Captured, &format!("o{number}")).signed())
        .collect();
    let answers = join_all(requests.iter().map(|request| receiver.post(request))).await;
    assert!(
        answers
            .iter()
            .all(|answer| answer.status == 503 && answer.headers.contains_key("retry-after"))
    );
    assert!(
        answers
            .iter()
            .any(|answer| answer.text.contains("overloaded"))
    );
    holder.sql("commit").await;
    wait::until_eq("it recovers", "waiting", async || {
        receiver.send(Stripe, Captured, "o").await
    })
    .await;
}

#[tokio::test]
async fn uploads_that_stall_give_way_to_a_real_webhook() {
    let (_shop, receiver) = shop_with_receiver().await;
    let large = Razorpay
        .raw("large", vec![b' '; 1 << 20])
        .signed()
        .to_http();
    let mut stalled = Vec::new();
    for _ in 0..16 {
        let mut stream = TcpStream::connect(&receiver.address).await.unwrap();
        stream.write_all(&large[..large.len() - 1]).await.unwrap();
        stalled.push(stream);
    }
    let dropped =
        r#"shiponce_webhooks_total{tenant="default",endpoint="razorpay",outcome="overloaded"}"#;
    wait::until("the budget is full", async || {
        receiver.metric(dropped).await >= Some(8.0)
    })
    .await;
    let mut event = Stripe.webhook(Captured, "o");
    event.body.resize(20_000, b' ');
    assert_eq!(receiver.deliver(&event).await, "waiting");
}

#[tokio::test]
async fn a_webhook_to_a_wrong_path_is_counted_and_logged_and_a_flood_of_them_only_counted() {
    let (_shop, receiver) = shop_with_receiver().await;
    let mut request = Stripe.webhook(Captured, "o").signed();
    request.path = "/shop/webhooks/stripe?token=hush".to_owned();
    for _ in 0..200 {
        assert_eq!(receiver.post(&request).await.status, 404);
    }
    assert_eq!(
        receiver
            .metric(r#"shiponce_unknown_paths_total{signed="true"}"#)
            .await,
        Some(200.0)
    );
    let log = receiver.log();
    assert!(
        (1..100).contains(&log.matches("/shop/webhooks/stripe").count()),
        "{log}"
    );
    assert!(!log.contains("hush"));

    let url = format!("http://{}/webhooks/stripe", receiver.address);
    assert_eq!(http::send(http::client().head(&url)).await.status, 200);
    assert_eq!(http::send(http::client().put(&url)).await.status, 405);
}

#[tokio::test]
async fn failures_in_a_row_are_counted_until_a_request_is_verified() {
    let (_shop, receiver) = shop_with_receiver().await;
    let series = r#"shiponce_signature_failures_in_a_row{tenant="default",endpoint="stripe"}"#;
    let event = Stripe.webhook(Captured, "o");
    for (secret, expected) in [(OTHER_SECRET, 1.0), (OTHER_SECRET, 2.0), (SECRET, 0.0)] {
        receiver.post(&event.signed_with(secret, 0)).await;
        assert_eq!(receiver.metric(series).await, Some(expected));
    }
}

#[tokio::test]
async fn endpoints_beyond_the_first_two_hundred_share_their_series() {
    let shop = Shop::open().await;
    let endpoints: String = (0..1000)
        .map(|n| Stripe.endpoint(&format!("tenant = 't{n}'")))
        .collect();
    shop.configure(&endpoints, &["#"]);
    let receiver = shop.receiver().await;
    for number in 700..910 {
        let event = Stripe
            .webhook(Captured, "o")
            .at(&format!("t{number}/stripe"));
        assert_eq!(
            receiver
                .post(&event.signed_with(OTHER_SECRET, 0))
                .await
                .status,
            401
        );
    }
    let rejected = |tenant, name| {
        format!(
            r#"shiponce_webhooks_total{{tenant="{tenant}",endpoint="{name}",outcome="rejected"}}"#
        )
    };
    assert_eq!(
        receiver.metric(&rejected("t899", "stripe")).await,
        Some(1.0)
    );
    assert_eq!(receiver.metric(&rejected("*", "*")).await, Some(10.0));
    assert!(!receiver.ops("/metrics").await.text.contains("\"t1\""));
}
