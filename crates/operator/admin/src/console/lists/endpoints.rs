//! Endpoints, with when each was last heard from. Those in trouble come first.

use maud::{Markup, html};
use shiponce_operations::{
    Result,
    endpoints::modes::{self, EndpointModes},
    health::liveness::{self, EndpointActivity},
};

use super::rows::{Rows, fetch};
use crate::console::{
    html::{
        badge::{Tone, labelled},
        links,
        parts::{self, ago, maybe, text},
    },
    params::Params,
    session::Session,
};

pub(super) async fn rows(session: &Session, params: &Params, count: i64) -> Result<Rows> {
    let tenant = session.tenant_in(params);
    let list = |paging| liveness::endpoints(session.database(), tenant.as_deref(), paging);
    let (endpoints, pager) = fetch(params, count, list).await?;
    Ok(Rows {
        table: table(session, &endpoints).await?,
        pager,
    })
}

pub(in crate::console) async fn table(
    session: &Session,
    endpoints: &[EndpointActivity],
) -> Result<Markup> {
    let modes = modes::list(session.database(), &[]).await?;
    let rows = endpoints.iter().map(|endpoint| {
        let name = format!("{}/{}", endpoint.tenant, endpoint.name);
        let modes = modes.iter().find(|modes| {
            modes.tenant.as_str() == endpoint.tenant && modes.endpoint.as_str() == endpoint.name
        });
        [
            if session.rights().is_admin() {
                html! { a.id href=(links::endpoint(&endpoint.tenant, &endpoint.name)) { (name) } }
            } else {
                parts::id(name)
            },
            maybe(modes.map(mode_of)),
            endpoint
                .last_webhook_at
                .map_or(html! { span.muted { "none yet" } }, ago),
            refusals(endpoint),
            reconciliation(endpoint),
        ]
    });
    Ok(parts::table(
        [
            "Endpoint",
            "Mode",
            "Last webhook",
            "Failed signatures",
            "Last reconciled",
        ],
        rows,
    ))
}

/// The mode of payments, and of each class that has another.
fn mode_of(modes: &EndpointModes) -> Markup {
    let others = [
        ("refunds", modes.refund),
        ("disputes", modes.dispute),
        ("other events", modes.other),
    ];
    html! {
        (modes.payment)
        @for (class, mode) in others { @if mode != modes.payment { small { (class) ": " (mode) } } }
    }
}

fn refusals(endpoint: &EndpointActivity) -> Markup {
    let (Some(at), Some(cause)) = (endpoint.last_refused_at, &endpoint.last_cause) else {
        return html! { span.muted { "none" } };
    };
    html! {
        @if endpoint.is_refusing { (labelled(Tone::Bad, "failing")) " " }
        (endpoint.refused) small { "the last " (ago(at)) ": " (cause) }
    }
}

fn reconciliation(endpoint: &EndpointActivity) -> Markup {
    if !endpoint.is_asked {
        return html! { span.muted { "not asked" } };
    }
    html! {
        @if endpoint.last_error.is_some() { (labelled(Tone::Bad, "failing")) " " }
        (endpoint.read_until.map_or(text("never"), ago))
        @if let Some(error) = &endpoint.last_error { small { (error) } }
    }
}
