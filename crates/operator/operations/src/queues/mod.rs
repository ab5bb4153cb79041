//! What the broker's queues hold and what their consumers have not finished, and mending both.

pub mod acknowledgements;
pub mod counts;
pub mod dead_letters;
pub mod posts;
pub mod whereabouts;

use crate::Actor;

/// An action's target is the message, so its note names the queue.
fn at_queue(actor: &Actor, queue: &str) -> Actor {
    Actor {
        name: actor.name.clone(),
        note: Some(
            actor
                .note
                .as_ref()
                .map_or_else(|| queue.to_owned(), |note| format!("{queue}: {note}")),
        ),
    }
}
