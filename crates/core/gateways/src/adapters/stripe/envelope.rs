//! What surrounds a Stripe event's object: whose event it is, and when two bodies are one event.
//!
//! During an upgrade, Stripe sends one event to two endpoints, each in its own API version. The
//! objects then differ in shape, so only their [`Subject`] can be compared.

use super::settings::{EVERY_ACCOUNT, Settings};
use crate::{
    fields::Field,
    json::{self, Object},
};

/// What an event is about, in terms that are the same in every API version.
#[derive(PartialEq, Eq)]
pub(super) struct Subject {
    event_type: String,
    livemode: Option<bool>,
    account: String,
    object_id: String,
}

pub(super) fn subject(body: &[u8]) -> Subject {
    let text = json::repair(body);
    let envelope = Object::parse(&text).unwrap_or_default();
    let object = envelope.object("data").object("object");
    Subject {
        event_type: envelope.text("type"),
        livemode: envelope.field("livemode").flag(),
        account: account(&envelope).text().to_owned(),
        object_id: object.text("id"),
    }
}

pub(super) fn api_version(body: &[u8]) -> String {
    let text = json::repair(body);
    let envelope = Object::parse(&text).unwrap_or_default();
    envelope.text("api_version")
}

pub(super) fn content(body: &[u8]) -> Vec<u8> {
    json::canonical(body, |name| {
        matches!(name, "type" | "data" | "livemode" | "account" | "context")
    })
}

/// Connect names the account in `account`, and an organisation in `context`.
fn account(envelope: &Object) -> Field<'static> {
    envelope.field("account").or(envelope.field("context"))
}

/// What is fetched for a connected account need not name it.
pub(super) fn why_fetched_is_foreign(settings: &Settings, fetched: &Object) -> Option<String> {
    if account(fetched).is_present() {
        why_foreign(settings, fetched)
    } else {
        why_in_other_mode(settings, fetched)
    }
}

fn why_in_other_mode(settings: &Settings, envelope: &Object) -> Option<String> {
    let livemode: bool = envelope.field("livemode").text().parse().ok()?;
    if livemode == settings.livemode {
        return None;
    }
    Some(format!(
        "the event has livemode {livemode}, and the endpoint {}",
        settings.livemode
    ))
}

pub(super) fn why_foreign(settings: &Settings, envelope: &Object) -> Option<String> {
    if let Some(reason) = why_in_other_mode(settings, envelope) {
        return Some(reason);
    }
    let account = account(envelope);
    let is_ours = match &settings.account {
        Some(connected) => connected == EVERY_ACCOUNT || account.text() == connected,
        None => account.text().is_empty(),
    };
    if is_ours {
        return None;
    }
    Some("the event is for another account than the endpoint's `account`".to_owned())
}
