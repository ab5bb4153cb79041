//! What a gateway's read API has said of one payment.
//!
//! The evidence is a JSON object that holds the gateway's own objects as they came: the payment, and
//! whatever was fetched with it, such as its order and its refunds. An adapter reads each as it
//! would a webhook. The results are joined into one event, so that a capture is never judged
//! without the refunds that were fetched with it.

use shiponce_domain::{Class, EventId, Fact, GatewayEventType, PaymentEvent, Time};

use crate::{Meaning, Reading, Unreadable};

/// What an adapter makes of the evidence.
#[derive(Default)]
pub(crate) struct Parts {
    /// When the buyer paid, where the evidence says.
    pub made_at: Option<Time>,
    /// The first that is about a payment gives the payment's id.
    pub meanings: Vec<Result<Meaning, Unreadable>>,
}

impl Parts {
    /// The reading's `gateway_time` is when the payment was made.
    pub fn into_reading(self, evidence: &[u8]) -> Reading {
        Reading {
            event_id: EventId::fitting(&format!("api:{}", EventId::digest(evidence))),
            event_type: GatewayEventType::fitting("fetched"),
            gateway_time: self.made_at,
            meaning: join(self.meanings),
            relayed: None,
        }
    }
}

/// One part that cannot be read spoils the whole: it may be the refund that stops a shipment.
fn join(meanings: Vec<Result<Meaning, Unreadable>>) -> Result<Meaning, Unreadable> {
    let mut whole: Option<PaymentEvent> = None;
    let mut other = Meaning::ignored("it says nothing of a payment", None);
    for meaning in meanings {
        match (meaning?, &mut whole) {
            (Meaning::Payment(part), None) => whole = Some(*part),
            (Meaning::Payment(part), Some(whole)) => add(whole, *part),
            (unused @ (Meaning::Ignored { .. } | Meaning::Foreign { .. }), _) => other = unused,
        }
    }
    let Some(mut whole) = whole else {
        return Ok(other);
    };
    whole.facts.sort_by_key(sort_key);
    Ok(whole.into())
}

fn add(whole: &mut PaymentEvent, part: PaymentEvent) {
    add_new(&mut whole.facts, part.facts);
    add_new(&mut whole.links, part.links);
    add_new(&mut whole.claims, part.claims);
    whole.alias = whole.alias.take().or(part.alias);
}

fn add_new<T: PartialEq>(known: &mut Vec<T>, more: Vec<T>) {
    for item in more {
        if !known.contains(&item) {
            known.push(item);
        }
    }
}

/// Sorts facts by these fields in turn, false first. An event is about its first fact, and is for
/// its first invoice.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SortKey {
    is_no_capture: bool,
    is_refund_or_dispute: bool,
    says_little: bool,
    is_bare_invoice: bool,
}

fn sort_key(fact: &Fact) -> SortKey {
    SortKey {
        is_no_capture: !matches!(fact, Fact::Captured(_)),
        is_refund_or_dispute: fact.class() != Class::Payment,
        says_little: matches!(fact, Fact::Pending | Fact::Price(_) | Fact::Invoice(_)),
        is_bare_invoice: matches!(fact, Fact::Invoice(invoice) if !invoice.is_described),
    }
}
