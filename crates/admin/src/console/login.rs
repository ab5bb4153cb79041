//! Signing in with the admin token, and signing out.

use std::time::Duration;

use axum::{
    Form,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Redirect, Response},
};
use chrono::Utc;
use maud::html;
use serde::Deserialize;

use super::{
    layout::{self, Failure},
    session::{COOKIE, LIFE_SECONDS, Session},
};
use crate::Admin;

/// Slows down guessing.
const PAUSE_AFTER_WRONG_TOKEN: Duration = Duration::from_millis(500);

#[derive(Deserialize)]
pub(super) struct Login {
    #[serde(default)]
    name: String,
    token: String,
}

#[derive(Deserialize)]
pub(super) struct Logout {
    #[serde(default)]
    csrf: String,
}

pub(super) async fn page() -> Response {
    form(None).into_response()
}

fn form(problem: Option<&str>) -> impl IntoResponse + use<> {
    layout::bare(
        "Sign in",
        html! {
            form.card.login method="post" action="/login" {
                h1 { img src="/icon.svg" alt=""; "shiponce" }
                @if let Some(problem) = problem { p.notice.bad role="alert" { (problem) } }
                label {
                    "Your name"
                    input name="name" maxlength="64" autocomplete="username"
                        placeholder="for the record of what you change";
                }
                label { "Admin token" input name="token" type="password" required autocomplete="current-password"; }
                button.primary { "Sign in" }
            }
        },
    )
}

pub(super) async fn sign_in(
    admin: State<Admin>,
    headers: HeaderMap,
    Form(login): Form<Login>,
) -> Response {
    if !admin.token.is(login.token.trim()) {
        tracing::warn!("refused a sign-in with the wrong token");
        tokio::time::sleep(PAUSE_AFTER_WRONG_TOKEN).await;
        return (
            StatusCode::UNAUTHORIZED,
            form(Some("That is not the admin token.")),
        )
            .into_response();
    }
    let session = Session::issue(&admin.token, &login.name, Utc::now(), rand::random());
    let is_https = headers
        .get("x-forwarded-proto")
        .is_some_and(|scheme| scheme == "https");
    let cookie = format!(
        "{COOKIE}={session}; Max-Age={LIFE_SECONDS}; Path=/; HttpOnly; SameSite=Lax{}",
        if is_https { "; Secure" } else { "" }
    );
    ([(header::SET_COOKIE, cookie)], Redirect::to("/")).into_response()
}

pub(super) async fn sign_out(
    session: Session,
    Form(form): Form<Logout>,
) -> Result<Response, Failure> {
    session.actor(&form.csrf, None)?;
    Ok((
        [(header::SET_COOKIE, format!("{COOKIE}=; Max-Age=0; Path=/"))],
        Redirect::to("/login"),
    )
        .into_response())
}
