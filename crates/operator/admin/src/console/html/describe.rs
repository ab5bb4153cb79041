//! What lists, pages and actions all say of a message, a review or a receipt.

use maud::{Markup, html};
use shiponce_domain::OutboxState;
use shiponce_operations::{
    orders::reviews::Review,
    outbox::Message,
    receipts::{Receipt, summary::ReceiptSummary},
    text::amount,
};

use super::links;

/// Why the message is not published.
pub fn why(message: &Message) -> Option<&str> {
    match message.state {
        OutboxState::Published => None,
        OutboxState::Held => Some("behind a message of its key that the broker refuses"),
        OutboxState::Suppressed => Some("the old handler has its order"),
        OutboxState::Pending
        | OutboxState::Dead
        | OutboxState::Unrouted
        | OutboxState::Discarded => message.last_error.as_deref(),
    }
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
