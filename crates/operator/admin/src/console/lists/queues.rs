//! Queues, as a relay last saw them. The broker's counts are of all tenants, so one tenant is not shown them.

use maud::{Markup, html};
use shiponce_operations::{
    Result,
    health::status::{self, Queue},
};

use super::rows::Rows;
use crate::console::{
    html::{
        badge::{Tone, labelled},
        links,
        parts::{self, maybe, text},
    },
    params::Params,
    session::Session,
};

pub(super) async fn rows(session: &Session, params: &Params) -> Result<Rows> {
    let tenant = session.tenant_in(params);
    let queues = status::queues(session.database(), tenant.as_deref()).await?;
    Ok(Rows::new(
        table(session, tenant.as_deref(), &queues),
        None::<i64>,
    ))
}

/// Leaves out the queues that the tenant may not see.
pub(in crate::console) fn table(
    session: &Session,
    tenant: Option<&str>,
    queues: &[Queue],
) -> Markup {
    let rows = session
        .app
        .broker
        .visible(tenant, queues)
        .into_iter()
        .map(|queue| {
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

fn trouble(queue: &Queue) -> Markup {
    if queue.dead_letters > 0 {
        labelled(Tone::Bad, "has dead letters")
    } else if queue.lacks_consumer() {
        labelled(Tone::Warn, "no consumer")
    } else {
        html! {}
    }
}
