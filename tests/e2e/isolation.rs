//! Guarantee 10 at the receiver. Tenant `a` is in trouble, and `b` must get on while it still is.
//! The benchmark has the times.

use shiponce_tests::gateway::Webhook;

use crate::prelude::*;

async fn neighbours() -> (Shop, Server) {
    let shop = Shop::open().await;
    shop.configure(
        &(Stripe.endpoint("tenant = 'a'") + &Stripe.endpoint("tenant = 'b'")),
        &["#"],
    );
    let receiver = shop.receiver().await;
    (shop, receiver)
}

fn payment(tenant: &str, number: u32) -> Webhook {
    Stripe
        .webhook(Captured, &format!("o{number}"))
        .at(&format!("{tenant}/stripe"))
}

/// SQL that makes a call for each `n` from 1 to `count`. `call` lacks its closing bracket, because
/// the tenant is added as its last argument.
fn for_each_order(call: &str, tenant: &str, count: u32) -> String {
    format!(
        "select count(shiponce.{call}, tenant => '{tenant}')) from generate_series(1, {count}) n"
    )
}

async fn register(shop: &Shop, tenant: &str, count: u32) {
    shop.sql(&for_each_order(
        "register_order('o' || n, 50000, 'INR'",
        tenant,
        count,
    ))
    .await;
}

async fn slow_down_a(shop: &Shop, when: &str) {
    add_trigger(
        shop,
        when,
        "if new.tenant = 'a' then perform pg_sleep(3); end if",
    )
    .await;
}

fn shipments(tenant: &str) -> String {
    format!(
        "select count(*) from shiponce.fulfilment_outbox where tenant = '{tenant}' and event_type = 'order.paid'"
    )
}

/// Waits for `b`'s shipments, and checks that `a` had most of its own still to come. Then mends `a`.
async fn expect_b_first(shop: &Shop, of_b: u32, of_a: u32) {
    shop.expect(&shipments("b"), &of_b.to_string()).await;
    let shipped: u32 = shop.sql(&shipments("a")).await.parse().unwrap();
    assert!(shipped < of_a / 3, "{shipped}");
    shop.sql("create or replace function shop_trigger() returns trigger language plpgsql as 'begin return new; end'").await;
    shop.expect(&shipments("a"), &of_a.to_string()).await;
}

#[tokio::test]
async fn a_slow_trigger_parks_its_own_tenants_payments_and_no_others() {
    let (shop, receiver) = neighbours().await;
    register(&shop, "a", 60).await;
    register(&shop, "b", 12).await;
    slow_down_a(&shop, "after update on shiponce.orders").await;
    let at_once =
        (1..=60).map(async |number| receiver.deliver_until_taken(&payment("a", number)).await);
    let in_turn = async {
        let mut outcomes = Vec::new();
        for number in 1..=12 {
            outcomes.push(receiver.deliver(&payment("b", number)).await);
        }
        outcomes
    };
    let (of_a, of_b) = tokio::join!(join_all(at_once), in_turn);
    assert_eq!(tally(of_b), "applied 12");
    assert!(of_a.contains(&"waiting".to_owned()), "{of_a:?}");
    expect_b_first(&shop, 12, 60).await;
}

#[tokio::test]
async fn a_late_order_goes_before_another_tenants_slow_receipts() {
    let (shop, receiver) = neighbours().await;
    let events: Vec<_> = (1..=150)
        .map(|number| payment("a", number))
        .chain([payment("b", 1)])
        .collect();
    join_all(
        events
            .iter()
            .map(|event| receiver.deliver_until_taken(event)),
    )
    .await;
    let outcomes = "select outcome, count(*) from shiponce.webhook_receipts group by 1";
    assert_eq!(shop.sql(outcomes).await, "waiting|151");
    slow_down_a(&shop, "after update on shiponce.orders").await;
    register(&shop, "a", 150).await;
    shop.expect(
        "select count(*) > 0 from shiponce.webhook_receipts where last_try_failed",
        "t",
    )
    .await;
    register(&shop, "b", 1).await;
    expect_b_first(&shop, 1, 150).await;
}

#[tokio::test]
async fn a_fresh_receipt_goes_before_its_own_tenants_old_failures() {
    let (shop, receiver) = neighbours().await;
    register(&shop, "a", 30).await;
    // An order's wake-up that is still unused would make its failure fresh again.
    shop.expect("select count(*) from shiponce.wakeups", "0")
        .await;
    add_trigger(&shop, "after update on shiponce.orders", "raise 'no'").await;
    for number in 1..=30 {
        assert_eq!(receiver.deliver(&payment("a", number)).await, "error");
    }
    assert_eq!(receiver.deliver(&payment("a", 31)).await, "waiting");
    let body = "if new.reference <> 'o31' then perform pg_sleep(9); raise 'no'; end if";
    add_trigger(&shop, "after update on shiponce.orders", body).await;
    let asleep = "select count(*) > 0 from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'";
    shop.expect(asleep, "t").await;
    shop.sql("select shiponce.register_order('o31', 50000, 'INR', tenant => 'a')")
        .await;
    shop.expect(&shipments("a"), "1").await;
    let overdue = "select count(*) > 10 from shiponce.webhook_receipts where outcome = 'error' and retry_at is not null";
    assert_eq!(shop.sql(overdue).await, "t");
}

#[tokio::test]
async fn an_order_marked_paid_goes_before_another_tenants_slow_ones() {
    let (shop, _receiver) = neighbours().await;
    register(&shop, "a", 30).await;
    register(&shop, "b", 1).await;
    slow_down_a(&shop, "before insert on shiponce.messages").await;
    shop.sql(&for_each_order("mark_paid('o' || n, 'cash'", "a", 30))
        .await;
    shop.expect(
        "select count(*) > 0 from shiponce.orders_to_judge where failures > 0",
        "t",
    )
    .await;
    shop.sql(&for_each_order("mark_paid('o' || n, 'cash'", "b", 1))
        .await;
    expect_b_first(&shop, 1, 30).await;
}

#[tokio::test]
async fn a_flood_is_refused_before_its_neighbour_is() {
    let (shop, receiver) = neighbours().await;
    register(&shop, "b", 1).await;
    // Each of `a`'s requests stays unanswered for as long as it can.
    slow_down_a(&shop, "before insert on shiponce.webhook_receipts").await;
    let large = |number| {
        let mut event = payment("a", number);
        event.body.resize(200_000, b' ');
        event
    };
    let events: Vec<_> = (1..=60).map(large).collect();
    let overloaded =
        r#"shiponce_webhooks_total{tenant="a",endpoint="stripe",outcome="overloaded"}"#;
    let flood = events
        .iter()
        .map(async |event| receiver.deliver(event).await);
    let (of_a, of_b) = tokio::join!(join_all(flood), async {
        wait::until("a is refused", async || {
            receiver.metric(overloaded).await > Some(0.0)
        })
        .await;
        receiver.deliver(&payment("b", 1)).await
    });
    assert_eq!(
        (tally(of_a), of_b.as_str()),
        ("503 60".to_owned(), "applied")
    );
}

#[tokio::test]
async fn orders_too_large_to_share_a_batch_are_paid_one_by_one() {
    let (shop, receiver) = neighbours().await;
    let call =
        "register_order('o' || n, 50000, 'INR', jsonb_build_object('text', repeat('x', 250000))";
    shop.sql(&for_each_order(call, "a", 20)).await;
    let events: Vec<_> = (1..=20).map(|number| payment("a", number)).collect();
    let answers = join_all(
        events
            .iter()
            .map(async |event| receiver.post(&event.signed()).await.status),
    )
    .await;
    assert_eq!(answers, [200; 20]);
    shop.expect(&shipments("a"), "20").await;
}

#[tokio::test]
async fn a_deferred_trigger_is_held_to_the_same_limits() {
    let (shop, receiver) = neighbours().await;
    register(&shop, "a", 1).await;
    shop.sql(
        "create function linger() returns trigger language plpgsql as $$ begin perform pg_sleep(8); return new; end $$;
         create constraint trigger linger after update on shiponce.orders initially deferred
             for each row execute function linger()",
    )
    .await;
    assert_eq!(receiver.deliver(&payment("a", 1)).await, "waiting");
}

#[tokio::test]
async fn small_copies_of_one_large_event_are_each_a_duplicate() {
    let (shop, receiver) = neighbours().await;
    let small = payment("a", 1);
    let mut large = small.clone();
    large.body.resize(1 << 20, b' ');
    assert_eq!(receiver.deliver(&large).await, "waiting");
    // The copies queue for their receipt's lock, so on a busy machine the last may get 503.
    let burst = async || tally(join_all((0..12).map(|_| receiver.deliver(&small))).await);
    wait::until_eq("a burst of copies", "duplicate 12", burst).await;
    assert_eq!(
        shop.sql("select count(*) from shiponce.webhook_receipts")
            .await,
        "1"
    );
}
