//! The first page: the problems with their buttons, the month's money, and how things have gone.

mod chart;
mod health;
mod money;
mod traffic;

use chrono::Utc;
use maud::html;
use shiponce_operations::{Paging, health::status, problems::ProblemFilter, queues::counts};

pub(crate) use self::money::MonthTotals;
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
const PROBLEMS_SHOWN: i64 = 20;
const ROWS_OF_EACH: i64 = 10;

pub(super) async fn page(session: Session, params: Params) -> PageResult {
    let as_of = Utc::now();
    let tenant = session.tenant_in(&params);
    let filter = params.only_tenant();

    let status = status::counts(session.database(), tenant.as_deref()).await?;
    let health = health::read(&session, &filter, ROWS_OF_EACH).await?;
    let queues = counts::visible(session.database(), tenant.as_deref()).await?;
    let traffic = traffic::charts(&session, &params, &status).await?;
    let latest = List::Receipts.rows(&session, &filter, ROWS_OF_EACH).await?;

    let of_tenant = ProblemFilter {
        tenant: tenant.clone(),
        ..ProblemFilter::default()
    };
    let mut oldest = shiponce_operations::problems::list(
        session.database(),
        &of_tenant,
        Paging::first(PROBLEMS_SHOWN),
    )
    .await?;
    oldest.items.sort_by_key(|problem| problem.severity);
    let money = money::this_month(&session, tenant.clone()).await;

    let content = html! {
        .title {
            h1 { "Overview" }
            p.muted { "As of " (time(as_of)) " UTC. " (layout::refresh_switch(&params, "/", REFRESH_SECONDS)) }
        }
        (problems::banner(&status.problem_counts, &params))
        (card("Problems", html! {
            (problems::table(&session, &oldest.items))
            @if oldest.next.is_some() { .buttons.pager { a.button href=(filter.href(problems::PATH)) { "See all" } } }
        }))
        (card("This month's money", money))
        (health.processes)
        (health.endpoints)
        (card("Queues", queues::table(&queues, tenant.as_deref())))
        (traffic)
        (card("Latest events", latest.table))
    };
    let refresh = params.text("paused").is_none().then_some(REFRESH_SECONDS);
    Ok(layout::refreshing(&session, "Overview", refresh, content))
}
