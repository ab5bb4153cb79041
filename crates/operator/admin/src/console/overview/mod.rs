//! The first page: whether it is healthy now, what waits for a person, and how things have gone.

mod chart;
mod health;
mod traffic;

use chrono::Utc;
use maud::{Markup, html};
use shiponce_operations::health::status::{self, Status};

use super::{
    attention::{backlogs_in, caveats},
    error_page::PageResult,
    html::{
        layout,
        parts::{card, time},
    },
    lists::{List, queues},
    params::Params,
    session::Session,
};

const REFRESH_SECONDS: u32 = 20;
const ROWS_OF_EACH: i64 = 6;

pub(super) async fn page(session: Session, params: Params) -> PageResult {
    let as_of = Utc::now();
    let tenant = session.tenant_in(&params);
    let filter = params.only_tenant();

    let status = status::counts(session.database(), tenant.as_deref()).await?;
    let health = health::read(&session, &filter, ROWS_OF_EACH, &status).await?;
    let traffic = traffic::charts(&session, &params, &status).await?;
    let latest = List::Receipts.rows(&session, &filter, ROWS_OF_EACH).await?;

    let is_paused = params.text("paused").is_some();
    let toggled = params
        .clone()
        .with("paused", if is_paused { "" } else { "yes" });
    let content = html! {
        .title {
            h1 { "Overview" }
            p.muted {
                "As of " (time(as_of)) " UTC. "
                @if !is_paused { "It refreshes every " (REFRESH_SECONDS) " s. " }
                a href=(toggled.href("/")) { @if is_paused { "Resume" } @else { "Pause" } }
            }
        }
        (health.summary)
        (health.processes)
        (tiles(&session, &status, &params))
        (health.endpoints)
        (card("Queues", queues::table(&session, tenant.as_deref(), &status.queues)))
        (traffic)
        (card("Latest events", latest.table))
    };
    let refresh = (!is_paused).then_some(REFRESH_SECONDS);
    Ok(layout::refreshing(&session, "Overview", refresh, content))
}

/// Only what has something in it gets a tile, so that no zero can reassure beside a number that should not.
fn tiles(session: &Session, status: &Status, params: &Params) -> Markup {
    let backlogs = backlogs_in(status);
    html! {
        (caveats(session, params, backlogs.is_empty()))
        .tiles {
            @for backlog in backlogs {
                a.card.tile.(backlog.tone) href=(backlog.params(params).href(backlog.list.into_str())) {
                    span { (backlog.name) } strong { ((backlog.count)(status)) }
                }
            }
        }
    }
}
