//! What was fetched from Razorpay: a `payment`, its `order` and `invoice`, and its `refunds` and
//! `disputes`; or a `subscription`. They are bare entities, so each one's status says what happened.

use shiponce_domain::Fact;

use super::{capture, event::Event, read, settings::Settings, subscription};
use crate::{Meaning, Unreadable, fetched::Parts, json::Object};

pub(super) fn read(settings: &Settings, evidence: &Object) -> Parts {
    let event = || Event::of_entities(settings, "", |name| evidence.object(name));
    let time = evidence.field("fetched_at").time();
    if evidence.raw("subscription").is_some() {
        let asked_at = evidence.field("asked_at").time();
        return Parts {
            made_at: event().subscription.field("created_at").time(),
            meanings: vec![subscription::read(&Event { time, ..event() }, asked_at)],
        };
    }
    let mut meanings = Vec::new();
    if !event().payment.is_empty() {
        meanings.push(payment(&event()));
    }
    for refund in evidence.objects("refunds") {
        meanings.push(read::refund(&Event { refund, ..event() }));
    }
    for dispute in evidence.objects("disputes") {
        meanings.push(read::dispute(&Event {
            dispute,
            time,
            ..event()
        }));
    }
    Parts {
        made_at: event().payment.field("created_at").time(),
        meanings,
    }
}

fn payment(event: &Event) -> Result<Meaning, Unreadable> {
    let was_only_held = event.payment.field("captured").flag() == Some(false);
    match event.payment.field("status").text() {
        "refunded" if was_only_held => event.report(Fact::Cancelled),
        "captured" | "refunded" => event.report(capture::fact(event)?),
        "authorized" => read::authorization(event),
        "failed" => read::failure(event),
        "created" | "pending" => Ok(Meaning::ignored("no money has moved yet", None)),
        _ => Err(event
            .payment
            .field("status")
            .unknown()
            .about(event.payment_id().optional_id())),
    }
}
