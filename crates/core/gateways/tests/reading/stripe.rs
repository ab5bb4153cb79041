//! Stripe: accounts, versions, holds, conversions, appeals and invoices.

use serde_json::{Value, json};
use shiponce_domain::{Fact, Invoice, Price, Rank, Releases};
use shiponce_gateways::Meaning;

use crate::{Shop, claim, ids, inr, merged, money};

fn shop_with(more: Value) -> Shop {
    Shop::new(merged(json!({ "gateway": "stripe" }), more))
}

fn shop() -> Shop {
    shop_with(json!({}))
}

fn event(event_type: &str, object: Value) -> Value {
    let object = merged(json!({ "currency": "inr" }), object);
    json!({ "id": "evt_1", "type": event_type, "created": 90, "data": { "object": object } })
}

fn intent(more: Value) -> Value {
    event(
        "payment_intent.succeeded",
        merged(json!({ "id": "pi_1", "amount": 500 }), more),
    )
}

fn session(more: Value) -> Value {
    let base = json!({ "id": "cs_1", "payment_status": "paid", "amount_total": 500 });
    event("checkout.session.completed", merged(base, more))
}

fn invoice(more: Value) -> Value {
    let base = json!({ "id": "in_1", "amount_paid": 590, "subtotal": 500, "created": 60 });
    event("invoice.paid", merged(base, more))
}

fn refund(more: Value) -> Value {
    let base =
        json!({ "id": "re_1", "payment_intent": "pi_1", "amount": 300, "status": "succeeded" });
    event("refund.created", merged(base, more))
}

#[test]
fn context_is_compared_like_account() {
    let body = merged(intent(json!({})), json!({ "context": "acct_1" }));
    let is_foreign = |shop: Shop| matches!(shop.read(&body).meaning, Ok(Meaning::Foreign { .. }));
    assert!(is_foreign(shop()));
    assert!(is_foreign(shop_with(json!({ "account": "acct_2" }))));
    let own = shop_with(json!({ "account": "acct_1" }));
    assert_eq!(own.fact(&body), Fact::captured(inr(500)));
}

#[test]
fn across_api_versions_only_the_subject_is_compared() {
    let first = merged(intent(json!({})), json!({ "api_version": "2024-06-20" })).to_string();
    let is_same = |object, envelope| {
        let second = merged(intent(object), envelope).to_string();
        shop()
            .endpoint
            .is_same_event(first.as_bytes(), second.as_bytes())
    };
    let old = json!({ "api_version": "2024-06-20" });
    let new = json!({ "api_version": "2025-03-31.basil" });
    assert!(is_same(json!({ "added": 1 }), new.clone()));
    assert!(!is_same(json!({ "id": "pi_2" }), new.clone()));
    assert!(!is_same(json!({ "amount": 9 }), old.clone()));
    for version in [old, new] {
        assert!(!is_same(
            json!({}),
            merged(version, json!({ "context": "acct_1" }))
        ));
    }
}

#[test]
fn a_partial_capture_knows_its_hold() {
    let capture = shop().capture(&intent(json!({ "amount_received": 200 })));
    assert_eq!(capture.charged, inr(200));
    assert_eq!(capture.held, Some(inr(500)));
}

#[test]
fn a_refund_may_be_a_release_in_any_api_version() {
    let releases = |version| {
        shop()
            .refund(&merged(
                refund(json!({})),
                json!({ "api_version": version }),
            ))
            .releases
    };
    assert_eq!(releases(Some("2025-02-24.acacia")), Releases::AsRefunds);
    assert_eq!(releases(Some("2025-03-31.basil")), Releases::AsRefunds);
    assert_eq!(releases(None), Releases::AsRefunds);
    let expired = refund(json!({ "reason": "expired_uncaptured_charge" }));
    assert_eq!(shop().fact(&expired), Fact::Cancelled);
}

#[test]
fn a_converted_session_is_charged_in_the_buyers_currency() {
    let conversion = json!({ "amount_total": 6, "amount_subtotal": 5, "source_currency": "usd" });
    let body = session(json!({ "currency_conversion": conversion }));
    let capture = shop().capture(&body);
    assert_eq!(capture.charged, inr(500));
    assert_eq!(capture.figures, [inr(500), money(6, "USD")]);
    let listed = shop_with(json!({ "amount_basis": "list" })).capture(&body);
    assert_eq!(listed.figures, [inr(500), money(6, "USD"), money(5, "USD")]);
}

#[test]
fn an_unpaid_session_leaves_its_list_price() {
    let body = session(json!({ "payment_status": "unpaid", "amount_subtotal": 400 }));
    assert_eq!(shop().event(&body).facts, [Fact::Pending]);
    let price = Fact::Price(Price {
        charge: inr(500),
        price: inr(400),
    });
    let listing = shop_with(json!({ "amount_basis": "list" }));
    assert_eq!(listing.event(&body).facts, [Fact::Pending, price]);
}

#[test]
fn any_dispute_but_an_inquiry_can_be_appealed() {
    let dispute = |status| {
        let object = json!({ "id": "du_1", "charge": "ch_1", "amount": 500, "status": status });
        match shop().fact(&event("charge.dispute.updated", object)) {
            Fact::Dispute(dispute) => dispute,
            other => panic!("{other:?}"),
        }
    };
    assert_eq!(dispute("appeal_under_review").stage.as_str(), "appeal");
    assert_eq!(dispute("lost").appealable_at.unwrap().timestamp(), 90);
    assert_eq!(dispute("warning_closed").appealable_at, None);
}

#[test]
fn an_older_invoice_is_a_report_of_its_intent() {
    let body = invoice(json!({
        "payment_intent": "pi_1", "charge": "ch_1", "subscription": "sub_1", "billing_reason": "subscription_create",
        "metadata": { "order_ref": "a" }, "subscription_details": { "metadata": { "order_ref": "b" } },
    }));
    let event = shop().event(&body);
    assert_eq!(ids(&event), ["pi_1", "in_1", "ch_1", "sub_1", "a", "b"]);
    assert_eq!(
        event.claims,
        [claim(Rank::Key, "a"), claim(Rank::SubscriptionKey, "b")]
    );
    let invoice = event.invoice().unwrap();
    assert!(invoice.is_first && !invoice.is_stand_in);
    assert_eq!(invoice.issued_at.unwrap().timestamp(), 60);
    let listed = shop_with(json!({ "amount_basis": "list" })).capture(&body);
    assert_eq!(listed.figures, [inr(590), inr(500)]);
}

#[test]
fn a_newer_invoice_stands_in_until_its_payment_is_named() {
    let details = json!({ "subscription": "sub_1", "metadata": { "order_ref": "b" } });
    let stand_in = shop().event(&invoice(
        json!({ "parent": { "subscription_details": details } }),
    ));
    assert_eq!(ids(&stand_in), ["in_1", "in_1", "sub_1", "b"]);
    assert!(stand_in.invoice().unwrap().is_stand_in);

    let object = json!({ "id": "inpay_1", "invoice": "in_1", "amount_paid": 500, "payment": { "payment_intent": "pi_1" } });
    let named = shop().event(&event("invoice_payment.paid", object));
    assert_eq!(named, shop().event(&intent(json!({ "invoice": "in_1" }))));
    assert_eq!(
        named.invoice(),
        Some(&Invoice::named("in_1".parse().unwrap()))
    );
}

#[test]
fn a_subscribing_session_stands_in_and_a_trial_only_links() {
    let subscribing = json!({ "mode": "subscription", "invoice": "in_1", "subscription": "sub_1" });
    let paid = shop().event(&session(subscribing.clone()));
    assert_eq!(ids(&paid), ["cs_1", "cs_1", "sub_1", "in_1", "sub_1"]);
    let first = paid.invoice().unwrap();
    assert!(first.is_first && first.is_stand_in);

    let trial = session(merged(
        subscribing,
        json!({ "payment_status": "no_payment_required" }),
    ));
    assert_eq!(shop().fact(&trial), Fact::Pending);
    assert_eq!(ids(&shop().event(&trial)), ids(&paid));
    assert_eq!(
        shop().fact(&invoice(json!({ "amount_paid": 0, "total": 0 }))),
        Fact::Pending
    );
}

#[test]
fn without_invoices_nothing_is_read_of_them() {
    let shop = shop_with(json!({ "invoices": false }));
    let subscribing = json!({ "mode": "subscription", "invoice": "in_1", "subscription": "sub_1" });
    assert_eq!(
        ids(&shop.event(&session(subscribing.clone()))),
        ["cs_1", "cs_1"]
    );
    assert_eq!(
        ids(&shop.event(&intent(json!({ "invoice": "in_1" })))),
        ["pi_1"]
    );
    assert!(shop.ignores(&invoice(json!({}))));
    assert!(shop.ignores(&session(merged(
        subscribing,
        json!({ "payment_status": "no_payment_required" })
    ))));
}

#[test]
fn what_may_be_about_money_and_cannot_be_read_is_an_error_with_its_cause() {
    let thin = |name| json!({ "id": "evt_1", "object": "v2.core.event", "type": name, "related_object": { "id": "pi_1" } });
    for (body, cause) in [
        (thin("v1.payment_intent.succeeded"), "thin event"),
        (
            intent(json!({ "capture_method": "manual" })),
            "`amount_received` is missing",
        ),
        (
            refund(json!({ "payment_intent": null })),
            "`payment_intent` and `charge` are missing",
        ),
        (invoice(json!({ "amount_paid": 0 })), "`total` is missing"),
        (
            event("charge.succeeded", json!({ "id": "ch_1", "amount": 500 })),
            "`captured` is missing",
        ),
    ] {
        let fault = shop().read(&body).meaning.unwrap_err().to_string();
        assert!(fault.contains(cause), "{fault}");
    }
    assert!(shop().ignores(&thin("v1.billing.meter.no_meter_found")));
    assert!(shop().ignores(&event("payment_intent.created", json!({ "id": "pi_1" }))));
}
