//! An outcome, state or status, coloured by how it bodes.

use std::fmt::Display;

use maud::{Markup, html};
use shiponce_domain::{OrderStatus, OutboxState, Outcome, PaymentStatus, RefundStatus, Resolution};
use shiponce_operations::{
    orders::{Order, shipments::Holdup, wording::EntryResult},
    queues::whereabouts::Place,
};

/// A class in `console.css`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Tone {
    Good,
    Bad,
    Warn,
    Again,
    Calm,
}

pub trait Toned: Display {
    fn tone(&self) -> Tone;
}

pub fn badge(word: &impl Toned) -> Markup {
    labelled(word.tone(), &word.to_string())
}

pub fn labelled(tone: Tone, label: &str) -> Markup {
    html! { span.badge.(tone) { (label) } }
}

/// An order that is paid and has not shipped must not look well, and a trial not like an abandoned cart.
pub fn of_order(order: &Order, holdup: Option<Holdup>) -> Markup {
    let status = order.status;
    let own = match holdup {
        None => badge(&status),
        Some(Holdup::Unsent) => labelled(Tone::Warn, &format!("{status}, not sent yet")),
        Some(Holdup::Stuck) => labelled(Tone::Bad, &format!("{status}, stuck at a queue")),
        Some(Holdup::Discarded | Holdup::GivenUp | Holdup::DeadLetter) => {
            labelled(Tone::Bad, &format!("{status}, nothing shipped"))
        }
    };
    let states = order.subscriptions.iter().filter_map(|plan| plan.state);
    html! { (own) @for state in states { " " (labelled(Tone::Calm, &format!("plan {state}"))) } }
}

/// The outcome is the first body's, so a conflict takes its place until someone has looked.
pub fn of_receipt(outcome: Outcome, has_open_conflict: bool) -> Markup {
    if has_open_conflict {
        labelled(Tone::Bad, &format!("conflict; first body {outcome}"))
    } else {
        badge(&outcome)
    }
}

impl Toned for Outcome {
    fn tone(&self) -> Tone {
        match self {
            Self::Applied => Tone::Good,
            Self::Error | Self::Conflict | Self::Unmatched => Tone::Bad,
            Self::Waiting | Self::Review => Tone::Warn,
            Self::Duplicate => Tone::Again,
            Self::NoChange | Self::Ignored => Tone::Calm,
        }
    }
}

impl Toned for OrderStatus {
    fn tone(&self) -> Tone {
        match self {
            Self::Paid => Tone::Good,
            Self::PartiallyPaid | Self::PartiallyRefunded | Self::Refunded => Tone::Warn,
            Self::PaymentPending | Self::Authorized | Self::Cancelled => Tone::Calm,
        }
    }
}

impl Toned for OutboxState {
    fn tone(&self) -> Tone {
        match self {
            Self::Published => Tone::Good,
            Self::Dead => Tone::Bad,
            Self::Pending | Self::Held => Tone::Warn,
            Self::Unrouted | Self::Discarded | Self::Suppressed => Tone::Calm,
        }
    }
}

impl Toned for PaymentStatus {
    fn tone(&self) -> Tone {
        match self {
            Self::Captured => Tone::Good,
            Self::Failed => Tone::Bad,
            Self::Pending => Tone::Warn,
            Self::Authorized | Self::Cancelled => Tone::Calm,
        }
    }
}

impl Toned for RefundStatus {
    fn tone(&self) -> Tone {
        match self {
            Self::Succeeded => Tone::Good,
            Self::Failed => Tone::Bad,
            Self::Pending => Tone::Warn,
        }
    }
}

impl Toned for Resolution {
    fn tone(&self) -> Tone {
        match self {
            Self::Accepted | Self::Shipped => Tone::Good,
            Self::Refunded => Tone::Warn,
            Self::Dismissed | Self::Cleared => Tone::Calm,
        }
    }
}

impl Toned for Place {
    fn tone(&self) -> Tone {
        match self {
            Self::Acknowledged => Tone::Good,
            Self::DeadLetter | Self::Discarded | Self::Overdue => Tone::Bad,
            Self::Redriven | Self::Posting | Self::Queued => Tone::Warn,
            Self::Unwatched => Tone::Calm,
        }
    }
}

impl Toned for EntryResult {
    fn tone(&self) -> Tone {
        match self {
            Self::Delivery(outcome) => outcome.tone(),
            Self::Transition(status) => status.tone(),
            Self::Message(state) => state.tone(),
            Self::Action(_) => Tone::Calm,
            Self::Acknowledged => Tone::Good,
            Self::DeadLetter => Tone::Bad,
        }
    }
}
