//! A payment that the shop records by hand. `record_payment` leaves a receipt in the shop's own transaction, and the
//! duty that retries receipts reads it here. From then on it is an observation like any other.

use serde::Deserialize;
use shiponce_domain::{
    Claim, Currency, EventId, Fact, GatewayEventType, Minor, Money, PaymentEvent, PaymentId, Rank,
    Reading, Reference, Unreadable,
};

/// As `record_payment` writes it.
#[derive(Deserialize)]
struct ManualPayment {
    reference: Reference,
    payment_id: PaymentId,
    amount_minor: Minor,
    currency: Currency,
}

impl From<ManualPayment> for PaymentEvent {
    fn from(recorded: ManualPayment) -> Self {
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
    let meaning = match serde_json::from_slice::<ManualPayment>(evidence) {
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
