//! Changes to the settings file and its secrets, while everything runs.

use std::{cell::Cell, fs, os::unix::fs::symlink};

use super::{register_for, until_answered};
use crate::prelude::*;

/// As the kubelet does: a new folder, and then one link renamed over another.
fn mount(shop: &Shop, folder: &str, secret: &str) {
    fs::create_dir(shop.path(folder)).unwrap();
    shop.write(&format!("{folder}/secret"), secret);
    symlink(folder, shop.path("..data_tmp")).unwrap();
    fs::rename(shop.path("..data_tmp"), shop.path("..data")).unwrap();
}

#[tokio::test]
async fn a_receiver_follows_good_changes_keeps_its_settings_at_a_bad_one_and_drops_nothing() {
    let shop = Shop::open().await;
    mount(&shop, "..1", "first");
    symlink("..data/secret", shop.path("secret")).unwrap();
    let steady = Razorpay.endpoint("");
    shop.configure(&steady, &["#"]);
    let receiver = shop.receiver().await;

    let is_done = Cell::new(false);
    let traffic = async {
        let mut count = 0;
        while !is_done.get() {
            count += 1;
            shop.register(&format!("o{count}")).await;
            assert_eq!(
                receiver
                    .send(Razorpay, Captured, &format!("o{count}"))
                    .await,
                "applied"
            );
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        count
    };
    let changes = async {
        let webhook = Stripe.webhook(Captured, "waits").at("acme/stripe");
        let acme = "[[endpoint]]\ntenant = 'acme'\ngateway = 'stripe'\nsecrets = ['file:secret']\n";
        shop.configure(&format!("{steady}{acme}"), &["#"]);
        until_answered(&receiver, &webhook, "first", 200).await;
        mount(&shop, "..2", "second");
        until_answered(&receiver, &webhook, "first", 401).await;

        mount(&shop, "..3", "");
        receiver.says("the last good ones stay").await;
        assert_eq!(
            receiver.metric("shiponce_settings_refused").await,
            Some(1.0)
        );
        assert_eq!(
            receiver
                .post(&webhook.signed_with("second", 0))
                .await
                .status,
            200
        );

        shop.configure(&steady, &["#"]);
        receiver.signal(Signal::SIGHUP);
        until_answered(&receiver, &webhook, "second", 404).await;
        assert_eq!(
            receiver.metric("shiponce_settings_refused").await,
            Some(0.0)
        );
        is_done.set(true);
    };
    let (count, ()) = tokio::join!(traffic, changes);

    // Its endpoint has gone, and a new process never had it.
    drop(receiver);
    let _receiver = shop.receiver().await;
    register_for(&shop, "acme", "waits").await;
    shop.expect_outbox(&format!("pending {}", count + 1)).await;
}

#[tokio::test]
async fn relays_and_deliver_follow_the_queues() {
    let shop = Shop::open().await;
    shop.configure("", &["*.other"]);
    let relay = shop.relay().await;
    let deliver = shop.spawn_deliver();
    deliver.says("nothing is posted").await;
    let handler = Mock::accepting().await;
    shop.configure_queue(
        "",
        &["*.note"],
        &format!("deliver_to = '{}'\nsecrets = ['{SECRET}']", handler.url),
    );
    relay.says("read the settings again").await;
    shop.enqueue(1, 3, "'k'").await;
    shop.expect("select count(*) from shiponce.acknowledgements", "3")
        .await;
    assert_eq!(handler.seen().len(), 3);
}
