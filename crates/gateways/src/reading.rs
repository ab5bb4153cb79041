//! What an authentic webhook says, in the same terms for every gateway.
//!
//! Every body has a [`Reading`] with an id and a type, so that it can be stored. Its meaning is
//! a fact about a payment, a reason to leave it alone, or the field that could not be read.

use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use shiponce_domain::{Class, EventId, EventType, GatewayEventType, PaymentEvent, PaymentId, Time};

use crate::Unreadable;

const MAX_QUOTED_BYTES: usize = 128;

#[derive(Debug)]
pub struct Reading {
    pub event_id: EventId,
    pub event_type: GatewayEventType,
    pub gateway_time: Option<Time>,
    pub meaning: Result<Meaning, Unreadable>,
    pub relayed: Option<Relayed>,
}

impl Reading {
    pub fn payment_event(&self) -> Option<&PaymentEvent> {
        match &self.meaning {
            Ok(Meaning::Payment(event)) => Some(event),
            Ok(Meaning::Ignored { .. } | Meaning::Foreign { .. }) | Err(_) => None,
        }
    }

    pub fn class(&self) -> Class {
        self.payment_event()
            .map_or(Class::Other, |event| event.fact.class())
    }
}

/// An event that matches `relay_events`.
#[derive(Debug)]
pub struct Relayed {
    pub event_type: EventType,
    pub payload: Box<RawValue>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Meaning {
    Payment(Box<PaymentEvent>),
    /// `payment_id` keeps the event from an old handler that does not own that payment.
    Ignored {
        reason: String,
        payment_id: Option<PaymentId>,
    },
    /// From another account, or test traffic at a live endpoint. Never relayed.
    Foreign {
        reason: String,
    },
}

impl Meaning {
    pub(crate) fn ignored(reason: impl Into<String>, payment_id: Option<PaymentId>) -> Self {
        Self::Ignored {
            reason: reason.into(),
            payment_id,
        }
    }

    pub(crate) fn unhandled_type(payment_id: Option<PaymentId>) -> Self {
        Self::ignored("this type of event changes no order", payment_id)
    }

    pub(crate) fn unknown_status(status: &str, payment_id: Option<PaymentId>) -> Self {
        Self::ignored(format!("unknown status {:?}", quotable(status)), payment_id)
    }
}

impl From<PaymentEvent> for Meaning {
    fn from(event: PaymentEvent) -> Self {
        Self::Payment(Box::new(event))
    }
}

/// A reason is stored, so it quotes a text that is short and has no NUL, and else its digest.
fn quotable(text: &str) -> String {
    if (1..=MAX_QUOTED_BYTES).contains(&text.len()) && !text.contains('\0') {
        text.to_owned()
    } else {
        hex::encode(Sha256::digest(text))
    }
}
