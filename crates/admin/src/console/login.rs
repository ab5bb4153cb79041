//! Signing in with a token, and signing out.

use axum::{
    Form,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Redirect, Response},
};
use maud::html;
use serde::Deserialize;

use super::{
    layout::{self, Failure},
    session::{COOKIE, LIFE, Session},
};
use crate::{Admin, access::policy::READERS};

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
                        placeholder="only for the admin token";
                }
                label { "Token" input name="token" type="password" required autocomplete="current-password"; }
                button.primary { "Sign in" }
            }
        },
    )
}

pub(super) async fn sign_in(
    admin: State<Admin>,
    headers: HeaderMap,
    Form(login): Form<Login>,
) -> Result<Response, Failure> {
    let Some(bearer) = admin.gate.identify(login.token.trim()).await? else {
        tracing::warn!("refused a sign-in with the wrong token");
        let problem = "That is not a token, or it has expired or been revoked.";
        return Ok((StatusCode::UNAUTHORIZED, form(Some(problem))).into_response());
    };
    if !READERS.contains(&bearer.rights().role) {
        let problem =
            "That token is for a program. The console takes the roles read, operate and admin.";
        return Ok((StatusCode::FORBIDDEN, form(Some(problem))).into_response());
    }
    let session = Session::begin(&admin.gate, bearer, &login.name).await?;
    let is_https = headers
        .get("x-forwarded-proto")
        .is_some_and(|scheme| scheme == "https");
    let cookie = format!(
        "{COOKIE}={session}; Max-Age={}; Path=/; HttpOnly; SameSite=Lax{}",
        LIFE.as_secs(),
        if is_https { "; Secure" } else { "" }
    );
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to("/")).into_response())
}

pub(super) async fn sign_out(
    admin: State<Admin>,
    session: Session,
    Form(form): Form<Logout>,
) -> Result<Response, Failure> {
    session.actor(&form.csrf, None)?;
    session.end(&admin.gate).await?;
    Ok((
        [(header::SET_COOKIE, format!("{COOKIE}=; Max-Age=0; Path=/"))],
        Redirect::to("/login"),
    )
        .into_response())
}
