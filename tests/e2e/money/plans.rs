//! Who has access, as a consumer that keeps only the last `subscription.changed` knows it.

use chrono::Utc;
use shiponce_tests::gateway::period_end;

use super::{prelude::*, subscriptions::naming_the_order};

const BILLERS: [Gateway; 3] = [Stripe, Razorpay, Standard];

/// Gives `state has_access plan`, and `disagrees` if the view says otherwise.
fn access() -> String {
    format!(
        "select concat_ws(' ', d ->> 'state', d ->> 'has_access', d ->> 'plan', (
             select 'disagrees' from shiponce.subscriptions s where reference = '{ORDER}' and not d @> (
                 to_jsonb(s) - '{{tenant,paid_through}}'::text[])))
         from shiponce.fulfilment_outbox, jsonb_extract_path(body::jsonb, 'data') d
         where ordering_key = 'order:{ORDER}' and event_type = 'subscription.changed' order by sequence desc limit 1"
    )
}

fn paid_through() -> String {
    format!(
        "select extract(epoch from paid_through)::bigint from shiponce.subscriptions where reference = '{ORDER}'"
    )
}

fn change(gateway: Gateway, second: i64, state: &str) -> Webhook {
    event(gateway, Captured, 1).change(1, second, state, "basic")
}

/// A Stripe update of one and the same second.
fn update(from: &str, to: &str) -> Webhook {
    let previous = format!(r#""data":{{"previous_attributes":{{"status":"{from}"}},"#);
    change(Stripe, 1, to).with(r#""data":{"#, &previous)
}

#[tokio::test]
async fn the_latest_change_stands_and_an_end_is_final() {
    let stage = Stage::open().await;
    let stories = BILLERS.map(async |gateway| {
        let story = || stage.story(gateway.name());
        let runs = story()
            .in_this_order([change(gateway, 1, "trialing")])
            .await;
        runs.give(&access(), "trialing true basic").await;
        runs.give(&paid_through(), "").await;
        runs.end_as(UNPAID).await;

        let events = [(1, "active"), (2, "past_due"), (3, "unpaid")];
        let mut steps = events
            .map(|(second, state)| Step::from(change(gateway, second, state)))
            .to_vec();
        steps.push(call("register_order", "50000, 'INR'"));
        let runs = story().registering(&[]).in_every_order(steps).await;
        runs.give(&access(), "unpaid false basic").await;
        runs.end_as(UNPAID).await;

        let events = [(2, "ended"), (1, "active"), (3, "active")];
        let runs = story()
            .in_this_order(events.map(|(second, state)| change(gateway, second, state)))
            .await;
        runs.have_sent("subscription.changed", "state", "ended")
            .await;
    });
    join_all(stories).await;
    stage.close().await;
}

#[tokio::test]
async fn updates_of_one_second_are_ordered_by_what_they_say_or_are_a_problem() {
    let stage = Stage::open().await;
    let chain = [
        update("trialing", "active"),
        update("active", "past_due"),
        update("past_due", "unpaid"),
    ];
    let runs = stage.story("a chain").in_every_order(chain).await;
    runs.give(&access(), "unpaid false basic").await;
    expect_problems(&stage.shop, "subscription_unclear", &[]).await;

    let circle = [update("active", "unpaid"), update("unpaid", "active")];
    let runs = stage.story("a circle").in_this_order(circle).await;
    runs.give(&access(), "active true basic").await;
    let problems = stage
        .shop
        .json("problems --kind subscription_unclear")
        .await;
    assert!(
        stage
            .shop
            .run_remedy(&problems["items"][0])
            .await
            .contains("active, in doubt")
    );
    runs.then(change(Stripe, 2, "paused")).await;
    runs.give(&access(), "paused false basic").await;
    expect_problems(&stage.shop, "subscription_unclear", &[]).await;
    stage.close().await;
}

#[tokio::test]
async fn an_old_refund_revokes_only_while_no_later_period_is_kept() {
    let stage = Stage::open().await;
    let stories = BILLERS.map(async |gateway| {
        let month = |number| event(gateway, Captured, number).invoice(number);
        let mut story = stage.story(gateway.name()).after(change(gateway, 1, "active"));
        for webhook in month(1) {
            story = story.after(webhook);
        }
        let mut events = month(2);
        events.truncate(2);
        events.push(event(gateway, Refund, 1).webhook());
        let runs = story.in_every_order(events).await;
        runs.give(&access(), "active true basic").await;
        runs.give(&paid_through(), &period_end(2).to_string()).await;
        let kept = "partially_refunded paid=50000 refunded=50000 order.paid order.renewed refund.succeeded";
        runs.end_as_one_of(&[kept, &format!("{kept} order.refunded order.restored")]).await;
        runs.have_sent("refund.succeeded", "subscription_id", &format!("sub_{ORDER}")).await;

        runs.then(event(gateway, DisputeLost, 2)).await;
        runs.give(&access(), "active false basic").await;
        runs.give(&paid_through(), "").await;
        for webhook in month(3) {
            runs.then(webhook).await;
        }
        runs.give(&access(), "active true basic").await;
        runs.then(call("revoke_order", "'abuse'")).await;
        runs.then(month(4).remove(0)).await;
        runs.give(&access(), "active false basic").await;
    });
    join_all(stories).await;
    stage.close().await;
}

#[tokio::test]
async fn credit_and_coupons_renew_and_a_proration_does_not() {
    let stage = Stage::open().await;
    let stories = Api::BOTH.map(async |api| {
        let invoice = |number: u32, is_proration: bool, mut changes: Value| {
            let period = json!({ "start": period_end(number - 1), "end": period_end(number) });
            let line = match api {
                Api::New => json!({ "period": period, "parent": { "subscription_item_details": { "proration": is_proration } } }),
                Api::Old | Api::Unstated => json!({ "period": period, "proration": is_proration }),
            };
            changes["lines"] = json!({ "data": [line] });
            api.invoice_paid(number, &naming_the_order(), changes)
        };
        let unpaid = |total| json!({ "amount_paid": 0, "total": total, "payment_intent": null, "charge": null });
        let update = |minor| json!({ "billing_reason": "subscription_update", "amount_paid": minor, "total": minor });
        let story = stage.story(format!("{api:?}")).after(change(Stripe, 1, "active"));
        let events = [invoice(1, false, json!({})), invoice(2, false, unpaid(50000)), invoice(3, false, unpaid(0)), invoice(4, true, update(7000))];
        let runs = story.in_every_order(events).await;
        runs.end_as(&format!("{PAID} order.renewed order.renewed")).await;
        runs.give(&paid_through(), &period_end(3).to_string()).await;
        // A change from monthly to yearly.
        runs.then(invoice(5, false, update(400_000))).await;
        let ends = format!(
            "select string_agg(extract(epoch from (body::jsonb #>> '{{data,period_end}}')::timestamptz)::bigint::text, ' ' order by dedupe_key)
             from shiponce.fulfilment_outbox where ordering_key = 'order:{ORDER}' and event_type = 'order.renewed'"
        );
        runs.give(&ends, &[2, 3, 5].map(|number| period_end(number).to_string()).join(" ")).await;
    });
    join_all(stories).await;
    stage.close().await;
}

#[tokio::test]
async fn a_price_that_has_changed_raises_one_review() {
    let stage = Stage::open().await;
    let stories = BILLERS.map(async |gateway| {
        let story = stage.story(gateway.name()).priced("29900, 'INR'");
        let months =
            [2, 3, 4].map(|number| event(gateway, Captured, number).invoice(number).remove(0));
        let runs = story
            .after(change(gateway, 1, "active"))
            .in_every_order(months)
            .await;
        runs.end_as(&format!(
            "{UNPAID} payment.needs_review review=amount_mismatch order.renewed order.renewed"
        ))
        .await;
        runs.give(&access(), "active true basic").await;
    });
    join_all(stories).await;
    stage.close().await;
}

#[tokio::test]
async fn a_completed_razorpay_plan_keeps_its_last_period() {
    let stage = Stage::open().await;
    let ending_at = |end: i64| {
        change(Razorpay, 1, "completed").with(&format!(":{}", period_end(1)), &format!(":{end}"))
    };
    let runs = stage
        .story("long")
        .in_this_order([ending_at(period_end(1))])
        .await;
    runs.give(&access(), "active true basic").await;
    runs.have_sent("subscription.changed", "cancel_at_period_end", "true")
        .await;
    stage
        .story("short")
        .in_this_order([ending_at(Utc::now().timestamp() + 2)])
        .await;
    stage
        .shop
        .expect(
            "select string_agg(state, ' ' order by state) from shiponce.subscriptions",
            "active ended",
        )
        .await;
    stage.close().await;
}

#[tokio::test]
async fn the_token_payment_for_a_mandate_is_no_money_and_no_problem() {
    let stage = Stage::open().await;
    for (is_captured, notes) in [
        (true, naming_the_order()),
        (true, json!([])),
        (false, json!([])),
    ] {
        let status = if is_captured {
            "captured"
        } else {
            "authorized"
        };
        let changes = json!({ "amount": 500, "token_id": "token_1", "captured": is_captured, "status": status, "notes": notes });
        let token = razorpay::payment(1, changes);
        let paid = razorpay::event(&format!("payment.{status}"), json!({ "payment": token }));
        let runs = stage
            .story(status)
            .in_every_order([paid, change(Razorpay, 1, "trialing")])
            .await;
        stage
            .shop
            .sql("update shiponce.webhook_receipts set received_at = now() - interval '1 hour'")
            .await;
        age_captures(&stage.shop).await;
        for kind in ["no_order", "unmatched_event", "review", "unaccounted"] {
            expect_problems(&stage.shop, kind, &[]).await;
        }
        runs.then(razorpay::refunded(&token)).await;
        runs.end_as(&format!("{UNPAID} unfinished=2?")).await;
    }
    stage.close().await;
}

#[tokio::test]
async fn a_plan_with_no_order_no_state_or_no_news_is_a_problem() {
    let (shop, receiver) = shop_with_receiver().await;
    let nameless = Stripe
        .event(Captured, "a")
        .change(1, 1, "trialing", "basic")
        .with("order_ref", "other");
    assert_eq!(receiver.deliver(&nameless).await, "waiting");
    shop.sql(
        "update shiponce.gateway_subscriptions set first_heard_at = now() - interval '2 minutes'",
    )
    .await;
    expect_problems(&shop, "subscription_without_order", &["stripe:sub_a"]).await;
    shop.register("a").await;
    shop.sql("select shiponce.link_order('a', 'stripe', 'sub_a')")
        .await;
    shop.expect_order("a", "payment_pending: subscription.changed")
        .await;
    expect_problems(&shop, "subscription_without_order", &[]).await;

    for (second, days, listed) in [(2, 2, &[][..]), (3, 4, &["stripe:sub_a"]), (4, -26, &[])] {
        let end = Utc::now().timestamp() - days * 86400;
        let change = Stripe
            .event(Captured, "a")
            .change(1, second, "active", "basic");
        receiver
            .deliver(&change.with(&period_end(1).to_string(), &end.to_string()))
            .await;
        expect_problems(&shop, "subscription_overdue", listed).await;
    }

    shop.register("b").await;
    receiver
        .deliver(&Stripe.event(Captured, "b").invoice(1)[0])
        .await;
    expect_problems(&shop, "subscription_unclear", &[]).await;
    shop.sql("update shiponce.plans set unclear_since = unclear_since - interval '2 days'")
        .await;
    expect_problems(&shop, "subscription_unclear", &["stripe:sub_b"]).await;
}

#[tokio::test]
async fn changes_are_still_relayed_and_stay_an_old_handlers_until_it_is_told() {
    let old = Mock::accepting().await;
    let relayed = "relay_events = ['*subscription.*']\n";
    let forwarded = format!("{relayed}forward_to = '{}'\n", old.url);
    for (settings, changes, forwards) in [
        (relayed.to_owned(), 3, 0),
        (format!("{forwarded}invoices = true"), 3, 0),
        (forwarded.replace(relayed, ""), 0, 3),
    ] {
        let stage = Stage::at(&BILLERS, &settings).await;
        for gateway in BILLERS {
            stage
                .story(gateway.name())
                .in_this_order([change(gateway, 1, "active")])
                .await;
        }
        let counts = "select count(*) filter (where event_type = 'subscription.changed'), count(*) from shiponce.fulfilment_outbox";
        stage
            .shop
            .expect(counts, &format!("{changes}|{}", 2 * changes))
            .await;
        assert_eq!(old.seen().len(), forwards);
    }
}
