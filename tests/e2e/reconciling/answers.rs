//! A check says which gateways were asked and what each said, and any id of an order can be asked about.

use shiponce_tests::{read_api::Trouble, shop::ADMIN_TOKEN, visitor::Visitor};

use super::{IDLE, simulate};
use crate::prelude::*;

const FIRST_PASSES: &str = "select count(read_until) from shiponce.reconciliations";

/// The order's status, and each endpoint's state.
async fn check(admin: &Server, order: &str) -> (String, Value) {
    let answer = admin
        .api(
            &format!("POST /v1/orders/default/{order}/check?wait=30"),
            Value::Null,
        )
        .await;
    let order: Value = serde_json::from_str(&answer.text).unwrap();
    let mut said = order["status"].as_str().unwrap().to_owned();
    for gateway in order["gateways"].as_array().unwrap() {
        said += &format!(", {} {}", gateway["endpoint"], gateway["state"]).replace('"', "");
    }
    (said, order)
}

#[tokio::test]
async fn a_paid_order_is_asked_about_at_each_gateway_whether_it_answers_refuses_or_hangs() {
    join_all(Gateway::WITH_API.map(async |gateway| {
        let shop = Shop::open().await;
        let api = simulate(&shop, &[gateway], IDLE).await.remove(0);
        shop.write("shiponce.toml", shop.read("shiponce.toml") + &Vyapar.endpoint(""));
        let (receiver, admin) = (shop.receiver().await, shop.admin().await);
        let _reconciler = shop.reconciler().await;
        shop.expect(FIRST_PASSES, "1").await;
        let name = gateway.name();
        shop.register("o").await;
        let paid = gateway.webhook(Captured, "o");
        api.happen(&paid);
        receiver.deliver(&paid).await;

        api.happen(&gateway.event(Refund, "o").of(100).webhook());
        if gateway == Phonepe {
            // It answers only for an id that is known.
            receiver.deliver(&gateway.event(RefundPending, "o").of(100).webhook()).await;
            shop.sql("select shiponce.link_order('o', 'phonepe', 'pi_o_2')").await;
        }
        api.happen(&gateway.event(Captured, "o").attempt(2).webhook());
        let (said, _) = check(&admin, "o").await;
        assert!(said.ends_with(&format!(", {name} answered, vyapar not_asked")), "{said}");
        let found = "select count(*) filter (where kind = 'capture'), count(*) filter (where kind = 'refund') from shiponce.ledger";
        assert_eq!(shop.sql(found).await, "2|1", "{name}");

        api.state().trouble = Trouble::Answers("", 401, "{}");
        let (said, order) = check(&admin, "o").await;
        assert!(said.contains(&format!("{name} failed")), "{said}");
        assert!(order["gateways"][0]["detail"].as_str().unwrap().contains("refuses the key"));
        let ran = shop.cli("reconcile --order o").await;
        ran.fails_saying("refuses the key");
        assert!(ran.out.contains("default/vyapar: not asked"), "{}", ran.out);

        let visitor = Visitor::sign_in(&admin, ADMIN_TOKEN).await.unwrap();
        let done = visitor.submit("/act/order?act=ask&tenant=default&reference=o", "").await;
        let page = visitor.get(done.headers["location"].to_str().unwrap()).await.text;
        assert!(page.contains("notice bad") && page.contains(&format!("{name} failed")), "{page}");

        api.state().trouble = Trouble::Stalled;
        let answer = admin.api("POST /v1/orders/default/o/check?wait=1", Value::Null).await;
        assert!(answer.text.contains("has not answered yet"), "{}", answer.text);
    }))
    .await;
}

#[tokio::test]
async fn an_order_is_found_by_any_id_that_is_linked_to_it() {
    let shop = Shop::open().await;
    let apis = simulate(&shop, &[Razorpay, Stripe], IDLE).await;
    let nameless =
        |gateway: Gateway, order| gateway.webhook(Captured, order).with("order_ref", "other");
    for (order, id, entity) in [
        ("link", "plink_1", "payment_link"),
        ("code", "qr_1", "qr_code"),
        ("bank", "va_1", "virtual_account"),
    ] {
        let collector = format!(r#""payload":{{"{entity}":{{"entity":{{"id":"{id}"}}}},"#);
        apis[0].happen(&nameless(Razorpay, order).with(r#""payload":{"#, &collector));
        shop.register(order).await;
        shop.sql(&format!(
            "select shiponce.link_order('{order}', 'razorpay', '{id}')"
        ))
        .await;
    }
    // No list shows it any more.
    apis[1].happen(&nameless(Stripe, "charge"));
    apis[1].state().trouble = Trouble::Answers("events", 200, r#"{"data":[]}"#);
    shop.register("charge").await;
    shop.sql("select shiponce.link_order('charge', 'stripe', 'ch_pi_charge')")
        .await;

    for order in ["link", "code", "bank", "charge"] {
        shop.cli(&format!("reconcile --order {order}")).await.ok();
        shop.expect_order(order, "paid: order.paid").await;
    }
    assert!(
        shop.cli("orders show ch_pi_charge")
            .await
            .ok()
            .contains("pi_charge")
    );
}
