//! The kinds of order that the release does not know. They are played only while a new receiver runs.
//!
//! An old receiver has the old adapters, so it is dealt only events that it reads as a new one
//! does. Where the order or the payment already depends on a new rule, it must leave the event
//! waiting, and a new receiver must finish it.

use shiponce_tests::gateway::{Event, Gateway, Kind, Kind::*};

use crate::story::{End, Script, Story, Subject, step};

pub const ALL: &[Story] = &[
    INSTALMENTS,
    DEPOSIT,
    CASH_ON_DELIVERY,
    CALLBACK_FIRST,
    CALLBACK_MEANWHILE,
    RELEASED_HOLD,
    CONVERTED,
    SUBSCRIPTION,
];

fn is_razorpay_or_stripe(gateway: Gateway) -> bool {
    matches!(gateway, Gateway::Razorpay | Gateway::Stripe)
}

fn record(order: &Subject) -> String {
    let payment = order.event(Captured).recordable().payment;
    format!("record_payment($order, $gateway, '{payment}', 50000, 'INR')")
}

fn in_dollars(order: &Subject, kind: Kind, cents: i64) -> Event {
    Event {
        currency: "USD",
        ..order.event(kind).of(cents)
    }
}

const INSTALMENTS: Story = Story {
    name: "instalments",
    suits: |gateway| {
        matches!(
            gateway,
            Gateway::Payu | Gateway::Cashfree | Gateway::Standard
        )
    },
    script: |order| Script {
        is_registered: true,
        steps: vec![
            step().call_as_owner("allow_parts($order)"),
            step()
                .send_to_be_refused(order.event(Captured).attempt(1).of(20000))
                .says(&["payment.received"]),
            step()
                .send(order.event(Captured).attempt(2).of(30000))
                .says(&["payment.received", "order.paid", "order.settled"]),
            step()
                .send_to_be_refused(order.event(Refund).attempt(1).of(20000))
                .says(&["refund.succeeded"]),
        ],
        end: End::status("partially_refunded").refunded(20000),
    },
};

const DEPOSIT: Story = Story {
    name: "deposit",
    suits: is_razorpay_or_stripe,
    script: |order| Script {
        is_registered: true,
        steps: vec![
            step().call_as_owner("allow_parts($order, 10000)"),
            step()
                .send(order.event(Captured).of(10000))
                .says(&["payment.received", "order.paid"]),
            step()
                .send_to_be_refused(order.event(DisputeOpened).of(10000))
                .says(&["dispute.opened"]),
        ],
        end: End::status("partially_paid").paid(10000),
    },
};

const CASH_ON_DELIVERY: Story = Story {
    name: "cash-on-delivery",
    suits: |gateway| gateway == Gateway::Standard,
    script: |_| Script {
        is_registered: true,
        steps: vec![
            step()
                .call_as_owner("allow_parts($order, 0)")
                .says(&["order.paid"]),
            step()
                .call_as_owner("record_payment($order, 'cash', $order, 50000, 'INR')")
                .says(&["payment.received", "order.settled"]),
        ],
        end: End::status("paid"),
    },
};

const CALLBACK_FIRST: Story = Story {
    name: "callback-first",
    suits: is_razorpay_or_stripe,
    script: |order| Script {
        is_registered: true,
        steps: vec![
            step().call_as_owner(&record(order)).says(&["order.paid"]),
            step().send_to_be_refused(order.event(Captured).recordable()),
            step()
                .send_to_be_refused(order.event(Refund).recordable())
                .says(&["refund.succeeded", "order.refunded"]),
        ],
        end: End::status("refunded").refunded(50000),
    },
};

const CALLBACK_MEANWHILE: Story = Story {
    name: "callback-meanwhile",
    suits: |_| true,
    script: |order| Script {
        is_registered: true,
        steps: vec![
            step()
                .call_as_owner(&record(order))
                .send(order.event(Captured).recordable())
                .says(&["order.paid"]),
        ],
        end: End::status("paid"),
    },
};

const RELEASED_HOLD: Story = Story {
    name: "released-hold",
    suits: is_razorpay_or_stripe,
    script: |order| Script {
        is_registered: true,
        steps: vec![
            step()
                .send(order.event(Authorized))
                .says(&["order.authorized"]),
            step().send_to_new(order.event(Released).release()),
            step()
                .send(order.event(Captured).attempt(2))
                .says(&["order.paid"]),
        ],
        end: End::status("paid"),
    },
};

/// Charged as 6 dollars, of which a tenth is refunded.
const CONVERTED: Story = Story {
    name: "converted",
    suits: |gateway| gateway == Gateway::Stripe,
    script: |order| Script {
        is_registered: true,
        steps: vec![
            step()
                .send_to_new([in_dollars(order, Sibling, 600).converted_from(50000)])
                .says(&["order.paid"]),
            step()
                .send_to_be_refused(in_dollars(order, Refund, 60))
                .says(&["refund.succeeded"]),
        ],
        end: End::status("partially_refunded").refunded(5000),
    },
};

/// The renewal's refund does not change the order.
const SUBSCRIPTION: Story = Story {
    name: "subscription",
    suits: is_razorpay_or_stripe,
    script: |order| Script {
        is_registered: true,
        steps: vec![
            step()
                .send_to_new(order.event(Captured).attempt(1).invoice(1))
                .says(&["order.paid"]),
            step()
                .send_to_new(order.event(Captured).attempt(2).invoice(2))
                .says(&["order.renewed"]),
            step()
                .send_to_be_refused(order.event(Refund).attempt(2))
                .says(&["refund.succeeded"]),
        ],
        end: End::status("paid"),
    },
};
