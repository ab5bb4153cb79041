//! The web console: pages rendered on the server, with no script and nothing from elsewhere.
//!
//! A page takes a `Session`, which is its only way to the database. No page changes anything: each
//! button leads to one of the `actions`, which says what will happen and then does it once.

mod actions;
mod error_page;
mod extract;
mod html;
mod lists;
mod login;
mod overview;
mod pages;
mod params;
mod problem_buttons;
mod problems;
mod sent_forms;
mod session;

use std::time::Duration;

use axum::{
    Router,
    extract::{DefaultBodyLimit, Request},
    http::{HeaderValue, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, post},
};

use self::error_page::ErrorPage;
pub(crate) use self::overview::MonthTotals;
use crate::{
    access::{Allow, READERS},
    state::AppState,
};

const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self'; \
                      form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

/// An endpoint's settings may be 16 KiB, and grow threefold in a form.
const MAX_FORM_BYTES: usize = 64 << 10;
const DEADLINE: Duration = Duration::from_secs(30);

pub(crate) fn router() -> Router<AppState> {
    let asset = |kind: &'static str, text: &'static str| {
        get(move || async move { ([(header::CONTENT_TYPE, kind)], text) })
    };
    Router::new()
        .route("/", get(overview::page).allow(READERS))
        .route("/attention", get(problems::page).allow(READERS))
        .merge(lists::router())
        .merge(pages::router())
        .merge(actions::router())
        .route("/logout", post(login::sign_out).allow(READERS))
        // What follows needs no session, and can reach no data.
        .route("/login", get(login::page).post(login::sign_in))
        .route(
            "/console.css",
            asset("text/css", include_str!("console.css")),
        )
        .route(
            "/icon.svg",
            asset("image/svg+xml", include_str!("icon.svg")),
        )
        .fallback(|| async { ErrorPage::no_such_page() })
        .method_not_allowed_fallback(|| async { ErrorPage::wrong_method() })
        .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .layer(middleware::from_fn(protect))
}

async fn protect(request: Request, next: Next) -> Response {
    // This also covers the login form, which has no session to bind a CSRF token to.
    let is_from_elsewhere = request
        .headers()
        .get("sec-fetch-site")
        .is_some_and(|site| site != "same-origin");
    let is_look = request.method().is_safe();
    let mut response = if is_from_elsewhere && !is_look {
        ErrorPage::new(
            StatusCode::FORBIDDEN,
            "Forms are taken only from the console itself.",
        )
        .into_response()
    } else {
        let response = tokio::time::timeout(DEADLINE, next.run(request)).await;
        response.unwrap_or_else(|_| {
            let problem =
                "This took over 30 seconds. If you asked for a change, it may still be made.";
            ErrorPage::new(StatusCode::GATEWAY_TIMEOUT, problem).into_response()
        })
    };
    if is_look && response.status().is_server_error() {
        // A page that was refreshing itself must come back when the server does.
        response
            .headers_mut()
            .insert(header::REFRESH, HeaderValue::from_static("10"));
    }
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}
