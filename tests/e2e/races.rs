//! Copies, siblings and the shop's own transactions, all at once.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use shiponce_tests::gateway::Webhook;

use crate::prelude::*;

const SLEEPERS: &str = "select count(*) > 0 from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'";

/// Sends fifty copies at once. One that got a 503 may have committed, and is a duplicate when it is sent again.
async fn deliver_copies(receivers: &[Server; 2], event: &Webhook) {
    let copies = (0..50).map(|copy| receivers[copy % 2].deliver_until_taken(event));
    let answers = tally(join_all(copies).await);
    let possible = [
        "applied 1, duplicate 49",
        "duplicate 49, waiting 1",
        "duplicate 50",
    ];
    assert!(possible.contains(&answers.as_str()), "{answers}");
}

#[tokio::test]
async fn fifty_copies_to_two_receivers_make_one_receipt_one_transition_and_one_message() {
    let shop = Shop::open().await;
    let receivers = [shop.receiver().await, shop.receiver().await];
    let _relay = shop.relay().await;
    for gateway in Gateway::ALL {
        let order = order_for(&shop, gateway, "copies").await;
        let event = gateway.webhook(Captured, &order);
        deliver_copies(&receivers, &event).await;
        shop.expect_order(&order, "paid: order.paid").await;
        assert_eq!(
            shop.delivered_ids().await,
            [format!("default:order.paid:{order}")]
        );
    }
    let counts = "select (select count(*) from shiponce.webhook_receipts), \
        (select count(*) >= 450 from shiponce.webhook_deliveries),
                         (select sum(jsonb_array_length(transitions)) from shiponce.orders)";
    assert_eq!(shop.sql(counts).await, "9|t|9");
}

#[tokio::test]
async fn no_copy_is_answered_on_the_strength_of_a_transaction_that_rolls_back() {
    let shop = Shop::open().await;
    let receivers = [shop.receiver().await, shop.receiver().await];
    shop.register("o").await;
    shop.sql("create sequence tries").await;
    let first_fails = "if nextval('tries') = 1 then perform pg_sleep(0.3); raise exception 'not this time'; end if";
    add_trigger(
        &shop,
        "after insert on shiponce.webhook_deliveries",
        first_fails,
    )
    .await;
    let event = Razorpay.webhook(Captured, "o");
    deliver_copies(&receivers, &event).await;
    shop.expect_order("o", "paid: order.paid").await;
    let deliveries = "select count(*) >= 50, count(*) filter (where outcome <> 'duplicate') from shiponce.webhook_deliveries";
    assert_eq!(shop.sql(deliveries).await, "t|1");
}

#[tokio::test]
async fn sibling_events_get_a_receipt_each_and_ship_once() {
    let shop = Shop::open().await;
    let receivers = [shop.receiver().await, shop.receiver().await];
    let _relay = shop.relay().await;
    let mut events = Vec::new();
    for number in 0..20 {
        let razorpay = order_for(&shop, Razorpay, &number.to_string()).await;
        let stripe = order_for(&shop, Stripe, &number.to_string()).await;
        let charge = Stripe
            .webhook(Refund, &stripe)
            .with("refund.created", "charge.captured")
            .with("\"amount\":", "\"amount_captured\":50000,\"amount\":");
        events.extend([
            Razorpay.webhook(Captured, &razorpay),
            Razorpay.webhook(Sibling, &razorpay),
        ]);
        events.extend([
            charge,
            Stripe.webhook(Captured, &stripe),
            Stripe.webhook(Sibling, &stripe),
        ]);
    }
    join_all(
        events
            .iter()
            .enumerate()
            .map(|(place, event)| receivers[place % 2].deliver_until_taken(event)),
    )
    .await;
    shop.expect(
        "select count(*) from shiponce.webhook_receipts where outcome in ('applied', 'no_change')",
        "100",
    )
    .await;
    assert_eq!(
        tally(
            shop.delivered()
                .await
                .into_iter()
                .map(|message| message.routing_key)
        ),
        "default.order.paid 40"
    );
}

#[tokio::test]
async fn a_webhook_that_beats_the_orders_commit_is_applied_with_no_redelivery() {
    let (shop, receiver) = shop_with_receiver().await;
    let mut checkout = shop.session().await;
    checkout.sql("begin").await;
    for gateway in Gateway::ALL {
        checkout
            .sql(&format!(
                "select shiponce.register_order('{}', 50000, 'INR')",
                gateway.name()
            ))
            .await;
        assert_eq!(
            receiver.send(gateway, Captured, &gateway.name()).await,
            "waiting"
        );
    }
    shop.expect(
        "select count(*) from shiponce.webhook_receipts where retry_at is null",
        "9",
    )
    .await;
    checkout.sql("commit").await;
    for gateway in Gateway::ALL {
        shop.expect_order(&gateway.name(), "paid: order.paid").await;
    }
    shop.expect(
        "select (select count(*) from shiponce.waits), (select count(*) from shiponce.wakeups)",
        "0|0",
    )
    .await;
}

#[tokio::test]
async fn receipts_that_never_match_are_not_tried_again_and_again() {
    let (shop, receiver) = shop_with_receiver().await;
    join_all((0..50).map(async |number| {
        let event = Razorpay.webhook(Captured, &format!("o{number}"));
        receiver.deliver_until_taken(&event).await
    }))
    .await;
    shop.expect(
        "select count(*) from shiponce.webhook_receipts where retry_at is null",
        "50",
    )
    .await;
    let tries = "select sum(tries) from shiponce.webhook_receipts where payment_id not in ('pi_o1', 'pi_o2')";
    let before = shop.sql(tries).await;
    for order in ["o1", "o2"] {
        shop.register(order).await;
        shop.expect_order(order, "paid: order.paid").await;
    }
    assert_eq!(shop.sql(tries).await, before);
}

#[tokio::test]
async fn a_try_that_was_already_leased_does_not_undo_a_dismissal() {
    let (shop, receiver) = shop_with_receiver().await;
    let resting = "select outcome from shiponce.webhook_receipts where payment_id = 'pi_o' and retry_at is null";
    receiver.send(Stripe, Captured, "o").await;
    shop.expect(resting, "waiting").await;
    let dismiss_at_lease =
        "if new.payment_id = 'pi_o' and new.retry_at > now() + interval '1 second' then
        new.outcome := 'ignored'; new.retry_at := null; end if";
    add_trigger(
        &shop,
        "before update on shiponce.webhook_receipts",
        dismiss_at_lease,
    )
    .await;
    shop.register("o").await;
    shop.expect(resting, "ignored").await;

    // A tenant's tries take turns, so the first is over once this one is.
    receiver.send(Stripe, Captured, "later").await;
    shop.register("later").await;
    shop.expect_order("later", "paid: order.paid").await;
    assert_eq!(shop.sql(resting).await, "ignored");
    shop.expect_order("o", "payment_pending:").await;
}

#[tokio::test]
async fn a_locked_order_parks_its_own_event_and_no_other() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.sql(
        "select shiponce.register_order('o' || n, 50000, 'INR') from generate_series(0, 19) n",
    )
    .await;
    let mut holder = shop.session().await;
    holder
        .sql("begin; select from shiponce.orders where reference = 'o7' for update")
        .await;
    let answers = join_all((0..20).map(async |number| {
        let event = Stripe.webhook(Captured, &format!("o{number}"));
        receiver.deliver_until_taken(&event).await
    }))
    .await;
    assert!(
        ["waiting", "duplicate"].contains(&answers[7].as_str()),
        "{answers:?}"
    );
    // On a busy machine another may run out of time too, and is then applied a moment later.
    shop.expect(
        "select string_agg(reference, ' ') from shiponce.orders where not is_shipped",
        "o7",
    )
    .await;
    holder.sql("commit").await;
    shop.expect_order("o7", "paid: order.paid").await;
}

#[tokio::test]
async fn a_deadlock_with_the_shops_trigger_ends_paid() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.register("o").await;
    shop.sql("create table carts as select 'open' as state")
        .await;
    add_trigger(
        &shop,
        "after update on shiponce.orders",
        "perform pg_sleep(0.1); update carts set state = new.status",
    )
    .await;
    let mut checkout = shop.session().await;
    checkout
        .sql("begin; update carts set state = 'editing'")
        .await;
    let (answer, ()) = tokio::join!(receiver.send(Razorpay, Captured, "o"), async {
        shop.expect(SLEEPERS, "t").await;
        checkout
            .sql("select shiponce.link_order('o', 'stripe', 'cs_1')")
            .await;
    });
    assert_eq!(answer, "waiting");
    checkout.sql("commit").await;
    shop.expect_order("o", "paid: order.paid").await;
    assert_eq!(shop.sql("table carts").await, "paid");
}

#[tokio::test]
async fn a_refusal_by_the_shops_trigger_is_stored_and_retried_and_harms_no_neighbour() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.sql("select shiponce.register_order('o' || n, 50000, 'INR') from generate_series(0, 9) n")
        .await;
    add_trigger(
        &shop,
        "after update on shiponce.orders",
        "if new.reference = 'o3' then raise exception 'out of stock'; end if",
    )
    .await;
    let answers = join_all((0..10).map(async |number| {
        receiver
            .send(Cashfree, Captured, &format!("o{number}"))
            .await
    }))
    .await;
    assert_eq!(tally(answers), "applied 9, error 1");
    assert_eq!(
        shop.sql("select reason from shiponce.webhook_receipts where outcome = 'error'")
            .await,
        "out of stock"
    );
    shop.expect_order("o3", "payment_pending:").await;
    shop.sql("drop function shop_trigger cascade").await;
    shop.expect_order("o3", "paid: order.paid").await;
}

#[tokio::test]
async fn a_receiver_that_is_killed_between_its_writes_leaves_none_of_them() {
    let (shop, mut receiver) = shop_with_receiver().await;
    shop.register("o").await;
    // The last write, after the receipt, the order and the outbox row.
    add_trigger(
        &shop,
        "before insert on shiponce.webhook_deliveries",
        "perform pg_sleep(5)",
    )
    .await;
    let request = Razorpay.webhook(Captured, "o").signed();
    let client = http::client();
    let address = receiver.address.clone();
    let (answer, ()) = tokio::join!(request.post(&client, &address), async {
        shop.expect(SLEEPERS, "t").await;
        receiver.process.kill();
    });
    assert_eq!(answer.status, 0);
    shop.sql("drop function shop_trigger cascade").await;
    assert_eq!(
        shop.sql(
            "select (select count(*) from shiponce.webhook_receipts), \
             (select count(*) from shiponce.payments)"
        )
        .await,
        "0|0"
    );
    shop.expect_order("o", "payment_pending:").await;
    assert_eq!(
        shop.receiver().await.post(&request).await.outcome(),
        "applied"
    );
    shop.expect_order("o", "paid: order.paid").await;
}

#[tokio::test]
async fn sigterm_lets_a_request_in_flight_finish() {
    let (shop, mut receiver) = shop_with_receiver().await;
    shop.register("o").await;
    add_trigger(
        &shop,
        "after update on shiponce.orders",
        "perform pg_sleep(1)",
    )
    .await;
    let (answer, ()) = tokio::join!(receiver.send(Razorpay, Captured, "o"), async {
        shop.expect(SLEEPERS, "t").await;
        receiver.signal(Signal::SIGTERM);
    });
    assert_eq!(
        (answer.as_str(), receiver.process.exit_code().await),
        ("applied", Some(0))
    );
}

#[tokio::test]
async fn any_shuffle_racing_with_registration_gives_the_same_totals_and_one_shipment_at_most() {
    let shop = Shop::open().await;
    let receivers = [shop.receiver().await, shop.receiver().await];
    let mut random = StdRng::seed_from_u64(7);
    let mut expected = Vec::new();
    for number in 10..70 {
        let gateway = Gateway::ALL[number % Gateway::ALL.len()];
        let order = format!("o{number}");
        let mut events: Vec<Event> = [
            Pending,
            Authorized,
            Sibling,
            Failed,
            DisputeOpened,
            Captured,
        ]
        .map(|kind| gateway.event(kind, &order))
        .into();
        events.retain(|event| {
            gateway.has(event.kind) && (event.kind == Captured || random.random_bool(0.6))
        });
        let halves = if gateway.has(Refund) {
            random.random_range(0..3)
        } else {
            0
        };
        events.extend((0..halves).map(|half| {
            gateway
                .event(Refund, &order)
                .case(&half.to_string())
                .of(25000)
        }));
        for event in events.clone() {
            if random.random_bool(0.5) {
                events.push(event);
            }
        }
        events.shuffle(&mut random);
        let deliveries = join_all(events.iter().enumerate().map(async |(place, event)| {
            receivers[place % 2]
                .deliver_until_taken(&event.webhook())
                .await
        }));
        let (answers, ()) = tokio::join!(deliveries, shop.register(&order));
        assert!(!answers.is_empty());
        assert!(
            answers
                .iter()
                .all(|answer| ["applied", "no_change", "waiting", "duplicate"]
                    .contains(&answer.as_str())),
            "{answers:?}"
        );
        expected.push(format!(
            "{order}|{}|{}|t",
            ["paid", "partially_refunded", "refunded"][halves],
            halves * 25000
        ));
    }
    shop.expect(
        "select count(*) from shiponce.webhook_receipts where outcome = 'waiting'",
        "0",
    )
    .await;
    let query =
        "select reference, status, refunded_minor, shipments = 1 or (shipments = 0 and status = 'refunded')
                 from shiponce.orders, lateral (select count(*) as shipments from shiponce.fulfilment_outbox
                     where event_type = 'order.paid' and ordering_key = 'order:' || reference) s order by 1";
    assert_eq!(shop.sql(query).await, expected.join("\n"));
}

#[tokio::test]
async fn a_slow_trigger_parks_its_events_and_refuses_none() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.sql(
        "select shiponce.register_order('o' || n, 50000, 'INR') from generate_series(0, 19) n; \
         create table slow as select 3 as seconds",
    )
    .await;
    add_trigger(
        &shop,
        "after update on shiponce.orders",
        "perform pg_sleep(seconds) from slow",
    )
    .await;
    let answers = join_all(
        (0..20).map(async |number| receiver.send(Stripe, Captured, &format!("o{number}")).await),
    )
    .await;
    assert_eq!(tally(answers), "waiting 20");
    shop.sql("update slow set seconds = 0").await;
    shop.expect_outbox("pending 20").await;
}

#[tokio::test]
async fn an_event_that_the_wrong_accounts_endpoint_got_first_is_still_applied_by_the_right_one() {
    let shop = Shop::open().await;
    shop.configure(&Stripe.endpoint(""), &["#"]);
    // It stands for a replica that does not have the new endpoint yet.
    let _older = shop.receiver().await;
    shop.configure(
        &(Stripe.endpoint("") + &Stripe.endpoint("name = 'connect'\naccount = 'acct_1'")),
        &["#"],
    );
    let receiver = shop.receiver().await;
    let event = Stripe
        .webhook(Captured, "o")
        .with("\"livemode\"", "\"account\":\"acct_1\",\"livemode\"");
    assert_eq!(
        [
            receiver.deliver(&event).await,
            receiver.deliver(&event.at("default/connect")).await
        ],
        ["ignored", "duplicate"]
    );
    shop.expect(
        "select outcome, retry_at from shiponce.webhook_receipts",
        "waiting|",
    )
    .await;
    shop.register("o").await;
    shop.expect_order("o", "paid: order.paid").await;
}
