//! Metrics and traces.

use shiponce_tests::built;

use crate::prelude::*;

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";

/// What `/metrics` gives, on a receiver and a relay that have had one of everything.
pub async fn exported(shop: &Shop) -> String {
    let old = Mock::accepting().await;
    shop.configure(
        &Stripe.endpoint(&format!("forward_to = '{}'", old.url)),
        &["#"],
    );
    let receiver = shop.receiver().await;
    let relay = shop.relay().await;
    shop.register("o").await;
    let event = Stripe.webhook(Captured, "o");
    for _ in 0..6 {
        receiver.deliver(&event).await;
    }
    receiver.post(&event.signed_with(SECRET, 999)).await;
    receiver.send(Stripe, Refund, "unknown").await;
    receiver.deliver(&event.at("attacker/chosen")).await;
    enqueue_oversized(shop, "big", "'k'").await;
    shop.enqueue(1, 2, "'k'").await;
    shop.expect_outbox("dead 1, held 2, published 1").await;
    wait::until("the queue is counted", async || {
        receiver
            .ops("/metrics")
            .await
            .text
            .contains("shiponce_queue_messages{")
    })
    .await;
    let text = receiver.ops("/metrics").await.text + &relay.ops("/metrics").await.text;
    text.replace(&shop.name, "shop")
}

#[tokio::test]
async fn metrics_count_what_happened_under_stable_names() {
    let text = exported(&Shop::open().await).await;
    for line in [
        r#"shiponce_webhooks_total{tenant="default",endpoint="stripe",outcome="duplicate"} 5"#,
        r#"shiponce_signature_failures_total{tenant="default",endpoint="stripe",cause="stale"} 1"#,
        r#"shiponce_webhook_answer_seconds_count{tenant="default",endpoint="stripe"} 8"#,
        r#"shiponce_publishes_total{result="dead"} 1"#,
        r#"shiponce_outbox_rows{state="held"} 2"#,
        r#"shiponce_unfinished_receipts{outcome="waiting"} 1"#,
        "shiponce_commit_to_confirm_seconds_count 1",
        "shiponce_repeated_events 1",
        "shiponce_broker_blocked 0",
    ] {
        assert!(text.lines().any(|found| found == line), "{line} in {text}");
    }
    let series = text.lines().filter(|line| {
        !line.contains("_bucket") && !line.starts_with("# HELP") && !line.is_empty()
    });
    let series: BTreeSet<&str> = series
        .map(|line| {
            if line.starts_with('#') {
                line
            } else {
                line.rsplit_once(' ').unwrap().0
            }
        })
        .collect();
    insta::assert_snapshot!("metrics", Vec::from_iter(series).join("\n"));
}

#[tokio::test]
async fn a_trace_runs_from_the_webhook_through_the_outbox_to_the_consumer() {
    let collector = Mock::accepting().await;
    let mut shop = Shop::open().await;
    for (order, exports) in [("passed-on", false), ("exported", true)] {
        shop.env =
            Vec::from_iter(exports.then(|| ("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url.clone())));
        let mut receiver = shop.receiver().await;
        let mut relay = shop.relay().await;
        shop.sql(&format!(
            "select shiponce.register_order('{order}', 50000, 'INR',
                 '{{\"user\": \"u\", \"course\": \"c\"}}')"
        ))
        .await;
        let mut request = Razorpay.webhook(Captured, order).signed();
        request
            .headers
            .push(("traceparent", format!("00-{TRACE}-00f067aa0ba902b7-01")));
        receiver.post(&request).await;
        let message = shop.delivered().await.remove(0);
        let header = message.properties.headers().as_ref().unwrap().inner()["traceparent"]
            .as_long_string()
            .unwrap()
            .to_string();
        assert_eq!(
            (header.contains(TRACE), header.contains("00f067aa0ba902b7")),
            (true, !exports)
        );
        assert_eq!(
            tokio::join!(receiver.process.terminate(), relay.terminate()),
            (Some(0), Some(0))
        );
        assert_eq!(collector.seen().is_empty(), !exports);
    }
    let has = |body: &[u8], part: &[u8]| body.windows(part.len()).any(|window| window == part);
    for span in ["webhook", "publish"] {
        let is_it =
            |body: &[u8]| has(body, span.as_bytes()) && has(body, &hex::decode(TRACE).unwrap());
        assert!(
            collector.seen().iter().any(|seen| is_it(&seen.body)),
            "{span}"
        );
    }
    let _relay = shop.relay().await;
    let consumer = Process::spawn(shop.program(built("examples/enrol")));
    shop.cli("outbox resend default:order.paid:exported")
        .await
        .ok();
    consumer.says(TRACE).await;
}
