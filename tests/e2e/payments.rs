//! The life of a payment, through every gateway that has such events.

use crate::prelude::*;

#[tokio::test]
async fn a_failure_and_a_success_in_either_order_leave_the_order_paid() {
    let (shop, receiver) = shop_with_receiver().await;
    for gateway in Gateway::ALL {
        for attempt in [1, 2] {
            let order = order_for(&shop, gateway, &format!("failed-first-{attempt}")).await;
            receiver
                .deliver(&gateway.event(Failed, &order).attempt(1).webhook())
                .await;
            receiver
                .deliver(&gateway.event(Captured, &order).attempt(attempt).webhook())
                .await;
            shop.expect_order(&order, "paid: payment.failed order.paid")
                .await;

            let order = order_for(&shop, gateway, &format!("failed-last-{attempt}")).await;
            receiver
                .deliver(&gateway.event(Captured, &order).attempt(attempt).webhook())
                .await;
            receiver
                .deliver(&gateway.event(Failed, &order).attempt(1).webhook())
                .await;
            shop.expect_order(&order, "paid: order.paid").await;
        }
    }
}

#[tokio::test]
async fn another_gateways_expiry_does_not_unpay_an_order() {
    let (shop, receiver) = shop_with_receiver().await;
    for gateway in Gateway::having(&[Released]) {
        let order = order_for(&shop, gateway, "expired").await;
        receiver.send(Razorpay, Captured, &order).await;
        assert_eq!(receiver.send(gateway, Released, &order).await, "applied");
        shop.expect_order(&order, "paid: order.paid").await;
    }
}

#[tokio::test]
async fn a_full_refund_that_comes_first_stops_the_shipment_and_its_failure_needs_a_person() {
    let (shop, receiver) = shop_with_receiver().await;
    for gateway in Gateway::having(&[Refund, RefundFailed]) {
        let order = order_for(&shop, gateway, "refunded").await;
        receiver.send(gateway, Refund, &order).await;
        assert_eq!(receiver.send(gateway, Captured, &order).await, "applied");
        shop.expect_order(&order, "refunded: refund.succeeded")
            .await;

        assert_eq!(receiver.send(gateway, RefundFailed, &order).await, "review");
        shop.expect_order(
            &order,
            "paid: refund.succeeded payment.needs_review refund.failed",
        )
        .await;
    }
    shop.expect(
        "select distinct reason from shiponce.reviews",
        "refund_reversed",
    )
    .await;
    shop.expect(
        "select count(*) from shiponce.webhook_receipts where outcome = 'waiting'",
        "0",
    )
    .await;
}

#[tokio::test]
async fn refunds_count_once_each_and_the_last_one_revokes() {
    let (shop, receiver) = shop_with_receiver().await;
    for gateway in Gateway::having(&[Refund]) {
        let order = order_for(&shop, gateway, "parts").await;
        let refund = |name, minor| gateway.event(Refund, &order).case(name).of(minor).webhook();
        receiver.send(gateway, Captured, &order).await;
        for (name, minor) in [("b", 500), ("a", 1000), ("b", 500), ("a", 1000)] {
            receiver.deliver(&refund(name, minor)).await;
        }
        shop.expect(
            &format!("select refunded_minor from shiponce.orders where reference = '{order}'"),
            "1500",
        )
        .await;
        shop.expect_order(
            &order,
            "partially_refunded: order.paid refund.succeeded refund.succeeded",
        )
        .await;

        receiver.deliver(&refund("c", 48500)).await;
        shop.expect_order(
            &order,
            "refunded: order.paid refund.succeeded refund.succeeded refund.succeeded order.refunded",
        )
        .await;
    }
}

#[tokio::test]
async fn a_failed_refund_stops_counting_for_good() {
    let (shop, receiver) = shop_with_receiver().await;
    for gateway in Gateway::having(&[RefundFailed]) {
        let order = order_for(&shop, gateway, "bounced").await;
        for kind in [Captured, RefundFailed, Refund] {
            receiver.send(gateway, kind, &order).await;
        }
        shop.expect_order(&order, "paid: order.paid refund.failed")
            .await;
    }
    assert_eq!(
        shop.sql("select distinct status from shiponce.refunds")
            .await,
        "failed"
    );
}

#[tokio::test]
async fn a_capture_that_does_not_cover_is_recorded_for_review_and_ships_nothing() {
    let (shop, receiver) = shop_with_receiver().await;
    for gateway in Gateway::ALL {
        let cases = [
            (49999, "INR", "amount_mismatch"),
            (50001, "INR", "amount_mismatch"),
            (50000, "USD", "currency_mismatch"),
            (50000, "INR", "order_cancelled"),
        ];
        // PayU and PhonePe send no currency.
        for (minor, currency, reason) in cases
            .into_iter()
            .filter(|case| !matches!(gateway, Payu | Phonepe) || case.1 == "INR")
        {
            let order = order_for(&shop, gateway, &format!("{minor}-{currency}")).await;
            let status = match reason {
                "order_cancelled" => {
                    shop.sql(&format!("select shiponce.cancel_order('{order}')"))
                        .await
                }
                _ => "payment_pending".to_owned(),
            };
            assert_eq!(
                receiver
                    .deliver(
                        &Event {
                            minor,
                            currency,
                            ..gateway.event(Captured, &order)
                        }
                        .webhook()
                    )
                    .await,
                "review"
            );
            shop.expect_order(&order, &format!("{status}: payment.needs_review"))
                .await;
            let query = format!(
                "select captured_minor, currency, reason from shiponce.payments \
                 natural join shiponce.reviews where reference = '{order}'"
            );
            assert_eq!(
                shop.sql(&query).await,
                format!("{minor}|{currency}|{reason}")
            );
        }
    }
}

#[tokio::test]
async fn a_second_payment_for_a_shipped_order_needs_review_and_its_refund_revokes_nothing() {
    let (shop, receiver) = shop_with_receiver().await;
    for gateway in Gateway::having(&[Refund]) {
        let order = order_for(&shop, gateway, "twice").await;
        receiver.send(gateway, Captured, &order).await;
        assert_eq!(
            receiver
                .deliver(&gateway.event(Captured, &order).attempt(2).webhook())
                .await,
            "review"
        );
        receiver
            .deliver(&gateway.event(Refund, &order).attempt(2).webhook())
            .await;
        shop.expect_order(
            &order,
            "paid: order.paid payment.needs_review refund.succeeded",
        )
        .await;
    }
    assert_eq!(
        shop.sql("select distinct reason, resolution from shiponce.reviews")
            .await,
        "already_paid|refunded"
    );
}

#[tokio::test]
async fn under_the_list_basis_a_fee_or_a_promo_code_is_no_mismatch_in_either_order() {
    let shop = Shop::open().await;
    shop.configure(
        &[Razorpay, Stripe]
            .map(|gateway| gateway.endpoint("amount_basis = 'list'"))
            .concat(),
        &["#"],
    );
    let receiver = shop.receiver().await;
    for (gateway, charged) in [(Razorpay, 51180), (Stripe, 59000), (Stripe, 45000)] {
        for is_reversed in [false, true] {
            let order = order_for(&shop, gateway, &format!("{charged}-{is_reversed}")).await;
            let (field, next) = if gateway == Stripe {
                ("amount_total", "client")
            } else {
                ("amount", "card")
            };
            let with_list = gateway.webhook(Sibling, &order).with(
                &format!("\"{field}\":50000,\"{next}"),
                &format!("\"{field}\":{charged},\"{next}"),
            );
            let mut events = [
                gateway.event(Captured, &order).of(charged).webhook(),
                with_list,
            ];
            events.rotate_left(is_reversed.into());
            for event in &events {
                assert_ne!(receiver.deliver(event).await, "review");
            }
            shop.expect_order(&order, "paid: order.paid").await;
            receiver
                .deliver(&gateway.event(Refund, &order).of(charged - 1).webhook())
                .await;
            shop.expect_order(&order, "partially_refunded: order.paid refund.succeeded")
                .await;
        }
    }
}

#[tokio::test]
async fn a_delayed_method_pays_only_when_the_money_arrives() {
    let (shop, receiver) = shop_with_receiver().await;
    for gateway in Gateway::having(&[Pending]) {
        let order = order_for(&shop, gateway, "delayed").await;
        assert_eq!(receiver.send(gateway, Pending, &order).await, "applied");
        shop.expect_order(&order, "payment_pending:").await;
        let success = match gateway {
            Stripe => Stripe
                .webhook(Sibling, &order)
                .with("session.completed", "session.async_payment_succeeded"),
            _ => gateway.webhook(Captured, &order),
        };
        receiver.deliver(&success).await;
        shop.expect_order(&order, "paid: order.paid").await;
    }
}

#[tokio::test]
async fn an_authorisation_is_not_a_payment() {
    let (shop, receiver) = shop_with_receiver().await;
    for gateway in Gateway::having(&[Authorized]) {
        let order = order_for(&shop, gateway, "held").await;
        receiver.send(gateway, Authorized, &order).await;
        shop.expect_order(&order, "authorized: order.authorized")
            .await;
        if gateway.has(Released) {
            receiver.send(gateway, Released, &order).await;
            shop.expect_order(&order, "payment_pending: order.authorized")
                .await;
        }
    }
}

#[tokio::test]
async fn disputes_are_announced_in_order_and_leave_the_status_alone() {
    let (shop, receiver) = shop_with_receiver().await;
    for gateway in Gateway::having(&[DisputeWon]) {
        for kinds in [
            [Captured, DisputeOpened, DisputeWon],
            [Captured, DisputeWon, DisputeOpened],
        ] {
            let order = order_for(&shop, gateway, &format!("{:?}", kinds[1])).await;
            for kind in kinds {
                receiver.send(gateway, kind, &order).await;
            }
            shop.expect_order(&order, "paid: order.paid dispute.opened dispute.closed")
                .await;
        }
    }
    // PayU's dispute names only an alias, which the payment teaches.
    shop.register("early").await;
    assert_eq!(receiver.send(Payu, DisputeOpened, "early").await, "waiting");
    receiver.send(Payu, Captured, "early").await;
    shop.expect_order("early", "paid: order.paid dispute.opened")
        .await;
}

#[tokio::test]
async fn test_traffic_and_other_tenants_leave_an_order_untouched() {
    let shop = Shop::open().await;
    shop.configure(
        &Gateway::ALL
            .map(|gateway| gateway.endpoint("") + &gateway.endpoint("tenant = 'other'"))
            .concat(),
        &["#"],
    );
    let receiver = shop.receiver().await;
    for gateway in Gateway::ALL {
        let order = order_for(&shop, gateway, "shared").await;
        shop.sql(&format!(
            "select shiponce.register_order('{order}', 50000, 'INR', tenant => 'other')"
        ))
        .await;
        let event = gateway.webhook(Captured, &order);
        assert_eq!(
            receiver
                .deliver(&event.clone().at(&format!("other/{}", gateway.name())))
                .await,
            "applied"
        );
        shop.expect_order(&order, "payment_pending:").await;
        assert_eq!(receiver.deliver(&event).await, "applied");
    }
    shop.register("live").await;
    for foreign in [
        "\"livemode\":false",
        "\"livemode\":true,\"account\":\"acct_1\"",
    ] {
        assert_eq!(
            receiver
                .deliver(
                    &Stripe
                        .webhook(Captured, "live")
                        .with("\"livemode\":true", foreign)
                )
                .await,
            "error"
        );
    }
    shop.expect_order("live", "payment_pending:").await;
}

#[tokio::test]
async fn the_same_id_with_another_amount_is_a_conflict_and_both_bodies_are_kept() {
    let (shop, receiver) = shop_with_receiver().await;
    for gateway in Gateway::ALL {
        let order = order_for(&shop, gateway, "conflict").await;
        let event = gateway.event(Captured, &order);
        assert_eq!(
            receiver.deliver(&event.clone().of(100).webhook()).await,
            "review"
        );
        assert_eq!(receiver.deliver(&event.webhook()).await, "conflict");
        shop.expect_order(&order, "payment_pending: payment.needs_review")
            .await;
    }
    let query = "select count(*) from shiponce.webhook_deliveries d \
        join shiponce.webhook_receipts r on r.id = receipt_id where d.body <> r.body";
    assert_eq!(shop.sql(query).await, Gateway::ALL.len().to_string());

    for (first, old, new) in [
        (
            Stripe.webhook(Captured, "x"),
            "\"pending_webhooks\":1",
            "\"pending_webhooks\":0",
        ),
        (
            Payu.webhook(Refund, "x"),
            "\"bank_arn\":null",
            "\"bank_arn\":1234",
        ),
    ] {
        receiver.deliver(&first).await;
        assert_eq!(receiver.deliver(&first.with(old, new)).await, "duplicate");
    }
}

#[tokio::test]
async fn a_receipt_that_waits_a_day_is_unmatched_and_can_still_be_replayed() {
    let (shop, receiver) = shop_with_receiver().await;
    let event = Stripe.webhook(Captured, "late");
    assert_eq!(receiver.deliver(&event).await, "waiting");
    shop.sql("update shiponce.webhook_receipts set received_at = now() - interval '25 hours'")
        .await;
    shop.expect("select outcome from shiponce.webhook_receipts", "unmatched")
        .await;
    shop.register("late").await;
    assert!(
        shop.cli(&format!("receipts replay {}", event.event_id))
            .await
            .ok()
            .contains("applied")
    );
    shop.expect_order("late", "paid: order.paid").await;
}
