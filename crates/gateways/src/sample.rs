//! The description of a test webhook.

use shiponce_domain::{Key, Money, Time, words};

words! {
    SampleKind {
        Pending = "pending",
        Authorized = "authorized",
        Captured = "captured",
        /// The same capture, as a gateway's second event about it.
        OrderPaid = "order-paid",
        Failed = "failed",
        Expired = "expired",
        Refund = "refund",
        RefundFailed = "refund-failed",
        DisputeOpened = "dispute-opened",
        DisputeClosed = "dispute-closed",
    }
}

/// Every id follows from the reference and the attempt, so a refund finds the capture sent before.
#[derive(Clone, Debug)]
pub struct Sample {
    pub kind: SampleKind,
    pub reference: Key,
    pub amount: Money,
    /// Tells apart several payments for one order.
    pub attempt: u32,
    /// Tells apart several refunds or disputes of one payment.
    pub number: u32,
    pub time: Time,
}

impl Sample {
    fn id(&self, scope: std::fmt::Arguments) -> String {
        Key::digest(format!("{}|{scope}", self.reference).as_bytes()).as_str()[..14].to_owned()
    }

    pub(crate) fn order_id(&self) -> String {
        self.id(format_args!("order"))
    }

    pub(crate) fn payment_id(&self) -> String {
        self.id(format_args!("{}", self.attempt))
    }

    /// The id of the refund or dispute.
    pub(crate) fn case_id(&self) -> String {
        self.id(format_args!("{}|{}", self.attempt, self.number))
    }

    pub(crate) fn event_id(&self) -> String {
        format!(
            "evt_{}",
            self.id(format_args!(
                "{}|{}|{}|{}",
                self.attempt, self.number, self.kind, self.time
            ))
        )
    }

    /// Serialises `body`, writing the text `"@amount"` as a JSON number in major units.
    pub(crate) fn with_major_amounts(&self, body: &serde_json::Value) -> Vec<u8> {
        body.to_string()
            .replace(
                "amount\":\"@amount\"",
                &format!("amount\":{}", self.amount.major()),
            )
            .into_bytes()
    }
}
