//! What lists, pages and actions all say of a message, a review or a receipt.

use maud::{Markup, html};
use shiponce_domain::OutboxState;
use shiponce_operations::{
    orders::reviews::Review,
    outbox::Message,
    queues::whereabouts::Whereabouts,
    receipts::{Receipt, summary::ReceiptSummary},
    text::amount,
};

use super::{badge::badge, links, parts::maybe};

/// Why the message is not published. It is empty where there is nothing to say.
pub fn why(message: &Message) -> Markup {
    match message.state {
        OutboxState::Published => html! {},
        OutboxState::Held => {
            let key = message.ordering_key.as_deref().unwrap_or_default();
            let dead = links::href(
                "/messages",
                &[
                    ("tenant", message.tenant.as_str()),
                    ("key", key),
                    ("state", "dead"),
                ],
            );
            html! { "It waits behind " a href=(dead) { "a message that the broker refuses" } }
        }
        OutboxState::Suppressed => html! { "The old handler has its order" },
        OutboxState::Pending
        | OutboxState::Dead
        | OutboxState::Unrouted
        | OutboxState::Discarded => maybe(message.last_error.as_deref()),
    }
}

/// One amount for each currency, or else `none`.
pub fn amounts(amounts: &[String], none: &str) -> Markup {
    html! { @if amounts.is_empty() { (none) } @else { (amounts.join(" and ")) } }
}

/// What the payment captured, in its own currency.
pub fn paid(review: &Review) -> Option<String> {
    Some(amount(
        review.captured_minor?,
        review.captured_currency.as_ref()?,
    ))
}

pub fn order_of(receipt: &Receipt, summary: &ReceiptSummary) -> Markup {
    match (&receipt.reference, &summary.claimed_reference) {
        (Some(reference), _) => links::to_order(&receipt.tenant, reference),
        (None, Some(named)) => {
            html! { span.muted { "names " } a.id href=(links::search(named)) { (named) } }
        }
        (None, None) => html! {},
    }
}

/// Where the message is now: before it is published, and then at each queue.
pub fn whereabouts(message: &Message, all: &[Whereabouts]) -> Markup {
    let places: Vec<_> = all
        .iter()
        .filter(|at| at.message_id == message.dedupe_key)
        .collect();
    html! {
        @if message.state != OutboxState::Published || places.is_empty() {
            div { (badge(&message.state)) small { (why(message)) } }
        }
        @for at in places {
            div {
                a.id href=(links::queue_of(&at.queue, Some(message.tenant.as_str()))) { (at.queue) } " " (badge(&at.place))
                @if let Some(detail) = &at.detail { small { (detail) } }
            }
        }
    }
}
