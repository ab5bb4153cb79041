//! What is particular to one gateway's way of signing or answering.

mod cashfree;
mod paypal;
mod paystack;
mod phonepe;

use shiponce_tests::process::Ran;

use crate::prelude::*;

/// Everything that is stored. A `bytea` is there in hex.
async fn dump(shop: &Shop) -> String {
    let mut dump = shop.program("pg_dump".into());
    dump.args([&shop.database_url, "--data-only"]);
    Ran::of(dump).await.ok()
}

async fn assert_kept_nowhere(shop: &Shop, receiver: &Server, secrets: &[&str]) {
    let everything = dump(shop).await + &receiver.log();
    for secret in secrets {
        assert!(
            !everything.contains(secret) && !everything.contains(&hex::encode(secret)),
            "{secret} is kept"
        );
    }
}

#[tokio::test]
async fn send_pays_and_refunds_an_order_at_each_with_only_a_secret() {
    let shop = Shop::open().await;
    shop.configure(
        "[[endpoint]]\ngateway = 'paypal'\nsecrets = ['WEBHOOK1']\nlivemode = false\n\
         [[endpoint]]\ngateway = 'paypal'\nname = 'live'\ntenant = 'live'\nsecrets = ['WEBHOOK2']\n\
         [[endpoint]]\ngateway = 'phonepe'\nsecrets = ['shop:word']\n\
         [[endpoint]]\ngateway = 'paystack'\nsecrets = ['sk_test_1']\nlivemode = false",
        &["#"],
    );
    let receiver = shop.receiver().await;
    let send = async |words: String| {
        shop.cli(&format!(
            "send {words} --amount 50000 --currency INR --to http://{}",
            receiver.address
        ))
        .await
    };
    for name in ["paypal", "phonepe", "paystack"] {
        shop.register(name).await;
        for kind in ["captured", "refund"] {
            send(format!("{name} --event {kind} --reference {name}"))
                .await
                .ok();
        }
        shop.expect_order(name, "refunded: order.paid refund.succeeded order.refunded")
            .await;
    }
    send("live/live".to_owned())
        .await
        .fails_saying("only PayPal can sign");
}
