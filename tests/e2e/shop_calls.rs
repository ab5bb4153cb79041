//! `allow_parts` and `record_payment`, what they change in the other functions, and the audit.

use crate::prelude::*;

async fn call(shop: &Shop, call: &str) -> String {
    shop.sql(&format!("select shiponce.{call}")).await
}

/// The SQLSTATE and the message of a call that must fail.
async fn refusal(shop: &Shop, call: &str) -> String {
    let sql = format!("select shiponce.{call}");
    let error = shop.session().await.try_sql(&sql).await.expect_err(call);
    let error = error.as_database_error().unwrap();
    format!("{} {}", error.code().unwrap(), error.message())
}

#[tokio::test]
async fn allowing_parts_takes_up_a_short_capture_and_can_be_changed_until_it_ships() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.register("o").await;
    receiver.send(Stripe, Authorized, "o").await;
    receiver
        .deliver(&Razorpay.event(Captured, "o").of(20000).webhook())
        .await;
    let before = "order.authorized payment.needs_review";
    shop.expect_order("o", &format!("authorized: {before}"))
        .await;

    assert_eq!(call(&shop, "allow_parts('o')").await, "payment_pending");
    shop.expect_order("o", &format!("partially_paid: {before} payment.received"))
        .await;
    assert_eq!(
        shop.sql("select resolution from shiponce.reviews").await,
        "cleared"
    );
    assert_eq!(call(&shop, "cancel_order('o')").await, "partially_paid");
    call(&shop, "amend_order('o', 40000)").await;
    call(&shop, "allow_parts('o', 20000)").await;
    shop.expect_order(
        "o",
        &format!("partially_paid: {before} payment.received order.paid"),
    )
    .await;

    call(&shop, "allow_parts('o', 30000)").await;
    call(&shop, "amend_order('o', 20000)").await;
    assert_eq!(
        shop.sql("select amount_minor, ship_at_minor, paid_minor from shiponce.orders")
            .await,
        "40000|20000|20000"
    );
}

#[tokio::test]
async fn allowing_parts_does_nothing_to_an_order_that_is_decided() {
    let (shop, receiver) = shop_with_receiver().await;
    for order in ["cancelled", "marked", "shipped", "covered"] {
        shop.register(order).await;
    }
    call(&shop, "cancel_order('cancelled')").await;
    call(&shop, "mark_paid('marked', 'free')").await;
    receiver.send(Stripe, Captured, "shipped").await;
    receiver.send(Razorpay, Refund, "covered").await;
    receiver.send(Razorpay, Captured, "covered").await;
    assert_eq!(
        shop.sql("select shiponce.allow_parts(r, 0) from unnest('{cancelled,marked,shipped,covered}'::text[]) r").await,
        "cancelled\npaid\npaid\nrefunded"
    );
    assert_eq!(
        shop.sql("select count(*) from shiponce.orders where allows_parts")
            .await,
        "0"
    );
    assert_eq!(
        shop.sql("select action from shiponce.operator_actions")
            .await,
        "orders.mark_paid"
    );
}

#[tokio::test]
async fn an_order_whose_parts_are_refunded_can_be_cancelled() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.register("o").await;
    call(&shop, "allow_parts('o')").await;
    for kind in [Captured, Refund] {
        receiver
            .deliver(&Stripe.event(kind, "o").of(100).webhook())
            .await;
    }
    shop.expect_order("o", "partially_paid: payment.received refund.succeeded")
        .await;
    assert_eq!(call(&shop, "cancel_order('o')").await, "cancelled");
}

#[tokio::test]
async fn importing_an_order_in_parts_sends_nothing() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.register("o").await;
    call(&shop, "allow_parts('o')").await;
    let import = "import_order('o', 50000, 'INR', 'stripe', 'pi_o', '2025-01-01Z')";
    assert_eq!(call(&shop, import).await, "paid");
    assert_eq!(
        shop.sql("select paid_minor from shiponce.orders").await,
        "50000"
    );
    shop.expect("select count(*) from shiponce.orders_to_judge", "0")
        .await;
    receiver.send(Stripe, Captured, "o").await;
    shop.expect_order("o", "paid:").await;
}

#[tokio::test]
async fn a_mistaken_call_is_refused_with_its_cause() {
    let (shop, receiver) = shop_with_receiver().await;
    for order in ["o", "other"] {
        shop.register(order).await;
    }
    receiver.send(Stripe, Captured, "other").await;
    receiver.send(Payu, Captured, "other").await;
    call(&shop, "link_order('other', 'stripe', 'pi_linked')").await;
    call(&shop, "record_payment('o', 'cash', '1', 5, 'INR')").await;
    for (mistake, code, words) in [
        (
            "allow_parts('o', 50001)",
            "22023",
            "from 0 to the order's amount",
        ),
        (
            "allow_parts('o', -1)",
            "22023",
            "from 0 to the order's amount",
        ),
        ("allow_parts('nobody')", "P0002", "has no order"),
        (
            "record_payment('nobody', 'cash', '2', 5, 'INR')",
            "P0002",
            "has no order",
        ),
        (
            "record_payment('o', 'Cash', '2', 5, 'INR')",
            "22023",
            "gateway must be",
        ),
        (
            "record_payment('o', 'cash', null, 5, 'INR')",
            "22023",
            "payment_id must be",
        ),
        (
            "record_payment('o', 'cash', '2 ', 5, 'INR')",
            "22023",
            "white space",
        ),
        (
            "record_payment('o', 'cash', '2', -5, 'INR')",
            "22023",
            "amount_minor must be",
        ),
        (
            "record_payment('o', 'cash', '2', 5, 'Rs')",
            "22023",
            "currency must be",
        ),
        (
            "record_payment('o', 'cash', '2', 5, 'INR', repeat('n', 4097))",
            "22023",
            "note must be",
        ),
        (
            "record_payment('o', 'stripe', 'ch_1', 5, 'INR')",
            "22023",
            "pi_…",
        ),
        (
            "record_payment('o', 'stripe', 'pi_1_secret_2', 5, 'INR')",
            "22023",
            "client secret",
        ),
        (
            "record_payment('o', 'razorpay', 'order_1', 5, 'INR')",
            "22023",
            "pay_…",
        ),
        (
            "record_payment('o', 'cashfree', 'o', 5, 'INR')",
            "22023",
            "cf_payment_id",
        ),
        (
            "record_payment('o', 'cashfree', 'CFPay_1', 5, 'INR')",
            "22023",
            "cf_payment_id",
        ),
        (
            "record_payment('other', 'payu', 'mpi_other', 5, 'INR')",
            "22023",
            "txnid, 'pi_other'",
        ),
        (
            "record_payment('o', 'cash', '1', 6, 'INR')",
            "23505",
            "already recorded",
        ),
        (
            "record_payment('other', 'cash', '1', 5, 'INR')",
            "23505",
            "already recorded",
        ),
        (
            "record_payment('o', 'stripe', 'pi_other', 5, 'INR')",
            "23505",
            "belongs to order 'other'",
        ),
        (
            "record_payment('o', 'stripe', 'pi_linked', 5, 'INR')",
            "23505",
            "linked to order 'other'",
        ),
    ] {
        let refusal = refusal(&shop, mistake).await;
        assert!(
            refusal.starts_with(code) && refusal.contains(words),
            "{mistake}: {refusal}"
        );
    }
}

#[tokio::test]
async fn recording_again_is_harmless_at_once_and_after_the_receipt_is_gone() {
    let (shop, _receiver) = shop_with_receiver().await;
    shop.register("o").await;
    let record = "record_payment('o', 'cash', repeat('x', 128), 50000, 'inr')";
    join_all((0..5).map(|_| call(&shop, record))).await;
    shop.expect_order("o", "paid: order.paid").await;
    let receipts = "select source, outcome, length(event_id) from shiponce.webhook_receipts";
    shop.expect(receipts, "shop|applied|64").await;

    shop.sql("delete from shiponce.webhook_receipts").await;
    assert_eq!(call(&shop, record).await, "paid");
    let other_amount = refusal(&shop, &record.replace("50000", "1")).await;
    assert!(other_amount.starts_with("23505"), "{other_amount}");
    assert_eq!(
        shop.sql("select count(*) from shiponce.operator_actions")
            .await,
        "1"
    );
}

#[tokio::test]
async fn recording_waits_for_no_lock_on_the_payment_or_the_order() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.register("o").await;
    receiver.send(Stripe, Authorized, "o").await;
    let mut holder = shop.session().await;
    holder.sql("begin; select from shiponce.payments for update; select from shiponce.orders for update").await;
    let record = "set lock_timeout = '1s'; select shiponce.record_payment('o', 'stripe', 'pi_o', 50000, 'INR')";
    assert_eq!(shop.sql(record).await, "authorized");
    holder.sql("commit").await;
    shop.expect_order("o", "paid: order.authorized order.paid")
        .await;
}

#[tokio::test]
async fn a_call_in_sql_is_audited_when_it_takes_effect() {
    let shop = Shop::open().await;
    shop.register("o").await;
    for effective in [
        "amend_order('o', 40000)",
        "allow_parts('o')",
        "record_payment('o', 'cash', '1', 5, 'INR', 'till 2')",
    ] {
        call(&shop, effective).await;
        call(&shop, effective).await;
    }
    shop.sql("begin; select shiponce.mark_paid('o', 'undone'); rollback")
        .await;
    shop.sql("begin; set local shiponce.actor = 'asha'; select shiponce.mark_paid('o', 'goodwill'); commit").await;
    call(&shop, "mark_paid('o', 'again')").await;
    assert_eq!(
        shop.sql("select action, target, actor, note from shiponce.operator_actions order by id")
            .await,
        [
            "orders.amend|o|sql:postgres|",
            "orders.allow_parts|o|sql:postgres|",
            "orders.record_payment|o|sql:postgres|till 2",
            "orders.mark_paid|o|asha|goodwill",
        ]
        .join("\n")
    );
    let timeline = shop.cli("orders show o").await.ok();
    assert!(
        timeline.contains("till 2") && timeline.contains("goodwill"),
        "{timeline}"
    );
}
