//! The tokens that an admin may manage.

use maud::html;
use shiponce_operations::tokens;

use crate::console::{
    actions::token,
    error_page::PageResult,
    html::{
        layout,
        parts::{ago, expiry, table, text},
    },
    session::Session,
};

pub(super) async fn page(session: Session) -> PageResult {
    let tokens = tokens::list(session.database(), session.tenant().as_deref()).await?;
    let rows = tokens.iter().map(|token| {
        [
            html! { (token.name) small { "token " (token.id) } },
            html! { (token.role) @if let Some(queue) = &token.queue { small { (queue) } } },
            text(
                token
                    .tenant
                    .as_ref()
                    .map_or("all", |tenant| tenant.as_str()),
            ),
            text(&token.created_by),
            token.last_used_at.map_or(text("never"), ago),
            expiry(token.expires_at),
            token::revoke_button(&session, token),
        ]
    });
    let content = html! {
        .title { h1 { "Tokens" } (token::create_button(&session)) }
        section.card {
            @if tokens.is_empty() { p.muted { "There is none but the admin token." } }
            (table(["Name", "Role", "Tenant", "Made by", "Last used", "Expires (UTC)", ""], rows))
        }
    };
    Ok(layout::page(&session, "Tokens", content))
}
