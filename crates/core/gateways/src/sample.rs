//! The description of a test webhook.
//!
//! Each gateway's `sample` module turns it into a body. The ids in that body are digests of the
//! description, so separate runs of `send` agree on them with nothing stored.

use chrono::{NaiveTime, TimeDelta};
use sha2::{Digest, Sha256};
use shiponce_domain::{GatewayRef, Money, Period, Reference, SubscriptionState, Terms, Time};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// Stands for the amount in a body, until [`Sample::with_major_amounts`] writes it. A JSON value
/// would hold it as a float, and lose the last zero of `159.20`.
pub(crate) const MAJOR_AMOUNT: &str = "@amount";
const ID_HEX_DIGITS: usize = 14;
const PERIOD: TimeDelta = TimeDelta::days(30);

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
    /// An invoice of the order's subscription, with a payment of its own. Number 0 is the first.
    Renewal,
    /// An invoice for a change of plan in the middle of a period.
    Proration,
    /// The subscription has changed.
    Subscription,
}

/// Every id follows from the reference and the attempt, so a refund finds the capture sent before.
#[derive(Clone, Debug)]
pub struct Sample {
    pub kind: SampleKind,
    pub reference: Reference,
    pub amount: Money,
    /// Tells apart several payments for one order.
    pub attempt: u32,
    /// Tells apart several refunds or disputes of one payment, or a subscription's periods.
    pub number: u32,
    /// A refund or a dispute is of the payment of this period's invoice.
    pub of_period: Option<u32>,
    /// How the subscription stands.
    pub terms: Terms,
    pub time: Time,
}

impl Sample {
    /// The first payment of an order, whose subscription is active.
    pub fn new(kind: SampleKind, reference: Reference, amount: Money, time: Time) -> Self {
        Self {
            kind,
            reference,
            amount,
            attempt: 1,
            number: 1,
            of_period: None,
            terms: Terms {
                state: SubscriptionState::Active,
                plan: Some(GatewayRef::fitting("basic")),
                quantity: Some(1),
                cancel_at_period_end: false,
            },
            time,
        }
    }

    pub(crate) fn is_invoice(&self) -> bool {
        matches!(self.kind, SampleKind::Renewal | SampleKind::Proration)
    }

    /// Period 0 began at midnight.
    pub(crate) fn period(&self) -> Period {
        let midnight = self.time.date_naive().and_time(NaiveTime::MIN).and_utc();
        let start = midnight + PERIOD * i32::from(u16::try_from(self.number).unwrap_or(u16::MAX));
        Period {
            start,
            end: start + PERIOD,
        }
    }

    fn id(&self, scope: &str) -> String {
        let mut id = hex::encode(Sha256::digest(format!("{}|{scope}", self.reference)));
        id.truncate(ID_HEX_DIGITS);
        id
    }

    pub(crate) fn order_id(&self) -> String {
        if self.is_invoice() || self.of_period.is_some() {
            return self.invoice_id();
        }
        self.id("order")
    }

    pub(crate) fn payment_id(&self) -> String {
        if self.is_invoice() || self.of_period.is_some() {
            return self.invoice_id();
        }
        self.id(&self.attempt.to_string())
    }

    pub(crate) fn subscription_id(&self) -> String {
        self.id("subscription")
    }

    pub(crate) fn invoice_id(&self) -> String {
        let name = if self.kind == SampleKind::Proration {
            "proration"
        } else {
            "invoice"
        };
        self.id(&format!("{name}|{}", self.of_period.unwrap_or(self.number)))
    }

    /// The id of the refund or dispute.
    pub(crate) fn case_id(&self) -> String {
        match self.of_period {
            Some(period) => self.id(&format!("period|{period}|{}", self.number)),
            None => self.id(&format!("{}|{}", self.attempt, self.number)),
        }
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
