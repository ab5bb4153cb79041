//! Razorpay: ranks, holds, parts, collectors and subscriptions.

use serde_json::{Value, json};
use shiponce_domain::{Fact, Invoice, Rank};

use crate::{Shop, claim, ids, inr, merged};

fn shop_with(more: Value) -> Shop {
    Shop::new(merged(json!({ "gateway": "razorpay" }), more))
}

fn shop() -> Shop {
    shop_with(json!({}))
}

fn event(name: &str, payment: Value, others: Value) -> Value {
    let base = json!({ "id": "pay_1", "amount": 500, "currency": "INR", "created_at": 60 });
    let mut payload = json!({ "payment": { "entity": merged(base, payment) } });
    for (name, entity) in others.as_object().unwrap() {
        payload[name] = json!({ "entity": entity });
    }
    json!({ "event": name, "payload": payload })
}

fn order_paid(charged: i64, order: Value) -> Value {
    let order = merged(json!({ "id": "order_1", "amount": 500 }), order);
    event(
        "order.paid",
        json!({ "amount": charged }),
        json!({ "order": order }),
    )
}

fn charged(paid_count: u32) -> Value {
    let subscription =
        json!({ "id": "sub_1", "paid_count": paid_count, "notes": { "order_ref": "a" } });
    event(
        "subscription.charged",
        json!({ "invoice_id": "inv_1" }),
        json!({ "subscription": subscription }),
    )
}

#[test]
fn each_reference_has_its_rank() {
    let order = json!({ "receipt": "b", "notes": { "order_ref": "a" } });
    let body = event(
        "order.paid",
        json!({ "notes": { "order_ref": "c" } }),
        json!({ "order": order }),
    );
    let expected = [
        claim(Rank::Key, "a"),
        claim(Rank::Field, "b"),
        claim(Rank::Browser, "c"),
    ];
    assert_eq!(shop().event(&body).claims, expected);
}

#[test]
fn a_refund_of_what_was_never_captured_is_a_release() {
    let refund = |name, captured| {
        let refund = json!({ "id": "rfnd_1", "amount": 500 });
        event(
            name,
            json!({ "captured": captured }),
            json!({ "refund": refund }),
        )
    };
    assert_eq!(
        shop().fact(&refund("refund.processed", false)),
        Fact::Cancelled
    );
    assert_eq!(shop().fact(&refund("refund.failed", false)), Fact::Pending);
    let real = shop().refund(&refund("refund.processed", true));
    assert_eq!(real.currency, Some(inr(0).currency));
}

#[test]
fn a_short_closing_capture_is_a_part_only_on_evidence() {
    let is_part = |charged, order| {
        shop()
            .capture(&order_paid(charged, order))
            .closing
            .unwrap()
            .is_in_parts
    };
    assert!(is_part(
        450,
        json!({ "partial_payment": true, "offer_id": "offer_1" })
    ));
    assert!(is_part(
        450,
        json!({ "attempts": 2, "offers": [], "offer_id": null })
    ));
    assert!(is_part(249, json!({})));
    assert!(!is_part(250, json!({ "attempts": 1 })));
    assert!(!is_part(
        50,
        json!({ "attempts": 2, "offer_id": "offer_1" })
    ));
    assert!(!is_part(50, json!({ "offers": ["offer_1"] })));
    assert!(!is_part(500, json!({ "partial_payment": true })));
}

#[test]
fn a_paid_link_closes_its_purchase_and_a_partly_paid_one_does_not() {
    let link = |name| {
        let link = json!({ "id": "plink_1", "amount": 900, "accept_partial": true });
        event(
            name,
            json!({ "order_id": "order_1" }),
            json!({ "payment_link": link }),
        )
    };
    let part = shop().capture(&link("payment_link.partially_paid"));
    assert_eq!(part.closing, None);
    assert_eq!(
        part.purchases,
        ["order_1".parse().unwrap(), "plink_1".parse().unwrap()]
    );
    let last = shop().capture(&link("payment_link.paid"));
    assert_eq!(last.figures, [inr(500), inr(900)]);
    assert!(last.closing.unwrap().is_in_parts);
}

#[test]
fn under_list_the_price_follows_the_charge() {
    let shop = shop_with(json!({ "amount_basis": "list" }));
    let bare = shop.capture(&event("payment.captured", json!({}), json!({})));
    assert_eq!(bare.figures, [inr(500)]);
    assert!(bare.awaits_price);
    let priced = shop.capture(&order_paid(510, json!({})));
    assert_eq!(priced.figures, [inr(510), inr(500)]);
    assert!(!priced.awaits_price);
}

#[test]
fn a_virtual_account_or_qr_code_names_the_order() {
    for name in ["virtual_account", "qr_code"] {
        let entities = json!({ name: { "id": "box_1", "notes": { "order_ref": "a" } } });
        let event = shop().event(&event(&format!("{name}.credited"), json!({}), entities));
        assert_eq!(event.facts, [Fact::captured(inr(500))]);
        assert_eq!(event.claims, [claim(Rank::Key, "a")]);
        assert_eq!(ids(&event), ["pay_1", "box_1", "a"]);
    }
}

#[test]
fn a_subscriptions_charge_knows_its_place() {
    let event = shop().event(&charged(3));
    assert_eq!(ids(&event), ["pay_1", "inv_1", "sub_1", "a"]);
    assert_eq!(event.claims, [claim(Rank::SubscriptionKey, "a")]);
    let invoice = event.invoice().unwrap();
    assert_eq!(invoice.number, Some(3));
    assert_eq!(invoice.issued_at.unwrap().timestamp(), 60);
    assert!(invoice.is_described && !invoice.is_first);
    assert!(shop().event(&charged(1)).invoice().unwrap().is_first);
}

#[test]
fn an_invoice_names_its_order_and_its_subscription() {
    let invoice = json!({ "id": "inv_1", "subscription_id": "sub_1", "receipt": "b", "notes": { "order_ref": "a" } });
    for name in ["invoice.paid", "invoice.partially_paid"] {
        let event = shop().event(&event(name, json!({}), json!({ "invoice": invoice })));
        assert_eq!(ids(&event), ["pay_1", "inv_1", "sub_1", "a", "b"]);
        assert_eq!(
            event.claims,
            [claim(Rank::Key, "a"), claim(Rank::Field, "b")]
        );
    }
}

#[test]
fn an_old_handler_keeps_invoices_until_the_setting_says_otherwise() {
    let bare = event(
        "payment.captured",
        json!({ "invoice_id": "inv_1" }),
        json!({}),
    );
    let forwarding = shop_with(json!({ "forward_to": "http://127.0.0.1/old" }));
    assert!(forwarding.ignores(&charged(2)));
    assert_eq!(forwarding.event(&bare).invoice(), None);
    let opted_in = shop_with(json!({ "forward_to": "http://127.0.0.1/old", "invoices": true }));
    assert_eq!(
        opted_in.event(&bare).invoice(),
        Some(&Invoice::named("inv_1".parse().unwrap()))
    );
}
