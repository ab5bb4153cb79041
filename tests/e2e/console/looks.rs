//! Each page fits its screen and can be read. With `TEST_PICTURES` set, screenshots go beside the built binary.

use shiponce_tests::{browser::Screen, built};

use super::Desk;
use crate::prelude::*;

const MARKUP: &str = "<img src=x onerror=alert(1)>&amp;\"'";

/// Whatever is too wide for its place, each badge whose contrast is under 4.5, and on a phone each target under 44 px.
const FLAWS: &str = "(() => {
    const all = selector => [...document.querySelectorAll(selector)];
    const canvas = new OffscreenCanvas(1, 1).getContext('2d', { willReadFrequently: true });
    const luminance = colour => {
        canvas.fillStyle = colour;
        canvas.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(part => ((part / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const isFaint = badge => {
        const style = getComputedStyle(badge);
        const ratio = luminance(style.color) / luminance(style.backgroundColor);
        return Math.max(ratio, 1 / ratio) < 4.5;
    };
    const isTooWide = part => part.scrollWidth > part.clientWidth + 1;
    const isSmall = target => innerWidth < 500 && target.offsetHeight > 0 && Math.min(target.offsetHeight, target.offsetWidth) < 44;
    const small = all('a:not(p a, .preview a), button, input, select').filter(isSmall);
    return [...small, ...all('html, .card, td, dd, label, .timeline li > *').filter(isTooWide), ...all('.badge').filter(isFaint)]
        .map(part => part.outerHTML.slice(0, 200));
})()";

const SCREENS: [(&str, Screen); 6] = [
    (
        "wide",
        Screen {
            width: 1280,
            is_dark: false,
            text_percent: 100,
        },
    ),
    (
        "wide-dark",
        Screen {
            width: 1280,
            is_dark: true,
            text_percent: 100,
        },
    ),
    (
        "narrow",
        Screen {
            width: 390,
            is_dark: false,
            text_percent: 100,
        },
    ),
    (
        "narrow-dark",
        Screen {
            width: 390,
            is_dark: true,
            text_percent: 100,
        },
    ),
    (
        "wide-large",
        Screen {
            width: 1280,
            is_dark: false,
            text_percent: 200,
        },
    ),
    (
        "narrow-large",
        Screen {
            width: 390,
            is_dark: false,
            text_percent: 200,
        },
    ),
];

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
async fn every_page_fits_and_can_be_read_on_every_screen() {
    let shop = Shop::open().await;
    let endpoints = [Razorpay, Stripe, Cashfree].map(|gateway| gateway.endpoint(""));
    shop.configure(&endpoints.concat(), &["#"]);
    let receiver = shop.receiver().await;
    let admin = shop.admin().await;
    let _relay = shop.relay().await;
    trade(&shop, &receiver).await;
    shop.cli(&format!(
        "orders mark-paid ord_1000 --note {}",
        "long".repeat(100)
    ))
    .await
    .ok();
    shop.cli("tokens create asha --role operate").await.ok();
    shop.broker().await.reject(&shop.name, 1).await;
    let receipt = async |condition: &str| {
        format!(
            "/receipt?id={}",
            shop.sql(&format!(
                "select receipt_id from shiponce.webhook_deliveries where {condition}"
            ))
            .await
        )
    };
    let unknown = receipt("outcome = 'waiting'").await;
    let desk = Desk::open(&admin).await;

    for (name, path) in [
        ("overview", "/?paused=yes"),
        ("attention", "/attention"),
        ("orders", "/orders"),
        ("reviews", "/reviews"),
        ("receipts", "/receipts"),
        ("messages", "/messages"),
        ("actions", "/actions"),
        ("queues", "/queues"),
        ("queue", &format!("/queue?name={}", shop.name)),
        ("endpoints", "/endpoints"),
        ("endpoint", "/endpoint?tenant=default&name=stripe"),
        ("tokens", "/tokens"),
        ("order", "/order?tenant=default&reference=ord_1001"),
        ("noted", "/order?tenant=default&reference=ord_1000"),
        ("conflict", &receipt("outcome = 'conflict'").await),
        ("receipt", &unknown),
        ("message", "/message?id=default:order.paid:ord_1001"),
        ("search", "/search?q=ord_unknown"),
        (
            "accept",
            "/act/review?act=accept&tenant=default&reference=ord_1002&payment=pi_ord_1002",
        ),
        (
            "register",
            &unknown.replace("/receipt?", "/act/receipt?act=register&"),
        ),
        (
            "link",
            &unknown.replace("/receipt?", "/act/receipt?act=link&reference=ord_1004&"),
        ),
        ("add", "/act/endpoint?gateway=payu"),
        (
            "record",
            "/act/order?act=record_payment&tenant=default&reference=ord_1004",
        ),
        ("underpaid", "/order?tenant=default&reference=ord_1002"),
        ("login", "/login"),
    ] {
        desk.visit(path).await;
        for (screen_name, screen) in SCREENS {
            desk.emulate(screen).await;
            if std::env::var_os("TEST_PICTURES").is_some() {
                desk.screenshot(&built(&format!("console-{name}-{screen_name}.png")))
                    .await;
            }
            assert_eq!(
                desk.evaluate(FLAWS).await,
                json!([]),
                "{name}, {screen_name}"
            );
        }
    }

    desk.visit("/orders").await;
    desk.write("body", "\t").await;
    assert_eq!(desk.evaluate("document.activeElement.hash").await, "#main");

    shop.register(MARKUP).await;
    let event = Event {
        buyer: MARKUP.to_owned(),
        id: MARKUP.to_owned(),
        ..Stripe.event(Captured, MARKUP)
    };
    receiver.deliver(&event.webhook()).await;
    desk.visit("/orders").await;
    desk.write("[name=q]", &format!("{MARKUP}\n")).await;
    desk.shows(&format!("Order {MARKUP}")).await;
    desk.click("li.delivery a").await;
    desk.shows(&format!("Event {MARKUP}")).await;
    assert_eq!(desk.count("main img").await, 0);
    assert_eq!(desk.complaints().await, Vec::<String>::new());
}
