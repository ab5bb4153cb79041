//! One endpoint: its modes, its secrets and its settings.

use axum::extract::State;
use maud::html;
use serde_json::Value;

use crate::{
    Admin,
    console::{
        failure::PageResult,
        layout,
        params::Params,
        parts::{ago, card, facts, id, table, text, time},
        remedies::endpoint::{self, Act, button},
        session::Session,
    },
};

pub(super) async fn page(admin: State<Admin>, session: Session, params: Params) -> PageResult {
    let shown = endpoint::named(&admin, &session, &params).await?;
    let place = &shown.place;
    let view = &shown.view;
    let secrets = view.secrets.iter().map(|secret| {
        [
            id(&secret.fingerprint),
            secret.last_matched_at.map_or(text("never"), ago),
            secret.expires_at.map_or(text("never"), time),
        ]
    });
    let settings = Value::Object(view.settings.clone());
    let content = html! {
        .title {
            h1 { "Endpoint " span.id { (place) } }
            .buttons {
                (button(&session, Act::SetMode, place))
                @if shown.is_stored() { (button(&session, Act::Change, place)) (button(&session, Act::Delete, place)) }
            }
        }
        @if !shown.is_stored() { p.notice { "It is in a settings file, so only its mode can be changed here." } }
        .card { (facts(&[("Gateways post to", id(format!("/webhooks/{place}")))])) }
        (card("Modes", shown.modes()))
        (card("Secrets", table(["Fingerprint", "Last matched", "Expires (UTC)"], secrets)))
        (card("Settings", html! { pre { (format!("{settings:#}")) } }))
    };
    Ok(layout::page(&session, &place.to_string(), content))
}
