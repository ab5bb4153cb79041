//! Queues, as a relay last saw them. The broker's counts are of all tenants, so one tenant is not shown them.

use maud::{Markup, html};
use shiponce_operations::{
    Result,
    status::{self, Queue},
};

use super::{Rows, Wanted};
use crate::{
    Admin,
    console::{
        badge::{Tone, labelled},
        links,
        parts::{maybe, table, text},
        session::Session,
    },
};

pub(super) async fn rows(
    Wanted {
        admin,
        session,
        params,
        ..
    }: Wanted<'_>,
) -> Result<Rows> {
    let tenant = session.tenant_in(params);
    let queues = visible(admin, session, tenant.as_deref()).await?;
    let rows = queues.iter().map(|queue| {
        let of_broker = |count: i64| maybe(tenant.is_none().then_some(count));
        [
            html! { a.id href=(links::queue(&queue.name)) { (queue.name) } },
            of_broker(queue.messages),
            of_broker(queue.consumers),
            of_broker(queue.dead_letters),
            text(queue.unacknowledged),
            text(queue.undelivered),
            trouble(queue),
        ]
    });
    let headings = [
        "Queue",
        "Messages",
        "Consumers",
        "Dead letters",
        "Unacknowledged",
        "Undelivered",
        "",
    ];
    Ok(Rows::new(table(headings, rows), None::<i64>))
}

/// For one tenant, the queues that take its messages.
pub(in crate::console) async fn visible(
    admin: &Admin,
    session: &Session,
    tenant: Option<&str>,
) -> Result<Vec<Queue>> {
    let mut queues = status::queues(session.database(), tenant).await?;
    if let Some(tenant) = tenant {
        let own = admin.broker.queues_of(tenant);
        queues.retain(|queue| {
            own.contains(&queue.name) || queue.unacknowledged + queue.undelivered > 0
        });
    }
    Ok(queues)
}

fn trouble(queue: &Queue) -> Markup {
    if queue.dead_letters > 0 {
        labelled(Tone::Bad, "has dead letters")
    } else if queue.messages > 0 && queue.consumers == 0 {
        labelled(Tone::Warn, "no consumer")
    } else {
        html! {}
    }
}
