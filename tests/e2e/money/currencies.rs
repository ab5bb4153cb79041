//! A refund is measured against what was charged, in the currency that it was charged in.

use super::prelude::*;

const DOLLARS: &str = "2000, 'USD'";
const TENTH_BACK: &str = "partially_refunded paid=2000 refunded=200 order.paid refund.succeeded";
const ALL_BACK: &str =
    "refunded paid=2000 refunded=2000 order.paid refund.succeeded order.refunded";
const NEVER_SHIPPED: &str = "refunded paid=2000 refunded=2000 refund.succeeded";

#[derive(Clone, Copy, Debug)]
struct Money {
    minor: i64,
    currency: &'static str,
}

fn money(minor: i64, currency: &'static str) -> Money {
    Money { minor, currency }
}

/// The events of a payment in `charge` for an order of 20 dollars, and of its refund.
fn converted(gateway: Gateway, charge: Money, refund: Money) -> Vec<Webhook> {
    if gateway == Cashfree {
        let paid = json!({
            "order": { "order_amount": 20, "order_currency": "USD" },
            "payment": {
                "payment_amount": charge.minor as f64 / 100.0, "payment_currency": charge.currency,
            },
        });
        let back = json!({
            "refund_amount": refund.minor as f64 / 100.0, "refund_currency": refund.currency,
        });
        return vec![cashfree::success(paid), cashfree::refund(back)];
    }
    let currency = charge.currency.to_lowercase();
    let session = json!({
        "currency": currency, "amount_subtotal": charge.minor, "amount_total": charge.minor,
        "currency_conversion": {
            "source_currency": "usd", "amount_subtotal": 2000, "amount_total": 2000,
            "fx_rate": (charge.minor as f64 / 2000.0).to_string(),
        },
    });
    let intent =
        json!({ "currency": currency, "amount": charge.minor, "amount_received": charge.minor });
    let back = json!({ "amount": refund.minor, "currency": refund.currency.to_lowercase() });
    vec![
        Api::Old.completed(session),
        Api::Old.succeeded(1, intent),
        Api::Old.refund(1, back),
    ]
}

#[tokio::test]
async fn a_part_refunded_in_either_currency_is_the_same_share_of_the_order() {
    let stage = Stage::open().await;
    for gateway in [Stripe, Cashfree] {
        for refund in [money(17000, "INR"), money(200, "USD")] {
            let events = converted(gateway, money(170_000, "INR"), refund);
            let story = stage.story(format!("{gateway:?}, {refund:?}"));
            let runs = story.priced(DOLLARS).in_every_order(events).await;
            runs.end_as(TENTH_BACK).await;
            runs.have_sent("refund.succeeded", "refund_currency", refund.currency)
                .await;
            runs.have_sent(
                "refund.succeeded",
                "refund_minor",
                &refund.minor.to_string(),
            )
            .await;
        }
    }
    stage.close().await;
}

#[tokio::test]
async fn all_of_it_refunded_in_either_currency_revokes() {
    let stage = Stage::open().await;
    for gateway in [Stripe, Cashfree] {
        for charge in [money(1850, "EUR"), money(170_000, "INR")] {
            for refund in [charge, money(2000, "USD")] {
                let name = format!("{gateway:?}, {charge:?}, {refund:?}");
                let events = converted(gateway, charge, refund);
                let story = stage.story(&name).priced(DOLLARS);
                let runs = story.in_this_order(events.clone()).await;
                runs.end_as(ALL_BACK).await;
                let story = stage.story(&name).priced(DOLLARS);
                let runs = story.in_every_order(events).await;
                runs.end_as_one_of(&[ALL_BACK, NEVER_SHIPPED]).await;
            }
        }
    }
    stage.close().await;
}

#[tokio::test]
async fn a_discounted_payment_is_revoked_by_a_refund_of_what_was_charged() {
    let stage = Stage::open().await;
    let discount = json!({ "amount": "100.00", "discount": "10.00", "net_amount_debit": "90" });
    let at_payu = vec![payu::payment(discount), payu::refund(6, "90.00")];
    let offer = json!({ "order": { "order_amount": 100 }, "payment": { "payment_amount": 90 } });
    let at_cashfree = vec![
        cashfree::success(offer),
        cashfree::refund(json!({ "refund_amount": 90 })),
    ];
    let payment = razorpay::payment(1, json!({ "amount": 9000 }));
    let offer = json!({ "amount": 10000, "amount_paid": 10000, "offer_id": "offer_tenth" });
    let at_razorpay = vec![
        razorpay::captured(&payment),
        razorpay::order_paid(&payment, offer),
        razorpay::refunded(&payment),
    ];
    let never_shipped = "refunded paid=9000 refunded=9000 refund.succeeded";
    let revoked = format!("{never_shipped} order.paid order.refunded");
    for events in [at_payu, at_cashfree, at_razorpay] {
        let story = || stage.story(events[0].gateway.name()).priced("10000, 'INR'");
        let runs = story().in_this_order(events.clone()).await;
        runs.end_as(&revoked).await;
        let runs = story().in_every_order(events.clone()).await;
        runs.end_as_one_of(&[&revoked, never_shipped]).await;
    }
    stage.close().await;
}
