//! The console's buttons, and what they do.

use axum::{Form, response::Redirect};
use maud::{Markup, html};
use serde::Deserialize;
use shiponce_domain::{OutboxMove, Reference, Tenant, words};
use shiponce_operations::{
    Actor, Bulk, OperationError,
    orders::{self, Decision, Review},
    outbox::{self, Message, MessageFilter},
    receipts::{self, ReceiptFilter},
};

use super::{
    layout::{Failure, message_href, order_href, receipt_href},
    order::no_such_order,
    session::Session,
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
    tenant: Option<Tenant>,
    reference: Option<Reference>,
    note: Option<String>,
}

/// Does it, and goes to the page that shows the result.
pub(super) async fn submit(
    session: Session,
    Form(form): Form<Submission>,
) -> Result<Redirect, Failure> {
    let note = form.note.clone().filter(|note| !note.trim().is_empty());
    let actor = session.actor(&form.csrf, note)?;
    let next = match form.act {
        Act::Accept => form.decide(&session, Decision::Accept, &actor).await,
        Act::Dismiss => form.decide(&session, Decision::Dismiss, &actor).await,
        Act::Replay => form.replay(&session, &actor).await,
        Act::Retry => form.move_row(&session, OutboxMove::Retry, &actor).await,
        Act::Discard => form.move_row(&session, OutboxMove::Discard, &actor).await,
        Act::Resend => form.move_row(&session, OutboxMove::Resend, &actor).await,
    }?;
    Ok(Redirect::to(&next))
}

/// Each method returns the address of the page that shows its result.
impl Submission {
    async fn decide(
        &self,
        session: &Session,
        decision: Decision,
        actor: &Actor,
    ) -> Result<String, OperationError> {
        let tenant = self.tenant.as_ref().ok_or_else(incomplete)?;
        let reference = self.reference.as_ref().ok_or_else(incomplete)?;
        if !session.rights().reaches(tenant.as_str()) {
            return Err(no_such_order());
        }
        orders::decide(
            session.database(),
            tenant,
            reference,
            Some(&self.id),
            decision,
            actor,
        )
        .await?;
        Ok(order_href(tenant, reference))
    }

    async fn replay(&self, session: &Session, actor: &Actor) -> Result<String, OperationError> {
        let filter = ReceiptFilter {
            tenant: session.tenant(),
            ..ReceiptFilter::by_id(self.id.parse().map_err(|_| incomplete())?)
        };
        let before = receipts::one(session.database(), &filter).await?;
        let bulk = Bulk {
            change: receipts::Change::Replay,
            filter,
            dry_run: false,
        };
        receipts::change(session.database(), bulk, actor, drop).await?;
        receipts::await_replay(session.database(), &before).await?;
        Ok(receipt_href(before.id))
    }

    async fn move_row(
        &self,
        session: &Session,
        change: OutboxMove,
        actor: &Actor,
    ) -> Result<String, OperationError> {
        let filter = MessageFilter {
            tenant: session.tenant(),
            dedupe_key: Some(self.id.clone()),
            ..MessageFilter::default()
        };
        let bulk = Bulk {
            change,
            filter,
            dry_run: false,
        };
        outbox::change(session.database(), bulk, actor, drop).await?;
        Ok(message_href(&self.id))
    }
}

fn incomplete() -> OperationError {
    OperationError::Invalid("the form is incomplete".to_owned())
}

fn form(session: &Session, id: &str, controls: Markup) -> Markup {
    if !session.rights().may_operate() {
        return html! {};
    }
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
        review.payment_id.as_str(),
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
    let state = message.state;
    form(
        session,
        &message.dedupe_key,
        html! {
            @if OutboxMove::Retry.is_offered_for(state) { button name="act" value=(Act::Retry) { "Retry" } }
            @if OutboxMove::Resend.is_offered_for(state) {
                button name="act" value=(Act::Resend) { "Resend" }
            }
            @if is_own_page && OutboxMove::Discard.is_offered_for(state) {
                button.danger name="act" value=(Act::Discard) { "Discard" }
            }
        },
    )
}
