//! The simulated gateways.

mod bodies;
mod certificate;
mod shapes;
mod signing;

use std::sync::atomic::{AtomicU64, Ordering};

pub use certificate::certificate_file;
pub use shapes::period_end;
pub use signing::{Request, SECRET, TOKEN};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gateway {
    Razorpay,
    Stripe,
    Payu,
    Cashfree,
    Vyapar,
    Standard,
    Paypal,
    Phonepe,
    Paystack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Pending,
    Authorized,
    Captured,
    /// The gateway's second event about a capture.
    Sibling,
    Failed,
    Released,
    Refund,
    RefundPending,
    RefundFailed,
    DisputeOpened,
    DisputeWon,
    DisputeLost,
}

/// One event, before it is written in its gateway's format.
#[derive(Clone, Debug)]
pub struct Event {
    pub gateway: Gateway,
    pub kind: Kind,
    pub id: String,
    pub reference: String,
    pub payment: String,
    /// The refund or dispute.
    pub case: String,
    pub minor: i64,
    pub currency: &'static str,
    /// Written in place of the amount.
    pub amount_text: Option<String>,
    /// What the buyer typed, which goes in every personal field.
    pub buyer: String,
}

/// An event's bytes, not yet signed.
#[derive(Clone, Debug)]
pub struct Webhook {
    pub gateway: Gateway,
    pub event_id: String,
    pub body: Vec<u8>,
    /// `tenant/name`
    pub endpoint: String,
}

impl Gateway {
    pub const ALL: [Self; 9] = [
        Self::Razorpay,
        Self::Stripe,
        Self::Payu,
        Self::Cashfree,
        Self::Vyapar,
        Self::Standard,
        Self::Paypal,
        Self::Phonepe,
        Self::Paystack,
    ];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Its `[[endpoint]]` table, with `more` settings.
    pub fn endpoint(self, more: &str) -> String {
        let own = match self {
            Self::Payu => {
                format!("merchant_key = 'shop'\nurl_token = '{TOKEN}'\nreference_key = 'udf1'")
            }
            Self::Paypal => format!("certificate = 'file:{}'", certificate_file().display()),
            Self::Phonepe => "reference_key = 'udf1'".to_owned(),
            _ => String::new(),
        };
        let user = if self == Self::Phonepe { "shop:" } else { "" };
        format!(
            "[[endpoint]]\ngateway = '{}'\nsecrets = ['{user}{SECRET}']\n{own}\n{more}\n",
            self.name()
        )
    }

    /// Those that send every one of these kinds of event.
    pub fn having(kinds: &[Kind]) -> Vec<Self> {
        Self::ALL
            .into_iter()
            .filter(|gateway| kinds.iter().all(|kind| gateway.has(*kind)))
            .collect()
    }

    pub fn has(self, kind: Kind) -> bool {
        bodies::of(&self.event(kind, "")).is_some()
    }

    /// About the first payment of an order for 50000 paise.
    pub fn event(self, kind: Kind, reference: &str) -> Event {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        let stem: String = reference
            .chars()
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
            .collect();
        Event {
            gateway: self,
            kind,
            id: format!("evt_{}", SERIAL.fetch_add(1, Ordering::Relaxed)),
            reference: reference.to_owned(),
            payment: format!("pi_{stem}"),
            case: format!("case_{stem}"),
            minor: 50000,
            currency: "INR",
            amount_text: None,
            buyer: "Buyer".to_owned(),
        }
    }

    pub fn webhook(self, kind: Kind, reference: &str) -> Webhook {
        self.event(kind, reference).webhook()
    }

    pub fn raw(self, event_id: &str, body: impl Into<Vec<u8>>) -> Webhook {
        Webhook {
            gateway: self,
            event_id: event_id.to_owned(),
            body: body.into(),
            endpoint: format!("default/{}", self.name()),
        }
    }
}

impl Event {
    pub fn of(self, minor: i64) -> Self {
        Self { minor, ..self }
    }

    /// Another payment of the same order.
    pub fn attempt(self, number: u32) -> Self {
        Self {
            payment: format!("{}_{number}", self.payment),
            case: format!("{}_{number}", self.case),
            ..self
        }
    }

    /// Another refund of the same payment.
    pub fn case(self, name: &str) -> Self {
        Self {
            case: format!("{}_{name}", self.case),
            ..self
        }
    }

    pub fn webhook(&self) -> Webhook {
        self.gateway.raw(
            &self.id,
            bodies::of(self).unwrap_or_else(|| panic!("no such event: {self:?}")),
        )
    }
}

impl Webhook {
    pub fn at(self, endpoint: &str) -> Self {
        Self {
            endpoint: endpoint.to_owned(),
            ..self
        }
    }

    /// Replaces text that must be there.
    pub fn with(self, old: &str, new: &str) -> Self {
        let body = String::from_utf8(self.body).unwrap();
        assert!(body.contains(old), "{old} is not in {body}");
        Self {
            body: body.replace(old, new).into(),
            ..self
        }
    }
}
