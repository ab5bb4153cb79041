//! What was fetched from PayPal: an `event` from its list, or a `capture` or an `authorization` with its purchase `unit`
//! and its `refunds`.

use super::{read, settings::Settings};
use crate::{Meaning, fetched::Parts, json::Object};

pub(super) fn read(settings: &Settings, evidence: &Object) -> Parts {
    let [event, capture, authorization, unit] =
        ["event", "capture", "authorization", "unit"].map(|name| evidence.object(name));
    let mut meanings = vec![if !event.is_empty() {
        read::meaning(settings, &event)
    } else if !capture.is_empty() {
        read::capture(&capture, &unit).map(Meaning::from)
    } else {
        read::authorization(&authorization, &unit).map(Meaning::from)
    }];
    meanings.extend(
        evidence
            .objects("refunds")
            .iter()
            .map(|refund| read::refund(refund).map(Meaning::from)),
    );
    Parts {
        made_at: capture
            .or(authorization)
            .or(event)
            .field("create_time")
            .time(),
        meanings,
    }
}
