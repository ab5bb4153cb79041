//! Follows docs/tutorial.md step by step, with its own code and its stand-in for Razorpay.

use shiponce_tests::process::Ran;

use crate::prelude::*;

const FOLDER: &str = "docs/examples/checkout";
const THANKS: &str = "Thank you. Your order is paid.";
const PURCHASES: &str = "
    select reference, status, has_access, sequence
    from purchases join shiponce.orders using (reference) order by reference";

/// What `./deploy/dev` and the tutorial's "Set up" leave running.
struct Tutorial {
    shop: Shop,
    _processes: Vec<Process>,
}

impl Tutorial {
    async fn set_up() -> Self {
        let mut shop = Shop::open().await;
        let schema = std::fs::read_to_string(repository(FOLDER).join("schema.sql")).unwrap();
        shop.sql(&schema).await;
        shop.env.extend([
            ("RAZORPAY_KEY_ID", "stand_in".to_owned()),
            ("RAZORPAY_KEY_SECRET", "the-api-secret".to_owned()),
            ("RAZORPAY_WEBHOOK_SECRET", SECRET.to_owned()),
        ]);
        let stand_in = Process::spawn(python(&shop, FOLDER, "stand_in.py serve 0"));
        let url = format!("http://{}", stand_in.address("stand-in").await);
        let keys = "key = 'env:RAZORPAY_KEY_ID', secret = 'env:RAZORPAY_KEY_SECRET'";
        shop.configure(
            &Razorpay.endpoint(&format!("api = {{ {keys}, url = '{url}' }}")),
            &["*.order.paid", "*.order.refunded"],
        );

        let token = shop.cli("tokens create shop --role checkout").await.ok();
        let receiver = shop.receiver().await;
        let relay = shop.relay().await;
        let admin = shop.admin().await;
        admin.says("connected to the database").await;
        shop.env.extend([
            ("RAZORPAY_URL", url),
            ("SHIPONCE_URL", format!("http://{}", receiver.address)),
            ("SHIPONCE_ADMIN_URL", format!("http://{}", admin.address)),
            ("CHECKOUT_TOKEN", token.trim().to_owned()),
        ]);
        Self {
            shop,
            _processes: vec![stand_in, receiver.process, relay, admin.process],
        }
    }

    async fn run(&self, line: &str) -> Ran {
        Ran::of(python(&self.shop, FOLDER, line)).await
    }

    async fn output(&self, line: &str) -> String {
        self.run(line).await.ok().trim().to_owned()
    }

    /// Refreshes the page as a buyer would, because a busy machine can outlast one wait.
    async fn expect_thanks(&self, reference: &str) {
        let line = format!("shop.py thanks {reference}");
        wait::until_eq(&line, THANKS, async || self.output(&line).await).await;
    }
}

#[tokio::test]
async fn one_whole_checkout() {
    let tutorial = Tutorial::set_up().await;
    let shop = &tutorial.shop;

    // Steps 1 and 2: the callback alone pays the first order.
    tutorial.output("shop.py checkout cart_1").await;
    let form = tutorial.output("stand_in.py pay cart_1").await;
    let callback = format!("shop.py callback cart_1 {form}");
    assert_eq!(tutorial.output(&callback).await, "The payment is recorded.");
    shop.expect_order("cart_1", "paid: order.paid").await;

    // Step 3. The first pass is over before the second order is paid, so only `check` can find it.
    let _reconciler = shop.reconciler().await;
    shop.expect(
        "select count(read_until) from shiponce.reconciliations",
        "1",
    )
    .await;
    tutorial.expect_thanks("cart_1").await;
    tutorial.output("shop.py checkout cart_2").await;
    tutorial.output("stand_in.py pay cart_2").await;
    tutorial.expect_thanks("cart_2").await;

    // Step 4.
    let mut consumer = Process::spawn(python(shop, FOLDER, "consumer.py"));
    consumer.says("cart_1: granted").await;
    consumer.says("cart_2: granted").await;

    // Step 5.
    assert_eq!(
        tutorial.output("stand_in.py webhooks cart_1").await,
        "payment.captured: no_change\norder.paid: no_change"
    );

    // Step 6.
    tutorial.output("shop.py refund cart_1").await;
    assert_eq!(
        tutorial.output("stand_in.py webhooks cart_1").await,
        "payment.captured: duplicate\norder.paid: duplicate\nrefund.processed: applied"
    );
    consumer.says("cart_1: revoked").await;

    // An `order.paid` that is delivered again does not undo the refund.
    let repeat = json!({
        "id": "default:order.paid:cart_1",
        "type": "order.paid",
        "sequence": "0000000001",
        "data": { "reference": "cart_1" },
    });
    let broker = shop.broker().await;
    broker
        .publish(&shop.name, repeat.to_string().as_bytes())
        .await;
    consumer
        .says("default:order.paid:cart_1: already applied")
        .await;

    assert_eq!(
        shop.sql(PURCHASES).await,
        "cart_1|refunded|f|3\ncart_2|paid|t|1"
    );
    shop.expect_order(
        "cart_1",
        "refunded: order.paid refund.succeeded order.refunded",
    )
    .await;
    shop.expect_order("cart_2", "paid: order.paid").await;
    shop.expect_outbox("published 3, unrouted 1").await;
    let applied = "select reference, source from shiponce.webhook_receipts
                   where outcome = 'applied' order by received_at";
    assert_eq!(
        shop.sql(applied).await,
        "cart_1|shop\ncart_2|api\ncart_1|webhook"
    );
    shop.expect("select count(*) from shiponce.acknowledgements", "3")
        .await;

    // With the consumer gone, a message that it had not acked would be back in the queue.
    consumer.kill();
    wait::until_eq(
        "consumers, messages, dead letters",
        json!([0, 0, 0]),
        async || {
            let queues = shop.json("queues list").await;
            let queue = &queues[0];
            json!([queue["consumers"], queue["messages"], queue["dead_letters"]])
        },
    )
    .await;
}

#[tokio::test]
async fn a_callback_records_only_a_capture_of_its_own_order() {
    let tutorial = Tutorial::set_up().await;
    let order_id = tutorial.output("shop.py checkout cart_1").await;
    assert_eq!(tutorial.output("shop.py checkout cart_1").await, order_id);
    tutorial.output("shop.py checkout cart_2").await;
    let authorized = tutorial.output("stand_in.py authorize cart_1").await;
    let of_another_order = tutorial.output("stand_in.py pay cart_2").await;

    for form in [format!("{authorized}0"), of_another_order] {
        let ran = tutorial
            .run(&format!("shop.py callback cart_1 {form}"))
            .await;
        ran.fails_saying("The signature is wrong");
    }
    assert_eq!(
        tutorial
            .output(&format!("shop.py callback cart_1 {authorized}"))
            .await,
        "The payment is authorized, so nothing was recorded."
    );

    let recorded =
        "select count(*) from shiponce.operator_actions where action = 'orders.record_payment'";
    assert_eq!(tutorial.shop.sql(recorded).await, "0");
    tutorial
        .shop
        .expect_order("cart_1", "payment_pending:")
        .await;
}
