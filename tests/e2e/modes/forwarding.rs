//! What the old handler is sent in `shadow` and in `dedupe`, and the report on that traffic.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use axum::http::StatusCode;
use tokio::sync::Semaphore;

use super::shop_in;
use crate::prelude::*;

#[tokio::test]
async fn in_shadow_the_old_handler_sees_everything_with_postgres_up_hanging_or_down() {
    let old = Mock::start(|_| async {
        (
            StatusCode::FOUND,
            [("location", "/elsewhere"), ("x-old", "yes")],
            "moved",
        )
    })
    .await;
    let mut shop = shop_in("shadow", &old).await;
    let proxy = use_database_proxy(&mut shop).await;
    let receiver = shop.receiver().await;
    shop.register("o").await;
    let mut forged = Stripe.webhook(Captured, "o").signed();
    forged.body.push(b' ');
    let payment = Payu.webhook(Captured, "o").signed();
    let requests = [
        payment.clone(),
        payment,
        Stripe.webhook(Refund, "x").signed(),
        forged,
        Razorpay.raw("bad", b"\xff\x00".to_vec()).signed(),
    ];
    assert!(requests.iter().any(|request| !request.headers.is_empty()));
    let mut sent = 0;
    for fault in [Fault::None, Fault::Swallow, Fault::Cut] {
        proxy.set(fault);
        for request in &requests {
            let answer = receiver.post(request).await;
            assert_eq!(
                (
                    answer.status,
                    answer.text.as_str(),
                    answer.headers["x-old"].to_str().unwrap()
                ),
                (302, "moved", "yes")
            );
            sent += 1;
            let seen = old.seen();
            assert_eq!(
                (seen.len(), &seen[sent - 1].body[..]),
                (sent, &request.body[..])
            );
            assert_eq!(
                seen[sent - 1].target.split_once('?').map(|parts| parts.1),
                request.path.split_once('?').map(|parts| parts.1)
            );
            assert!(
                request
                    .headers
                    .iter()
                    .all(|(name, value)| seen[sent - 1].headers[*name] == value)
            );
        }
    }
    assert_eq!(
        shop.sql("select status, handled_by from shiponce.orders")
            .await,
        "paid|legacy"
    );
    shop.expect_outbox("suppressed 1").await;
}

#[tokio::test]
async fn dedupe_forwards_an_event_until_it_is_accepted_once() {
    let calls = Arc::new(AtomicUsize::new(0));
    let old = Mock::start(move |_| {
        std::future::ready(if calls.fetch_add(1, SeqCst) == 0 {
            StatusCode::INTERNAL_SERVER_ERROR
        } else {
            StatusCode::ACCEPTED
        })
    })
    .await;
    let shop = shop_in("dedupe", &old).await;
    let receiver = shop.receiver().await;
    let event = Stripe.webhook(Captured, "o");
    assert_eq!(receiver.deliver(&event).await, "500");
    let answers = join_all((0..10).map(|_| receiver.deliver(&event))).await;
    assert_eq!(
        (
            answers.iter().filter(|answer| *answer == "202").count(),
            old.seen().len()
        ),
        (1, 2),
        "{answers:?}"
    );
    assert_eq!(receiver.deliver(&event).await, "duplicate");
    assert_eq!(
        receiver.post(&event.signed_with(SECRET, 900)).await.status,
        401
    );
    assert_eq!(
        shop.sql("select string_agg(forward_status::text, ' ' order by id) from shiponce.webhook_deliveries")
            .await,
        "500 202"
    );

    drop(old);
    wait::until_eq("a handler that is down", "502", async || {
        receiver.send(Stripe, Captured, "p").await
    })
    .await;
}

#[tokio::test]
async fn a_copy_gets_503_while_another_is_being_forwarded_and_takes_over_from_a_dead_receiver() {
    let gate = Arc::new(Semaphore::new(0));
    let waiting = gate.clone();
    let old = Mock::start(move |_| {
        let gate = waiting.clone();
        async move { gate.acquire().await.map(|_| "done").unwrap() }
    })
    .await;
    let shop = shop_in("dedupe", &old).await;
    let doomed = shop.receiver().await;
    let other = shop.receiver().await;
    let event = Stripe.webhook(Captured, "o");
    let (first, ()) = tokio::join!(doomed.deliver(&event), async {
        wait::until_eq("it is with the handler", 1, async || old.seen().len()).await;
        assert_eq!(other.deliver(&event).await, "503");
        let held = "select count(*) from pg_stat_activity where datname = current_database() \
            and xact_start < now() - interval '1.9 s'";
        assert_eq!(shop.sql(held).await, "0");
        doomed.signal(Signal::SIGKILL);
    });
    gate.add_permits(1);
    wait::until_eq("the takeover", "200", async || other.deliver(&event).await).await;
    assert_eq!((first.as_str(), old.seen().len()), ("0", 2));
    assert_eq!(
        shop.sql("select now() - received_at > interval '30 s' from shiponce.webhook_receipts")
            .await,
        "t"
    );
}

#[tokio::test]
async fn the_shadow_report_lists_what_would_hurt_and_says_whether_to_go_on() {
    let old = Mock::accepting().await;
    let shop = shop_in("shadow", &old).await;
    let receiver = shop.receiver().await;
    let command = format!("report shadow --metrics {}", receiver.address("ops").await);
    shop.register("o").await;
    let event = Razorpay.event(Captured, "o");
    for webhook in [
        event.webhook(),
        event.webhook(),
        Razorpay.webhook(Sibling, "o"),
        Stripe.webhook(Captured, "stranger"),
    ] {
        receiver.deliver(&webhook).await;
    }
    let report = shop.json(&command).await;
    assert_eq!(
        (
            &report["accepted_twice"][0]["event_id"],
            &report["accepted_twice"][0]["count"]
        ),
        (&json!(event.id), &json!(2))
    );
    assert_eq!(
        report["repeated_facts"][0]["event_types"],
        json!(["payment.captured", "order.paid"])
    );
    assert_eq!(
        report["payments_without_order"][0]["payment_id"],
        "pi_stranger"
    );
    assert!(
        shop.cli(&command)
            .await
            .ok()
            .contains("The next step, dedupe, looks safe")
    );

    receiver.deliver(&event.clone().of(1).webhook()).await;
    receiver
        .post(&Stripe.webhook(Captured, "o").signed_with(SECRET, 900))
        .await;
    let report = shop.json(&command).await;
    assert_eq!(
        (
            &report["conflicts"][0]["event_id"],
            &report["signature_failures"][0]["cause"]
        ),
        (&json!(event.id), &json!("stale"))
    );
    assert_eq!(
        (
            &report["endpoints"][0]["duplicate_rate"],
            &report["verdict"]["looks_safe"]
        ),
        (&json!(0.25), &json!(false))
    );
}
