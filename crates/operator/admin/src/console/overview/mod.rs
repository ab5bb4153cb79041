//! The first page: whether it is healthy now, what waits for a person, and how things have gone.

mod chart;
mod health;
mod traffic;

use axum::extract::State;
use chrono::Utc;
use maud::{Markup, html};
use shiponce_operations::status::{self, Status};

use super::{
    attention::{caveats, piles_in},
    failure::PageResult,
    layout,
    lists::{List, Wanted, queues},
    params::Params,
    parts::{card, time},
    session::Session,
};
use crate::Admin;

const REFRESH_SECONDS: u32 = 20;
const ROWS_OF_EACH: i64 = 6;

pub(super) async fn page(admin: State<Admin>, session: Session, params: Params) -> PageResult {
    let as_of = Utc::now();
    let tenant = session.tenant_in(&params);
    let filter = params.only_tenant();
    let wanted = Wanted {
        admin: &admin,
        session: &session,
        params: &filter,
        count: ROWS_OF_EACH,
    };
    let status = status::counts(session.database(), tenant.as_deref()).await?;
    let health = health::read(wanted, &status).await?;
    let traffic = traffic::charts(&session, &params, &status).await?;
    let latest = List::Receipts.rows(wanted).await?;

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
        (health.verdict)
        (health.processes)
        (tiles(&session, &status, &params))
        (health.endpoints)
        (card("Queues", queues::table(&admin, tenant.as_deref(), &status.queues)))
        (traffic)
        (card("Latest events", latest.table))
    };
    let refresh = (!is_paused).then_some(REFRESH_SECONDS);
    Ok(layout::refreshing(&session, "Overview", refresh, content))
}

/// Only what has something in it gets a tile, so that no zero can reassure beside a number that should not.
fn tiles(session: &Session, status: &Status, params: &Params) -> Markup {
    let piles = piles_in(status);
    html! {
        (caveats(session, params, piles.is_empty()))
        .tiles {
            @for pile in piles {
                a.card.tile.(pile.tone) href=(pile.params(params).href(pile.list.into_str())) {
                    span { (pile.name) } strong { ((pile.count)(status)) }
                }
            }
        }
    }
}
