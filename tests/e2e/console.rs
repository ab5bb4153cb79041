//! The web console, in a real browser. Screenshots go beside the built binary.

use shiponce_tests::{browser::Browser, built, shop::ADMIN_TOKEN};

use crate::prelude::*;

const MARKUP: &str = "<img src=x onerror=alert(1)>&amp;\"'";

/// An hour of ordinary trade, and one of everything that needs a person.
async fn trade(shop: &Shop, receiver: &Server) {
    shop.sql(
        "select shiponce.register_order('ord_' || n, 50000, 'INR', '{\"course\": \"rust-101\"}') \
         from generate_series(1000, 1300) n",
    )
    .await;
    for number in 1005..1300 {
        let event =
            [Razorpay, Stripe, Cashfree][number % 3].webhook(Captured, &format!("ord_{number}"));
        for _ in 0..[1, 1, 1, 2, 1, 1, 1, 1, 1, 3, 1][number % 11] {
            receiver.deliver(&event).await;
        }
    }
    shop.expect_outbox("published 295").await;
    shop.sql(
        "update shiponce.webhook_deliveries set received_at = \
             now() - interval '30 min' * (1 + sin(receipt_id) * cos(receipt_id * 0.37));
         update shiponce.fulfilment_outbox set queued_at = now() - interval '20 min' - id * interval '1 s', \
             published_at = now() - interval '17 min' where id < 240",
    )
    .await;
    let paid = Razorpay.webhook(Captured, "ord_1001");
    let refund = Razorpay.event(Refund, "ord_1001").of(10000);
    let conflicting = Stripe.event(Captured, "ord_1003");
    for event in [
        Razorpay.webhook(Authorized, "ord_1001"),
        paid.clone(),
        Razorpay.webhook(Sibling, "ord_1001"),
        paid,
        refund.webhook(),
        refund.webhook(),
        Stripe.event(Captured, "ord_1002").of(49900).webhook(),
        conflicting.webhook(),
        conflicting.of(5000).webhook(),
        Cashfree.webhook(Captured, "ord_unknown"),
    ] {
        receiver.deliver(&event).await;
    }
    enqueue_oversized(shop, "invoice-77", "null").await;
    shop.expect(
        "select state from shiponce.fulfilment_outbox where state <> 'published'",
        "dead",
    )
    .await;
}

#[tokio::test]
async fn an_operator_signs_in_finds_an_order_and_puts_things_right() {
    let (shop, receiver) = shop_with_receiver().await;
    let admin = shop.admin().await;
    let _relay = shop.relay().await;
    trade(&shop, &receiver).await;
    let browser = Browser::open().await;
    let site = format!("http://{}", admin.address);
    let shot = async |name: &str| {
        browser
            .screenshot(&built(&format!("console-{name}.png")))
            .await
    };

    browser.go(&format!("{site}/attention")).await;
    browser.write("[name=name]", "mira").await;
    shot("login").await;
    browser
        .write("[name=token]", &format!("{ADMIN_TOKEN}\n"))
        .await;
    browser.shows("Latest events").await;
    assert_eq!(
        browser
            .evaluate(
                "[...document.querySelectorAll('.chart')].filter(chart => chart.querySelector('rect')).length"
            )
            .await,
        3
    );
    shot("overview").await;
    browser.write("[name=q]", "case_ord_1001\n").await;
    browser
        .shows("default:refund.succeeded:razorpay:case_ord_1001")
        .await;
    shot("order").await;

    let attend = async |button: &str| {
        browser.go(&format!("{site}/attention")).await;
        shot("attention").await;
        browser.click(&format!("button[value={button}]")).await;
    };
    attend("replay").await;
    browser.shows("Another body came under this id").await;
    shot("receipt").await;
    attend("retry").await;
    browser.shows("Routing key").await;
    attend("accept").await;
    browser.shows("console:mira").await;
    shop.expect_order("ord_1002", "paid: payment.needs_review order.paid")
        .await;
    let actions = shop
        .sql(
            "select string_agg(action, ' ' order by id) from shiponce.operator_actions \
             where actor = 'console:mira'",
        )
        .await;
    assert_eq!(actions, "receipts.replay outbox.retry orders.accept");

    shop.register(MARKUP).await;
    receiver
        .deliver(
            &Event {
                buyer: MARKUP.to_owned(),
                id: MARKUP.to_owned(),
                ..Stripe.event(Captured, MARKUP)
            }
            .webhook(),
        )
        .await;
    browser.write("[name=q]", &format!("{MARKUP}\n")).await;
    browser.shows(&format!("Order {MARKUP}")).await;
    browser.click("li.delivery a").await;
    browser.shows(&format!("Event {MARKUP}")).await;
    assert_eq!(
        browser
            .evaluate("document.querySelectorAll('main img').length")
            .await,
        0
    );
    assert_eq!(browser.complaints().await, Vec::<String>::new());
    browser.click("button.plain").await;
    browser.shows("Sign in").await;
}

#[tokio::test]
async fn nothing_is_shown_without_a_session_or_done_without_its_csrf_token() {
    let shop = Shop::open().await;
    let admin = shop.admin().await;
    shop.enqueue(1, 1, "null").await;
    let client = http::client();
    let site = format!("http://{}", admin.address);
    let form = |path: &str, body: String| {
        client
            .post(format!("{site}{path}"))
            .header("content-type", "application/x-www-form-urlencoded")
            .body(body)
    };
    assert_eq!(
        http::send(form("/login", "token=wrong".into()))
            .await
            .status,
        401
    );
    let sign_in = async || {
        let cookie = http::send(form("/login", format!("token={ADMIN_TOKEN}")))
            .await
            .headers["set-cookie"]
            .to_str()
            .unwrap()
            .to_owned();
        assert!(cookie.contains("HttpOnly") && !cookie.contains(ADMIN_TOKEN));
        let cookie = cookie.split(';').next().unwrap().to_owned();
        let page = http::send(client.get(&site).header("cookie", &cookie)).await;
        assert!(
            page.headers["content-security-policy"]
                .to_str()
                .unwrap()
                .starts_with("default-src 'none'")
        );
        (
            cookie,
            page.text.split("name=\"csrf\" value=\"").nth(1).unwrap()[..64].to_owned(),
        )
    };
    let (cookie, csrf) = sign_in().await;
    let (_, others_csrf) = sign_in().await;
    for path in [
        "/",
        "/attention",
        "/search?q=x",
        "/message?id=default:note:1",
    ] {
        for cookie in [String::new(), cookie.replacen('=', "=9", 1)] {
            assert_eq!(
                http::send(client.get(format!("{site}{path}")).header("cookie", cookie))
                    .await
                    .headers["location"],
                "/login"
            );
        }
    }
    let discard = |csrf: &str| {
        form("/act", format!("act=discard&id=default:note:1&csrf={csrf}")).header("cookie", &cookie)
    };
    for request in [
        discard(""),
        discard(&others_csrf),
        discard(&csrf).header("sec-fetch-site", "cross-site"),
    ] {
        assert_eq!(http::send(request).await.status, 403);
    }
    shop.expect_outbox("pending 1").await;
    assert_eq!(http::send(discard(&csrf)).await.status, 303);
    shop.expect_outbox("discarded 1").await;
}
