//! Noticing a restore, and `recover`.

use shiponce_tests::read_api::ReadApi;

use super::{expect_found, kinds, pay};
use crate::prelude::*;

fn sequence(message: &Message) -> u64 {
    message.json()["sequence"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap()
}

#[tokio::test]
async fn after_a_restore_recover_finds_lost_payments_sends_again_and_reuses_no_sequence() {
    let api = ReadApi::start(Stripe).await;
    let shop = Shop::open().await;
    shop.configure(
        &(Stripe.endpoint(&api.setting("every = '1h'")) + &Vyapar.endpoint("")),
        &["#"],
    );
    let (receiver, relay) = tokio::join!(shop.receiver(), shop.relay());
    pay(&shop, &receiver, "queued").await;
    shop.enqueue(1, 1, "'k'").await;
    shop.register("later").await;
    shop.expect("select messages from shiponce.queues", "2")
        .await;
    shop.back_up().await;

    let later = Stripe.webhook(Captured, "later");
    api.happen(&later);
    receiver.deliver(&later).await;
    receiver
        .deliver(
            &Stripe
                .event(Refund, "queued")
                .case("part")
                .of(100)
                .webhook(),
        )
        .await;
    shop.enqueue(2, 3, "'k'").await;
    let highest = shop.delivered().await.iter().map(sequence).max().unwrap();
    drop((receiver, relay));
    shop.restore().await;

    assert_eq!(shop.cli("doctor").await.code, Some(1));
    let problems = expect_problems(&shop, "restored", &["database"]).await;
    // They start before the recovery, and find the queue empty.
    let (receiver, _relay) = tokio::join!(shop.receiver(), shop.relay());
    shop.expect("select messages from shiponce.queues", "0")
        .await;
    shop.cli("recover --since 1h --dry-run").await.ok();
    expect_found(&shop, "restored", 1).await;
    let said = shop.run_remedy(&problems[0]).await;
    assert!(
        said.contains("default/vyapar has no `api`") && said.contains("order counter"),
        "{said}"
    );
    shop.expect("select count(refill_after) from shiponce.queues", "0")
        .await;
    let ids = BTreeSet::from_iter(shop.delivered_ids().await);
    assert!(
        ids.iter().eq([
            "default:note:1",
            "default:order.paid:later",
            "default:order.paid:queued"
        ]),
        "{ids:?}"
    );

    receiver.send(Stripe, Refund, "queued").await;
    shop.enqueue(4, 4, "'k'").await;
    shop.enqueue(5, 5, "'new'").await;
    let after = shop.delivered().await;
    assert_eq!(after.len(), 4);
    assert!(
        after
            .iter()
            .all(|message| (highest + 1..1 << 31).contains(&sequence(message)))
    );
    shop.expect("select is_witnessed from shiponce.destination", "t")
        .await;
    assert!(!kinds(&shop).await.contains("restored"));
}

/// A disk's snapshot has the same fingerprint, so these take back only what each witness looks at.
#[tokio::test]
async fn the_broker_and_a_running_process_each_notice_a_snapshot() {
    let shop = Shop::open().await;
    let relay = shop.relay().await;
    shop.expect("select is_witnessed from shiponce.destination", "t")
        .await;
    shop.enqueue(1, 1, "null").await;
    shop.expect("select epoch = 1 and confirmed_at > epoch_at + interval '1 second' from shiponce.destination", "t").await;
    expect_found(&shop, "restored", 0).await;
    drop(relay);
    shop.sql("update shiponce.destination set epoch = 0").await;
    let _relay = shop.relay().await;
    expect_found(&shop, "restored", 1).await;
    shop.cli("problems dismiss database --note moved")
        .await
        .ok();
    expect_problems(&shop, "restored", &[]).await;

    shop.sql("update shiponce.installation set noticed_at = now() - interval '1 day'; update shiponce.processes set beat_count = 0").await;
    expect_problems(&shop, "restored", &["database"]).await;
}
