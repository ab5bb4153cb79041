//! An order's terms and its timeline in words, the same at the terminal and in the console.

use std::fmt;

use shiponce_domain::{Mode, OrderStatus, OutboxState, Outcome};

use super::{
    Order,
    timeline::{Entry, Happening},
};
use crate::{
    outbox::Message,
    receipts::deliveries::Delivery,
    text::{amount, clock},
};

pub struct Wording {
    pub kind: &'static str,
    pub what: String,
    pub result: EntryResult,
    pub id: String,
    pub details: Vec<String>,
}

/// One word for how it went.
pub enum EntryResult {
    Delivery(Outcome),
    Transition(OrderStatus),
    Message(OutboxState),
    /// The action's name, such as `orders.accept`.
    Action(String),
    Acknowledged,
    DeadLetter,
}

impl fmt::Display for EntryResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Delivery(outcome) => outcome.fmt(f),
            Self::Transition(status) => status.fmt(f),
            Self::Message(state) => state.fmt(f),
            Self::Action(action) => action.fmt(f),
            Self::Acknowledged => f.write_str("acknowledged"),
            Self::DeadLetter => f.write_str("dead letter"),
        }
    }
}

impl Order {
    /// When an order in parts ships. Absent for any other order.
    pub fn terms_of_parts(&self) -> Option<String> {
        if !self.allows_parts {
            return None;
        }
        Some(match self.ship_at_minor {
            Some(0) => "ships unpaid".to_owned(),
            Some(minor) if minor < self.amount_minor => {
                format!("ships at {}", amount(minor, &self.currency))
            }
            Some(_) | None => "ships when paid in full".to_owned(),
        })
    }
}

impl Entry {
    pub fn wording(&self) -> Wording {
        match &self.what {
            Happening::Delivery(delivery) => of_delivery(delivery),
            Happening::Message(message) => of_message(message),
            Happening::Transition(transition) => Wording {
                kind: "status",
                what: format!("{} →", transition.from),
                result: EntryResult::Transition(transition.to),
                id: String::new(),
                details: Vec::new(),
            },
            Happening::Acknowledgement(acknowledgement) => Wording {
                kind: "consumer",
                what: acknowledgement.queue.clone(),
                result: EntryResult::Acknowledged,
                id: acknowledgement.message_id.clone(),
                details: vec![format!("by {}", acknowledgement.actor)],
            },
            Happening::DeadLetter(letter) => Wording {
                kind: "consumer",
                what: letter.queue.clone(),
                result: EntryResult::DeadLetter,
                id: letter.message_id.clone().unwrap_or_default(),
                details: letter.reason.iter().cloned().collect(),
            },
            Happening::Action(action) => Wording {
                kind: "operator",
                what: action.who(),
                result: EntryResult::Action(action.action.clone()),
                id: action.target.clone(),
                details: action
                    .changes_in_words()
                    .chain(action.note.clone())
                    .collect(),
            },
        }
    }
}

fn of_delivery(delivery: &Delivery) -> Wording {
    if delivery.outcome == Outcome::Conflict {
        // Its type, its time and its fact are those of the first body, which this one is not.
        return Wording {
            kind: "delivery",
            what: format!("{}, another body under this id", delivery.endpoint),
            result: EntryResult::Delivery(delivery.outcome),
            id: delivery.event_id.to_string(),
            details: vec!["not applied".to_owned()],
        };
    }
    let mut details = Vec::from_iter(delivery.payment_id.clone());
    if let Some((minor, currency)) = delivery.captured_minor.zip(delivery.currency.as_ref()) {
        details.push(amount(minor, currency));
    }
    if let Some(time) = delivery.gateway_time {
        details.push(format!(
            "gateway's time {}",
            time.format("%Y-%m-%d %H:%M:%S")
        ));
    }
    // A fact of one word only repeats the event's type. A longer one names a refund or a dispute.
    if let Some(fact) = &delivery.fact
        && fact.contains(' ')
    {
        details.push(fact.clone());
    }
    if delivery.mode != Mode::Enforce {
        details.push(format!("in {}", delivery.mode));
    }
    if let Some(status) = delivery.forward_status {
        details.push(format!("old handler answered {status}"));
    }
    Wording {
        kind: "delivery",
        what: format!("{} {}", delivery.endpoint, delivery.event_type),
        result: EntryResult::Delivery(delivery.outcome),
        id: delivery.event_id.to_string(),
        details,
    }
}

fn of_message(message: &Message) -> Wording {
    let mut details = Vec::new();
    if let Some(time) = message.published_at {
        details.push(format!("published {}", clock(time)));
    }
    if message.attempts > 1 {
        details.push(format!("{} attempts", message.attempts));
    }
    details.extend(message.last_error.clone());
    Wording {
        kind: "message",
        what: message.event_type.to_string(),
        result: EntryResult::Message(message.state),
        id: message.dedupe_key.clone(),
        details,
    }
}
