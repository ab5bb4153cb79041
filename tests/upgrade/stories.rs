//! The kinds of order that the release knows. To add one, write its story and list it in `ALL`: it is
//! then played through every gateway that it suits, in every phase.

use shiponce_tests::gateway::{Event, Gateway, Kind::*};

use crate::story::{End, Script, Story, Subject, step};

pub const ALL: &[Story] = &[
    PAID,
    REFUNDED_IN_TWO,
    PAID_AT_THE_SECOND_TRY,
    AUTHORISED_FIRST,
    REFUNDS_RACE,
    REFUND_FAILS,
    DISPUTED,
    ALL_AT_ONCE,
    PAID_TWICE,
    REGISTERED_LATE,
    REGISTERED_MEANWHILE,
    LINKED_LATE,
    AMENDED,
    CANCELLED,
    MARKED_PAID,
    IMPORTED,
    IMPORTED_WITH_HISTORY,
    IMPORTED_WITH_UNTOLD_HISTORY,
    NOTES,
];

pub const REGISTER: &str = "register_order($order, 50000, 'INR')";

fn import(order: &Subject, refunded_minor: i64) -> String {
    let payment = order.event(Captured).payment;
    format!("import_order($order, 50000, 'INR', $gateway, '{payment}', now(), {refunded_minor})")
}

/// PayU's dispute names only an alias, so it is tied to no payment until the capture comes.
fn names_a_disputed_payment(gateway: Gateway) -> bool {
    gateway.has(DisputeOpened) && gateway != Gateway::Payu
}

pub const PAID: Story = Story {
    name: "paid",
    suits: |_| true,
    script: |order| Script {
        is_registered: true,
        steps: vec![step().send(order.event(Captured)).says(&["order.paid"])],
        end: End::status("paid"),
    },
};

pub const REFUNDED_IN_TWO: Story = Story {
    name: "refunded-in-two",
    suits: |gateway| gateway.has(Refund),
    script: |order| Script {
        is_registered: true,
        steps: vec![
            step().send(order.event(Captured)).says(&["order.paid"]),
            step()
                .send(order.refund("part", 1000))
                .says(&["refund.succeeded"]),
            step()
                .send(order.refund("rest", 49000))
                .says(&["refund.succeeded", "order.refunded"]),
        ],
        end: End::status("refunded").refunded(50000),
    },
};

const PAID_AT_THE_SECOND_TRY: Story = Story {
    name: "paid-at-the-second-try",
    suits: |_| true,
    script: |order| Script {
        is_registered: true,
        steps: vec![
            step()
                .send(order.event(Failed).attempt(1))
                .says(&["payment.failed"]),
            step().send_capture(order).says(&["order.paid"]),
            step().send(order.event(Failed).attempt(2)),
        ],
        end: End::status("paid"),
    },
};

const AUTHORISED_FIRST: Story = Story {
    name: "authorised-first",
    suits: |gateway| gateway.has(Authorized),
    script: |order| Script {
        is_registered: true,
        steps: vec![
            step()
                .send(order.event(Authorized))
                .says(&["order.authorized"]),
            step().send_capture(order).says(&["order.paid"]),
            step()
                .send(order.refund("a", 500))
                .send(order.refund("b", 700))
                .send(order.event(Failed))
                .says(&["refund.succeeded", "refund.succeeded"]),
        ],
        end: End::status("partially_refunded").refunded(1200),
    },
};

const REFUNDS_RACE: Story = Story {
    name: "refunds-race",
    suits: |gateway| gateway.has(Refund),
    script: |order| Script {
        is_registered: true,
        steps: vec![
            step().send_capture(order).says(&["order.paid"]),
            step()
                .send(order.refund("a", 10000))
                .send(order.refund("b", 15000))
                .send(order.refund("c", 25000))
                .send_if_any(order.event(Authorized))
                .says(&[
                    "refund.succeeded",
                    "refund.succeeded",
                    "refund.succeeded",
                    "order.refunded",
                ]),
        ],
        end: End::status("refunded").refunded(50000),
    },
};

const REFUND_FAILS: Story = Story {
    name: "refund-fails",
    suits: |gateway| gateway.has(RefundFailed),
    script: |order| Script {
        is_registered: true,
        steps: vec![
            step().send_capture(order).says(&["order.paid"]),
            step()
                .send(order.event(Refund).of(1000))
                .says(&["refund.succeeded"]),
            step()
                .send(order.event(RefundFailed).of(1000))
                .says(&["refund.failed"]),
        ],
        end: End::status("paid"),
    },
};

const DISPUTED: Story = Story {
    name: "disputed",
    suits: |gateway| gateway.has(DisputeWon),
    script: |order| Script {
        is_registered: true,
        steps: vec![
            step().send_capture(order).says(&["order.paid"]),
            step()
                .send(order.event(DisputeOpened))
                .send(order.event(DisputeWon))
                .says(&["dispute.opened", "dispute.closed"]),
        ],
        end: End::status("paid"),
    },
};

const ALL_AT_ONCE: Story = Story {
    name: "all-at-once",
    suits: |gateway| gateway.has(DisputeWon),
    script: |order| Script {
        is_registered: true,
        steps: vec![
            step()
                .send_capture(order)
                .send(order.refund("part", 1000))
                .send(order.event(DisputeOpened))
                .send(order.event(DisputeWon))
                .says_in_any_order(&[
                    "order.paid",
                    "refund.succeeded",
                    "dispute.opened",
                    "dispute.closed",
                ]),
        ],
        end: End::status("partially_refunded").refunded(1000),
    },
};

/// The second payment's refund counts in the total, and revokes nothing.
const PAID_TWICE: Story = Story {
    name: "paid-twice",
    suits: |gateway| gateway.has(Refund),
    script: |order| Script {
        is_registered: true,
        steps: vec![
            step().send_capture(order).says(&["order.paid"]),
            step()
                .send(order.event(Captured).attempt(2))
                .says(&["payment.needs_review"]),
            step()
                .send(order.event(Refund).attempt(2))
                .says(&["refund.succeeded"]),
        ],
        end: End::status("paid").paid(100000).refunded(50000),
    },
};

const REGISTERED_LATE: Story = Story {
    name: "registered-late",
    suits: |gateway| gateway.has(DisputeWon),
    script: |order| Script {
        is_registered: false,
        steps: vec![
            step()
                .send_capture(order)
                .send(order.refund("part", 1000))
                .send(order.event(DisputeOpened))
                .send(order.event(DisputeWon)),
            step().call(REGISTER).says_in_any_order(&[
                "order.paid",
                "refund.succeeded",
                "dispute.opened",
                "dispute.closed",
            ]),
        ],
        end: End::status("partially_refunded").refunded(1000),
    },
};

const REGISTERED_MEANWHILE: Story = Story {
    name: "registered-meanwhile",
    suits: |_| true,
    script: |order| Script {
        is_registered: false,
        steps: vec![
            step()
                .send_capture(order)
                .call(REGISTER)
                .says(&["order.paid"]),
        ],
        end: End::status("paid"),
    },
};

/// The event names no registered order, so only the link can match it.
const LINKED_LATE: Story = Story {
    name: "linked-late",
    suits: |gateway| gateway == Gateway::Stripe,
    script: |order| Script {
        is_registered: true,
        steps: vec![
            step().send(Event {
                reference: "unknown".to_owned(),
                ..order.event(Captured)
            }),
            step()
                .call(&format!(
                    "link_order($order, $gateway, '{}')",
                    order.event(Captured).payment
                ))
                .says(&["order.paid"]),
        ],
        end: End::status("paid"),
    },
};

const AMENDED: Story = Story {
    name: "amended",
    suits: |_| true,
    script: |order| Script {
        is_registered: true,
        steps: vec![
            step().call("amend_order($order, 42000)"),
            step()
                .send(order.event(Captured).of(42000))
                .send_if_any(order.event(Sibling).of(42000))
                .says(&["order.paid"]),
        ],
        end: End {
            amount_minor: 42000,
            ..End::status("paid").paid(42000)
        },
    },
};

const CANCELLED: Story = Story {
    name: "cancelled",
    suits: |_| true,
    script: |order| Script {
        is_registered: true,
        steps: vec![
            step().call("cancel_order($order)"),
            step().send_capture(order).says(&["payment.needs_review"]),
        ],
        end: End::status("cancelled"),
    },
};

const MARKED_PAID: Story = Story {
    name: "marked-paid",
    suits: |_| true,
    script: |order| Script {
        is_registered: true,
        steps: vec![
            step()
                .call("mark_paid($order, 'cash')")
                .says(&["order.paid"]),
            step().send(order.event(Failed)),
        ],
        end: End::status("paid").paid(0),
    },
};

const IMPORTED: Story = Story {
    name: "imported",
    suits: |gateway| gateway.has(Refund),
    script: |order| Script {
        is_registered: false,
        steps: vec![
            step().call(&import(order, 0)),
            step().send_capture(order),
            step()
                .send(order.event(Refund))
                .says(&["refund.succeeded", "order.refunded"]),
        ],
        end: End::status("refunded").refunded(50000),
    },
};

/// A refund and a dispute that came before the import are history, and no version announces them.
const IMPORTED_WITH_HISTORY: Story = Story {
    name: "imported-with-history",
    suits: names_a_disputed_payment,
    script: |order| imported_after_a_refund(order, 1000),
};

/// The same, where the shop's total leaves the refund out. It counts, and is still not announced.
const IMPORTED_WITH_UNTOLD_HISTORY: Story = Story {
    name: "imported-with-untold-history",
    suits: names_a_disputed_payment,
    script: |order| imported_after_a_refund(order, 0),
};

/// The refund is of 1000, and the import says that `told_minor` has been refunded.
fn imported_after_a_refund(order: &Subject, told_minor: i64) -> Script {
    Script {
        is_registered: false,
        steps: vec![
            step()
                .send_in_shadow(order.refund("early", 1000))
                .send_in_shadow(order.event(DisputeOpened)),
            step().call(&import(order, told_minor)),
            step().send_capture(order),
            step()
                .send(order.refund("later", 2000))
                .says(&["refund.succeeded"]),
        ],
        end: End::status("partially_refunded").refunded(3000),
    }
}

/// The shop's own messages, with the reference as their ordering key.
const NOTES: Story = Story {
    name: "notes",
    suits: |gateway| gateway == Gateway::Standard,
    script: |_| Script {
        is_registered: true,
        steps: vec![
            step()
                .call("enqueue('note', $order || '-1', '{}', $order)")
                .call("enqueue('note', $order || '-2', '{}', $order)")
                .says(&["note", "note"]),
            step()
                .call("enqueue('note', $order || '-2', '{}', $order)")
                .call("enqueue('note', $order || '-3', '{}', $order)")
                .says(&["note"]),
        ],
        end: End::status("payment_pending"),
    },
};
