//! PhonePe: the state decides, and the shop's own ids tie events together.

use serde_json::{Value, json};
use shiponce_domain::Fact;

use crate::{Shop, endpoint, ids, inr};

fn shop() -> Shop {
    Shop::new(json!({ "gateway": "phonepe", "secrets": ["shop:word"] }))
}

fn order(name: &str, state: &str) -> Value {
    json!({ "event": name, "payload": { "merchantOrderId": "ord_1", "orderId": "OMO1", "state": state, "amount": 900 } })
}

#[test]
fn an_order_that_is_called_completed_is_paid_only_once_its_state_says_so() {
    let [pending, paid] =
        ["PENDING", "COMPLETED"].map(|state| order("checkout.order.completed", state));
    assert_eq!(shop().fact(&pending), Fact::Pending);
    assert_eq!(shop().fact(&paid), Fact::captured(inr(900)));
    assert_ne!(shop().read(&pending).event_id, shop().read(&paid).event_id);
    assert!(
        shop()
            .read(&order("checkout.order.failed", "COMPLETED"))
            .meaning
            .is_err()
    );
}

#[test]
fn a_refund_names_its_order_by_the_shops_id() {
    let payload = json!({ "originalMerchantOrderId": "ord_1", "merchantRefundId": "r1", "state": "COMPLETED", "amount": 100 });
    assert_eq!(
        ids(&shop().event(&json!({ "event": "pg.refund.completed", "payload": payload }))),
        ["ord_1", "ord_1"]
    );
}

#[test]
fn a_subscription_or_a_dispute_is_an_error() {
    for name in [
        "subscription.redemption.order.completed",
        "payment.dispute.created",
    ] {
        assert!(shop().read(&order(name, "COMPLETED")).meaning.is_err());
    }
}

#[test]
fn a_secret_has_a_username_and_a_password() {
    assert!(
        endpoint(json!({ "gateway": "phonepe" }))
            .err()
            .unwrap()
            .to_string()
            .contains("username:password")
    );
}
