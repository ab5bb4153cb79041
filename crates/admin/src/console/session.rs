//! Signing in. A session is a sealed cookie, so replicas share no state.

use std::time::Duration;

use axum::{
    Form,
    extract::{FromRequestParts, State},
    http::{HeaderMap, StatusCode, header, request::Parts},
    response::{IntoResponse, Redirect, Response},
};
use chrono::Utc;
use maud::html;
use serde::Deserialize;
use shiponce_store::operator::actions::Actor;

use super::layout::{self, Failure};
use crate::{Admin, OperationError, token::Token};

const COOKIE: &str = "shiponce_session";
const LIFE_SECONDS: i64 = 8 * 60 * 60;
/// Slows down guessing.
const PAUSE_AFTER_WRONG_TOKEN: Duration = Duration::from_millis(500);

pub(super) struct Session {
    pub name: String,
    pub csrf: String,
    /// `expiry.nonce.name`, the name in hex.
    claims: String,
    token: Token,
}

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

impl Session {
    fn read(headers: &HeaderMap, token: &Token) -> Option<Self> {
        let mut cookies = headers
            .get_all(header::COOKIE)
            .iter()
            .flat_map(|line| line.to_str())
            .flat_map(|line| line.split(';'));
        let cookie =
            cookies.find_map(|cookie| cookie.trim().strip_prefix(COOKIE)?.strip_prefix('='))?;
        let (claims, _) = cookie
            .rsplit_once('.')
            .filter(|(claims, seal)| token.has_sealed("session", claims, seal))?;
        let [expiry, _, name] = claims.split('.').collect::<Vec<_>>().try_into().ok()?;
        let name = String::from_utf8(hex::decode(name).ok()?).ok()?;
        let session = Self {
            name,
            csrf: token.seal("csrf", claims),
            claims: claims.to_owned(),
            token: token.clone(),
        };
        (expiry.parse::<i64>().ok()? > Utc::now().timestamp()).then_some(session)
    }

    /// Who is acting, provided that the form came from a page of this session.
    pub fn actor(&self, csrf: &str, note: Option<String>) -> Result<Actor, Failure> {
        if !self.token.has_sealed("csrf", &self.claims, csrf) {
            let error = OperationError::Invalid(
                "the form is not from this session; reload the page".to_owned(),
            );
            return Err(Failure(StatusCode::FORBIDDEN, error));
        }
        Ok(Actor {
            name: format!("console:{}", self.name),
            note,
        })
    }
}

impl FromRequestParts<Admin> for Session {
    type Rejection = Redirect;

    async fn from_request_parts(head: &mut Parts, admin: &Admin) -> Result<Self, Redirect> {
        Self::read(&head.headers, &admin.token).ok_or_else(|| Redirect::to("/login"))
    }
}

pub(super) async fn login_page() -> Response {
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

pub(super) async fn login(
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
    let name: String = login
        .name
        .trim()
        .chars()
        .filter(|c| !c.is_control())
        .take(64)
        .collect();
    let name = hex::encode(if name.is_empty() { "operator" } else { &name });
    let claims = format!(
        "{}.{:x}.{name}",
        Utc::now().timestamp() + LIFE_SECONDS,
        rand::random::<u128>()
    );
    let is_https = headers
        .get("x-forwarded-proto")
        .is_some_and(|scheme| scheme == "https");
    let cookie = format!(
        "{COOKIE}={claims}.{}; Max-Age={LIFE_SECONDS}; Path=/; HttpOnly; SameSite=Lax{}",
        admin.token.seal("session", &claims),
        if is_https { "; Secure" } else { "" }
    );
    ([(header::SET_COOKIE, cookie)], Redirect::to("/")).into_response()
}

pub(super) async fn logout(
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
