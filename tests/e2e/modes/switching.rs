//! Changing the mode, and whose each payment is afterwards: the old handler's or shiponce's.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use axum::http::StatusCode;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::shop_in;
use crate::prelude::*;

/// Sets Razorpay's mode, and waits until the receiver has it.
async fn switch(shop: &Shop, receiver: &Server, mode: &str) {
    shop.cli(&format!("mode set default/razorpay {mode}"))
        .await
        .ok();
    let probe = Razorpay.raw("probe", r#"{"event":"probe"}"#);
    let query = "select mode from shiponce.webhook_deliveries where event_id = 'probe' order by id desc limit 1";
    wait::until_eq("the mode", mode, async || {
        receiver.deliver(&probe).await;
        shop.sql(query).await
    })
    .await;
}

/// How many of the bodies that the old handler got hold these words.
fn count(old: &Mock, words: &str) -> usize {
    old.seen()
        .iter()
        .filter(|seen| String::from_utf8_lossy(&seen.body).contains(words))
        .count()
}

#[tokio::test]
async fn the_owner_and_not_the_mode_decides() {
    let old = Mock::accepting().await;
    let shop = shop_in("shadow", &old).await;
    let receiver = shop.receiver().await;
    let _relay = shop.relay().await;
    shop.register("before").await;
    shop.register("after").await;
    let accepted_in_shadow = Razorpay.webhook(Authorized, "before");
    let renewal = |id| Razorpay.raw(id, r#"{"event":"subscription.charged"}"#);
    receiver.deliver(&accepted_in_shadow).await;
    receiver.deliver(&renewal("r1")).await;

    switch(&shop, &receiver, "enforce").await;
    assert_eq!(receiver.deliver(&accepted_in_shadow).await, "duplicate");
    assert_eq!(receiver.send(Razorpay, Captured, "before").await, "200");
    assert_eq!(receiver.send(Razorpay, Captured, "after").await, "applied");
    assert_eq!(receiver.send(Razorpay, Refund, "ancient").await, "200");
    assert_eq!(
        receiver
            .deliver(&Razorpay.raw("s", r#"{"event":"settlement.processed"}"#))
            .await,
        "200"
    );
    assert_eq!(receiver.deliver(&renewal("r2")).await, "applied");

    switch(&shop, &receiver, "shadow").await;
    assert_eq!(receiver.send(Razorpay, Sibling, "after").await, "no_change");
    assert_eq!(
        receiver
            .deliver(&Razorpay.event(Refund, "after").of(1).webhook())
            .await,
        "applied"
    );
    assert_eq!(
        ["before", "after", "ancient", "settlement", "subscription"]
            .map(|words| count(&old, words)),
        [2, 0, 1, 1, 1]
    );
    let expected = [
        "default:gateway.razorpay.subscription.charged:r2",
        "default:order.paid:after",
        "default:refund.succeeded:razorpay:case_after",
    ];
    assert_eq!(
        BTreeSet::from_iter(shop.delivered_ids().await),
        expected.map(str::to_owned).into()
    );
}

#[tokio::test]
async fn one_class_can_move_to_dedupe_and_every_change_is_recorded() {
    let old = Mock::accepting().await;
    let shop = shop_in("shadow", &old).await;
    shop.cli("mode set default/razorpay dedupe --class refund --note trial")
        .await
        .ok();
    let receiver = shop.receiver().await;
    for kind in [Captured, Refund] {
        let event = Razorpay.webhook(kind, "o");
        receiver.deliver(&event).await;
        receiver.deliver(&event).await;
    }
    assert_eq!(
        [
            count(&old, "payment.captured"),
            count(&old, "refund.processed")
        ],
        [2, 1]
    );
    let modes = shop.json("mode list").await;
    let mode = modes
        .as_array()
        .unwrap()
        .iter()
        .find(|mode| mode["endpoint"] == "razorpay")
        .unwrap();
    assert_eq!([&mode["payment"], &mode["refund"]], ["shadow", "dedupe"]);
    shop.cli("mode set default/razorpay enforce --class refund")
        .await
        .fails_saying("whole endpoint");
    shop.cli("mode set default/razorpay enforce --tenant other")
        .await
        .fails_saying("another tenant");
    shop.cli("mode set default/nobody shadow")
        .await
        .fails_saying("no receiver has");
    assert_eq!(shop.json("mode unset razorpay").await["refund"], "shadow");
    let actions = shop
        .sql(
            "select action, target, actor, note from shiponce.operator_actions order by id limit 1",
        )
        .await;
    assert_eq!(
        actions,
        "mode.set|default/razorpay|tester|dedupe for refund: trial"
    );
}

#[tokio::test]
async fn switching_back_and_forth_under_load_gives_every_order_to_exactly_one_side() {
    let tried = Arc::new(Mutex::new(BTreeSet::new()));
    let fulfilled = Arc::new(Mutex::new(BTreeSet::new()));
    let by_old_handler = fulfilled.clone();
    // It fails each event at first, and acts on only one of the siblings.
    let old = Mock::start(move |seen| {
        let event = serde_json::from_slice::<Value>(&seen.body).unwrap();
        let is_first = tried.lock().unwrap().insert(seen.body);
        if !is_first && event["event"] == "order.paid" {
            fulfilled.lock().unwrap().insert(
                event["payload"]["order"]["entity"]["receipt"]
                    .as_str()
                    .unwrap()
                    .to_owned(),
            );
        }
        std::future::ready(if is_first {
            StatusCode::SERVICE_UNAVAILABLE
        } else {
            StatusCode::OK
        })
    })
    .await;
    let shop = shop_in("shadow", &old).await;
    let receivers = [shop.receiver().await, shop.receiver().await];
    let _relay = shop.relay().await;
    let orders = AtomicUsize::new(0);
    let is_done = Mutex::new(false);
    let deliver = async |event: shiponce_tests::gateway::Webhook, first: usize, delay: u64| {
        tokio::time::sleep(Duration::from_millis(delay)).await;
        let mut turn = first;
        wait::until_eq("a 200", 200, async || {
            turn += 1;
            receivers[turn % 2].post(&event.signed()).await.status
        })
        .await;
    };
    let buyer = async |seed| {
        let mut random = StdRng::seed_from_u64(seed);
        while !*is_done.lock().unwrap() {
            let order = format!("o{}", orders.fetch_add(1, SeqCst));
            let mut events = vec![Razorpay.event(Failed, &order).attempt(0).webhook()];
            events
                .extend([Authorized, Captured, Sibling].map(|kind| Razorpay.webhook(kind, &order)));
            let copies = [events.clone(), events].concat().into_iter().map(|event| {
                deliver(
                    event,
                    random.random_range(0..2),
                    random.random_range(0..700),
                )
            });
            tokio::join!(join_all(copies), shop.register(&order));
        }
    };
    tokio::join!(join_all((0..8).map(buyer)), async {
        for mode in [
            "dedupe", "enforce", "shadow", "enforce", "dedupe", "shadow", "enforce",
        ] {
            let target = orders.load(SeqCst) + 16;
            wait::until("orders flow", async || orders.load(SeqCst) >= target).await;
            shop.cli(&format!("mode set default/razorpay {mode}"))
                .await
                .ok();
        }
        *is_done.lock().unwrap() = true;
    });
    shop.expect(
        "select count(*) from shiponce.orders where status <> 'paid'",
        "0",
    )
    .await;
    let by_queue: Vec<String> = shop
        .delivered_ids()
        .await
        .iter()
        .filter_map(|id| id.strip_prefix("default:order.paid:"))
        .map(str::to_owned)
        .collect();
    let by_old_handler = by_old_handler.lock().unwrap();
    assert!(
        !by_queue.is_empty()
            && !by_old_handler.is_empty()
            && by_queue.iter().all(|order| !by_old_handler.contains(order))
    );
    assert_eq!(by_queue.len() + by_old_handler.len(), orders.load(SeqCst));
}

#[tokio::test]
async fn an_unreadable_event_goes_to_its_payments_owner() {
    let old = Mock::accepting().await;
    let shop = shop_in("shadow", &old).await;
    let receiver = shop.receiver().await;
    receiver.send(Razorpay, Captured, "before").await;
    switch(&shop, &receiver, "enforce").await;
    receiver.send(Razorpay, Captured, "after").await;
    let garbled = |order| {
        Event {
            amount_text: Some("-1".to_owned()),
            ..Razorpay.event(Refund, order)
        }
        .webhook()
    };
    assert_eq!(receiver.deliver(&garbled("before")).await, "200");
    switch(&shop, &receiver, "dedupe").await;
    assert_eq!(receiver.deliver(&garbled("after")).await, "error");
}

#[tokio::test]
async fn once_the_old_handler_is_gone_a_new_payment_ships_and_an_import_tells_no_old_news() {
    let shop = Shop::open().await;
    shop.configure(&Razorpay.endpoint("mode = 'shadow'"), &["#"]);
    let receiver = shop.receiver().await;
    shop.register("retried").await;
    receiver.send(Razorpay, Failed, "retried").await;
    for kind in [Captured, DisputeWon, RefundFailed] {
        receiver.send(Razorpay, kind, "unregistered").await;
    }
    switch(&shop, &receiver, "enforce").await;
    receiver
        .deliver(&Razorpay.event(Captured, "retried").attempt(2).webhook())
        .await;

    shop.register("unseen").await;
    let ships = "if new.handled_by = 'shiponce' and new.status = 'paid' and old.status <> 'paid' \
        then raise 'shipped again'; end if";
    add_trigger(&shop, "after update on shiponce.orders", ships).await;
    shop.sql(
        "select shiponce.import_order(r, 50000, 'INR', 'razorpay', 'pi_' || r, now()) \
         from unnest('{unregistered,unseen}'::text[]) r",
    )
    .await;
    shop.expect(
        "select (select count(*) from shiponce.orders_to_judge), (select count(*) from shiponce.waits)",
        "0|0",
    )
    .await;
    assert_eq!(
        shop.sql("select dedupe_key from shiponce.fulfilment_outbox where state <> 'suppressed'")
            .await,
        "default:order.paid:retried"
    );
}

#[tokio::test]
async fn a_receiver_that_has_not_read_the_modes_forwards_nothing() {
    let old = Mock::accepting().await;
    let mut shop = shop_in("shadow", &old).await;
    let receiver = shop.receiver().await;
    shop.expect("select count(*) from shiponce.endpoints", "9")
        .await;
    shop.cli("mode set stripe enforce").await.ok();
    drop(receiver);

    let proxy = use_database_proxy(&mut shop).await;
    proxy.set(Fault::Cut);
    let receiver = shop.serve("receiver", shiponce_tests::shop::ANY_PORT).await;
    let mut unsigned = Stripe.webhook(Captured, "o").signed();
    unsigned.headers.clear();
    let (signed, unsigned) = tokio::join!(
        receiver.send(Stripe, Captured, "o"),
        receiver.post(&unsigned)
    );
    assert_eq!((signed.as_str(), unsigned.status), ("503", 503));
    assert_eq!(old.seen().len(), 0);
}
