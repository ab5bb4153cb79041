//! Endpoints, with when each was last heard from. Those in trouble come first.

use maud::{Markup, html};
use shiponce_operations::{
    Result,
    health::liveness::{self, EndpointActivity},
};

use super::rows::Rows;
use crate::console::{
    html::{
        badge::{Tone, labelled},
        links,
        parts::{self, ago, text},
    },
    params::Params,
    session::Session,
};

pub(super) async fn rows(session: &Session, params: &Params, count: i64) -> Result<Rows> {
    let tenant = session.tenant_in(params);
    let page =
        liveness::endpoints(session.database(), tenant.as_deref(), params.paging(count)?).await?;
    Ok(Rows::new(table(session, &page.items), page.next))
}

pub(in crate::console) fn table(session: &Session, endpoints: &[EndpointActivity]) -> Markup {
    let rows = endpoints.iter().map(|endpoint| {
        let name = format!("{}/{}", endpoint.tenant, endpoint.name);
        [
            if session.rights().is_admin() {
                html! { a.id href=(links::endpoint(&endpoint.tenant, &endpoint.name)) { (name) } }
            } else {
                parts::id(name)
            },
            endpoint
                .last_webhook_at
                .map_or(html! { span.muted { "none yet" } }, ago),
            refusals(endpoint),
            reconciliation(endpoint),
        ]
    });
    parts::table(
        [
            "Endpoint",
            "Last webhook",
            "Failed signatures",
            "Last reconciled",
        ],
        rows,
    )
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
