//! The first page: whether it is healthy now, what waits for a person, and how things have gone.

mod chart;
mod health;
mod traffic;

use chrono::Utc;
use maud::html;
use shiponce_operations::{health::status, queues::counts};

use super::{
    error_page::PageResult,
    html::{
        layout,
        parts::{card, time},
    },
    lists::{List, queues},
    params::Params,
    problems,
    session::Session,
};

const REFRESH_SECONDS: u32 = 20;
const ROWS_OF_EACH: i64 = 6;

pub(super) async fn page(session: Session, params: Params) -> PageResult {
    let as_of = Utc::now();
    let tenant = session.tenant_in(&params);
    let filter = params.only_tenant();

    let status = status::counts(session.database(), tenant.as_deref()).await?;
    let health = health::read(&session, &filter, ROWS_OF_EACH).await?;
    let queues = counts::visible(session.database(), tenant.as_deref()).await?;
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
        (problems::banner(&status.problem_counts, &params))
        (health.processes)
        (health.endpoints)
        (card("Queues", queues::table(&queues)))
        (traffic)
        (card("Latest events", latest.table))
    };
    let refresh = (!is_paused).then_some(REFRESH_SECONDS);
    Ok(layout::refreshing(&session, "Overview", refresh, content))
}
