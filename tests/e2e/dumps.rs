//! `tests/releases` holds a dump from each version, with rows in every state. Each must still
//! migrate, and its unfinished work must carry on.

use std::process::Command;

use shiponce_tests::{built, process::Ran};

use crate::prelude::*;

/// Gives a shop rows in every state.
async fn fill(shop: &Shop) {
    shop.configure(
        &(Razorpay.endpoint("") + &Stripe.endpoint("mode = 'shadow'") + &Payu.endpoint("")),
        &["*.order.paid", "*.note"],
    );
    let receiver = shop.receiver().await;
    let relay = shop.relay().await;
    for (order, kinds) in [
        ("open", &[Failed][..]),
        ("held", &[Authorized]),
        ("paid", &[Captured, Sibling, DisputeOpened]),
        ("back", &[Captured, Refund, RefundFailed]),
        ("gone", &[Captured, Refund]),
    ] {
        shop.register(order).await;
        for kind in kinds {
            receiver
                .deliver(
                    &Event {
                        id: format!("{order}-{kind:?}"),
                        ..Razorpay.event(*kind, order)
                    }
                    .webhook(),
                )
                .await;
        }
    }
    shop.sql(
        "select shiponce.register_order(r, 50000, 'INR') from unnest('{cancelled,short,legacy,free}'::text[]) r;
         select shiponce.cancel_order('cancelled'),
                shiponce.import_order('old', 50000, 'INR', 'razorpay', 'pi_old', now(), 100)",
    )
    .await;
    let short = Razorpay.event(Captured, "short");
    for event in [
        short.clone().of(1).webhook(),
        short.clone().of(1).webhook(),
        short.webhook(),
        Stripe.webhook(Captured, "legacy"),
        Payu.webhook(Captured, "waits"),
        Razorpay.webhook(Captured, "unmatched"),
        Razorpay.raw("unknown", r#"{"event":"settlement.processed"}"#),
        Razorpay.raw("broken", "{"),
    ] {
        receiver.deliver(&event).await;
    }
    shop.sql(
        "update shiponce.webhook_receipts set received_at = now() - interval '2 days' \
         where payment_id = 'pi_unmatched'",
    )
    .await;
    shop.expect(
        "select count(*) from shiponce.webhook_receipts where outcome = 'unmatched'",
        "1",
    )
    .await;
    shop.sql(
        "begin; select shiponce.enqueue('note', 'dead', '0', 'k'); update shiponce.fulfilment_outbox \
         set state = 'dead' where ordering_key = 'app:k'; commit",
    )
    .await;
    shop.enqueue(1, 1, "'k'").await;
    shop.expect(
        "select count(*) from shiponce.fulfilment_outbox where state = 'pending' \
         and event_type <> 'payment.needs_review'",
        "0",
    )
    .await;
    drop((receiver, relay));
    shop.enqueue(2, 3, "null").await;
    shop.cli("outbox discard default:note:3").await.ok();
    shop.cli("mode set default/stripe shadow").await.ok();
    shop.sql("select shiponce.mark_paid('free', 'voucher')")
        .await;
}

fn postgres_tool(name: &str) -> Command {
    Command::new(
        std::env::var("POSTGRES_BIN").map_or(name.to_owned(), |bin| format!("{bin}/{name}")),
    )
}

async fn dump_of_this_version() -> String {
    let shop = Shop::open().await;
    fill(&shop).await;
    let mut dump = postgres_tool("pg_dump");
    dump.args([
        "--schema=shiponce",
        "--no-owner",
        "--inserts",
        &shop.database_url,
    ]);
    let dump = Ran::of(dump).await.ok();
    dump.lines()
        .filter(|line| !line.is_empty() && !line.starts_with(['-', '\\']))
        .map(|line| format!("{line}\n"))
        .collect()
}

/// It fails until the version's dump is committed, and leaves one beside the built binary.
#[tokio::test]
async fn this_version_has_a_dump() {
    let name = format!("{}.sql", env!("CARGO_PKG_VERSION"));
    if !repository("tests/releases").join(&name).exists() {
        let draft = built(&name);
        std::fs::write(&draft, dump_of_this_version().await).unwrap();
        panic!("move {} to tests/releases, and commit it", draft.display());
    }
}

#[tokio::test]
async fn what_each_release_stored_migrates_and_carries_on() {
    let dumps: Vec<_> = std::fs::read_dir(repository("tests/releases"))
        .unwrap()
        .collect();
    assert!(dumps.len() >= 2, "a release's dump is missing");
    for dump in dumps {
        let shop = Shop::unmigrated(&from_runner("DATABASE_URL"), &from_runner("AMQP_URL")).await;
        shop.sql(&std::fs::read_to_string(dump.unwrap().path()).unwrap())
            .await;
        // This fails if a released migration has been edited.
        shop.cli("migrate").await.ok();
        for (column, count) in [
            ("status from shiponce.orders", "6"),
            ("outcome from shiponce.webhook_receipts", "7"),
            ("state from shiponce.fulfilment_outbox", "7"),
        ] {
            assert_eq!(
                shop.sql(&format!(
                    "select count(*) from (select distinct {column}) kinds"
                ))
                .await,
                count,
                "{column}"
            );
        }
        for order in shop
            .sql("select reference from shiponce.orders")
            .await
            .lines()
        {
            shop.cli(&format!("orders show {order}")).await.ok();
        }
        // The dump's waiting receipt would be long expired by now.
        shop.sql(
            "update shiponce.webhook_receipts set received_at = now() where outcome = 'waiting'",
        )
        .await;
        let receiver = shop.receiver().await;
        let _relay = shop.relay().await;
        assert_eq!(
            receiver
                .deliver(
                    &Event {
                        id: "paid-Captured".to_owned(),
                        ..Razorpay.event(Captured, "paid")
                    }
                    .webhook()
                )
                .await,
            "duplicate"
        );
        let again = |kind, order| {
            Event {
                id: format!("new-{order}"),
                ..Razorpay.event(kind, order)
            }
            .webhook()
        };
        for event in [
            again(Captured, "old"),
            again(Captured, "held"),
            again(Refund, "paid"),
        ] {
            receiver.deliver(&event).await;
        }
        shop.register("waits").await;
        shop.cli("orders accept short").await.ok();
        shop.cli("outbox retry").await.ok();
        shop.expect_order(
            "paid",
            "refunded: order.paid dispute.opened refund.succeeded order.refunded",
        )
        .await;
        for order in ["waits", "free"] {
            shop.expect_order(order, "paid: order.paid").await;
        }
        shop.expect(
            "select count(*) from shiponce.fulfilment_outbox where state = 'held'",
            "0",
        )
        .await;
        let messages = shop.delivered().await;
        distinct_in_order(&messages);
        let shipped: BTreeSet<&str> = messages
            .iter()
            .filter_map(|message| message.id.strip_prefix("default:order.paid:"))
            .collect();
        assert_eq!(shipped, ["free", "held", "short", "waits"].into());
    }
}

#[tokio::test]
async fn the_upgrade_sends_nothing_and_reviews_the_orders_that_were_left_wrong() {
    for release in ["0.1.0", "0.2.0"] {
        let shop = Shop::unmigrated(&from_runner("DATABASE_URL"), &from_runner("AMQP_URL")).await;
        let dump = repository(&format!("tests/releases/{release}.sql"));
        shop.sql(&std::fs::read_to_string(dump).unwrap()).await;
        // The dump's `paid` has an open dispute, and its `back` was revoked by a refund that then failed.
        shop.sql(r#"update shiponce.payments set disputes = jsonb_set(disputes, '{0,result}', '"lost"') where reference = 'paid'"#).await;
        let messages = "select count(*) from shiponce.fulfilment_outbox";
        let before = shop.sql(messages).await;
        shop.cli("migrate").await.ok();
        assert_eq!(shop.sql(messages).await, before, "{release}");

        let receiver = shop.receiver().await;
        for order in ["paid", "back"] {
            receiver.send(Razorpay, Sibling, order).await;
        }
        let reviews = "select reference, status, reason from shiponce.reviews join shiponce.orders using (reference)
                       where resolution is null and is_shipped order by 1";
        assert_eq!(
            shop.sql(reviews).await,
            "back|paid|refund_reversed\npaid|paid|charged_back",
            "{release}"
        );

        shop.cli("orders accept back").await.ok();
        shop.cli("orders revoke paid").await.ok();
        shop.expect_order(
            "back",
            "paid: order.paid refund.succeeded order.refunded refund.failed order.restored",
        )
        .await;
        shop.expect_order(
            "paid",
            "refunded: order.paid dispute.opened dispute.closed order.refunded",
        )
        .await;
        assert_eq!(shop.sql(reviews).await, "", "{release}");
    }
}
