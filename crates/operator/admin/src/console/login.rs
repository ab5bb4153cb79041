//! Signing in with a token, and signing out.

use axum::{
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{Html, IntoResponse, Redirect, Response},
};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use maud::html;

use super::{
    error_page::ErrorPage,
    html::{layout, links::is_own_page},
    params::Params,
    session::{COOKIE, LIFETIME, MAX_NAME_CHARS, Session},
};
use crate::{access::READERS, state::AppState};

const LAPSED: &str = "Your session had ended, so nothing was done. Sign in, and confirm it again.";

pub(super) async fn page(params: Params) -> Html<String> {
    form(&params, None, params.text("lapsed").map(|_| LAPSED))
}

fn form(params: &Params, name: Option<&str>, problem: Option<&str>) -> Html<String> {
    let action = params.clone().without("lapsed").href("/login");
    layout::bare(
        "Sign in",
        html! {
            form.card.login method="post" action=(action) {
                h1 { img src="/icon.svg" alt=""; "shiponce" }
                @if let Some(problem) = problem { p.notice.bad role="alert" { (problem) } }
                label {
                    span { "Your name" }
                    input name="name" value=[name] maxlength=(MAX_NAME_CHARS) autocomplete="username"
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
    app: State<AppState>,
    headers: HeaderMap,
    params: Params,
    body: Bytes,
) -> Result<Response, ErrorPage> {
    let entered = Params::read(&body)?;
    let name = entered.text("name");
    let Some(bearer) = app
        .authenticator
        .identify(entered.typed("token").unwrap_or_default())
        .await?
    else {
        tracing::warn!("refused a sign-in with the wrong token");
        let problem = "That is not a token, or it has expired or been revoked.";
        return Ok((StatusCode::UNAUTHORIZED, form(&params, name, Some(problem))).into_response());
    };
    if !READERS.contains(&bearer.rights().role) {
        let problem =
            "That token is for a program. The console takes the roles read, operate and admin.";
        return Ok((StatusCode::FORBIDDEN, form(&params, name, Some(problem))).into_response());
    }
    if let Some(earlier) = CookieJar::from_headers(&headers).get(COOKIE) {
        Session::end_by_cookie(&app.authenticator, earlier.value()).await?;
    }
    let session = Session::begin(&app.authenticator, bearer, name.unwrap_or_default()).await?;
    let cookie = Cookie::build((COOKIE, session))
        .max_age(LIFETIME.try_into().expect("it is a few hours"))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(is_https(&headers));
    let next = params.text("next").filter(|next| is_own_page(next));
    Ok((
        CookieJar::new().add(cookie),
        Redirect::to(next.unwrap_or("/")),
    )
        .into_response())
}

pub(super) async fn sign_out(
    session: Session,
    cookies: CookieJar,
    body: Bytes,
) -> Result<Response, ErrorPage> {
    session.actor(Params::read(&body)?.text("csrf").unwrap_or_default(), None)?;
    session.end().await?;
    let cookies = cookies.remove(Cookie::build(COOKIE).path("/"));
    Ok((cookies, Redirect::to("/login")).into_response())
}

/// The browser's `Origin` says so even behind a proxy that adds no header.
fn is_https(headers: &HeaderMap) -> bool {
    ["origin", "x-forwarded-proto"].iter().any(|name| {
        let value = headers.get(*name).and_then(|value| value.to_str().ok());
        value.is_some_and(|value| value.to_ascii_lowercase().starts_with("https"))
    })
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
