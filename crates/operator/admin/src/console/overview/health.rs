//! Which processes are running, and whether the endpoints are being heard from.

use maud::{Markup, html};
use shiponce_operations::{
    Paging, Result,
    health::liveness::{self, Processes},
};

use crate::console::{
    html::{
        badge::{Tone, labelled},
        parts::ago,
    },
    lists::{List, endpoints},
    params::Params,
    session::Session,
};

const KINDS: [&str; 5] = ["receiver", "relay", "reconciler", "deliver", "admin"];

pub(super) struct Health {
    pub processes: Markup,
    pub endpoints: Markup,
}

pub(super) async fn read(session: &Session, params: &Params, count: i64) -> Result<Health> {
    let processes = liveness::processes(session.database()).await?;
    let tenant = session.tenant_in(params);
    let page =
        liveness::endpoints(session.database(), tenant.as_deref(), Paging::first(count)).await?;
    let seen = |kind| processes.iter().find(|seen| seen.kind == kind);
    Ok(Health {
        processes: html! { dl.card.facts { @for kind in KINDS { (process(kind, seen(kind))) } } },
        endpoints: html! {
            @if !page.items.is_empty() {
                section.card {
                    h2 { "Endpoints" }
                    (endpoints::table(session, &page.items).await?)
                    @if page.next.is_some() {
                        .buttons.pager { a.button href=(params.href(List::Endpoints.into_str())) { "See all" } }
                    }
                }
            }
        },
    })
}

fn process(kind: &str, seen: Option<&Processes>) -> Markup {
    let state = match seen {
        Some(seen) if seen.running > 0 => {
            labelled(Tone::Good, &format!("{} running", seen.running))
        }
        Some(_) => labelled(Tone::Warn, "stopped"),
        None => labelled(Tone::Calm, "never run"),
    };
    html! {
        div {
            dt { (kind) }
            dd { (state) @if let Some(seen) = seen { small { "last seen " (ago(seen.last_seen_at)) } } }
        }
    }
}
