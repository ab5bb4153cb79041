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
        parts::{self, maybe, text},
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
    let queues = status::queues(session.database(), tenant.as_deref()).await?;
    Ok(Rows::new(
        table(admin, tenant.as_deref(), &queues),
        None::<i64>,
    ))
}

/// Leaves out the queues that the tenant may not see.
pub(in crate::console) fn table(admin: &Admin, tenant: Option<&str>, queues: &[Queue]) -> Markup {
    let rows = visible(admin, tenant, queues).into_iter().map(|queue| {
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
    parts::table(headings, rows)
}

/// For one tenant, the queues that take its messages.
pub(in crate::console) fn visible<'a>(
    admin: &Admin,
    tenant: Option<&str>,
    queues: &'a [Queue],
) -> Vec<&'a Queue> {
    let Some(tenant) = tenant else {
        return queues.iter().collect();
    };
    let own = admin.broker.queues_of(tenant);
    queues
        .iter()
        .filter(|queue| own.contains(&queue.name) || queue.has_unfinished_messages())
        .collect()
}

fn trouble(queue: &Queue) -> Markup {
    if queue.dead_letters > 0 {
        labelled(Tone::Bad, "has dead letters")
    } else if queue.lacks_consumer() {
        labelled(Tone::Warn, "no consumer")
    } else {
        html! {}
    }
}
