//! What a Razorpay subscription says of itself.
//!
//! Razorpay calls a subscription `completed` when its last period begins, and says nothing when that
//! period ends. So it stays active until `current_end`.

use shiponce_domain::{Change, PaymentEvent, SubscriptionReport, SubscriptionState, Terms, Time};

use super::event::Event;
use crate::{Meaning, Unreadable, fields::Field};

/// `asked_at` is for a subscription that was fetched.
pub(super) fn read(event: &Event, asked_at: Option<Time>) -> Result<Meaning, Unreadable> {
    let report = report(event, asked_at)?;
    Ok(PaymentEvent::of_subscription(report, event.claims()?).into())
}

pub(super) fn report(
    event: &Event,
    asked_at: Option<Time>,
) -> Result<SubscriptionReport, Unreadable> {
    let entity = &event.subscription;
    let at = event
        .time
        .ok_or_else(|| Unreadable::new("`created_at`", "is missing"))?;
    let status = entity.field("status");
    let current_end = entity.field("current_end").time();
    // Within one second, a higher step is later, unless fewer invoices are paid.
    let (state, step) = match status.text() {
        "created" => (SubscriptionState::Incomplete, 0),
        "authenticated" => (SubscriptionState::Trialing, 1),
        "active" => (SubscriptionState::Active, 2),
        "paused" => (SubscriptionState::Paused, 2),
        "pending" => (SubscriptionState::PastDue, 3),
        "halted" => (SubscriptionState::Unpaid, 4),
        "completed" if current_end.is_some() => (SubscriptionState::Active, 5),
        "completed" | "cancelled" | "expired" => (SubscriptionState::Ended, 5),
        _ => return Err(status.unknown()),
    };
    let paid_count = entity.field("paid_count").if_present(Field::count)?;
    let ends_at = current_end.filter(|_| status.text() == "completed");
    let terms = Terms {
        state,
        plan: entity.field("plan_id").if_present(Field::id)?,
        quantity: entity.field("quantity").if_present(Field::count)?,
        cancel_at_period_end: ends_at.is_some(),
    };
    Ok(SubscriptionReport {
        id: entity.field("id").id()?,
        change: Change {
            progress: paid_count
                .unwrap_or_default()
                .saturating_mul(10)
                .saturating_add(step),
            // A trial lasts until the first charge.
            period_end: current_end.or(entity.field("start_at").time()),
            ends_at,
            ..Change::new(at, terms)
        },
        asked_at,
    })
}
