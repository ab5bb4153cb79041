//! What a Stripe subscription says of itself.
//!
//! Every `customer.subscription.*` event holds the whole subscription. An update also holds
//! `previous_attributes`, which is what orders the several updates of one second.

use shiponce_domain::{
    Change, PaymentEvent, Previous, Rank, SubscriptionReport, SubscriptionState, Terms, Time,
};

use super::event::{Event, id_in};
use crate::{
    Meaning, Unreadable,
    fields::{Field, claims},
    json::Object,
};

pub(super) const FAMILY: &str = "customer.subscription.";

/// `asked_at` is for a subscription that was fetched.
pub(super) fn read(event: &Event, asked_at: Option<Time>) -> Result<Meaning, Unreadable> {
    let object = &event.object;
    let at = event
        .created
        .ok_or_else(|| Unreadable::new("`created`", "is missing"))?;
    let mut now = terms(&[object])?;
    let previous = match event.event_type.trim_start_matches(FAMILY) {
        "created" => Previous::Nothing,
        "deleted" => {
            now.state = SubscriptionState::Ended;
            Previous::Unknown
        }
        _ if event.previous.is_empty() => Previous::Unknown,
        _ => terms(&[&event.previous, object]).map_or(Previous::Unknown, Previous::Terms),
    };
    let report = SubscriptionReport {
        id: object.field("id").id()?,
        change: Change {
            previous,
            period_end: period_end(object),
            ..Change::new(at, now)
        },
        asked_at,
    };
    let reference = object
        .object("metadata")
        .field(&event.settings.reference_key);
    let claims = claims(&[(Rank::SubscriptionKey, reference)])?;
    Ok(PaymentEvent::of_subscription(report, claims).into())
}

/// Each field is taken from the first of `layers` that has it.
fn terms(layers: &[&Object]) -> Result<Terms, Unreadable> {
    let field = |name: &'static str| {
        let layer = layers.iter().find(|layer| layer.raw(name).is_some());
        layer.unwrap_or(&layers[0]).field(name)
    };
    let first_present = |read: fn(&Object) -> Field<'static>| {
        layers
            .iter()
            .map(|layer| read(layer))
            .find(Field::is_present)
    };
    let plan = first_present(|subscription| {
        let item = first_item(subscription);
        (id_in(&item, "price").or(id_in(&item, "plan"))).or(id_in(subscription, "plan"))
    });
    let quantity = first_present(|subscription| {
        (first_item(subscription).field("quantity")).or(subscription.field("quantity"))
    });
    // In the flexible billing mode, the customer portal sets only `cancel_at`.
    let period_end = layers.iter().find_map(|layer| period_end(layer));
    let cancel_at = field("cancel_at").time();
    Ok(Terms {
        state: state(&field("status"))?,
        plan: plan.map(|plan| plan.id()).transpose()?,
        quantity: quantity.map(|quantity| quantity.count()).transpose()?,
        cancel_at_period_end: field("cancel_at_period_end").flag() == Some(true)
            || (cancel_at.is_some() && cancel_at <= period_end),
    })
}

fn state(status: &Field) -> Result<SubscriptionState, Unreadable> {
    Ok(match status.text() {
        "incomplete" => SubscriptionState::Incomplete,
        "trialing" => SubscriptionState::Trialing,
        "active" => SubscriptionState::Active,
        "past_due" => SubscriptionState::PastDue,
        "unpaid" => SubscriptionState::Unpaid,
        "paused" => SubscriptionState::Paused,
        "canceled" | "incomplete_expired" => SubscriptionState::Ended,
        _ => return Err(status.unknown()),
    })
}

fn first_item<'a>(subscription: &Object<'a>) -> Object<'a> {
    let items = subscription.object("items").objects("data");
    items.into_iter().next().unwrap_or_default()
}

/// From API version 2025-03-31, each item has the period.
fn period_end(subscription: &Object) -> Option<Time> {
    let end = |object: &Object| object.field("current_period_end").time();
    end(&first_item(subscription)).or(end(subscription))
}
