//! Other products, headers and envelopes under which a gateway reports the same money.

use super::prelude::*;

#[tokio::test]
async fn a_transfer_or_a_scan_pays_the_order_that_its_account_or_code_names() {
    let stage = Stage::open().await;
    let payment = razorpay::payment(1, json!({ "order_id": null, "method": "upi" }));
    for (entity, prefix) in [("virtual_account", "va"), ("qr_code", "qr")] {
        let id = format!("{prefix}_{ORDER}");
        let events = |notes: Value| {
            let mut entities = json!({ "payment": payment });
            entities[entity] =
                json!({ "id": id, "entity": entity, "status": "active", "notes": notes });
            let credited = razorpay::event(&format!("{entity}.credited"), entities);
            vec![Step::from(credited), razorpay::captured(&payment).into()]
        };
        let by_notes = events(json!({ "order_ref": ORDER }));
        let mut by_link = events(json!([]));
        by_link.push(call("link_order", &format!("'razorpay', '{id}'")));
        for steps in [by_notes, by_link] {
            let story = stage.story(format!("{entity}, {} steps", steps.len()));
            let runs = story.in_every_order(steps).await;
            runs.end_as(PAID).await;
            runs.then(razorpay::refunded(&payment)).await;
            runs.end_as(REVOKED).await;
        }
    }
    stage.close().await;
}

#[tokio::test]
async fn a_cashfree_link_is_paid_once_by_either_of_its_events_or_both() {
    let stage = Stage::open().await;
    let link = Step::UnderHeaders {
        webhook: cashfree::link_paid(),
        usual: "x-webhook-",
        instead: "x-cashfree-",
    };
    let payment = Step::from(cashfree::success(
        json!({ "order": cashfree::link_order() }),
    ));
    let stories = [
        ("the link", vec![link.clone()]),
        ("the payment", vec![payment.clone()]),
        ("both", vec![link, payment]),
    ];
    for (name, steps) in stories {
        let runs = stage.story(name).in_every_order(steps).await;
        runs.end_as(PAID).await;
        let order_id = &cashfree::link_order()["order_id"];
        runs.then(cashfree::refund(json!({ "order_id": order_id })))
            .await;
        runs.end_as(REVOKED).await;
    }
    stage.close().await;
}

#[tokio::test]
async fn an_event_under_svixs_headers_is_the_same_event() {
    let stage = Stage::open().await;
    let capture = event(Standard, Captured, 1).webhook();
    let from_svix = Step::UnderHeaders {
        webhook: capture.clone(),
        usual: "webhook-",
        instead: "svix-",
    };
    let runs = stage.story("svix").in_this_order([from_svix]).await;
    runs.end_as(PAID).await;
    runs.then(capture).await;
    runs.give("select count(*) from shiponce.webhook_receipts", "1")
        .await;
    stage.close().await;
}

#[tokio::test]
async fn a_payu_payment_as_json_is_read() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.register(ORDER).await;
    let form = payu::payment(json!({}));
    let signed = form.signed().body;
    let (_, hash) = form_urlencoded::parse(&signed).last().unwrap();
    let as_json = Payu.raw("", payu::fields(json!({ "hash": hash })).to_string());
    assert_eq!(receiver.deliver(&as_json).await, "applied");
    assert_eq!(receiver.deliver(&form).await, "duplicate");
    shop.expect_order(ORDER, "paid: order.paid").await;
}

#[tokio::test]
async fn an_organisations_event_is_compared_by_its_context() {
    for (settings, account, outcome) in [
        ("account = 'acct_ours'", "acct_ours", "applied"),
        ("account = 'acct_ours'", "acct_theirs", "error"),
        ("", "acct_ours", "error"),
    ] {
        let stage = Stage::at(&[Stripe], settings).await;
        stage.shop.register(ORDER).await;
        let context = format!("\"livemode\":true,\"context\":\"{account}\"");
        let capture = event(Stripe, Captured, 1).webhook();
        let capture = capture.with("\"livemode\":true", &context);
        assert_eq!(stage.receiver.deliver(&capture).await, outcome, "{account}");
    }
}

#[tokio::test]
async fn one_stripe_event_in_two_api_versions_is_a_duplicate() {
    let stage = Stage::open().await;
    let metadata = json!({ "order_ref": ORDER });
    let old = Api::Old.succeeded(1, json!({ "metadata": metadata, "invoice": null }));
    let new = Api::New.succeeded(
        1,
        json!({ "metadata": metadata, "presentment_details": null }),
    );
    let new = new.clone().with(&new.event_id, &old.event_id);
    let runs = stage.story("upgrade").in_every_order([old, new]).await;
    runs.end_as(PAID).await;
    let outcomes = format!(
        "select string_agg(outcome, ' ' order by id) from shiponce.webhook_deliveries
         where event_id like '%{ORDER}%'"
    );
    runs.give(&outcomes, "applied duplicate").await;
    stage.close().await;
}

#[tokio::test]
async fn a_refund_at_an_odd_time_harms_nothing() {
    const LEAP_SECOND: &str = "9999-12-31T23:59:60Z";
    let stage = Stage::open().await;
    let refund = |gateway| event(gateway, Refund, 1).case("odd").of(1000).webhook();
    let mut odd_refunds = vec![
        refund(Standard).with(
            "\"type\":",
            &format!("\"timestamp\":\"{LEAP_SECOND}\",\"type\":"),
        ),
        cashfree::refund(json!({ "refund_amount": 10 }))
            .with("2026-01-01T05:30:00+05:30", LEAP_SECOND),
    ];
    for seconds in ["253402300800", "-99999999999", "9223372036854775807"] {
        for gateway in [Stripe, Razorpay] {
            odd_refunds.push(refund(gateway).with("1767225600", seconds));
        }
    }
    let stories = odd_refunds
        .into_iter()
        .enumerate()
        .map(async |(place, odd)| {
            let gateway = odd.gateway;
            let events = [event(gateway, Captured, 1).webhook(), odd];
            let runs = stage
                .story(format!("refund {place}"))
                .in_every_order(events)
                .await;
            runs.then(event(gateway, Refund, 1).of(49000)).await;
            runs.end_as(&format!("{REVOKED} refund.succeeded")).await;
        });
    join_all(stories).await;
    stage.close().await;
}

#[tokio::test]
async fn enqueue_does_not_take_a_reused_row_number_for_a_repeat() {
    let shop = Shop::open().await;
    shop.enqueue(1, 1, "null").await;
    shop.sql("alter table shiponce.messages alter column id restart")
        .await;
    let mut session = shop.session().await;
    let answer = session
        .try_sql("select shiponce.enqueue('note', 'new', '{}')")
        .await;
    let written = shop
        .sql("select count(*) from shiponce.fulfilment_outbox")
        .await;
    match answer {
        Ok(is_written) => assert_eq!([is_written, written], ["t", "2"]),
        Err(error) => assert_eq!(written, "1", "{error}"),
    }
}
