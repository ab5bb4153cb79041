//! Sending dead letters back, and giving up on what a queue has not finished.

use maud::Markup;
use shiponce_domain::{Tenant, UnknownWord};
use shiponce_operations::{
    Changed, OperationError, Result, Role,
    queues::{
        acknowledgements,
        counts::{self, Queue},
        dead_letters::{self, Redrive},
        posts,
    },
};
use strum::{EnumString, IntoStaticStr, VariantArray};

use super::{
    action::{Action, Done, Request, offer},
    confirmation::Confirmation,
};
use crate::{
    access::OPERATORS,
    console::{
        html::{
            links,
            parts::{facts, id, maybe, text},
        },
        params::Params,
        session::Session,
    },
};

const MAX_TENANTS_NAMED: usize = 20;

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
    /// Only this tenant's messages are touched.
    tenant: Option<String>,
    message_id: Option<String>,
}

/// The queue that an address names, if this session may see it.
pub(in crate::console) async fn named(session: &Session, address: &Params) -> Result<Queue> {
    let name: String = address.required("name")?;
    counts::named(
        session.database(),
        &name,
        session.tenant_in(address).as_deref(),
    )
    .await
}

pub(in crate::console) fn button(
    session: &Session,
    verb: Verb,
    queue: &str,
    tenant: Option<&str>,
    message_id: Option<&str>,
) -> Markup {
    let address = [
        ("act", verb.into_str()),
        ("name", queue),
        ("tenant", tenant.unwrap_or_default()),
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
            tenant: session.tenant_in(address),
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
                ("Tenant", text(self.tenant.as_deref().unwrap_or("any"))),
                (
                    "Message",
                    maybe(self.message_id.as_deref().map(links::to_message)),
                ),
            ]),
            effect: self.effect().to_owned(),
            is_previewed: true,
            button: self.verb.label(),
            back: self.page(),
            ..Confirmation::default()
        }
    }

    async fn perform(
        &self,
        Request {
            database, actor, ..
        }: Request<'_>,
    ) -> Result<Done> {
        let (queue, tenant) = (self.queue.name.as_str(), self.tenant.as_deref());
        let typed_tenant = tenant.map(str::parse::<Tenant>).transpose();
        let typed_tenant = typed_tenant
            .map_err(|_| OperationError::NotFound("there is no such tenant".to_owned()))?;
        let (what, changed) = match (self.verb, self.message_id.as_deref()) {
            (Verb::Redrive | Verb::RedriveAll, message_id) => {
                let redrive = Redrive {
                    queue,
                    tenant,
                    message_id,
                    dry_run: false,
                };
                (
                    "Sent back to the queue",
                    dead_letters::redrive(database, redrive, actor, drop).await?,
                )
            }
            (Verb::Discard, Some(id)) => (
                "Discarded",
                dead_letters::discard(database, queue, tenant, id, actor).await?,
            ),
            (Verb::Discard, None) => (
                "Discarded",
                dead_letters::discard_unreadable(database, queue, tenant, actor).await?,
            ),
            (Verb::Unwatch, _) => (
                "No longer waited for",
                acknowledgements::unwatch(database, queue, typed_tenant.as_ref(), actor).await?,
            ),
            (Verb::Abandon, _) => (
                "Abandoned",
                posts::abandon(database, queue, typed_tenant.as_ref(), actor).await?,
            ),
        };
        if self.verb == Verb::Redrive && !changed.skipped.is_empty() {
            return Err(OperationError::Conflict(
                "its order has been revoked, and must not ship".to_owned(),
            ));
        }
        Ok(Done {
            is_trouble: changed.changed == 0,
            ..Done::new(in_words(what, &changed), self.page())
        })
    }
}

/// For example, "Abandoned: 3 (acme: 2, default: 1)."
fn in_words(what: &str, changed: &Changed) -> String {
    let mut words = format!("{what}: {}", changed.changed);
    let tenants = changed.by_tenant.iter().take(MAX_TENANTS_NAMED);
    let mut tenants: Vec<String> = tenants
        .map(|(tenant, count)| format!("{tenant}: {count}"))
        .collect();
    if changed.by_tenant.len() > tenants.len() {
        tenants.push(format!(
            "and {} more tenants",
            changed.by_tenant.len() - tenants.len()
        ));
    }
    if !tenants.is_empty() {
        words += &format!(" ({})", tenants.join(", "));
    }
    if !changed.skipped.is_empty() {
        words += &format!(
            ". Left, because their orders have been revoked: {}",
            changed.skipped.len()
        );
    }
    words + "."
}

impl QueueAction {
    fn page(&self) -> String {
        links::queue_of(&self.queue.name, self.tenant.as_deref())
    }

    fn effect(&self) -> &'static str {
        match (self.verb, &self.message_id) {
            (Verb::Redrive | Verb::RedriveAll, _) => {
                "A dead letter goes to the end of this queue, and to no other. Mend the consumer first."
            }
            (Verb::Discard, Some(_)) => {
                "This queue's consumer will never get it. If it is an order.paid, the order will not ship unless you ship it by hand."
            }
            (Verb::Discard, None) => {
                "Every dead letter that is not a message of shiponce's is removed for good."
            }
            (Verb::Unwatch, _) => {
                "The unacknowledged messages stop being problems. None is sent again."
            }
            (Verb::Abandon, _) => {
                "The undelivered messages and their dead letters are removed, and are never posted."
            }
        }
    }
}
