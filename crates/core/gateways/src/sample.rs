//! The description of a test webhook.
//!
//! Each gateway's `sample` module turns it into a body. The ids in that body are digests of the
//! description, so separate runs of `send` agree on them with nothing stored.

use sha2::{Digest, Sha256};
use shiponce_domain::{Money, Reference, Time};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// Stands for the amount in a body, until [`Sample::with_major_amounts`] writes it. A JSON value
/// would hold it as a float, and lose the last zero of `159.20`.
pub(crate) const MAJOR_AMOUNT: &str = "@amount";
const ID_HEX_DIGITS: usize = 14;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray
)]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum SampleKind {
    Pending,
    Authorized,
    Captured,
    /// The same capture, as a gateway's second event about it.
    OrderPaid,
    Failed,
    Expired,
    Refund,
    RefundPending,
    RefundFailed,
    DisputeOpened,
    /// Won.
    DisputeClosed,
    DisputeLost,
    /// A later invoice of the order's subscription, with a payment of its own.
    Renewal,
}

/// Every id follows from the reference and the attempt, so a refund finds the capture sent before.
#[derive(Clone, Debug)]
pub struct Sample {
    pub kind: SampleKind,
    pub reference: Reference,
    pub amount: Money,
    /// Tells apart several payments for one order.
    pub attempt: u32,
    /// Tells apart several refunds or disputes of one payment, or several renewals.
    pub number: u32,
    pub time: Time,
}

impl Sample {
    fn id(&self, scope: &str) -> String {
        let mut id = hex::encode(Sha256::digest(format!("{}|{scope}", self.reference)));
        id.truncate(ID_HEX_DIGITS);
        id
    }

    pub(crate) fn order_id(&self) -> String {
        if self.kind == SampleKind::Renewal {
            return self.invoice_id();
        }
        self.id("order")
    }

    pub(crate) fn payment_id(&self) -> String {
        if self.kind == SampleKind::Renewal {
            return self.invoice_id();
        }
        self.id(&self.attempt.to_string())
    }

    pub(crate) fn subscription_id(&self) -> String {
        self.id("subscription")
    }

    pub(crate) fn invoice_id(&self) -> String {
        self.id(&format!("invoice|{}", self.number))
    }

    /// The id of the refund or dispute.
    pub(crate) fn case_id(&self) -> String {
        self.id(&format!("{}|{}", self.attempt, self.number))
    }

    pub(crate) fn event_id(&self) -> String {
        let scope = format!(
            "{}|{}|{}|{}",
            self.attempt, self.number, self.kind, self.time
        );
        format!("evt_{}", self.id(&scope))
    }

    /// Serialises `body`. A field whose name ends in `amount` and whose value is [`MAJOR_AMOUNT`]
    /// gets a JSON number in major units.
    pub(crate) fn with_major_amounts(&self, body: &serde_json::Value) -> Vec<u8> {
        let placeholder = format!(r#"amount":"{MAJOR_AMOUNT}""#);
        let number = format!(r#"amount":{}"#, self.amount.major());
        body.to_string().replace(&placeholder, &number).into_bytes()
    }
}
