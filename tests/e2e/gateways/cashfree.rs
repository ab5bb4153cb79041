//! A payment link's event has the price, and only the payment's own has what the buyer paid.

use crate::prelude::*;

#[tokio::test]
async fn a_whole_refund_after_an_offer_revokes_whichever_event_came_first() {
    let (shop, receiver) = shop_with_receiver().await;
    for (order, turn) in [("a", 0), ("b", 1), ("c", 2)] {
        shop.register(order).await;
        let made = json!({ "order_id": format!("CFPay_{order}"), "order_amount": "500.00", "transaction_id": format!("pi_{order}"), "transaction_status": "SUCCESS" });
        let link = json!({ "type": "PAYMENT_LINK_EVENT", "data": { "link_id": order, "link_status": "PAID", "link_currency": "INR", "order": made } });
        let mut events = [
            Cashfree.raw("", link.to_string()),
            Cashfree
                .webhook(Captured, order)
                .with(r#""payment_amount":500.00"#, r#""payment_amount":450.00"#),
            Cashfree.event(Refund, order).of(45000).webhook(),
        ];
        events.rotate_left(turn);
        for event in &events {
            receiver.deliver(event).await;
        }
        let state = format!(
            "select status, (select sum(amount_minor) from shiponce.ledger) from shiponce.orders where reference = '{order}'"
        );
        shop.expect(&state, "refunded|0").await;
    }
}
