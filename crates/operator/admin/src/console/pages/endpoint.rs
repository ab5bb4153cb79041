//! One endpoint: its modes, its secrets and its settings.

use maud::html;
use serde_json::Value;

use crate::console::{
    actions::endpoint::{Verb, button, named},
    error_page::PageResult,
    html::{
        layout,
        parts::{ago, card, expiry, facts, id, table, text},
    },
    params::Params,
    session::Session,
};

pub(super) async fn page(session: Session, params: Params) -> PageResult {
    let endpoint = named(&session, &params).await?;
    let key = &endpoint.key;
    let view = &endpoint.view;
    let secrets = view.secrets.iter().map(|secret| {
        [
            id(&secret.fingerprint),
            secret.last_matched_at.map_or(text("never"), ago),
            expiry(secret.expires_at),
        ]
    });
    let settings = Value::Object(view.settings.clone());
    let query = if view.settings.contains_key("url_token") {
        "?token=YOUR_URL_TOKEN"
    } else {
        ""
    };
    let content = html! {
        .title {
            h1 { "Endpoint " span.id { (key) } }
            .buttons {
                (button(&session, Verb::SetMode, key))
                @if endpoint.is_stored() { (button(&session, Verb::Change, key)) (button(&session, Verb::Delete, key)) }
            }
        }
        @if !endpoint.is_stored() { p.notice { "It is in a settings file, so only its mode can be changed here." } }
        .card { (facts(&[("Gateways post to", id(format!("/webhooks/{key}{query}")))])) }
        (card("Modes", endpoint.modes()))
        (card("Secrets", table(["Fingerprint", "Last matched", "Expires (UTC)"], secrets)))
        (card("Settings", html! { pre { (format!("{settings:#}")) } }))
    };
    Ok(layout::page(&session, &key.to_string(), content))
}
