//! What a source says about a payment, in the same terms for every gateway.

use crate::{
    Class, DisputeId, DisputeStage, GatewayRef, MerchantRef, Minor, Money, PaymentId, Reference,
    RefundId, Time, words,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PaymentEvent {
    pub payment: PaymentLocator,
    /// All are recorded before the order is judged. The first is what the event is about.
    pub facts: Vec<Fact>,
    /// The gateway's own ids for the purchase, such as a Razorpay order or a Stripe session.
    pub links: Vec<GatewayRef>,
    /// What may be the shop's reference, most trusted first.
    pub references: Vec<Reference>,
    /// A second id by which later events name this payment.
    pub alias: Option<GatewayRef>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PaymentLocator {
    Id(PaymentId),
    Alias(GatewayRef),
}

impl PaymentEvent {
    pub fn new(payment_id: PaymentId, fact: Fact) -> Self {
        let payment = PaymentLocator::Id(payment_id);
        Self {
            payment,
            facts: vec![fact],
            links: Vec::new(),
            references: Vec::new(),
            alias: None,
        }
    }

    pub fn payment_id(&self) -> Option<&PaymentId> {
        match &self.payment {
            PaymentLocator::Id(id) => Some(id),
            PaymentLocator::Alias(_) => None,
        }
    }

    /// The order that the event names, where nothing stored says otherwise.
    pub fn likeliest_reference(&self) -> Option<&Reference> {
        self.references.first()
    }

    /// Every id under which the shop may have linked this event to an order.
    pub fn gateway_refs(&self) -> Vec<GatewayRef> {
        let own = match &self.payment {
            PaymentLocator::Id(id) => id.to_gateway_ref(),
            PaymentLocator::Alias(alias) => alias.clone(),
        };
        std::iter::once(own)
            .chain(self.links.iter().cloned())
            .collect()
    }

    /// The same for every event that brings the same news of one payment.
    pub fn label(&self) -> String {
        let labels: Vec<String> = self.facts.iter().map(Fact::label).collect();
        labels.join(", ")
    }

    pub fn class(&self) -> Class {
        self.facts.first().map_or(Class::Other, Fact::class)
    }
}

/// `figure` is the amount to compare with the order's. A report may lack it under the `list` basis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fact {
    /// Begun, with no money moved yet.
    Pending,
    Authorized {
        figure: Option<Money>,
    },
    Captured {
        charged: Money,
        figure: Option<Money>,
    },
    /// One attempt failed. The same payment may still be captured.
    Failed,
    /// Released or expired.
    Cancelled,
    Refund(Refund),
    Dispute(Dispute),
}

impl Fact {
    /// A capture whose one amount is both what was charged and what to compare.
    pub fn captured(amount: Money) -> Self {
        Self::Captured {
            figure: Some(amount.clone()),
            charged: amount,
        }
    }

    /// The same for every report of this fact about one payment.
    pub fn label(&self) -> String {
        match self {
            Self::Pending => "pending".to_owned(),
            Self::Authorized { .. } => "authorized".to_owned(),
            Self::Captured { .. } => "captured".to_owned(),
            Self::Failed => "failed".to_owned(),
            Self::Cancelled => "cancelled".to_owned(),
            Self::Refund(refund) => format!("refund {} {}", refund.refund_id, refund.status),
            Self::Dispute(Dispute {
                dispute_id,
                stage,
                result,
                ..
            }) => {
                format!(
                    "dispute {dispute_id} {stage} {}",
                    result.map_or("open", DisputeResult::as_str)
                )
            }
        }
    }

    pub fn class(&self) -> Class {
        match self {
            Self::Pending
            | Self::Authorized { .. }
            | Self::Captured { .. }
            | Self::Failed
            | Self::Cancelled => Class::Payment,
            Self::Refund(_) => Class::Refund,
            Self::Dispute(_) => Class::Dispute,
        }
    }
}

words! {
    /// A refund only ever moves down this list, so arrival order does not matter.
    RefundStatus {
        Pending = "pending",
        Succeeded = "succeeded",
        Failed = "failed",
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refund {
    pub refund_id: RefundId,
    pub status: RefundStatus,
    pub amount_minor: Minor,
    /// The shop's own name for the refund.
    pub merchant_ref: Option<MerchantRef>,
    /// When the gateway says that it was made.
    pub gateway_time: Option<Time>,
}

words! {
    /// Where reports differ, the one further down stands.
    DisputeResult {
        Closed = "closed",
        Won = "won",
        Lost = "lost",
    }
}

/// One stage of a dispute. A case that reopens, say for arbitration, is a new stage.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dispute {
    pub dispute_id: DisputeId,
    pub stage: DisputeStage,
    pub amount_minor: Option<Minor>,
    /// Absent while it is open.
    pub result: Option<DisputeResult>,
}
