//! Queues, as a relay last saw them. The broker's counts are of all tenants, so one tenant is not shown them.

use maud::{Markup, html};
use shiponce_operations::{
    Result,
    queues::counts::{self, Queue},
};

use super::rows::{Pager, Rows};
use crate::console::{
    html::{
        badge::{Tone, labelled},
        links,
        parts::{self, ago, maybe, text},
    },
    params::Params,
    session::Session,
};

pub(super) async fn rows(session: &Session, params: &Params) -> Result<Rows> {
    let tenant = session.tenant_in(params);
    let queues = counts::visible(session.database(), tenant.as_deref()).await?;
    Ok(Rows {
        table: table(&queues, tenant.as_deref()),
        pager: Pager::default(),
    })
}

pub(in crate::console) fn table(queues: &[Queue], tenant: Option<&str>) -> Markup {
    let rows = queues.iter().map(|queue| {
        [
            html! { a.id href=(links::queue_of(&queue.name, tenant)) { (queue.name) } },
            maybe(
                queue
                    .counted_at
                    .map(|at| html! { (queue.messages) small { (ago(at)) } }),
            ),
            maybe(queue.counted_at.map(|_| queue.consumers)),
            text(queue.dead_letters),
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
