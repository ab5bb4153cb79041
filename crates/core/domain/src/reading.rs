//! What an authentic report says, in the same terms for every gateway.
//!
//! Every body has a [`Reading`] with an id and a type, so that it can be stored. Its meaning is
//! a fact about a payment, a reason to leave it alone, or the field that could not be read.

use serde_json::value::RawValue;

use crate::{
    Class, EventId, EventType, GatewayEventType, PaymentEvent, PaymentId, Time, ids::fitting_key,
};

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

    pub fn foreign_event(&self) -> Option<&PaymentEvent> {
        match &self.meaning {
            Ok(Meaning::Foreign { event, .. }) => event.as_deref(),
            Ok(Meaning::Payment(_) | Meaning::Ignored { .. }) | Err(_) => None,
        }
    }

    /// The payment that it is about, whether or not it has a use for it.
    pub fn payment_id(&self) -> Option<&PaymentId> {
        match &self.meaning {
            Ok(Meaning::Payment(event)) => event.payment_id(),
            Ok(Meaning::Ignored { payment_id, .. }) => payment_id.as_ref(),
            Ok(Meaning::Foreign { .. }) => None,
            Err(unreadable) => unreadable.payment_id.as_ref(),
        }
    }

    pub fn class(&self) -> Class {
        self.payment_event()
            .map_or(Class::Other, PaymentEvent::class)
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
    /// It is not about money. `payment_id` keeps the event from an old handler that does not own that payment.
    Ignored {
        reason: String,
        payment_id: Option<PaymentId>,
    },
    /// From another account or mode. It is never applied or relayed. If it names one of the shop's
    /// orders, it is an error.
    Foreign {
        reason: String,
        /// What it would say at its own endpoint, if it is about a payment.
        event: Option<Box<PaymentEvent>>,
    },
}

impl Meaning {
    pub fn ignored(reason: impl Into<String>, payment_id: Option<PaymentId>) -> Self {
        Self::Ignored {
            reason: reason.into(),
            payment_id,
        }
    }

    /// `own` is what the event would mean at an endpoint of its own. If that cannot be read, its ids may still name
    /// an order, and `ids` is an event that has only those.
    pub fn foreign(
        reason: String,
        own: Result<Self, Unreadable>,
        ids: impl FnOnce() -> Option<PaymentEvent>,
    ) -> Self {
        let event = match own {
            Ok(Self::Payment(event)) => Some(event),
            Ok(Self::Ignored { .. } | Self::Foreign { .. }) => None,
            Err(_) => ids().map(Box::new),
        };
        Self::Foreign { reason, event }
    }

    /// As [`Self::foreign`], for an event that is not of the endpoint's mode.
    pub fn of_other_mode(
        endpoint_is_live: bool,
        own: Result<Self, Unreadable>,
        ids: impl FnOnce() -> Option<PaymentEvent>,
    ) -> Self {
        let reason = if endpoint_is_live {
            "it is of test mode, and the endpoint is live"
        } else {
            "it is live, and the endpoint is for test mode"
        };
        Self::foreign(reason.to_owned(), own, ids)
    }

    /// For a type that is known to move no money of an order's.
    pub fn unhandled_type(payment_id: Option<PaymentId>) -> Self {
        Self::ignored("this type of event changes no order", payment_id)
    }
}

impl From<PaymentEvent> for Meaning {
    fn from(event: PaymentEvent) -> Self {
        Self::Payment(Box::new(event))
    }
}

/// Why an authentic body could not be understood. It names the field, and quotes nothing but a status
/// or a type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Unreadable {
    cause: String,
    /// Where that much can be read, so that the event still goes to whoever owns the payment.
    pub payment_id: Option<PaymentId>,
}

impl Unreadable {
    pub fn new(subject: &str, problem: impl std::fmt::Display) -> Self {
        Self {
            cause: format!("{subject} {problem}"),
            payment_id: None,
        }
    }

    /// For a status or a type that may be about money, and that the adapter has no rule for.
    pub fn unknown(subject: &str, word: &str) -> Self {
        match word {
            "" => Self::new(subject, "is missing"),
            _ => Self::new(
                subject,
                format!("is {:?}, which is not known here", fitting_key(word)),
            ),
        }
    }

    pub fn not_json() -> Self {
        Self::new("the body", "is not a JSON object")
    }

    pub fn about(self, payment_id: Option<PaymentId>) -> Self {
        Self { payment_id, ..self }
    }
}
