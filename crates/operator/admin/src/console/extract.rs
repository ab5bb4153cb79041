//! What a page takes from its request: the session, and the address's parameters.

use axum::{
    extract::FromRequestParts,
    http::request::Parts,
    response::{IntoResponse, Redirect, Response},
};
use axum_extra::extract::CookieJar;

use super::{
    error_page::ErrorPage,
    html::links::is_own_page,
    lists,
    params::Params,
    sent_forms,
    session::{COOKIE, Session},
};
use crate::{access::Caller, state::AppState};

/// Sends a stranger to `/login`, and holds everyone else to the route's roles.
impl FromRequestParts<AppState> for Session {
    type Rejection = Response;

    async fn from_request_parts(head: &mut Parts, app: &AppState) -> Result<Self, Response> {
        let session = resume(head, app)
            .await
            .map_err(IntoResponse::into_response)?;
        session.ok_or_else(|| Redirect::to(&login_href(head)).into_response())
    }
}

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = ErrorPage;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self, ErrorPage> {
        Ok(Self::read(head.uri.query().unwrap_or_default().as_bytes())?)
    }
}

async fn resume(head: &mut Parts, app: &AppState) -> Result<Option<Session>, ErrorPage> {
    let cookies = CookieJar::from_headers(&head.headers);
    let Some(cookie) = cookies.get(COOKIE) else {
        return Ok(None);
    };
    let Some((bearer, name)) = Session::find(&app.authenticator, cookie.value()).await? else {
        return Ok(None);
    };
    let caller = Caller::admit(head, &app.pools, bearer, format!("console:{name}")).await?;
    let mut session = Session::new(app, cookie.value(), name, caller);
    let params = Params::from_request_parts(head, app).await?;
    session.back = if lists::is_list(head.uri.path()) {
        Some(params.clone().without("done").href(head.uri.path()))
    } else {
        params
            .text("back")
            .filter(|back| is_own_page(back))
            .map(str::to_owned)
    };
    if let Some(once) = params.text("done") {
        session.done = sent_forms::get(session.database(), &session.form_key(once)).await?;
    }
    Ok(Some(session))
}

/// Where to send a stranger, so that signing in leads back. An action's form is at the address that it posts to.
fn login_href(head: &Parts) -> String {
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
