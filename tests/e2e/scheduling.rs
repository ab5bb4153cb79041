//! Whose turn it is: payments before the shop's own messages, tenants alike, and little work for a
//! route that cannot deliver. Rows are written before the relay starts, and judged by their place
//! in the queue, so nothing here depends on speed.

use lapin::types::AMQPValue;
use shiponce_tests::broker::{table, text};

use crate::prelude::*;

const BACKLOG: usize = 6000;
/// The rows of a route that cannot deliver.
const STUCK: usize = 600;
/// Of those, how many may be sent before the relay knows: the first batches.
const MOST_TRIED: usize = 200;

/// `key` is SQL over a mail's number `n`, which starts at 0.
async fn write_mails(shop: &Shop, tenant: &str, count: usize, key: &str) {
    shop.sql(&format!(
        "select count(shiponce.enqueue('mail', n::text, to_jsonb(n), {key}, '{tenant}'))
         from generate_series(0, {count} - 1) n"
    ))
    .await;
}

/// Pays an order behind `backlog` rows, and checks that it overtakes most of them.
async fn assert_a_payment_overtakes(shop: &Shop, backlog: usize) {
    let receiver = shop.receiver().await;
    shop.register("o").await;
    assert_eq!(receiver.send(Razorpay, Captured, "o").await, "applied");
    let _relay = shop.relay().await;
    let messages = shop.delivered().await;
    assert_eq!(distinct_in_order(&messages), backlog + 1);
    let place = messages
        .iter()
        .position(|message| message.id == "default:order.paid:o")
        .unwrap();
    assert!(place < backlog / 3, "{place} of {backlog} went first");
}

#[tokio::test]
async fn a_payment_overtakes_another_tenants_mails() {
    let shop = Shop::open().await;
    write_mails(&shop, "bulk", BACKLOG, "null").await;
    assert_a_payment_overtakes(&shop, BACKLOG).await;
}

#[tokio::test]
async fn a_payment_overtakes_its_own_tenants_mails() {
    let shop = Shop::open().await;
    write_mails(&shop, "default", BACKLOG, "null").await;
    assert_a_payment_overtakes(&shop, BACKLOG).await;
}

#[tokio::test]
async fn a_payment_overtakes_long_keys_that_were_written_one_after_another() {
    let shop = Shop::open().await;
    write_mails(&shop, "default", 1500, "(n / 150)::text").await;
    assert_a_payment_overtakes(&shop, 1500).await;
}

#[tokio::test]
async fn a_small_tenant_does_not_wait_for_a_large_one() {
    let shop = Shop::open().await;
    write_mails(&shop, "large", BACKLOG, "null").await;
    write_mails(&shop, "small", 20, "null").await;
    let _relay = shop.relay().await;
    let ids = shop.delivered_ids().await;
    assert_eq!(ids.len(), BACKLOG + 20);
    let last = ids.iter().rposition(|id| id.starts_with("small:")).unwrap();
    assert!(last < BACKLOG / 2, "its last message had place {last}");
}

/// A shop whose own queue takes notes, and no mail.
async fn shop_for_notes() -> Shop {
    let shop = Shop::open().await;
    shop.configure("", &["*.note"]);
    shop
}

/// Writes mails that cannot be delivered, and checks that a relay probes them, sends few
/// of them, and publishes notes meanwhile. Returns that relay.
async fn assert_mails_are_parked(shop: &Shop, key: &str) -> Process {
    write_mails(shop, "default", STUCK, key).await;
    shop.enqueue(1, 100, "'notes' || n % 5").await;
    let relay = shop.relay().await;
    let has_probed = "select max(attempts) >= 3 from shiponce.fulfilment_outbox
                      where event_type = 'mail'";
    shop.expect(has_probed, "t").await;
    shop.enqueue(101, 200, "'notes' || n % 5").await;
    shop.expect_outbox(&format!("pending {STUCK}, published 200"))
        .await;
    let notes = shop.broker().await.take_all(&shop.name).await;
    assert_eq!(distinct_in_order(&notes), 200);

    let tried = "select count(*), count(*) filter (where attempts > 1) from shiponce.unsent_messages where attempts > 0";
    let tried = shop.sql(tried).await;
    let (tried, probed) = tried.split_once('|').unwrap();
    assert!(
        tried.parse::<usize>().unwrap() <= MOST_TRIED,
        "{tried} were sent"
    );
    // A probe skips locked rows, so it may take a later one while the oldest is still in flight.
    assert!(["1", "2"].contains(&probed), "{probed} were probed");
    relay
}

async fn assert_mails_arrive(shop: &Shop, queue: &str) {
    shop.expect_outbox(&format!("published {}", STUCK + 200))
        .await;
    let mails = shop.broker().await.take_all(queue).await;
    assert_eq!(mails.len(), STUCK);
    assert_eq!(distinct_in_order(&mails), STUCK);
}

async fn assert_unbound_mails_wait_for_a_queue(key: &str) {
    let shop = shop_for_notes().await;
    let _relay = assert_mails_are_parked(&shop, key).await;
    let queue = format!("{}.mail", shop.name);
    let broker = shop.broker().await;
    broker
        .declare(&shop.name, &queue, "*.mail", table(&[]))
        .await;
    assert_mails_arrive(&shop, &queue).await;
}

#[tokio::test]
async fn an_unbound_type_on_one_key_is_parked_and_flows_once_bound() {
    assert_unbound_mails_wait_for_a_queue("'one'").await;
}

#[tokio::test]
async fn an_unbound_type_with_no_key_is_parked_and_flows_once_bound() {
    assert_unbound_mails_wait_for_a_queue("null").await;
}

#[tokio::test]
async fn rows_for_a_full_queue_are_parked_and_flow_once_it_has_room() {
    let shop = shop_for_notes().await;
    let queue = format!("{}.mail", shop.name);
    let broker = shop.broker().await;
    let holds_a_megabyte = table(&[
        ("x-max-length-bytes", AMQPValue::LongInt(1_000_000)),
        ("x-overflow", text("reject-publish")),
    ]);
    broker
        .declare(&shop.name, &queue, "*.mail", holds_a_megabyte)
        .await;
    for _ in 0..10 {
        broker.publish(&queue, &vec![0; 100_000]).await;
    }
    let half_on_keys = "case when n % 2 = 0 then (n % 20)::text end";
    let _relay = assert_mails_are_parked(&shop, half_on_keys).await;
    let channel = broker.channel().await;
    let purged = channel.queue_purge(queue.as_str().into(), Default::default());
    assert_eq!(purged.await.unwrap(), 10);
    assert_mails_arrive(&shop, &queue).await;
}

#[tokio::test]
async fn rows_that_cannot_be_marked_are_not_sent_again() {
    let shop = Shop::open().await;
    // A sequence counts the refusals, because it is not rolled back with them.
    shop.sql("create sequence refusals").await;
    add_trigger(
        &shop,
        "before delete on shiponce.unsent_messages",
        "perform nextval('public.refusals'); raise 'the disk is full'",
    )
    .await;
    shop.enqueue(1, 300, "case when n % 2 = 0 then (n % 20)::text end")
        .await;
    let _relay = shop.relay().await;
    shop.expect("select last_value >= 4 from refusals", "t")
        .await;
    shop.expect_outbox("pending 300").await;
    let sent = shop.broker().await.depth(&shop.name).await.unwrap();
    assert!((1..=300).contains(&sent), "{sent} messages for 300 rows");

    shop.sql("set lock_timeout = '60s'; drop trigger shop_trigger on shiponce.unsent_messages")
        .await;
    shop.expect_outbox("published 300").await;
    let messages = shop.delivered().await;
    assert_eq!(messages.len(), 300);
    assert_eq!(distinct_in_order(&messages), 300);
}

#[tokio::test]
async fn a_tenant_whose_rows_cannot_be_marked_stops_no_other() {
    let shop = Shop::open().await;
    shop.sql("create sequence refusals").await;
    add_trigger(
        &shop,
        "before delete on shiponce.unsent_messages",
        "if old.tenant = 'stuck' then perform nextval('public.refusals'); raise 'not now'; end if; return old",
    )
    .await;
    write_mails(&shop, "stuck", 2000, "null").await;
    write_mails(&shop, "other", 2000, "null").await;
    let _relay = shop.relay().await;
    shop.expect("select last_value >= 8 from refusals", "t")
        .await;
    shop.enqueue(1, 10, "null").await;
    shop.expect_outbox("pending 2000, published 2010").await;

    shop.sql("set lock_timeout = '60s'; drop trigger shop_trigger on shiponce.unsent_messages")
        .await;
    shop.expect_outbox("published 4010").await;
    let messages = shop.delivered().await;
    assert_eq!(messages.len(), 4010);
    assert_eq!(distinct_in_order(&messages), 4010);
}

#[tokio::test]
async fn rows_that_cannot_be_held_stop_no_other_tenant() {
    let shop = Shop::open().await;
    write_mails(&shop, "stuck", 2, "'one'").await;
    shop.sql("update shiponce.fulfilment_outbox set state = 'dead' where sequence = 1")
        .await;
    add_trigger(
        &shop,
        "before update on shiponce.unsent_messages",
        "if new.tenant = 'stuck' then raise 'not now'; end if",
    )
    .await;
    write_mails(&shop, "other", 10, "null").await;
    let _relay = shop.relay().await;
    shop.expect_outbox("dead 1, pending 1, published 10").await;
}
