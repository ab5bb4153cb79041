//! What was fetched from Stripe: `events`, and the current `payment_intent`, `charge`, `sessions`, `invoices`,
//! `invoice_payments`, `refunds`, `disputes` and `subscription`. Each current object is read
//! as the event that would have announced its state.

use shiponce_domain::{Class, Time};

use super::{envelope, event::Event, read::meaning, settings::Settings, subscription};
use crate::{Meaning, fetched::Parts, json::Object};

pub(super) fn read(settings: &Settings, evidence: &Object) -> Parts {
    let mut parts = Parts::default();
    let mut times = Times::default();
    for envelope in evidence.objects("events") {
        if let Some(reason) = envelope::why_fetched_is_foreign(settings, &envelope) {
            parts.meanings.push(Ok(Meaning::Foreign {
                reason,
                event: None,
            }));
            continue;
        }
        let event_type = envelope.text("type");
        let event = Event::new(settings, &event_type, &envelope);
        let meaning = meaning(&event);
        times.note(meaning.as_ref().ok(), event.created);
        parts.meanings.push(meaning);
    }

    for (event_type, object) in current_objects(evidence) {
        if let Some(reason) = envelope::why_fetched_is_foreign(settings, &object) {
            parts.meanings.push(Ok(Meaning::Foreign {
                reason,
                event: None,
            }));
            continue;
        }
        let event = Event {
            settings,
            event_type,
            created: evidence.field("fetched_at").time(),
            object,
            previous: Object::default(),
        };
        let meaning = match event_type {
            subscription::FAMILY => subscription::read(&event, evidence.field("asked_at").time()),
            _ => meaning(&event),
        };
        times.note(meaning.as_ref().ok(), event.object.field("created").time());
        parts.meanings.push(meaning);
    }
    parts.made_at = times.captured.or(times.attempted);
    parts
}

/// The current objects, each with the type of the event that would have announced its state.
fn current_objects<'a>(evidence: &Object<'a>) -> Vec<(&'static str, Object<'a>)> {
    let mut objects = Vec::new();
    let intent = evidence.object("payment_intent");
    objects.extend(intent_event_type(&intent).map(|event_type| (event_type, intent)));
    let charge = evidence.object("charge");
    match charge.text("status").as_str() {
        "" | "pending" => {}
        "failed" => objects.push(("charge.failed", charge)),
        // A hold that was released says so by being refunded.
        _ if charge.text("captured") == "false" && charge.text("refunded") == "true" => {
            objects.push(("charge.expired", charge));
        }
        _ => objects.push(("charge.succeeded", charge)),
    }
    for session in evidence.objects("sessions") {
        if session.text("status") == "complete" {
            objects.push(("checkout.session.completed", session));
        }
    }
    for (name, event_type) in [
        ("invoices", "invoice.paid"),
        ("invoice_payments", "invoice_payment.paid"),
    ] {
        objects.extend(
            evidence
                .objects(name)
                .into_iter()
                .map(|paid| (event_type, paid)),
        );
    }
    if evidence.raw("subscription").is_some() {
        objects.push((subscription::FAMILY, evidence.object("subscription")));
    }
    for refund in evidence.objects("refunds") {
        objects.push(("refund.updated", refund));
    }
    for dispute in evidence.objects("disputes") {
        objects.push(("charge.dispute.updated", dispute));
    }
    objects
}

fn intent_event_type(intent: &Object) -> Option<&'static str> {
    match intent.text("status").as_str() {
        "succeeded" => Some("payment_intent.succeeded"),
        "requires_capture" => Some("payment_intent.amount_capturable_updated"),
        "processing" => Some("payment_intent.processing"),
        "canceled" => Some("payment_intent.canceled"),
        _ if !intent.object("last_payment_error").is_empty() => {
            Some("payment_intent.payment_failed")
        }
        "requires_payment_method" | "requires_confirmation" | "requires_action" => None,
        _ if intent.is_empty() => None,
        // Its status is then reported as unknown.
        _ => Some("payment_intent.succeeded"),
    }
}

/// The times of the first capture and the first attempt. Events are noted before objects, which
/// only say when they were created.
#[derive(Default)]
struct Times {
    captured: Option<Time>,
    attempted: Option<Time>,
}

impl Times {
    fn note(&mut self, meaning: Option<&Meaning>, time: Option<Time>) {
        match meaning {
            Some(Meaning::Payment(event)) if event.capture().is_some() => {
                self.captured = self.captured.or(time);
            }
            Some(Meaning::Payment(event)) if event.class() != Class::Payment => {}
            Some(Meaning::Ignored { .. } | Meaning::Foreign { .. }) => {}
            Some(Meaning::Payment(_)) | None => self.attempted = self.attempted.or(time),
        }
    }
}
