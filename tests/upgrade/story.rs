//! The words in which `stories.rs` and `new_stories.rs` describe a kind of order.
//!
//! A story is a list of steps. What happens within a step happens in any order, or at once, and
//! the next step begins when the step's messages have been written.

use shiponce_tests::gateway::{Event, Gateway, Kind, Webhook};

use crate::site::shadow_endpoint;

pub struct Story {
    /// Begins the reference of each of its orders.
    pub name: &'static str,
    pub suits: fn(Gateway) -> bool,
    pub script: fn(&Subject) -> Script,
}

/// The order that a story is told about.
pub struct Subject {
    pub gateway: Gateway,
    pub reference: String,
}

pub struct Script {
    /// Whether the order is registered, for 50000 paise, before the first step.
    pub is_registered: bool,
    pub steps: Vec<Step>,
    pub end: End,
}

/// The order's row after the last step.
pub struct End {
    pub status: &'static str,
    pub amount_minor: i64,
    pub paid_minor: i64,
    pub refunded_minor: i64,
}

#[derive(Default)]
pub struct Step {
    pub actions: Vec<Action>,
    pub messages: Vec<&'static str>,
    pub is_in_any_order: bool,
}

#[derive(Clone)]
pub enum Action {
    Deliver(Webhook, Taker),
    /// A statement that the shop runs.
    Call(String),
    /// One that needs a grant which the release's `roles.sql` does not have.
    CallAsOwner(String),
}

/// Which receivers a webhook is dealt to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Taker {
    Any,
    /// The old adapters would read it otherwise.
    New,
    /// The oldest that runs. An old one must leave it waiting for a new one.
    Oldest,
}

impl Subject {
    pub fn event(&self, kind: Kind) -> Event {
        self.gateway.event(kind, &self.reference)
    }

    pub fn refund(&self, name: &str, minor: i64) -> Event {
        self.event(Kind::Refund).case(name).of(minor)
    }
}

impl End {
    /// An order of 50000 paise with nothing refunded, and paid once if its status says so.
    pub fn status(status: &'static str) -> Self {
        let is_paid = matches!(status, "paid" | "partially_refunded" | "refunded");
        Self {
            status,
            amount_minor: 50000,
            paid_minor: if is_paid { 50000 } else { 0 },
            refunded_minor: 0,
        }
    }

    pub fn paid(self, paid_minor: i64) -> Self {
        Self { paid_minor, ..self }
    }

    pub fn refunded(self, refunded_minor: i64) -> Self {
        Self {
            refunded_minor,
            ..self
        }
    }
}

pub fn step() -> Step {
    Step::default()
}

impl Step {
    fn deliver(mut self, webhook: Webhook, taker: Taker) -> Self {
        self.actions.push(Action::Deliver(webhook, taker));
        self
    }

    pub fn send(self, event: Event) -> Self {
        self.deliver(event.webhook(), Taker::Any)
    }

    /// The order's capture, with its sibling where the gateway sends one.
    pub fn send_capture(self, order: &Subject) -> Self {
        self.send(order.event(Kind::Captured))
            .send_if_any(order.event(Kind::Sibling))
    }

    pub fn send_to_new(mut self, webhooks: impl IntoIterator<Item = Webhook>) -> Self {
        for webhook in webhooks {
            self = self.deliver(webhook, Taker::New);
        }
        self
    }

    /// Sends the event to an old receiver, if one runs, which must not apply it.
    pub fn send_to_be_refused(self, event: Event) -> Self {
        self.deliver(event.webhook(), Taker::Oldest)
    }

    /// Sends the event if its gateway has that kind.
    pub fn send_if_any(self, event: Event) -> Self {
        if event.gateway.has(event.kind) {
            self.send(event)
        } else {
            self
        }
    }

    pub fn send_in_shadow(self, event: Event) -> Self {
        let endpoint = format!("default/{}", shadow_endpoint(event.gateway));
        self.deliver(event.webhook().at(&endpoint), Taker::Any)
    }

    /// Calls one of the shop's functions. `$order` and `$gateway` stand for those names, quoted.
    pub fn call(mut self, call: &str) -> Self {
        let statement = format!("select shiponce.{call}");
        self.actions.push(Action::Call(statement));
        self
    }

    /// The same for a function that the release does not have.
    pub fn call_as_owner(mut self, call: &str) -> Self {
        let statement = format!("select shiponce.{call}");
        self.actions.push(Action::CallAsOwner(statement));
        self
    }

    /// The types of the messages that the step adds, in sequence.
    pub fn says(mut self, messages: &[&'static str]) -> Self {
        self.messages = messages.to_vec();
        self
    }

    /// The same, where their sequence depends on which event comes first.
    pub fn says_in_any_order(mut self, messages: &[&'static str]) -> Self {
        self.is_in_any_order = true;
        self.says(messages)
    }
}
