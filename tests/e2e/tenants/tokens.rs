//! A token's life, a session's, and what checkout is not trusted with.

use shiponce_tests::shop::ADMIN_TOKEN;

use super::{Visitor, token};
use crate::prelude::*;

async fn status(admin: &Server, token: &str, line: &str, body: Value) -> u16 {
    admin.api_as(token, line, body).await.status
}

#[tokio::test]
async fn revoking_expiring_and_signing_out_each_end_access_on_every_replica() {
    let shop = Shop::open().await;
    let admin = shop.admin().await;
    let replica = shop.admin().await;
    let asha = token(&shop, "asha", "--role operate").await;
    let brief = token(&shop, "brief", "--role read --expires-in 1h").await;
    assert!(
        !shop
            .sql("select t::text from shiponce.tokens t")
            .await
            .contains(&asha[9..])
    );

    let guesses = (0..50)
        .map(|number| format!("shiponce_{number:064}"))
        .collect::<Vec<_>>();
    let guessing = join_all(
        guesses
            .iter()
            .map(|guess| status(&admin, guess, "GET /v1/status", Value::Null)),
    );
    let (wrong, right) = tokio::join!(
        guessing,
        status(&admin, &asha, "GET /v1/status", Value::Null)
    );
    assert_eq!((wrong, right), (vec![401; 50], 200));
    let listed = shop.json("tokens list").await;
    assert!(listed[0]["last_used_at"].is_string() && listed[1]["last_used_at"].is_null());

    for token in [ADMIN_TOKEN, &asha] {
        let visitor = Visitor::sign_in(&admin, token).await.unwrap();
        let copy = Visitor {
            site: format!("http://{}", replica.address),
            cookie: visitor.cookie.clone(),
            client: http::client(),
        };
        assert_eq!(copy.get("/").await.status, 200);
        visitor.submit("/logout", "").await;
        assert_eq!(copy.get("/").await.headers["location"], "/login");
    }

    let visitors = [
        Visitor::sign_in(&admin, &asha).await.unwrap(),
        Visitor::sign_in(&admin, &brief).await.unwrap(),
    ];
    assert!(!visitors[0].get("/").await.text.contains("claimed"));
    shop.cli("tokens revoke asha").await.ok();
    shop.sql("update shiponce.tokens set expires_at = now() where name = 'brief'")
        .await;
    // One of the same name is another token.
    token(&shop, "asha", "--role operate").await;
    for (token, visitor) in [&asha, &brief].into_iter().zip(visitors) {
        assert_eq!(visitor.get("/").await.headers["location"], "/login");
        wait::until_eq("the API", 401, async || {
            status(&admin, token, "GET /v1/status", Value::Null).await
        })
        .await;
    }
}

#[tokio::test]
async fn no_token_makes_a_wider_one() {
    let shop = Shop::open().await;
    let admin = shop.admin().await;
    let maker = token(&shop, "maker", "--role admin --tenant acme --expires-in 1d").await;
    for wider in [
        json!({ "tenant": "zeta" }),
        json!({ "expires_at": "2999-01-01T00:00:00Z" }),
    ] {
        let mut body = json!({ "name": "new", "role": "read" });
        body.as_object_mut()
            .unwrap()
            .extend(wider.as_object().unwrap().clone());
        assert_eq!(status(&admin, &maker, "POST /v1/tokens", body).await, 403);
    }
    let body = json!({ "name": "new", "role": "consumer", "queue": "ship" });
    let made = admin
        .api_as(&maker, "POST /v1/tokens", body.clone())
        .await
        .json();
    assert!(made["tenant"] == "acme" && made["expires_at"].is_string());
    assert_eq!(status(&admin, &maker, "POST /v1/tokens", body).await, 409);

    shop.sql("select shiponce.enqueue('note', '1', '{}', tenant => 'acme')")
        .await;
    for (queue, expected) in [("mail", 403), ("ship", 200)] {
        let line = format!("POST /v1/queues/{queue}/acknowledgements");
        assert_eq!(
            status(
                &admin,
                made["token"].as_str().unwrap(),
                &line,
                json!({ "message_id": "acme:note:1" })
            )
            .await,
            expected
        );
    }
    assert_eq!(
        shop.sql("select queue, actor from shiponce.acknowledgements")
            .await,
        "ship|new"
    );
}

#[tokio::test]
async fn checkout_cannot_make_a_short_payment_ship() {
    let (shop, receiver) = shop_with_receiver().await;
    let admin = shop.admin().await;
    let checkout = token(&shop, "web", "--role checkout").await;
    shop.register("o").await;
    let call = async |what: &str, body| {
        status(
            &admin,
            &checkout,
            &format!("POST /v1/orders/default/o/{what}"),
            body,
        )
        .await
    };
    assert_eq!(call("amend", json!({ "amount_minor": 60000 })).await, 200);
    assert_eq!(receiver.send(Stripe, Captured, "o").await, "review");
    assert_eq!(call("amend", json!({ "amount_minor": 50000 })).await, 403);
    assert_eq!(
        call("allow-parts", json!({ "ship_at_minor": 1 })).await,
        403
    );
    assert_eq!(
        shop.sql("select amount_minor, is_shipped from shiponce.orders")
            .await,
        "60000|f"
    );
}

#[tokio::test]
async fn calls_that_wait_on_a_lock_and_slow_reports_leave_checkout_its_connections() {
    let shop = Shop::open().await;
    let admin = shop.admin().await;
    shop.register("locked").await;
    let mut holder = shop.session().await;
    holder
        .sql("begin; select from shiponce.orders for update; lock shiponce.webhook_deliveries")
        .await;
    let finished = std::cell::Cell::new(0);
    let call = async |line| {
        let status = admin.api(line, Value::Null).await.status;
        finished.set(finished.get() + 1);
        status
    };
    let lines = [[
        "POST /v1/orders/default/locked/cancel",
        "GET /v1/reports/shadow",
    ]; 24];
    let meanwhile = async {
        let waiting = "select count(*) >= 4 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
        shop.expect(waiting, "t").await;
        let order = json!({ "amount_minor": 1, "currency": "INR" });
        assert_eq!(
            admin
                .api("PUT /v1/orders/default/other", order)
                .await
                .status,
            200
        );
        assert_eq!(finished.get(), 0);
        holder.sql("commit").await;
    };
    let (statuses, ()) = tokio::join!(
        join_all(lines.as_flattened().iter().copied().map(call)),
        meanwhile
    );
    assert_eq!(statuses, [200; 48]);
}
