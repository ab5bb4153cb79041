//! Retrying, discarding or resending one outbox row.

use maud::{Markup, html};
use shiponce_domain::{MessageType, OutboxMove, OutboxState};
use shiponce_operations::{
    Bulk, Result, Role,
    audit_log::{self, AuditEntry},
    orders::shipments,
    outbox::{self, Message, MessageFilter, amounts, change},
};
use strum::VariantArray;

use super::{
    action::{Action, Done, Request, offer},
    confirmation::Confirmation,
};
use crate::{
    access::OPERATORS,
    console::{
        html::{
            badge::badge,
            describe::why,
            links,
            parts::{facts, maybe, text, time},
        },
        params::Params,
        session::Session,
    },
};

const REVOKED: &str = "Its order has since been revoked, and must not ship.";

pub(super) struct MessageAction {
    change: OutboxMove,
    message: Message,
    amount: Option<String>,
    /// It would ship an order that is revoked.
    is_revoked: bool,
    last_action: Option<AuditEntry>,
}

fn label(change: OutboxMove) -> &'static str {
    match change {
        OutboxMove::Retry => "Retry",
        OutboxMove::Discard => "Discard",
        OutboxMove::Resend => "Resend",
    }
}

fn fits(change: OutboxMove, message: &Message) -> bool {
    // These never go by themselves, so a person must be able to end them.
    let is_stranded = message.state == OutboxState::Unrouted
        || (message.state == OutboxState::Pending && message.last_error.is_some());
    let is_offered =
        change.is_offered_for(message.state) || (change == OutboxMove::Discard && is_stranded);
    is_offered && message.erased_at.is_none()
}

pub(in crate::console) fn button(session: &Session, change: OutboxMove, id: &str) -> Markup {
    offer::<MessageAction>(
        session,
        label(change),
        &[("act", change.into_str()), ("id", id)],
    )
}

pub(in crate::console) fn buttons(session: &Session, message: &Message) -> Markup {
    html! { .buttons {
        @for change in OutboxMove::VARIANTS.iter().filter(|change| fits(**change, message)) {
            (button(session, *change, &message.dedupe_key))
        }
    } }
}

impl Action for MessageAction {
    const PATH: &str = "/act/message";
    const ROLES: &[Role] = OPERATORS;
    const SUBJECT: &str = "message";

    async fn load(session: &Session, address: &Params) -> Result<Self> {
        let database = session.database();
        let id: String = address.required("id")?;
        let message = outbox::show_to(database, &id, session.rights())
            .await?
            .message;
        let mut amounts = amounts::of_messages(database, std::slice::from_ref(&message)).await?;
        Ok(Self {
            change: address.required("act")?,
            amount: amounts.remove(&message.id),
            is_revoked: shipments::is_revoked(database, &id).await?,
            last_action: audit_log::last_on(database, &message.tenant, id).await?,
            message,
        })
    }

    fn confirmation(&self) -> Confirmation {
        let message = &self.message;
        Confirmation {
            title: format!("{} this message?", label(self.change)),
            facts: facts(&[
                ("Message", links::to_message(&message.dedupe_key)),
                ("Tenant", text(message.tenant.as_str())),
                ("Amount", maybe(self.amount.as_ref())),
                ("State", badge(&message.state)),
                ("Why", why(message)),
                ("Published (UTC)", maybe(message.published_at.map(time))),
            ]),
            effect: self.effect(),
            is_previewed: true,
            button: label(self.change),
            obstacle: self.obstacle(),
            version: format!("{} {}", message.state, self.is_revoked),
            last_action: self.last_action.clone(),
            back: links::message(&message.dedupe_key),
            ..Confirmation::default()
        }
    }

    async fn perform(
        &self,
        Request {
            database, actor, ..
        }: Request<'_>,
    ) -> Result<Done> {
        let id = &self.message.dedupe_key;
        let bulk = Bulk {
            change: self.change,
            filter: MessageFilter {
                dedupe_key: Some(id.clone()),
                ..MessageFilter::default()
            },
            dry_run: false,
        };
        let changed = change::run(database, bulk, actor, drop).await?;
        let outcome = match self.change {
            _ if !changed.skipped.is_empty() => REVOKED,
            OutboxMove::Retry => "It waits for a relay to try it again.",
            OutboxMove::Discard => "The message is discarded.",
            OutboxMove::Resend => "It waits for a relay to send it again.",
        };
        Ok(Done::new(outcome, links::message(id)))
    }
}

impl MessageAction {
    fn effect(&self) -> String {
        let is_shipment = self.message.event_type.as_str() == MessageType::OrderPaid.into_str();
        let effect = match self.change {
            OutboxMove::Retry => {
                "A relay tries to publish it now. Unless the cause has been mended, it will fail again."
            }
            OutboxMove::Discard => {
                "It is not published, and the messages that are held behind it go on."
            }
            OutboxMove::Resend => {
                "It is published again under the same id, to every queue that takes it, in place of any dead letter of it. A consumer that acknowledges its messages applies it once; any other applies it again."
            }
        };
        match self.change {
            OutboxMove::Discard
                if is_shipment && self.message.published_at.is_none() && !self.is_revoked =>
            {
                format!("{effect} The buyer has paid, and the order will not ship.")
            }
            OutboxMove::Retry | OutboxMove::Discard | OutboxMove::Resend => effect.to_owned(),
        }
    }

    fn obstacle(&self) -> Option<String> {
        if !fits(self.change, &self.message) {
            Some(format!(
                "That does not apply to a message that is {}.",
                self.message.state
            ))
        } else if self.is_revoked && self.change != OutboxMove::Discard {
            Some(REVOKED.to_owned())
        } else {
            None
        }
    }
}
