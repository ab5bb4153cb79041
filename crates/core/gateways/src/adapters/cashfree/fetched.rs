//! What was fetched from Cashfree: a `payment`, its `order`, and its `refunds` and `disputes`.

use shiponce_domain::Fact;

use super::{event::Event, read, settings::Settings};
use crate::{Meaning, Unreadable, fetched::Parts, json::Object};

pub(super) fn read(settings: &Settings, evidence: &Object) -> Parts {
    let event = || Event {
        event_type: String::new(),
        time: evidence.field("fetched_at").time(),
        // A payment repeats its order's id and amount.
        order: evidence.object("order").or(evidence.object("payment")),
        payment: evidence.object("payment"),
        refund: Object::default(),
        dispute: Object::default(),
        link: Object::default(),
    };
    let mut meanings = vec![payment(settings, &event())];
    for refund in evidence.objects("refunds") {
        meanings.push(read::refund(settings, &Event { refund, ..event() }));
    }
    for dispute in evidence.objects("disputes") {
        meanings.push(read::dispute(settings, &Event { dispute, ..event() }));
    }
    Parts {
        made_at: event().payment.field("payment_time").indian_time(),
        meanings,
    }
}

fn payment(settings: &Settings, event: &Event) -> Result<Meaning, Unreadable> {
    match event.status().lowercase().as_str() {
        "success" | "void" => read::payment(settings, event),
        "failed" | "user_dropped" | "cancelled" => event.report(settings, Fact::FAILED),
        "pending" | "not_attempted" => Ok(Meaning::ignored("no money has moved yet", None)),
        _ => Err(event
            .status()
            .unknown()
            .about(event.payment_id().optional_id())),
    }
}
