//! What goes into the transaction, and what comes out.

use bytes::Bytes;
use shiponce_domain::{
    Meaning, Mode, Outcome, Owner, PaymentEvent, Reading, ReceiptSource, Reference, Report,
    Routing, Verdict,
};

use crate::{Source, forwards::DeliveryId};

/// A source observed these facts. The caller has made sure that they are authentic.
pub struct Observation {
    pub source: Source,
    pub told_by: ReceiptSource,
    pub reading: Reading,
    /// The bytes that it was read from. They are kept in the receipt, and read again at a retry.
    pub evidence: Bytes,
    /// The source's mode when it was first observed. Every later try is made in the same one.
    pub mode: Mode,
    pub traceparent: Option<String>,
    /// Who ran `shiponce send`, if that is where it has just come from.
    pub sent_by: Option<String>,
}

impl Observation {
    pub fn routing(&self) -> Routing {
        Routing {
            mode: self.mode,
            has_old_handler: self.source.has_old_handler(),
        }
    }

    /// `event` is its reading's, with any alias resolved.
    pub(crate) fn report<'a>(&'a self, event: &'a PaymentEvent) -> Report<'a> {
        Report {
            tenant: self.source.tenant(),
            gateway: self.source.gateway(),
            event,
            routing: self.routing(),
            gateway_time: self.reading.gateway_time,
            traceparent: self.traceparent.as_deref(),
        }
    }

    /// The verdict as far as the reading alone tells it, supposing that a payment finds its order.
    /// A new receipt is inserted with this, so where it proves right the row is written only once.
    pub(crate) fn expected_verdict(&self) -> Verdict {
        let mut verdict = Verdict {
            outcome: Outcome::Applied,
            reason: None,
            reference: None,
            payment_id: None,
            handled_by: Some(self.routing().default_owner()),
        };
        match &self.reading.meaning {
            Ok(Meaning::Payment(event)) => {
                verdict.reference = event.likeliest_reference().cloned();
                verdict.payment_id = event.subject_id();
            }
            Ok(Meaning::Ignored { reason, payment_id }) => {
                verdict.payment_id = payment_id.clone();
                if self.reading.relayed.is_none() {
                    verdict.ignore(reason);
                }
            }
            Ok(Meaning::Foreign { reason, .. }) => verdict.ignore(reason),
            Err(unreadable) => {
                verdict.outcome = Outcome::Error;
                verdict.reason = Some(unreadable.to_string());
                verdict.payment_id = unreadable.payment_id.clone();
            }
        }
        verdict
    }
}

/// What was committed for one observation.
pub struct Recorded {
    pub outcome: Outcome,
    pub reason: Option<String>,
    pub(crate) reference: Option<Reference>,
    /// Absent for a retry, which is no new delivery.
    pub delivery: Option<DeliveryId>,
    /// Whose event it is, where that is known.
    pub owner: Option<Owner>,
    /// It repeated an unfinished receipt, which should now be tried again.
    pub(crate) is_due: bool,
}

/// No commit was confirmed in time. One may still have happened, and submitting again is safe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NotRecorded;
