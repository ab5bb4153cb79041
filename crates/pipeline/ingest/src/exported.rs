//! A capture from a dashboard's export, as its receipt keeps it.

use serde::{Deserialize, Serialize};
use shiponce_domain::{
    Claim, EventId, Fact, GatewayEventType, GatewayRef, Money, PaymentEvent, PaymentId, Rank,
    Reading, Reference, Time, Unreadable,
};

/// It names no file and no row, so that the same capture is the same event in any export.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExportedCapture {
    pub payment_id: PaymentId,
    /// A second id of the payment, such as its charge's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alias: Option<GatewayRef>,
    pub amount: Money,
    pub made_at: Option<Time>,
    pub links: Vec<GatewayRef>,
    pub claims: Vec<(Rank, Reference)>,
}

impl ExportedCapture {
    pub fn evidence(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("it has no map, and so no key that is not text")
    }

    pub(crate) fn read(evidence: &[u8]) -> Reading {
        let capture = serde_json::from_slice::<Self>(evidence);
        Reading {
            event_id: EventId::fitting(&format!("file:{}", EventId::digest(evidence))),
            event_type: GatewayEventType::fitting("exported"),
            gateway_time: capture.as_ref().ok().and_then(|capture| capture.made_at),
            meaning: match capture {
                Ok(capture) => Ok(capture.into_event().into()),
                Err(error) => Err(Unreadable::new("the exported row is damaged:", error)),
            },
            relayed: None,
        }
    }

    fn into_event(self) -> PaymentEvent {
        let mut event = PaymentEvent::new(self.payment_id, Fact::captured(self.amount));
        event.links = self.links;
        event.alias = self.alias;
        for (rank, reference) in self.claims {
            event.claims.push(Claim::new(rank, reference));
        }
        event
    }
}
