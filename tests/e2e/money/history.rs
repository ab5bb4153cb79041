//! An event costs the same however long its order's history is. The cost is counted, and not timed:
//! it is the bytes that the event's transaction loads, and those of the two rows that it rewrites.

use std::ops::Range;

use futures_util::{StreamExt, stream};

use super::prelude::*;

const SHORT: u32 = 100;
const LONG: u32 = 500;
const CYCLE: u32 = 20;
const AT_ONCE: usize = 32;

async fn send_all(stage: &Stage, numbers: Range<u32>, event: impl Fn(u32) -> Event) {
    stream::iter(numbers)
        .for_each_concurrent(AT_ONCE, async |number| {
            let request = event(number).webhook().signed();
            assert_eq!(stage.post(&request).await.status, 200);
        })
        .await;
    stage.settle().await;
}

/// Of one more event about payment 0.
async fn cost(shop: &Shop) -> usize {
    let id = payment_id(Stripe, 0);
    let wanted = json!({
        "payments": [{ "tenant": "default", "gateway": "stripe", "id": id }],
        "orders": [{ "tenant": "default", "reference": ORDER }],
        "refunds": [], "gateway_refs": [], "invoices": [],
    });
    let rows = shop
        .sql(&format!(
            "begin;
             select shiponce.load_payments('{wanted}', true, true, 1000000);
             select o from shiponce.orders o;
             select p from shiponce.payments p where payment_id = '{id}';
             rollback"
        ))
        .await;
    assert!(rows.contains("\"amount_minor\":50000"), "{rows}");
    rows.len()
}

/// Refunds are folded several at a time, so the cost rises and falls. This is its peak.
async fn peak_cost(stage: &Stage, numbers: Range<u32>, event: impl Fn(u32) -> Event) -> usize {
    let last_few = numbers.end - CYCLE..numbers.end;
    send_all(stage, numbers.start..last_few.start, &event).await;
    let mut peak = 0;
    for number in last_few {
        stage.receiver.deliver(&event(number).webhook()).await;
        peak = peak.max(cost(&stage.shop).await);
    }
    stage.settle().await;
    peak
}

async fn assert_flat_cost(stage: &Stage, event: impl Fn(u32) -> Event) {
    let early = peak_cost(stage, 0..SHORT, &event).await;
    let late = peak_cost(stage, SHORT..LONG, &event).await;
    assert!(late < 2 * early, "{early} bytes grew to {late}");
}

async fn assert_order(stage: &Stage, totals: &str, messages: &str) {
    stage.settle().await;
    let shop = &stage.shop;
    let found = shop.sql("select status, paid_minor, refunded_minor from shiponce.orders");
    assert_eq!(found.await, totals);
    let sent = shop
        .sql("select event_type from shiponce.fulfilment_outbox")
        .await;
    assert_eq!(tally(sent.lines().map(str::to_owned)), messages);
    let unfinished =
        "select count(*) from shiponce.webhook_receipts where outcome in ('waiting', 'error')";
    assert_eq!(shop.sql(unfinished).await, "0");
}

#[tokio::test]
async fn hundreds_of_failed_attempts_make_the_next_event_no_dearer() {
    let stage = Stage::open().await;
    stage.shop.register(ORDER).await;
    assert_flat_cost(&stage, |number| event(Stripe, Failed, number)).await;

    // A second report of an old failure is no news.
    for kind in [Failed, Captured, Refund] {
        stage
            .receiver
            .deliver(&event(Stripe, kind, 7).webhook())
            .await;
    }
    let messages =
        format!("order.paid 1, order.refunded 1, payment.failed {LONG}, refund.succeeded 1");
    assert_order(&stage, "refunded|50000|50000", &messages).await;
}

#[tokio::test]
async fn hundreds_of_refunds_make_the_next_event_no_dearer_and_each_still_counts_once() {
    let stage = Stage::open().await;
    let receiver = &stage.receiver;
    let refund = |kind, number: u32| event(Stripe, kind, 0).case(&number.to_string()).of(2);
    stage.shop.register(ORDER).await;
    receiver
        .deliver(&event(Stripe, Captured, 0).webhook())
        .await;
    assert_flat_cost(&stage, |number| refund(Refund, number)).await;

    // An old refund is told again, and another fails and is then told again.
    for event in [
        refund(Refund, 1),
        refund(RefundFailed, 2),
        refund(Refund, 2),
    ] {
        receiver.deliver(&event.webhook()).await;
    }
    let refunded = 2 * i64::from(LONG - 1);
    let totals = format!("partially_refunded|50000|{refunded}");
    let messages = format!("order.paid 1, refund.failed 1, refund.succeeded {LONG}");
    assert_order(&stage, &totals, &messages).await;

    receiver
        .deliver(&refund(Refund, LONG).of(50000 - refunded).webhook())
        .await;
    let messages = format!(
        "order.paid 1, order.refunded 1, refund.failed 1, refund.succeeded {}",
        LONG + 1
    );
    assert_order(&stage, "refunded|50000|50000", &messages).await;
}
