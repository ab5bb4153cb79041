//! The web console: pages rendered on the server, with no script and nothing from elsewhere.
//!
//! A page takes a `Session`, which only `session::guard` makes. Every button posts to `/act`, which
//! redirects to the page that shows the result.

mod act;
mod attention;
mod badge;
mod chart;
mod detail;
mod layout;
mod login;
mod order;
mod overview;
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

use crate::Admin;

const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self'; \
                      form-action 'self'; frame-ancestors 'none'; base-uri 'none'";
const DEADLINE: Duration = Duration::from_secs(30);

pub(crate) fn router(admin: &Admin) -> Router<Admin> {
    let asset = |kind: &'static str, text: &'static str| {
        get(move || async move { ([(header::CONTENT_TYPE, kind)], text) })
    };
    Router::new()
        .route("/", get(overview::page))
        .route("/search", get(order::search))
        .route("/order", get(order::page))
        .route("/attention", get(attention::page))
        .route("/receipt", get(detail::receipt))
        .route("/message", get(detail::message))
        .route("/act", post(act::submit))
        .route("/logout", post(login::sign_out))
        .route_layer(middleware::from_fn_with_state(
            admin.clone(),
            session::guard,
        ))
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
        .layer(DefaultBodyLimit::max(16 << 10))
        .layer(middleware::from_fn(protect))
}

async fn protect(request: Request, next: Next) -> Response {
    // This also covers the login form, which has no session to bind a CSRF token to.
    let is_from_elsewhere = request
        .headers()
        .get("sec-fetch-site")
        .is_some_and(|site| site != "same-origin");
    let mut response = if is_from_elsewhere && !request.method().is_safe() {
        (
            StatusCode::FORBIDDEN,
            "forms are taken only from the console itself",
        )
            .into_response()
    } else {
        let response = tokio::time::timeout(DEADLINE, next.run(request)).await;
        response.unwrap_or_else(|_| {
            (StatusCode::GATEWAY_TIMEOUT, "this took over 30 seconds").into_response()
        })
    };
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
