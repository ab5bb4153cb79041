//! Sending dead letters back, and giving up on what a queue has not finished.

use maud::Markup;
use shiponce_domain::UnknownWord;
use shiponce_operations::{
    Actor, Changed, Result, Role,
    queues::{
        acknowledgements,
        counts::{self, Queue},
        dead_letters::{self, Redrive},
        posts,
    },
};
use strum::{EnumString, IntoStaticStr, VariantArray};

use super::{
    action::{Action, Done, offer},
    confirmation::Confirmation,
};
use crate::{
    access::OPERATORS,
    console::{
        html::{
            links,
            parts::{facts, id, maybe},
        },
        params::Params,
        session::Session,
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(strum::Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum Verb {
    Redrive,
    RedriveAll,
    Discard,
    Unwatch,
    Abandon,
}

impl Verb {
    fn label(self) -> &'static str {
        match self {
            Self::Redrive => "Redrive",
            Self::RedriveAll => "Redrive all",
            Self::Discard => "Discard",
            Self::Unwatch => "Stop waiting for the unacknowledged",
            Self::Abandon => "Abandon the undelivered",
        }
    }
}

pub(super) struct QueueAction {
    verb: Verb,
    queue: Queue,
    message_id: Option<String>,
}

/// The queue that an address names, if this session may see it.
pub(in crate::console) async fn named(session: &Session, address: &Params) -> Result<Queue> {
    let name: String = address.required("name")?;
    counts::named(session.database(), &name, session.tenant().as_deref()).await
}

pub(in crate::console) fn button(
    session: &Session,
    verb: Verb,
    queue: &str,
    message_id: Option<&str>,
) -> Markup {
    let address = [
        ("act", verb.into_str()),
        ("name", queue),
        ("id", message_id.unwrap_or_default()),
    ];
    offer::<QueueAction>(session, verb.label(), &address)
}

impl Action for QueueAction {
    const PATH: &str = "/act/queue";
    const ROLES: &[Role] = OPERATORS;
    const SUBJECT: &str = "queue";

    async fn load(session: &Session, address: &Params) -> Result<Self> {
        let verb = address.required("act")?;
        Ok(Self {
            verb,
            queue: named(session, address).await?,
            message_id: match verb {
                Verb::Redrive => Some(address.required("id")?),
                Verb::Discard => address.text("id").map(str::to_owned),
                Verb::RedriveAll | Verb::Unwatch | Verb::Abandon => None,
            },
        })
    }

    fn confirmation(&self) -> Confirmation {
        Confirmation {
            title: self.verb.label().to_owned(),
            facts: facts(&[
                ("Queue", id(&self.queue.name)),
                (
                    "Message",
                    maybe(self.message_id.as_deref().map(links::to_message)),
                ),
            ]),
            effect: self.effect(),
            // It holds the count of what would be given up.
            version: self.effect(),
            button: self.verb.label(),
            back: links::queue(&self.queue.name),
            ..Confirmation::default()
        }
    }

    async fn perform(&self, session: &Session, _: &Params, actor: &Actor) -> Result<Done> {
        let database = session.database();
        let name = self.queue.name.as_str();
        let tenant = session.rights().tenant.as_ref();
        let (verb, changed) = match self.verb {
            Verb::Redrive | Verb::RedriveAll => ("Redriven", self.redrive(session, actor).await?),
            Verb::Discard => ("Discarded", self.discard(session, actor).await?),
            Verb::Unwatch => (
                "No longer waited for",
                acknowledgements::unwatch(database, name, tenant, actor).await?,
            ),
            Verb::Abandon => (
                "Abandoned",
                posts::abandon(database, name, tenant, actor).await?,
            ),
        };
        let mut outcome = format!("{verb}: {}.", changed.changed);
        if !changed.skipped.is_empty() {
            outcome += &format!(
                " Left, because their orders have been revoked: {}.",
                changed.skipped.len()
            );
        }
        Ok(Done::new(outcome, links::queue(name)))
    }
}

impl QueueAction {
    fn effect(&self) -> String {
        let Queue {
            unacknowledged,
            undelivered,
            ..
        } = self.queue;
        match (self.verb, &self.message_id) {
            (Verb::Redrive, _) => "It goes to the end of this queue, and to no other. Mend the consumer first.".to_owned(),
            (Verb::RedriveAll, _) => "Each dead letter goes to the end of this queue, and to no other. The order.paid of a revoked order stays. Mend the consumer first.".to_owned(),
            (Verb::Discard, Some(_)) => "This queue's consumer will never get it. If it is an order.paid, the order will not ship unless you ship it by hand.".to_owned(),
            (Verb::Discard, None) => "Every dead letter that is not a message of shiponce's is removed for good.".to_owned(),
            (Verb::Unwatch, _) => format!("The unacknowledged messages, {unacknowledged} just now, stop alerting. None is sent again."),
            (Verb::Abandon, _) => format!("The undelivered messages, {undelivered} just now, will never be posted. No order among them will ship."),
        }
    }

    async fn redrive(&self, session: &Session, actor: &Actor) -> Result<Changed> {
        let tenant = session.tenant();
        let redrive = Redrive {
            queue: &self.queue.name,
            tenant: tenant.as_deref(),
            message_id: self.message_id.as_deref(),
            dry_run: false,
        };
        dead_letters::redrive(session.database(), redrive, actor, drop).await
    }

    async fn discard(&self, session: &Session, actor: &Actor) -> Result<Changed> {
        let tenant = session.tenant();
        let (database, queue) = (session.database(), &self.queue.name);
        match &self.message_id {
            Some(id) => dead_letters::discard(database, queue, tenant.as_deref(), id, actor).await,
            None => {
                dead_letters::discard_unreadable(database, queue, tenant.as_deref(), actor).await
            }
        }
    }
}
