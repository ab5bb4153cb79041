//! Sending dead letters back, and giving up on what a queue has not finished.

use maud::Markup;
use shiponce_domain::UnknownWord;
use shiponce_operations::{
    Actor, Changed, OperationError, Result,
    queues::{self, Redrive},
    status::{self, Queue},
};
use strum::{EnumString, IntoStaticStr, VariantArray};

use super::{Done, Proposal, Remedy, Visit, offer};
use crate::{
    Admin,
    console::{
        links,
        lists::queues::visible,
        params::Params,
        parts::{facts, id, maybe},
        session::Session,
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(strum::Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum Act {
    Redrive,
    RedriveAll,
    Discard,
    Unwatch,
    Abandon,
}

impl Act {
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

pub(super) struct OnQueue {
    act: Act,
    queue: Queue,
    message_id: Option<String>,
}

/// The queue that an address names, if this session may see it.
pub(in crate::console) async fn named(
    admin: &Admin,
    session: &Session,
    address: &Params,
) -> Result<Queue> {
    let name: String = address.required("name")?;
    let tenant = session.tenant();
    let queues = status::queues(session.database(), tenant.as_deref()).await?;
    let found = visible(admin, tenant.as_deref(), &queues)
        .into_iter()
        .find(|queue| queue.name == name)
        .cloned();
    found.ok_or_else(|| OperationError::NotFound("no relay has seen such a queue".to_owned()))
}

pub(in crate::console) fn button(
    session: &Session,
    act: Act,
    queue: &str,
    message_id: Option<&str>,
) -> Markup {
    let address = [
        ("act", act.into_str()),
        ("name", queue),
        ("id", message_id.unwrap_or_default()),
    ];
    offer::<OnQueue>(session, act.label(), &address)
}

impl Remedy for OnQueue {
    const PATH: &str = "/act/queue";
    const SUBJECT: &str = "queue";

    async fn load(
        Visit {
            admin,
            session,
            address,
        }: &Visit,
    ) -> Result<Self> {
        let act = address.required("act")?;
        Ok(Self {
            act,
            queue: named(admin, session, address).await?,
            message_id: match act {
                Act::Redrive => Some(address.required("id")?),
                Act::Discard => address.text("id").map(str::to_owned),
                Act::RedriveAll | Act::Unwatch | Act::Abandon => None,
            },
        })
    }

    fn proposal(&self) -> Proposal {
        Proposal {
            title: self.act.label().to_owned(),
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
            button: self.act.label(),
            back: links::queue(&self.queue.name),
            ..Proposal::default()
        }
    }

    async fn perform(&self, visit: &Visit, _: &Params, actor: &Actor) -> Result<Done> {
        let database = visit.session.database();
        let name = self.queue.name.as_str();
        let tenant = visit.session.rights().tenant.as_ref();
        let (verb, changed) = match self.act {
            Act::Redrive | Act::RedriveAll => ("Redriven", self.redrive(visit, actor).await?),
            Act::Discard => ("Discarded", self.discard(visit, actor).await?),
            Act::Unwatch => (
                "No longer waited for",
                queues::unwatch(database, name, tenant, actor).await?,
            ),
            Act::Abandon => (
                "Abandoned",
                queues::abandon(database, name, tenant, actor).await?,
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

impl OnQueue {
    fn effect(&self) -> String {
        let Queue {
            unacknowledged,
            undelivered,
            ..
        } = self.queue;
        match (self.act, &self.message_id) {
            (Act::Redrive, _) => "It goes to the end of this queue, and to no other. Mend the consumer first.".to_owned(),
            (Act::RedriveAll, _) => "Each dead letter goes to the end of this queue, and to no other. The order.paid of a revoked order stays. Mend the consumer first.".to_owned(),
            (Act::Discard, Some(_)) => "This queue's consumer will never get it. If it is an order.paid, the order will not ship unless you ship it by hand.".to_owned(),
            (Act::Discard, None) => "Every dead letter that is not a message of shiponce's is removed for good.".to_owned(),
            (Act::Unwatch, _) => format!("The unacknowledged messages, {unacknowledged} just now, stop alerting. None is sent again."),
            (Act::Abandon, _) => format!("The undelivered messages, {undelivered} just now, will never be posted. No order among them will ship."),
        }
    }

    async fn redrive(&self, visit: &Visit, actor: &Actor) -> Result<Changed> {
        let tenant = visit.session.tenant();
        let broker = visit.admin.broker.reach()?;
        let queues = broker.queues(visit.session.database(), tenant.as_deref());
        let redrive = Redrive {
            queue: &self.queue.name,
            message_id: self.message_id.as_deref(),
            dry_run: false,
        };
        queues.redrive(redrive, actor, drop).await
    }

    async fn discard(&self, visit: &Visit, actor: &Actor) -> Result<Changed> {
        let tenant = visit.session.tenant();
        let broker = visit.admin.broker.reach()?;
        let queues = broker.queues(visit.session.database(), tenant.as_deref());
        match &self.message_id {
            Some(id) => queues.discard(&self.queue.name, id, actor).await,
            None => queues.discard_unreadable(&self.queue.name, actor).await,
        }
    }
}
