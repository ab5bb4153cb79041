//! The console's buttons, and what they do.

use axum::{Form, extract::State, response::Redirect};
use maud::{Markup, html};
use serde::Deserialize;
use shiponce_domain::{Key, Name, words};
use shiponce_store::operator::{
    messages::{Message, MessageFilter},
    orders::Review,
    receipts::ReceiptFilter,
};

use super::{
    layout::{Failure, href, order_href},
    session::Session,
};
use crate::{
    Admin, OperationError,
    operations::{
        orders::{self, Decision},
        outbox::{self, Change},
        receipts,
    },
};

words! {
    Act {
        Accept = "accept",
        Dismiss = "dismiss",
        Replay = "replay",
        Retry = "retry",
        Discard = "discard",
        Resend = "resend",
    }
}

#[derive(Deserialize)]
pub(super) struct Submission {
    #[serde(default)]
    csrf: String,
    act: Act,
    /// A payment id, a receipt's number or a dedupe key.
    id: String,
    tenant: Option<Name>,
    reference: Option<Key>,
    note: Option<String>,
}

/// Does it, and goes to the page that shows the result.
pub(super) async fn submit(
    admin: State<Admin>,
    session: Session,
    Form(form): Form<Submission>,
) -> Result<Redirect, Failure> {
    let actor = session.actor(&form.csrf, form.note.filter(|note| !note.trim().is_empty()))?;
    let incomplete = || OperationError::Invalid("the form is incomplete".to_owned());
    let database = &admin.database;
    let next = match form.act {
        Act::Accept | Act::Dismiss => {
            let decision = if form.act == Act::Accept {
                Decision::Accept
            } else {
                Decision::Dismiss
            };
            let (tenant, reference) = form.tenant.zip(form.reference).ok_or_else(incomplete)?;
            orders::decide(
                database,
                (&tenant, &reference),
                Some(&form.id),
                decision,
                &actor,
            )
            .await?;
            order_href(tenant.as_str(), reference.as_str())
        }
        Act::Replay => {
            let filter = ReceiptFilter {
                id: Some(form.id.parse().map_err(|_| incomplete())?),
                ..ReceiptFilter::default()
            };
            let before = receipts::one(database, &filter).await?;
            receipts::change(
                database,
                (receipts::Change::Replay, &filter),
                false,
                &actor,
                drop,
            )
            .await?;
            receipts::await_replay(database, &before).await?;
            href("/receipt", &[("id", &form.id)])
        }
        Act::Retry | Act::Discard | Act::Resend => {
            let change: Change = form.act.as_str().parse().map_err(|_| incomplete())?;
            let filter = MessageFilter {
                dedupe_key: Some(form.id.clone()),
                ..MessageFilter::default()
            };
            outbox::change(database, (change, &filter), false, &actor, drop).await?;
            href("/message", &[("id", &form.id)])
        }
    };
    Ok(Redirect::to(&next))
}

fn form(session: &Session, id: &str, controls: Markup) -> Markup {
    html! {
        form.actions method="post" action="/act" {
            input type="hidden" name="csrf" value=(session.csrf);
            input type="hidden" name="id" value=(id);
            (controls)
        }
    }
}

pub(super) fn for_review(session: &Session, review: &Review) -> Markup {
    form(
        session,
        &review.payment_id,
        html! {
            input type="hidden" name="tenant" value=(review.tenant);
            input type="hidden" name="reference" value=(review.reference);
            // The first button is the one that Enter presses, and Enter must not ship an order.
            button hidden disabled {}
            input name="note" placeholder="Note" aria-label="Note" maxlength="500";
            button.primary name="act" value=(Act::Accept) title="Let this payment cover the order, and ship it" { "Accept" }
            button name="act" value=(Act::Dismiss) title="Close the review and ship nothing" { "Dismiss" }
        },
    )
}

pub(super) fn for_receipt(session: &Session, id: i64) -> Markup {
    form(
        session,
        &id.to_string(),
        html! { button name="act" value=(Act::Replay) { "Replay" } },
    )
}

/// Only a row's own page offers to discard it.
pub(super) fn for_message(session: &Session, message: &Message, is_own_page: bool) -> Markup {
    let state = message.state.as_str();
    form(
        session,
        &message.dedupe_key,
        html! {
            @if matches!(state, "dead" | "pending") { button name="act" value=(Act::Retry) { "Retry" } }
            @if matches!(state, "published" | "unrouted" | "discarded") {
                button name="act" value=(Act::Resend) { "Resend" }
            }
            @if is_own_page && matches!(state, "dead" | "held") {
                button.danger name="act" value=(Act::Discard) { "Discard" }
            }
        },
    )
}
