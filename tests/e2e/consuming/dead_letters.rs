//! The `queues` commands, and the counts that need no broker.

use super::{listed, shop_with};
use crate::prelude::*;

#[tokio::test]
async fn dead_letters_are_counted_looked_at_and_sent_back_to_their_own_queue_alone() {
    let shop = Shop::open().await;
    let name = &shop.name;
    let other = format!("[[queue]]\nname = '{name}.other'\nbind = ['*.order.paid']\n");
    shop.configure(&(Stripe.endpoint("") + &other), &["*.order.paid"]);
    let receiver = shop.receiver().await;
    let relay = shop.relay().await;
    let broker = shop.broker().await;
    for order in ["a", "revoked", "b"] {
        shop.register(order).await;
        receiver.send(Stripe, Captured, order).await;
        broker.reject(name, 1).await;
    }
    receiver.send(Stripe, Refund, "revoked").await;
    broker.publish(name, b"\x00not ours").await;
    broker.reject(name, 1).await;
    expect_status(&shop, "dead_letters", 4).await;
    expect_status(&shop, "unconsumed_queues", 1).await;
    // A letter that is being moved is counted on both sides for a moment.
    let series = format!(r#"shiponce_dead_letters{{queue="{name}"}}"#);
    wait::until_eq(&series, Some(4.0), async || relay.metric(&series).await).await;
    wait::until_eq("the queues' counts", json!([3, 0, 4]), async || {
        let queues = shop.json("queues list").await;
        json!([
            queues[0]["messages"],
            queues[0]["consumers"],
            queues[1]["dead_letters"]
        ])
    })
    .await;

    let id = |order| format!("default:order.paid:{order}");
    let expect_dead = async |expected: &[String]| {
        let list = async || listed(&shop, &format!("queues dead {name}"), "message_id").await;
        wait::until_eq("the dead letters", expected, list).await;
    };
    expect_dead(&[id("a"), id("revoked"), id("b"), "none".to_owned()]).await;
    assert_eq!(
        shop.json(&format!("queues discard {name} --unreadable"))
            .await["changed"],
        1
    );
    expect_dead(&[id("a"), id("revoked"), id("b")]).await;
    assert_eq!(
        shop.json(&format!("queues redrive {name} --tenant other"))
            .await["changed"],
        0
    );
    expect_dead(&[id("a"), id("revoked"), id("b")]).await;

    let redriven = shop.json(&format!("queues redrive {name}")).await;
    assert_eq!(
        redriven,
        json!({ "changed": 2, "dry_run": false, "skipped": [id("revoked")] })
    );
    expect_dead(&[id("revoked")]).await;
    let back = shop.delivered().await;
    assert!(
        back.iter()
            .map(|message| &message.id)
            .eq(&[id("a"), id("b")])
    );
    assert!(
        back.iter()
            .all(|message| message.routing_key == "default.order.paid")
    );
    assert_eq!(broker.take_all(&format!("{name}.other")).await.len(), 3);

    expect_dead(&[id("revoked")]).await;
    shop.cli(&format!("queues discard {name} {}", id("revoked")))
        .await
        .ok();
    expect_status(&shop, "dead_letters", 0).await;
    let actions = shop
        .sql("select action from shiponce.operator_actions")
        .await;
    assert_eq!(
        tally(actions.lines().map(str::to_owned)),
        "queues.discard 2, queues.redrive 2"
    );
    shop.cli("queues dead nowhere")
        .await
        .fails_saying("no [[queue]]");
}

#[tokio::test]
async fn a_redrive_that_is_killed_or_finds_its_queue_gone_loses_nothing() {
    let shop = shop_with("#", "").await;
    let name = &shop.name;
    let relay = shop.relay().await;
    let broker = shop.broker().await;
    shop.enqueue(1, 40, "null").await;
    broker.reject(name, 40).await;
    expect_dead_letters(&shop, 40).await;
    drop(relay);

    // It stops when the queue has the first twenty, and Postgres has them too.
    add_trigger(
        &shop,
        "before delete on shiponce.dead_letters",
        "perform pg_advisory_xact_lock(1)",
    )
    .await;
    shop.sql("alter function shop_trigger() set lock_timeout = 0")
        .await;
    let mut holder = shop.session().await;
    holder.sql("select pg_advisory_lock(1)").await;
    let redrive = Process::spawn(shop.command(&["queues", "redrive", name]));
    shop.expect("select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'advisory'", "1").await;
    drop(redrive);
    holder.close().await;
    shop.sql("drop function shop_trigger cascade").await;
    assert_eq!(shop.delivered().await.len(), 20);

    broker.delete_queue(name).await;
    shop.sql("update shiponce.dead_letters set redrive_at = now()")
        .await;
    let redriven = shop.cli(&format!("queues redrive {name}")).await;
    assert!(redriven.err.contains("a relay will"), "{redriven:?}");
    expect_dead_letters(&shop, 40).await;
    let _relay = shop.relay().await;
    expect_status(&shop, "dead_letters", 0).await;
    assert_eq!(BTreeSet::from_iter(shop.delivered_ids().await).len(), 40);
}

#[tokio::test]
async fn a_letter_whose_redrive_is_noted_only_after_a_refill_is_sent_again() {
    let shop = shop_with("#", "").await;
    let name = &shop.name;
    let _relay = shop.relay().await;
    let broker = shop.broker().await;
    shop.enqueue(1, 1, "null").await;
    broker.reject(name, 1).await;
    expect_dead_letters(&shop, 1).await;

    // This stands for a relay that has sent the letter, and then froze.
    let id = shop
        .sql(&format!(
            "update shiponce.dead_letters set redrive_at = now() + interval '1 minute' where queue = '{name}' returning id"
        ))
        .await;
    broker.delete_queue(name).await;
    expect_one_refill_ended(&shop).await;
    shop.sql(&format!(
        "select shiponce.finish_redrives('{{{id}}}', '{{}}')"
    ))
    .await;
    expect_dead_letters(&shop, 0).await;
    assert_eq!(
        BTreeSet::from_iter(shop.delivered_ids().await),
        ["default:note:1".to_owned()].into()
    );
}
