//! The first page: whether it is healthy now, what waits for a person, and how things have gone.

mod chart;
mod health;
mod traffic;

use axum::extract::State;
use chrono::Utc;
use maud::{Markup, html};
use shiponce_operations::status::{self, Status};

use super::{
    attention::{PILES, caveats},
    failure::PageResult,
    layout,
    lists::{List, Wanted},
    params::Params,
    parts::{card, time},
    session::Session,
};
use crate::Admin;

const REFRESH_SECONDS: u32 = 20;
const ROWS_OF_EACH: i64 = 6;

pub(super) async fn page(admin: State<Admin>, session: Session, params: Params) -> PageResult {
    let as_of = Utc::now();
    let tenant = Params::default().with("tenant", params.typed("tenant").unwrap_or_default());
    let wanted = Wanted {
        admin: &admin,
        session: &session,
        params: &tenant,
        count: ROWS_OF_EACH,
    };
    let status = status::now(session.database(), session.tenant_in(&params).as_deref()).await?;
    let health = health::read(wanted, &status).await?;
    let queues = List::Queues.rows(wanted).await?;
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
        (card("Queues", queues.table))
        (traffic)
        (card("Latest events", latest.table))
    };
    let refresh = (!is_paused).then_some(REFRESH_SECONDS);
    Ok(layout::refreshing(&session, "Overview", refresh, content))
}

/// Only what has something in it gets a tile, so that no zero can reassure beside a number that should not.
fn tiles(session: &Session, status: &Status, params: &Params) -> Markup {
    let piles: Vec<_> = PILES
        .iter()
        .filter(|pile| (pile.count)(status) > 0)
        .collect();
    html! {
        (caveats(session, params, piles.is_empty()))
        .tiles {
            @for pile in piles {
                a.card.tile.(pile.tone) href=(pile.params(params).href(pile.list.as_str())) {
                    span { (pile.name) } strong { ((pile.count)(status)) }
                }
            }
        }
    }
}
