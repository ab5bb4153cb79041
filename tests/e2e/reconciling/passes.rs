//! What windows and questions find, at each gateway.

use shiponce_tests::{process::Ran, read_api::API_SECRET};

use super::{DAY, EAGER, IDLE, await_pass, old_shop, simulate, sources};
use crate::prelude::*;

/// Paystack's API knows a refund by another id than its webhooks do, so one that is found has no message of its own.
fn as_found(gateway: Gateway, story: &str) -> String {
    if gateway == Paystack {
        story.replace(" refund.succeeded", "")
    } else {
        story.to_owned()
    }
}

#[tokio::test]
async fn a_lost_payment_ships_once_and_is_the_same_payment_as_its_webhook() {
    let mut shop = Shop::open().await;
    let apis = simulate(&shop, &Gateway::WITH_LISTS, EAGER).await;
    use_role(&mut shop, "service").await;
    let receiver = shop.receiver().await;
    let mut late = Vec::new();
    for api in &apis {
        let told = api
            .gateway
            .webhook(Captured, &order_for(&shop, api.gateway, "told").await);
        assert_eq!(receiver.deliver(&told).await, "applied");
        api.happen(&told);
        late.push(
            api.gateway
                .webhook(Captured, &order_for(&shop, api.gateway, "lost").await),
        );
        api.happen(late.last().unwrap());
    }
    let reconcilers = [shop.reconciler().await, shop.reconciler().await];
    shop.expect_outbox("pending 12").await;
    await_pass(&shop, apis.len()).await;
    assert_eq!(sources(&shop).await, "api 6, webhook 6");

    assert_eq!(shop.json("status").await["payments_without_webhook"], 0);
    shop.sql("update shiponce.webhook_receipts set received_at = now() - interval '1 hour'")
        .await;
    assert_eq!(
        reconcilers[0]
            .metric("shiponce_payments_without_webhook")
            .await,
        Some(6.0)
    );
    for webhook in &late {
        assert_eq!(receiver.deliver(webhook).await, "no_change");
    }
    assert_eq!(shop.json("status").await["payments_without_webhook"], 0);
    shop.env.clear();
    let _relay = shop.relay().await;
    assert_eq!(shop.delivered().await.len(), 12);
    let bodies = shop
        .sql(
            "select convert_from(body, 'UTF8') from shiponce.webhook_receipts where source = 'api'",
        )
        .await;
    for text in [bodies, reconcilers[0].log(), reconcilers[1].log()] {
        assert!(
            !text.contains(API_SECRET)
                && !text.contains(SECRET)
                && !text.contains("session_secret"),
            "{text}"
        );
    }
}

#[tokio::test]
async fn a_payment_that_was_refunded_meanwhile_does_not_ship() {
    let shop = old_shop().await;
    let apis = simulate(&shop, &Gateway::WITH_LISTS, IDLE).await;
    for api in &apis {
        let order = order_for(&shop, api.gateway, "o").await;
        api.happened(&api.gateway.webhook(Captured, &order), 3 * DAY);
        api.happen(&api.gateway.webhook(Refund, &order));
    }
    // The window holds the captures, and none of the refunds.
    shop.cli("reconcile --since 4d --until 2d").await.ok();
    for api in &apis {
        shop.expect_order(
            &format!("{}-o", api.gateway.name()),
            &as_found(api.gateway, "refunded: refund.succeeded"),
        )
        .await;
    }
}

#[tokio::test]
async fn lost_refunds_and_disputes_are_found_and_a_pending_refund_is_asked_about_again() {
    let shop = old_shop().await;
    let apis = simulate(&shop, &Gateway::WITH_LISTS, EAGER).await;
    let receiver = shop.receiver().await;
    let _reconciler = shop.reconciler().await;
    await_pass(&shop, apis.len()).await;
    for api in &apis {
        let gateway = api.gateway;
        for case in ["refunded", "slow", "disputed"] {
            let capture = gateway.webhook(Captured, &order_for(&shop, gateway, case).await);
            receiver.deliver(&capture).await;
            api.happened(&capture, 10 * DAY);
        }
        let order = |case| format!("{}-{case}", gateway.name());
        api.happen(&gateway.webhook(Refund, &order("refunded")));
        api.happen(&gateway.webhook(DisputeOpened, &order("disputed")));

        // It is too old for any window, so only a question can find how it ends.
        let refund = gateway.webhook(Refund, &order("slow"));
        let pending = match gateway {
            Razorpay => refund
                .clone()
                .with("refund.processed", "refund.created")
                .with("processed", "pending"),
            Stripe => refund.clone().with("succeeded", "pending"),
            Payu => refund.clone().with("success", "queued"),
            Cashfree => refund.clone().with("SUCCESS", "PENDING"),
            _ => gateway.webhook(RefundPending, &order("slow")),
        };
        receiver.deliver(&pending).await;
        api.happened(&pending, 9 * DAY);
        api.happened(&refund, 9 * DAY);
    }
    for gateway in Gateway::WITH_LISTS {
        let name = gateway.name();
        for case in ["refunded", "slow"] {
            shop.expect_order(
                &format!("{name}-{case}"),
                &as_found(
                    gateway,
                    "refunded: order.paid refund.succeeded order.refunded",
                ),
            )
            .await;
        }
        if gateway != Payu {
            shop.expect_order(
                &format!("{name}-disputed"),
                "paid: order.paid dispute.opened",
            )
            .await;
        }
    }
    // Paystack's API gives the total, and does not name the refund that was pending.
    shop.expect("select reference from shiponce.questions", "paystack-slow")
        .await;
}

#[tokio::test]
async fn a_capture_of_a_payment_from_before_the_window_is_found_by_asking_about_its_order() {
    let shop = old_shop().await;
    let apis = simulate(&shop, &[Razorpay, Payu, Cashfree], EAGER).await;
    for api in &apis {
        let order = order_for(&shop, api.gateway, "o").await;
        api.happened(&api.gateway.webhook(Failed, &order), 6 * DAY);
    }
    let _reconciler = shop.reconciler().await;
    shop.expect(
        "select count(*) from shiponce.payments where status = 'failed'",
        "3",
    )
    .await;
    await_pass(&shop, 3).await;
    for api in &apis {
        let order = format!("{}-o", api.gateway.name());
        api.happen(&api.gateway.webhook(Captured, &order));
        shop.expect_order(&order, "paid: payment.failed order.paid")
            .await;
    }
}

#[tokio::test]
async fn every_page_is_read_though_rows_arrive_between_pages() {
    let shop = old_shop().await;
    let apis = simulate(&shop, &Gateway::WITH_LISTS, IDLE).await;
    let mut expected = 0;
    for api in &apis {
        let name = api.gateway.name();
        let count = if api.gateway == Razorpay { 105 } else { 12 };
        shop.sql(&format!("select count(shiponce.register_order('{name}' || n, 50000, 'INR')) from generate_series(1, {count}) n")).await;
        for number in 1..=count {
            api.happened(
                &api.gateway.webhook(Captured, &format!("{name}{number}")),
                60,
            );
        }
        expected += count;
        api.state().page_size = 5;
        api.state().between_pages = ["x", "y", "z"]
            .map(|order| api.gateway.webhook(Failed, order))
            .into();
    }
    let dry = shop.json("reconcile cashfree --since 1h --dry-run").await;
    assert_eq!(dry["endpoints"][0]["found_count"], 12);
    assert_eq!(sources(&shop).await, "");

    shop.cli("reconcile --since 1h").await.ok();
    shop.expect_outbox(&format!("pending {expected}")).await;
    assert!(apis.iter().all(|api| api.state().between_pages.is_empty()));

    // What is known costs no request but the list's.
    let before = apis[3].count("/orders/");
    let again = shop.json("reconcile cashfree --since 1h").await;
    assert_eq!(again["endpoints"][0]["found_count"], 0);
    assert_eq!(apis[3].count("/orders/"), before);
}

#[tokio::test]
async fn a_razorpay_order_is_found_by_its_exact_receipt_and_its_parts_are_judged_together() {
    let shop = old_shop().await;
    let [api] = &simulate(&shop, &[Razorpay], IDLE).await[..] else {
        unreachable!()
    };
    for (order, refunds_first_part) in [("ord_1", false), ("ord_12", true)] {
        shop.register(order).await;
        let first = Razorpay.event(Captured, order).attempt(1).of(45000);
        let closing = Razorpay.event(Sibling, order).webhook();
        let unnamed =
            |webhook: shiponce_tests::gateway::Webhook| webhook.with("order_ref", "other");
        let of_the_order = format!("order_pi_{order}");
        api.happened(
            &unnamed(
                first
                    .webhook()
                    .with(&format!("{of_the_order}_1"), &of_the_order),
            ),
            10 * DAY,
        );
        let mut body: Value = serde_json::from_slice(&unnamed(closing).body).unwrap();
        body["payload"]["payment"]["entity"]["amount"] = json!(5000);
        api.happened(&Razorpay.raw("", body.to_string()), 9 * DAY);
        if refunds_first_part {
            api.happened(
                &Event {
                    kind: Refund,
                    ..first
                }
                .webhook(),
                10 * DAY,
            );
        }
    }
    shop.cli("reconcile --order ord_1").await.ok();
    shop.expect_order("ord_1", "paid: order.paid").await;
    shop.expect_order("ord_12", "payment_pending:").await;
    shop.cli("reconcile --order ord_12").await.ok();
    let state =
        "select is_shipped, (select count(*) from shiponce.reviews where resolution is null)
                 from shiponce.orders where reference = 'ord_12'";
    assert_eq!(shop.sql(state).await, "f|1");
    shop.cli("reconcile --order nothing")
        .await
        .fails_saying("no order");
}

#[tokio::test]
async fn a_found_payment_waits_for_its_order_and_a_receiver_needs_no_key_to_finish_it() {
    let shop = Shop::open().await;
    let apis = simulate(&shop, &Gateway::WITH_LISTS, IDLE).await;
    for api in &apis {
        api.happen(&api.gateway.webhook(Captured, &api.gateway.name()));
    }
    for _ in 0..2 {
        shop.cli("reconcile --since 1h").await.ok();
    }
    assert_eq!(sources(&shop).await, "api 6");
    shop.write(
        "shiponce.toml",
        shop.read("shiponce.toml")
            .replace(API_SECRET, "env:NOT_SET"),
    );
    let _receiver = shop.receiver().await;
    for gateway in Gateway::WITH_LISTS {
        shop.register(&gateway.name()).await;
        shop.expect_order(&gateway.name(), "paid: order.paid").await;
    }
    shop.cli("reconciler")
        .await
        .fails_saying("NOT_SET is not set");
}

#[tokio::test]
async fn history_is_reported_and_held_back_until_it_is_asked_for() {
    let shop = Shop::open().await;
    let apis = simulate(&shop, &Gateway::WITH_LISTS, EAGER).await;
    for api in &apis {
        let order = order_for(&shop, api.gateway, "o").await;
        api.happened(&api.gateway.webhook(Captured, &order), 1800);
        api.happen(&api.gateway.event(Refund, &order).of(100).webhook());
    }
    let reconciler = shop.reconciler().await;
    await_pass(&shop, apis.len()).await;
    shop.expect(
        "select count(*) from shiponce.questions where ask_count = 0",
        "0",
    )
    .await;
    drop(reconciler);
    let report = shop.json("reconcile --since 1d").await;
    let endpoints = report["endpoints"].as_array().unwrap();
    assert_eq!(endpoints.len(), Gateway::WITH_LISTS.len(), "{report}");
    for endpoint in endpoints {
        assert_eq!(endpoint["held_back_count"], 1, "{endpoint}");
    }
    assert_eq!(sources(&shop).await, "");
    shop.cli("reconcile --since 1d --include-history")
        .await
        .ok();
    for gateway in Gateway::WITH_LISTS {
        shop.expect_order(
            &format!("{}-o", gateway.name()),
            &as_found(gateway, "partially_refunded: order.paid refund.succeeded"),
        )
        .await;
    }
}

#[tokio::test]
async fn one_command_recovers_the_hour_that_a_backup_lacks() {
    let shop = old_shop().await;
    let apis = simulate(&shop, &Gateway::WITH_LISTS, IDLE).await;
    let mut receiver = shop.receiver().await;
    let mut relay = shop.relay().await;
    let pay = async |case: &str, seconds_ago| {
        for api in &apis {
            let webhook = api
                .gateway
                .webhook(Captured, &format!("{}-{case}", api.gateway.name()));
            api.happened(&webhook, seconds_ago);
            assert_eq!(receiver.deliver(&webhook).await, "applied");
        }
        shop.delivered().await
    };
    for gateway in Gateway::WITH_LISTS {
        order_for(&shop, gateway, "early").await;
        order_for(&shop, gateway, "late").await;
    }
    pay("early", 5400).await;
    let shell = async |script: &str| {
        let mut command = shop.program("sh".into());
        command.args([
            "-ec",
            &format!(
                "PATH={}:$PATH; {script}",
                std::env::var("POSTGRES_BIN").unwrap_or("/usr/bin".into())
            ),
        ]);
        Ran::of(command).await.ok();
    };
    shell("pg_dump -f backup.sql $DATABASE_URL").await;
    let lost: BTreeSet<String> = pay("late", 1800)
        .await
        .into_iter()
        .map(|message| message.id)
        .collect();

    receiver.process.terminate().await;
    relay.terminate().await;
    shell(
        "psql -q -v ON_ERROR_STOP=1 -c 'drop schema shiponce cascade' -f backup.sql $DATABASE_URL",
    )
    .await;
    shop.expect_outbox("published 6").await;
    shop.cli("reconcile --since 3h").await.ok();
    let _relay = shop.relay().await;
    assert_eq!(BTreeSet::from_iter(shop.delivered_ids().await), lost);
    assert_eq!(
        shop.sql("select count(*) from shiponce.orders where status = 'paid'")
            .await,
        "12"
    );
}

#[tokio::test]
async fn an_order_that_is_asked_about_does_not_ship_on_a_payment_that_was_lost_in_dispute() {
    let shop = Shop::open().await;
    let apis = simulate(&shop, &[Razorpay], IDLE).await;
    shop.register("o").await;
    let capture = Razorpay.webhook(Captured, "o");
    apis[0].happen(&capture);
    apis[0].happen(
        &Razorpay
            .webhook(DisputeOpened, "o")
            .with("\"open\"", "\"lost\""),
    );
    shop.sql("select shiponce.link_order('o', 'razorpay', 'order_pay_o')")
        .await;
    shop.cli("reconcile --order o").await.ok();
    assert_eq!(
        shop.sql("select reason from shiponce.reviews").await,
        "disputed"
    );
    assert_eq!(
        shop.sql("select is_shipped from shiponce.orders").await,
        "f"
    );
}

#[tokio::test]
async fn history_from_before_the_window_stays_held_back() {
    let shop = Shop::open().await;
    let apis = simulate(&shop, &[Razorpay], IDLE).await;
    for (order, age) in [("recent", DAY), ("ancient", 300 * DAY)] {
        shop.register(order).await;
        apis[0].happened(&Razorpay.webhook(Captured, order), age);
    }
    apis[0].happened(&Razorpay.webhook(DisputeOpened, "ancient"), 290 * DAY);
    shop.cli("reconcile --since 2d --include-history")
        .await
        .ok();
    let shipped = shop.sql("select reference from shiponce.orders where is_shipped");
    assert_eq!(shipped.await, "recent");
}

#[tokio::test]
async fn a_payment_that_payu_calls_refunded_waits_until_its_refund_is_listed() {
    let shop = old_shop().await;
    let apis = simulate(&shop, &[Payu], IDLE).await;
    let order = order_for(&shop, Payu, "o").await;
    apis[0].happen(
        &Payu
            .webhook(Captured, &order)
            .with("=captured", "=refunded"),
    );
    let ran = shop.cli(&format!("reconcile --order {order}")).await;
    assert!(format!("{ran:?}").contains("not listed yet"), "{ran:?}");
    assert_eq!(sources(&shop).await, "");

    apis[0].happen(&Payu.webhook(Refund, &order));
    shop.cli(&format!("reconcile --order {order}")).await.ok();
    shop.expect_order(&order, "refunded: refund.succeeded")
        .await;
}
