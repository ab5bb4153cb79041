//! The functions that a shop calls, and the schema that holds them.

use shiponce_tests::sql::try_sql;

use crate::prelude::*;

#[tokio::test]
async fn migrating_is_safe_twice_at_once_and_beside_the_shops_own_migrations() {
    let shop = Shop::unmigrated(&from_runner("DATABASE_URL"), "").await;
    shop.cli("status")
        .await
        .fails_saying("run `shiponce migrate`");
    shop.sql("create table _sqlx_migrations as select 99 as version")
        .await;
    for ran in join_all((0..4).map(|_| shop.cli("migrate"))).await {
        ran.ok();
    }
    assert_eq!(shop.sql("table _sqlx_migrations").await, "99");
}

#[tokio::test]
async fn registering_again_is_harmless_unless_the_amount_differs() {
    let shop = Shop::open().await;
    for _ in 0..2 {
        let call = "select shiponce.register_order(reference => 'o', amount_minor => 50000, currency => 'inr')";
        assert_eq!(shop.sql(call).await, "payment_pending");
    }
    assert!(
        shop.sql_error("select shiponce.register_order('o', 1, 'INR')")
            .await
            .contains("amend_order")
    );
    assert_eq!(
        shop.sql("select amount_minor, currency, metadata, handled_by from shiponce.orders")
            .await,
        "50000|INR|{}|"
    );
}

#[tokio::test]
async fn a_bad_argument_is_named() {
    let shop = Shop::open().await;
    shop.sql(
        "select shiponce.register_order('a', 1, 'INR'), shiponce.register_order('b', 1, 'INR'), \
         shiponce.link_order('a', 'stripe', 'cs')",
    )
    .await;
    for (call, words) in [
        (
            "register_order(repeat('₹', 43), 1, 'INR')",
            "reference must be",
        ),
        ("register_order('', 1, 'INR')", "reference must be"),
        ("register_order('o', -1, 'INR')", "amount_minor must be"),
        ("register_order('o', null, 'INR')", "amount_minor must be"),
        ("register_order('o', 1, 'rupees')", "currency must be"),
        (
            "register_order('o', 1, 'INR', to_jsonb(repeat('x', 262144)))",
            "metadata must be",
        ),
        (
            "register_order('o', 1, 'INR', tenant => 'A.b')",
            "tenant must be",
        ),
        ("amend_order('nobody', 1)", "has no order 'nobody'"),
        ("cancel_order('a', tenant => 'other')", "has no order 'a'"),
        (
            "link_order('b', 'stripe', 'cs')",
            "already linked to order 'a'",
        ),
        (
            "import_order('o', 5, 'INR', 'stripe', 'pi', now(), 6)",
            "refunded_minor must",
        ),
        ("enqueue('order.paid', 'k', '{}')", "reserved"),
        ("enqueue('a b', 'k', '{}')", "event_type must be"),
        (
            "enqueue('mail', repeat('k', 129), '{}')",
            "dedupe_key must be",
        ),
        ("enqueue('mail', 'k', null)", "payload must"),
    ] {
        let error = shop.sql_error(&format!("select shiponce.{call}")).await;
        assert!(error.contains(words), "{call}: {error}");
    }
}

#[tokio::test]
async fn a_refused_import_names_the_order_and_keeps_its_code() {
    const INVALID: &str = "22023";
    const TAKEN: &str = "23505";
    let shop = Shop::open().await;
    shop.register("o").await;
    shop.sql("select shiponce.import_order('other', 5, 'INR', 'stripe', 'pi_other', now())")
        .await;
    let assert_refused = async |arguments: &str, code: &str, words: &str| {
        let call = format!("select shiponce.import_order({arguments})");
        let error = try_sql(&shop.database_url, &call).await.expect_err(&call);
        let error = error.as_database_error().unwrap();
        assert_eq!(error.code().as_deref(), Some(code), "{call}");
        let start = format!("shiponce: {words}");
        assert!(error.message().starts_with(&start), "{call}: {error}");
    };

    for (rest, argument) in [
        ("-1, 'INR', 'stripe', 'pi', now()", "amount_minor"),
        ("5, 'rupees', 'stripe', 'pi', now()", "currency"),
        ("5, 'INR', 'A.b', 'pi', now()", "gateway"),
        ("5, 'INR', 'stripe', null, now()", "payment_id"),
        ("5, 'INR', 'stripe', 'pi', null", "paid_at"),
        ("5, 'INR', 'stripe', 'pi', now(), -1", "refunded_minor"),
        ("5, 'INR', 'stripe', 'pi', now(), 6", "refunded_minor"),
        ("5, 'INR', 'stripe', 'pi', now(), tenant => ''", "tenant"),
        (
            "5, 'INR', 'stripe', 'pi', now(), 0, to_jsonb(repeat('x', 262144))",
            "metadata",
        ),
    ] {
        let words = format!("cannot import order 'o': {argument} must");
        assert_refused(&format!("'o', {rest}"), INVALID, &words).await;
    }
    for (arguments, code, words) in [
        (
            "null, 5, 'INR', 'stripe', 'pi', now()",
            INVALID,
            "cannot import order NULL: reference must",
        ),
        (
            "'o', 50000, 'INR', 'stripe', 'pi_other', now()",
            TAKEN,
            "cannot import order 'o': payment 'stripe:pi_other' belongs to order 'other'",
        ),
        (
            "'o', 5, 'INR', 'stripe', 'pi', now()",
            TAKEN,
            "order 'o' is registered for 50000 INR",
        ),
    ] {
        assert_refused(arguments, code, words).await;
    }
}

#[tokio::test]
async fn a_link_finds_the_order_before_the_reference_does_even_afterwards() {
    let (shop, receiver) = shop_with_receiver().await;
    for order in ["linked", "named", "later"] {
        shop.register(order).await;
    }
    shop.sql("select shiponce.link_order('linked', 'razorpay', 'order_pi_named')")
        .await;
    assert_eq!(receiver.send(Razorpay, Captured, "named").await, "applied");
    shop.expect_order("linked", "paid: order.paid").await;
    shop.expect_order("named", "payment_pending:").await;

    assert_eq!(receiver.send(Stripe, Sibling, "unknown").await, "waiting");
    shop.sql("select shiponce.link_order('later', 'stripe', 'cs_pi_unknown')")
        .await;
    shop.expect_order("later", "paid: order.paid").await;
}

#[tokio::test]
async fn amending_judges_a_held_payment_again_and_loses_to_a_paid_one() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.register("o").await;
    assert_eq!(
        receiver
            .deliver(&Razorpay.event(Captured, "o").of(45000).webhook())
            .await,
        "review"
    );
    assert_eq!(
        shop.sql("select shiponce.amend_order('o', 45000, '{\"sku\": 2}')")
            .await,
        "payment_pending"
    );
    shop.expect_order("o", "paid: payment.needs_review order.paid")
        .await;
    assert_eq!(
        shop.sql("select shiponce.amend_order('o', 1), shiponce.cancel_order('o')")
            .await,
        "paid|paid"
    );
    assert_eq!(
        shop.sql("select amount_minor, metadata, paid_at is not null from shiponce.orders")
            .await,
        "45000|{\"sku\": 2}|t"
    );
    assert_eq!(
        shop.sql("select resolution from shiponce.reviews").await,
        "shipped"
    );
}

#[tokio::test]
async fn marking_paid_ships_once_and_a_later_capture_needs_review() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.register("o").await;
    assert_eq!(
        shop.sql("select shiponce.mark_paid('o', 'cash'), shiponce.mark_paid('o', 'again')")
            .await,
        "paid|paid"
    );
    shop.expect_order("o", "paid: order.paid").await;
    assert_eq!(receiver.send(Stripe, Captured, "o").await, "review");
    shop.expect_order("o", "paid: order.paid payment.needs_review")
        .await;
    assert_eq!(
        shop.sql("select handled_by, paid_note from shiponce.orders")
            .await,
        "shiponce|cash"
    );
}

#[tokio::test]
async fn an_imported_order_never_ships_again_and_its_old_refund_is_not_counted_twice() {
    let (shop, receiver) = shop_with_receiver().await;
    let import = "select shiponce.import_order('o', 50000, 'INR', 'razorpay', 'pi_o', '2026-01-01Z', \
        refunded_minor => 1000)";
    assert_eq!(
        [shop.sql(import).await, shop.sql(import).await],
        ["partially_refunded"; 2]
    );
    assert_eq!(receiver.send(Razorpay, Captured, "o").await, "no_change");
    receiver
        .deliver(&Razorpay.event(Refund, "o").of(1000).webhook())
        .await;
    shop.expect_order("o", "partially_refunded:").await;
    receiver
        .deliver(&Razorpay.event(Refund, "o").case("rest").of(49000).webhook())
        .await;
    shop.expect_order("o", "refunded: refund.succeeded order.refunded")
        .await;

    assert_eq!(receiver.send(Stripe, Captured, "resent").await, "waiting");
    shop.sql("select shiponce.import_order('resent', 50000, 'INR', 'stripe', 'pi_resent', now())")
        .await;
    shop.expect(
        "select count(*) from shiponce.webhook_receipts where outcome = 'waiting'",
        "0",
    )
    .await;
    shop.expect_order("resent", "paid:").await;
}

#[tokio::test]
async fn enqueue_is_part_of_the_shops_transaction_and_numbers_a_key_without_gaps() {
    let shop = Shop::open().await;
    shop.sql("begin; select shiponce.enqueue('mail', 'undone', '{}', 'k'); rollback")
        .await;
    let call = "select shiponce.enqueue(event_type => 'mail', dedupe_key => 'a', payload => '{}', ordering_key => 'k')";
    assert_eq!([shop.sql(call).await, shop.sql(call).await], ["t", "f"]);
    join_all((0..5).map(|part| shop.enqueue(part * 100, part * 100 + 149, "'k'"))).await;
    assert_eq!(
        shop.sql(
            "select count(distinct sequence), min(sequence), max(sequence) from shiponce.fulfilment_outbox"
        )
        .await,
        "551|1|551"
    );
}

#[tokio::test]
async fn one_transaction_can_hold_more_keys_than_postgres_has_locks() {
    let shop = Shop::open().await;
    let calls = "select count(shiponce.register_order(n::text, 1, 'INR')), \
        count(shiponce.enqueue('mail', n::text, '{}', n::text))
                 from generate_series(1, 30000) n";
    assert_eq!(shop.sql(calls).await, "30000|30000");
}

#[tokio::test]
async fn enqueue_never_takes_a_clash_of_row_ids_for_a_repeat() {
    let shop = Shop::open().await;
    shop.enqueue(1, 2, "null").await;
    shop.sql("alter table shiponce.messages alter column id restart")
        .await;
    let error = shop
        .sql_error("select shiponce.enqueue('note', 'new', '{}')")
        .await;
    assert!(error.contains("messages_pkey"), "{error}");
    assert_eq!(
        shop.sql("select shiponce.enqueue('note', '1', '{}')").await,
        "f"
    );
}
