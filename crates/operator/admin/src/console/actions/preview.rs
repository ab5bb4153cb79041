//! What an action would do. It is carried out in a rehearsal, and each order is compared with how it really stands.

use maud::{Markup, html};
use sha2::{Digest, Sha256};
use shiponce_domain::{OutboxState, Owner};
use shiponce_operations::{
    OperationError, Result,
    orders::{
        Order,
        timeline::{self, Timeline},
    },
    outbox::Message,
    text::amount,
};
use shiponce_postgres::Rehearsal;

use super::action::{Action, Request};
use crate::console::html::{badge::badge, describe::paid, links, parts::id};

pub struct Preview {
    pub content: Markup,
    pub has_warnings: bool,
}

impl Preview {
    pub async fn of<A: Action>(action: &A, request: Request<'_>) -> Result<Self> {
        let rehearsal = Rehearsal::begin(request.database).await?;
        let database = &rehearsal.database;
        let done = Box::pin(action.perform(Request {
            database,
            ..request
        }))
        .await?;
        let mut orders = Vec::new();
        for key in &done.orders {
            let before = match timeline::of_order(request.database, key).await {
                Err(OperationError::NotFound(_)) => None,
                found => Some(found?),
            };
            orders.push(changes(
                before.as_ref(),
                &timeline::of_order(database, key).await?,
            ));
        }
        rehearsal.roll_back().await?;

        let content = html! {
            @for warning in &done.warnings { p.notice.bad role="alert" { (warning) } }
            section.notice.preview.warn[done.is_trouble] {
                h2 { "If you confirm" }
                ul { li { (done.outcome) } @for order in orders { (order) } }
            }
        };
        Ok(Self {
            content,
            has_warnings: !done.warnings.is_empty(),
        })
    }

    pub fn digest(&self) -> String {
        hex::encode(Sha256::digest(&self.content.0))
    }
}

fn changes(before: Option<&Timeline>, after: &Timeline) -> Markup {
    let order = &after.order;
    let was = before.map(|before| &before.order);
    let is_new = |message: &&Message| {
        let mut known = before.into_iter().flat_map(Timeline::messages);
        // A relay may publish an older message meanwhile, which is not this action's doing.
        known
            .find(|known| known.dedupe_key == message.dedupe_key)
            .is_none_or(|known| {
                known.state == OutboxState::Suppressed && message.state != known.state
            })
    };
    let messages: Vec<&Message> = after.messages().filter(is_new).collect();
    html! {
        li {
            "Order " (links::to_order(&order.tenant, &order.reference))
            @match was {
                None => " is registered, and is ",
                Some(was) if was.status == order.status => " stays ",
                Some(was) => { " goes from " (badge(&was.status)) " to " }
            }
            (badge(&order.status)) ". " (shipping(was, order))
        }
        @if messages.is_empty() { li { "Nothing is sent for it." } }
        @for message in messages {
            @if message.state == OutboxState::Suppressed {
                li { (id(&message.event_type)) " is not sent, because the old handler has the order." }
            } @else {
                li { (id(&message.event_type)) " is sent." }
            }
        }
        @for review in after.reviews.iter().filter(|review| review.resolution.is_none()) {
            li {
                "Payment " (id(review.payment_id.as_str())) @if let Some(paid) = paid(review) { ", of " (paid) "," }
                " is then under review: " (review.reason) "."
            }
        }
    }
}

fn shipping(was: Option<&Order>, order: &Order) -> String {
    let (was_shipped, was_revoked) =
        was.map_or((false, false), |was| (was.is_shipped, was.is_revoked));
    let counted = amount(order.paid_minor, &order.currency);
    let due = amount(order.amount_minor, &order.currency);
    if order.is_revoked && !was_revoked {
        "It is revoked.".to_owned()
    } else if was_revoked && !order.is_revoked {
        "It is restored.".to_owned()
    } else if !order.is_shipped {
        "It does not ship.".to_owned()
    } else if was_shipped {
        String::new()
    } else if order.handled_by == Some(Owner::Legacy) {
        "Shipping it is left to the old handler.".to_owned()
    } else {
        format!("It ships, with {counted} counted of {due}.")
    }
}
