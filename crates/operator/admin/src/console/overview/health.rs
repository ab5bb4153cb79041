//! Whether the processes are running, and the endpoints are being heard from.

use maud::{Markup, html};
use shiponce_operations::{
    Paging, Result,
    health::{
        liveness::{self, EndpointActivity, Processes},
        status::Status,
    },
};

use crate::console::{
    attention::LATE_SECONDS,
    html::{
        badge::{Tone, labelled},
        parts::{ago, span},
    },
    lists::{List, endpoints},
    params::Params,
    session::Session,
};

/// A pass that takes its time is not yet behind.
const RECONCILER_GRACE_SECONDS: f64 = 600.0;

pub(super) struct Health {
    pub summary: Markup,
    pub processes: Markup,
    pub endpoints: Markup,
}

struct Kind {
    name: &'static str,
    /// What follows while none runs. Absent if this shop has no use for one.
    loss: Option<&'static str>,
}

pub(super) async fn read(
    session: &Session,
    params: &Params,
    count: i64,
    status: &Status,
) -> Result<Health> {
    let processes = liveness::processes(session.database()).await?;
    let tenant = session.tenant_in(params);
    let page =
        liveness::endpoints(session.database(), tenant.as_deref(), Paging::first(count)).await?;
    let kinds = kinds(status, &page.items);
    let seen = |kind: &Kind| processes.iter().find(|seen| seen.kind == kind.name);

    let mut problems = Vec::new();
    for kind in &kinds {
        if let Some(loss) = kind.loss
            && seen(kind).is_none_or(|seen| seen.running == 0)
        {
            problems.push(format!("No {} is running, so {loss}.", kind.name));
        }
    }
    problems.extend(other_problems(status, &page.items));
    Ok(Health {
        summary: html! {
            @if problems.is_empty() {
                p.notice.good role="status" { "It is running, and no endpoint is failing." }
            } @else {
                .notice.bad role="alert" { @for problem in problems { p { (problem) } } }
            }
        },
        processes: html! { dl.card.facts { @for kind in &kinds { (process(kind, seen(kind))) } } },
        endpoints: html! {
            @if !page.items.is_empty() {
                section.card {
                    h2 { "Endpoints" }
                    (endpoints::table(session, &page.items))
                    @if page.next.is_some() {
                        .buttons.pager { a.button href=(params.href(List::Endpoints.into_str())) { "See all" } }
                    }
                }
            }
        },
    })
}

fn kinds(status: &Status, endpoints: &[EndpointActivity]) -> [Kind; 5] {
    let is_any_asked = status.reconciler_behind_seconds > 0.0
        || endpoints.iter().any(|endpoint| endpoint.is_asked);
    let kind = |name, loss| Kind { name, loss };
    [
        kind("receiver", Some("webhooks are not being taken")),
        kind("relay", Some("no message is being published")),
        kind(
            "reconciler",
            is_any_asked.then_some("lost webhooks are not being found"),
        ),
        kind(
            "deliver",
            (status.undelivered > 0).then_some("messages are not being posted"),
        ),
        kind("admin", None),
    ]
}

fn other_problems(status: &Status, endpoints: &[EndpointActivity]) -> Vec<String> {
    let mut problems = Vec::new();
    for endpoint in endpoints {
        let name = format!("{}/{}", endpoint.tenant, endpoint.name);
        if endpoint.is_refusing {
            problems.push(format!("Webhooks to {name} are failing their signature."));
        }
        if endpoint.last_error.is_some() {
            problems.push(format!("The reconciler cannot read the gateway of {name}."));
        }
    }
    if status.oldest_pending_seconds > LATE_SECONDS {
        let waited = span(status.oldest_pending_seconds as i64);
        problems.push(format!("A message has waited {waited} to be published."));
    }
    if status.reconciler_behind_seconds > RECONCILER_GRACE_SECONDS {
        let behind = span(status.reconciler_behind_seconds as i64);
        problems.push(format!("The reconciler is {behind} behind."));
    }
    if status.refused_modes > Some(0) {
        problems.push(
            "An endpoint is set to dedupe and has no old handler, so its file's mode holds."
                .to_owned(),
        );
    }
    problems
}

fn process(kind: &Kind, seen: Option<&Processes>) -> Markup {
    let state = match (seen, kind.loss) {
        (Some(seen), _) if seen.running > 0 => {
            labelled(Tone::Good, &format!("{} running", seen.running))
        }
        (_, Some(_)) => labelled(Tone::Bad, "stopped"),
        (Some(_), None) => labelled(Tone::Warn, "stopped"),
        (None, None) => labelled(Tone::Calm, "not in use"),
    };
    html! {
        div {
            dt { (kind.name) }
            dd { (state) @if let Some(seen) = seen { small { "last seen " (ago(seen.last_seen_at)) } } }
        }
    }
}
