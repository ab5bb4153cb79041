//! What a source says about a payment, in the same terms for every gateway.
//!
//! An event names one payment, and brings facts about it and hints at its order. Facts are only
//! ever added together, so each must be true whatever else is or is not known. An event about a
//! subscription alone names that in the payment's place.

use serde::{Deserialize, Serialize};

use crate::{
    Claim, Class, Dispute, GatewayRef, Invoice, Money, PaymentId, Reference, Refund, RefundTotal,
    SubscriptionReport,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PaymentEvent {
    pub payment: PaymentLocator,
    /// All are recorded before the order is judged. The first is what the event is about.
    pub facts: Vec<Fact>,
    /// The gateway's own ids for the purchase, such as a Razorpay order or a Stripe session. Any
    /// of them may be linked to an order, and a match links the rest.
    pub links: Vec<GatewayRef>,
    /// What may be the shop's reference. Among those of one rank, the first is tried first.
    pub claims: Vec<Claim>,
    /// A second id by which later events name this payment.
    pub alias: Option<GatewayRef>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PaymentLocator {
    Id(PaymentId),
    Alias(GatewayRef),
    /// The event is about this subscription, and no payment.
    Subscription(GatewayRef),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fact {
    /// Begun, with no money moved yet.
    Pending,
    Authorized {
        held: Money,
        /// The amount to compare with the order's. A report may lack it under the `list` basis.
        figure: Option<Money>,
    },
    Captured(Capture),
    /// One attempt failed. The same payment may still be captured.
    Failed {
        attempt: Option<GatewayRef>,
    },
    /// Released or expired, with nothing captured.
    Cancelled,
    Refund(Refund),
    RefundTotal(RefundTotal),
    Dispute(Dispute),
    /// What a charge would pay for, said before or apart from the capture.
    Price(Price),
    /// The payment is for this invoice.
    Invoice(Invoice),
    /// The shop says that this much was captured.
    Vouched(Money),
    /// It looks like the token payment that authorises a mandate, which the gateway gives back.
    Mandate,
    Subscription(Box<SubscriptionReport>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capture {
    /// What the buyer really paid, against which refunds are measured.
    pub charged: Money,
    /// This report has only the price, which stands for `charged` until another has the real figure.
    pub is_charge_assumed: bool,
    /// The amounts that this capture pays for. It covers an order for any one of them.
    pub figures: Vec<Money>,
    /// The list price is what counts here, and this report does not have it.
    pub awaits_price: bool,
    /// What had been held, where the report says so. It may be more than was captured.
    pub held: Option<Money>,
    /// Which try it was, at a gateway where several share the payment's id.
    pub attempt: Option<GatewayRef>,
    /// The gateway's orders or links that it pays towards, at a gateway that takes those in parts.
    pub purchases: Vec<GatewayRef>,
    /// With this capture the gateway calls those purchases paid.
    pub closing: Option<Closing>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Closing {
    /// The price of the whole purchase.
    pub price: Money,
    /// Other captures made up the rest of the price. Otherwise any difference is an offer or a fee.
    pub is_in_parts: bool,
}

/// A capture of exactly `charge` pays for `price`: its list price, or its worth in the shop's currency.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Price {
    pub charge: Money,
    pub price: Money,
}

impl PaymentEvent {
    pub fn new(payment_id: PaymentId, fact: Fact) -> Self {
        Self {
            payment: PaymentLocator::Id(payment_id),
            facts: vec![fact],
            links: Vec::new(),
            claims: Vec::new(),
            alias: None,
        }
    }

    pub fn of_subscription(report: SubscriptionReport, claims: Vec<Claim>) -> Self {
        Self {
            payment: PaymentLocator::Subscription(report.id.clone()),
            facts: vec![Fact::Subscription(Box::new(report))],
            links: Vec::new(),
            claims,
            alias: None,
        }
    }

    /// The id under which its receipt is listed: its payment's, or else its subscription's.
    pub fn subject_id(&self) -> Option<PaymentId> {
        match &self.payment {
            PaymentLocator::Id(id) => Some(id.clone()),
            PaymentLocator::Subscription(id) => Some(PaymentId::fitting(id.as_str())),
            PaymentLocator::Alias(_) => None,
        }
    }

    pub fn payment_id(&self) -> Option<&PaymentId> {
        match &self.payment {
            PaymentLocator::Id(id) => Some(id),
            PaymentLocator::Alias(_) | PaymentLocator::Subscription(_) => None,
        }
    }

    /// The order that the event names, where nothing stored says otherwise.
    pub fn likeliest_reference(&self) -> Option<&Reference> {
        Claim::best(&self.claims).map(|claim| &claim.reference)
    }

    pub fn capture(&self) -> Option<&Capture> {
        self.facts.iter().find_map(|fact| match fact {
            Fact::Captured(capture) => Some(capture),
            _ => None,
        })
    }

    pub fn invoice(&self) -> Option<&Invoice> {
        self.facts.iter().find_map(|fact| match fact {
            Fact::Invoice(invoice) => Some(invoice),
            _ => None,
        })
    }

    /// The purchases that the gateway calls paid with this event.
    pub fn closed_purchases(&self) -> impl Iterator<Item = &GatewayRef> {
        self.facts.iter().flat_map(|fact| match fact {
            Fact::Captured(capture) if capture.closing.is_some() => capture.purchases.as_slice(),
            _ => &[],
        })
    }

    pub fn subscription(&self) -> Option<&GatewayRef> {
        match self.subscription_reports().next() {
            Some(report) => Some(&report.id),
            None => self.invoice()?.subscription.as_ref(),
        }
    }

    pub fn subscription_reports(&self) -> impl Iterator<Item = &SubscriptionReport> {
        self.facts.iter().filter_map(|fact| match fact {
            Fact::Subscription(report) => Some(&**report),
            _ => None,
        })
    }

    pub fn refunds(&self) -> impl Iterator<Item = &Refund> {
        self.facts.iter().filter_map(|fact| match fact {
            Fact::Refund(refund) => Some(refund),
            _ => None,
        })
    }

    /// The ids of this one purchase: the payment's own first, then the links and the invoice's.
    pub fn purchase_refs(&self) -> Vec<GatewayRef> {
        let own = match &self.payment {
            PaymentLocator::Id(id) => id.to_gateway_ref(),
            PaymentLocator::Alias(id) | PaymentLocator::Subscription(id) => id.clone(),
        };
        let mut refs = vec![own];
        refs.extend(self.links.iter().cloned());
        refs.extend(self.invoice().map(|invoice| invoice.id.clone()));
        refs
    }

    /// Every id under which the event may be linked to an order.
    pub fn gateway_refs(&self) -> Vec<GatewayRef> {
        let mut refs = self.purchase_refs();
        refs.extend(self.alias.clone());
        refs.extend(self.subscription().cloned());
        refs
    }

    /// The same for every event that brings the same news of one payment.
    pub fn label(&self) -> String {
        self.facts.first().map(Fact::label).unwrap_or_default()
    }

    /// One for each fact that says anything of money.
    pub fn labels(&self) -> Vec<String> {
        let telling = self
            .facts
            .iter()
            .filter(|fact| !matches!(fact, Fact::Price(_) | Fact::Invoice(_) | Fact::Mandate));
        let mut labels: Vec<String> = telling.map(Fact::label).collect();
        labels.dedup();
        labels
    }

    pub fn class(&self) -> Class {
        self.facts.first().map_or(Class::Other, Fact::class)
    }
}

impl Capture {
    /// A capture whose one amount is both what was charged and what it pays for.
    pub fn of(amount: Money) -> Self {
        Self {
            figures: vec![amount.clone()],
            charged: amount,
            is_charge_assumed: false,
            awaits_price: false,
            held: None,
            attempt: None,
            purchases: Vec::new(),
            closing: None,
        }
    }
}

impl Fact {
    pub const FAILED: Self = Self::Failed { attempt: None };

    pub fn captured(amount: Money) -> Self {
        Self::Captured(Capture::of(amount))
    }

    /// A hold whose one amount is also what to compare with the order's.
    pub fn authorized(held: Money) -> Self {
        Self::Authorized {
            figure: Some(held.clone()),
            held,
        }
    }

    fn label(&self) -> String {
        match self {
            Self::Pending | Self::Price(_) | Self::Invoice(_) | Self::Mandate => {
                "pending".to_owned()
            }
            Self::Subscription(report) => format!("subscription {}", report.change.terms.state),
            Self::Authorized { .. } => "authorized".to_owned(),
            Self::Captured(_) => "captured".to_owned(),
            Self::Vouched(_) => "vouched".to_owned(),
            Self::Failed { .. } => "failed".to_owned(),
            Self::Cancelled => "cancelled".to_owned(),
            Self::Refund(refund) => format!("refund {} {}", refund.refund_id, refund.status),
            Self::RefundTotal(total) => format!("refunds of {}", total.amount),
            Self::Dispute(dispute) => {
                let result = dispute.result.map_or("open", <&str>::from);
                format!("dispute {} {} {result}", dispute.dispute_id, dispute.stage)
            }
        }
    }

    pub fn class(&self) -> Class {
        match self {
            Self::Pending
            | Self::Authorized { .. }
            | Self::Captured(_)
            | Self::Failed { .. }
            | Self::Cancelled
            | Self::Price(_)
            | Self::Invoice(_)
            | Self::Mandate
            | Self::Subscription(_)
            | Self::Vouched(_) => Class::Payment,
            Self::Refund(_) | Self::RefundTotal(_) => Class::Refund,
            Self::Dispute(_) => Class::Dispute,
        }
    }
}
