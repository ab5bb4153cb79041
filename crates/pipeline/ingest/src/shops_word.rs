//! The shop as a source. `record_payment` leaves a receipt in the shop's own transaction, and the
//! duty that retries receipts reads it here. From then on it is an observation like any other.

use bytes::Bytes;
use serde::Deserialize;
use shiponce_domain::{
    Claim, Currency, EventId, Fact, GatewayEventType, Minor, Money, PaymentEvent, PaymentId, Rank,
    Reading, ReceiptSource, Reference, Unreadable,
};

use crate::Reader;

pub(crate) struct ShopsWord;

/// As `record_payment` writes it.
#[derive(Deserialize)]
struct Recorded {
    reference: Reference,
    payment_id: PaymentId,
    amount_minor: Minor,
    currency: Currency,
}

impl From<Recorded> for PaymentEvent {
    fn from(recorded: Recorded) -> Self {
        let amount = Money {
            currency: recorded.currency,
            minor: recorded.amount_minor,
        };
        Self {
            claims: vec![Claim::new(Rank::Shop, recorded.reference)],
            ..Self::new(recorded.payment_id, Fact::Vouched(amount))
        }
    }
}

pub(crate) fn read(event_id: EventId, evidence: &[u8]) -> Reading {
    let meaning = match serde_json::from_slice::<Recorded>(evidence) {
        Ok(recorded) => Ok(PaymentEvent::from(recorded).into()),
        Err(error) => Err(Unreadable::new("the recorded payment is damaged:", error)),
    };
    Reading {
        event_id,
        event_type: GatewayEventType::fitting("record_payment"),
        gateway_time: None,
        meaning,
        relayed: None,
    }
}

impl Reader for ShopsWord {
    fn read(&self, _: ReceiptSource, event_id: EventId, evidence: Bytes) -> Reading {
        read(event_id, &evidence)
    }

    fn is_same_event(&self, first: &[u8], second: &[u8]) -> bool {
        first == second
    }
}
