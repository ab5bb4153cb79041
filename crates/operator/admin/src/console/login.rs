//! Signing in with a token, and signing out.

use axum::{
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode, header, request::Parts},
    response::{Html, IntoResponse, Redirect, Response},
};
use maud::html;

use super::{
    failure::Failure,
    layout,
    params::Params,
    session::{COOKIE, LIFE, MAX_NAME_CHARS, Session},
};
use crate::{Admin, access::policy::READERS};

const LAPSED: &str = "Your session had ended, so nothing was done. Sign in, and confirm it again.";

/// Where to send a stranger, so that signing in leads back. A remedy's form is at the address that it posts to.
pub(super) fn href_from(head: &Parts) -> String {
    let wanted = head
        .uri
        .path_and_query()
        .map_or("/", |wanted| wanted.as_str());
    if wanted == "/" || wanted == "/logout" {
        return "/login".to_owned();
    }
    let lapsed = if head.method.is_safe() { "" } else { "yes" };
    Params::default()
        .with("next", wanted)
        .with("lapsed", lapsed)
        .href("/login")
}

pub(super) async fn page(params: Params) -> Html<String> {
    form(&params, params.text("lapsed").map(|_| LAPSED))
}

fn form(params: &Params, problem: Option<&str>) -> Html<String> {
    let action = params.clone().without("lapsed").href("/login");
    layout::bare(
        "Sign in",
        html! {
            form.card.login method="post" action=(action) {
                h1 { img src="/icon.svg" alt=""; "shiponce" }
                @if let Some(problem) = problem { p.notice.bad role="alert" { (problem) } }
                label {
                    span { "Your name" }
                    input name="name" maxlength=(MAX_NAME_CHARS) autocomplete="username"
                        placeholder="only for the admin token";
                }
                label {
                    span { "Token" }
                    input name="token" type="password" required autocomplete="current-password";
                }
                button.primary { "Sign in" }
            }
        },
    )
}

pub(super) async fn sign_in(
    admin: State<Admin>,
    headers: HeaderMap,
    params: Params,
    body: Bytes,
) -> Result<Response, Failure> {
    let entered = Params::read(&body)?;
    let Some(bearer) = admin
        .gate
        .identify(entered.typed("token").unwrap_or_default())
        .await?
    else {
        tracing::warn!("refused a sign-in with the wrong token");
        let problem = "That is not a token, or it has expired or been revoked.";
        return Ok((StatusCode::UNAUTHORIZED, form(&params, Some(problem))).into_response());
    };
    if !READERS.contains(&bearer.rights().role) {
        let problem =
            "That token is for a program. The console takes the roles read, operate and admin.";
        return Ok((StatusCode::FORBIDDEN, form(&params, Some(problem))).into_response());
    }
    let name = entered.text("name").unwrap_or_default();
    let session = Session::begin(&admin.gate, bearer, name).await?;
    let cookie = format!(
        "{COOKIE}={session}; Max-Age={}; Path=/; HttpOnly; SameSite=Lax{}",
        LIFE.as_secs(),
        if is_https(&headers) { "; Secure" } else { "" }
    );
    let next = params.text("next").filter(|next| is_own_page(next));
    Ok((
        [(header::SET_COOKIE, cookie)],
        Redirect::to(next.unwrap_or("/")),
    )
        .into_response())
}

pub(super) async fn sign_out(
    admin: State<Admin>,
    session: Session,
    body: Bytes,
) -> Result<Response, Failure> {
    session.actor(Params::read(&body)?.text("csrf").unwrap_or_default(), None)?;
    session.end(&admin.gate).await?;
    let forget = format!("{COOKIE}=; Max-Age=0; Path=/");
    Ok(([(header::SET_COOKIE, forget)], Redirect::to("/login")).into_response())
}

/// The browser's `Origin` says so even behind a proxy that adds no header.
fn is_https(headers: &HeaderMap) -> bool {
    ["origin", "x-forwarded-proto"].iter().any(|name| {
        let value = headers.get(*name).and_then(|value| value.to_str().ok());
        value.is_some_and(|value| value.to_ascii_lowercase().starts_with("https"))
    })
}

/// A browser takes `//host` and `/\host` for another site.
fn is_own_page(address: &str) -> bool {
    address.starts_with('/')
        && !address.starts_with("//")
        && address
            .bytes()
            .all(|byte| byte.is_ascii_graphic() && byte != b'\\')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signing_in_leads_to_no_other_site() {
        assert!(is_own_page("/order?tenant=a&reference=b%2Fc"));
        for address in ["//x.test", "/\\x.test", "/\t/x.test", "https://x.test", "x"] {
            assert!(!is_own_page(address), "{address}");
        }
    }
}
