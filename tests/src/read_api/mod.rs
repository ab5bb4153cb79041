//! A simulator of each gateway's read API, on loopback.
//!
//! A test says what has happened at the gateway by handing over the webhook that would announce it.
//! The simulator keeps the resulting state in its `books`, and answers from them in that gateway's
//! own shapes, with its paging and its errors. Whether the webhook is also delivered is up to the test.

mod books;
mod cashfree;
mod paypal;
mod paystack;
mod payu;
mod phonepe;
mod razorpay;
mod stripe;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{
    Router,
    body::to_bytes,
    extract::Request,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use chrono::Utc;
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinHandle};

use self::books::Books;
use crate::gateway::{Gateway, Webhook};

pub const KEY: &str = "key_of_the_tests";
pub const API_SECRET: &str = "sk_secret_of_the_tests";
/// The path or command with which each gateway lists a window.
const LISTS: [&str; 6] = [
    "/v1/events",
    "/v1/payments",
    "/pg/recon",
    "get_Transaction_Details",
    "/v1/notifications/webhooks-events",
    "/transaction",
];
/// A list that is no longer than this is taken for an empty one.
const EMPTY_LIST_BYTES: usize = 1000;

#[derive(Clone, Debug, Default)]
pub enum Trouble {
    #[default]
    None,
    /// 503, for every request whose path or command holds this text.
    Down(&'static str),
    /// This status and body, for every request whose path or command holds this text.
    Answers(&'static str, u16, &'static str),
    /// 429 to every request, with this `Retry-After`.
    Waits(&'static str),
    /// A list of Stripe's that has always one more page.
    Endless,
    /// 400, for just this path.
    Unlisted(&'static str),
    /// 429, for this many requests.
    Throttled(u32),
    /// No answer at all, for a list or from PhonePe.
    Stalled,
    Redirect(String),
    /// This body, under HTTP 200.
    Says(String),
}

pub struct ReadApi {
    pub gateway: Gateway,
    pub url: String,
    state: Arc<Mutex<State>>,
    task: JoinHandle<()>,
}

#[derive(Default)]
pub struct State {
    books: Books,
    pub trouble: Trouble,
    /// The most rows on a page, where the gateway may choose.
    pub page_size: usize,
    /// Happen once a list's first page has been sent.
    pub between_pages: Vec<Webhook>,
    /// Each one's path, or at PayU its command.
    pub requests: Vec<String>,
    pub stalled: usize,
}

struct Asked {
    path: Vec<String>,
    /// The query's, and a form's.
    fields: HashMap<String, String>,
    headers: HeaderMap,
    json: Value,
    page_size: usize,
}

type Reply = (u16, Value);

impl Gateway {
    /// Those whose API lists payments. PhonePe's only answers for one.
    pub const WITH_LISTS: [Self; 6] = [
        Self::Razorpay,
        Self::Stripe,
        Self::Payu,
        Self::Cashfree,
        Self::Paypal,
        Self::Paystack,
    ];
    pub const WITH_API: [Self; 7] = [
        Self::Razorpay,
        Self::Stripe,
        Self::Payu,
        Self::Cashfree,
        Self::Paypal,
        Self::Paystack,
        Self::Phonepe,
    ];
}

impl ReadApi {
    pub async fn start(gateway: Gateway) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State {
            page_size: 100,
            ..State::default()
        }));
        let shared = state.clone();
        let router = Router::new().fallback(async move |request: Request| {
            let asked = Asked::read(request).await;
            let response = shared.lock().unwrap().answer(gateway, asked);
            match response {
                Some(response) => response,
                None => std::future::pending().await,
            }
        });
        Self {
            gateway,
            url,
            state,
            task: tokio::spawn(async { axum::serve(listener, router).await.unwrap() }),
        }
    }

    /// The `api` setting for it, with `more` keys.
    pub fn setting(&self, more: &str) -> String {
        let keys = match self.gateway {
            Gateway::Stripe => format!("secret = '{API_SECRET}', "),
            Gateway::Payu | Gateway::Paystack => String::new(),
            _ => format!("key = '{KEY}', secret = '{API_SECRET}', "),
        };
        format!("api = {{ {keys}url = '{}', {more} }}", self.url)
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn happen(&self, webhook: &Webhook) {
        self.happened(webhook, 0);
    }

    /// A payment keeps the time of its first event as the time of its creation.
    pub fn happened(&self, webhook: &Webhook, seconds_ago: i64) {
        self.state()
            .note(webhook, Utc::now().timestamp() - seconds_ago);
    }

    pub fn count(&self, text: &str) -> usize {
        self.state()
            .requests
            .iter()
            .filter(|request| request.contains(text))
            .count()
    }
}

impl Drop for ReadApi {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl State {
    pub fn note(&mut self, webhook: &Webhook, at: i64) {
        match webhook.gateway {
            Gateway::Stripe => stripe::note(&mut self.books, &webhook.body, at),
            Gateway::Razorpay => razorpay::note(&mut self.books, &webhook.body, at),
            Gateway::Payu => payu::note(&mut self.books, &webhook.body, at),
            Gateway::Cashfree => cashfree::note(&mut self.books, &webhook.body, at),
            Gateway::Paypal => paypal::note(&mut self.books, &webhook.body, at),
            Gateway::Phonepe => phonepe::note(&mut self.books, &webhook.body, at),
            Gateway::Paystack => paystack::note(&mut self.books, &webhook.body, at),
            other => panic!("{other:?} has no read API"),
        }
    }

    fn answer(&mut self, gateway: Gateway, mut asked: Asked) -> Option<Response> {
        let name = asked
            .fields
            .get("command")
            .cloned()
            .unwrap_or(format!("/{}", asked.path.join("/")));
        let is_list = LISTS.contains(&name.as_str());
        self.requests.push(name.clone());
        match &mut self.trouble {
            Trouble::Down(text) if name.contains(*text) => {
                return Some(StatusCode::SERVICE_UNAVAILABLE.into_response());
            }
            Trouble::Answers(text, status, body) if name.contains(*text) => {
                return Some((StatusCode::from_u16(*status).unwrap(), *body).into_response());
            }
            Trouble::Unlisted(path) if name == *path => {
                return Some(StatusCode::BAD_REQUEST.into_response());
            }
            Trouble::Throttled(left @ 1..) => {
                *left -= 1;
                let body = json!({ "type": "rate_limit_error" }).to_string();
                let headers = [("x-ratelimit-retry", "1")];
                return Some((StatusCode::TOO_MANY_REQUESTS, headers, body).into_response());
            }
            Trouble::Waits(seconds) => {
                return Some(
                    (StatusCode::TOO_MANY_REQUESTS, [("retry-after", *seconds)]).into_response(),
                );
            }
            Trouble::Endless => {
                let event = json!({ "id": format!("evt_{}", self.requests.len()), "type": "customer.updated" });
                return Some(
                    axum::Json(json!({ "data": [event], "has_more": true })).into_response(),
                );
            }
            Trouble::Stalled if is_list || gateway == Gateway::Phonepe => {
                self.stalled += 1;
                return None;
            }
            Trouble::Redirect(url) => {
                return Some(
                    (StatusCode::TEMPORARY_REDIRECT, [("location", url.clone())]).into_response(),
                );
            }
            Trouble::Says(body) => return Some(body.clone().into_response()),
            _ => {}
        }
        asked.page_size = self.page_size;
        let (status, body) = match gateway {
            Gateway::Stripe => stripe::answer(&self.books, &asked),
            Gateway::Razorpay => razorpay::answer(&self.books, &asked),
            Gateway::Payu => payu::answer(&self.books, &asked),
            Gateway::Paypal => paypal::answer(&self.books, &asked),
            Gateway::Phonepe => phonepe::answer(&self.books, &asked),
            Gateway::Paystack => paystack::answer(&self.books, &asked),
            _ => cashfree::answer(&self.books, &asked),
        };
        if is_list && body.to_string().len() > EMPTY_LIST_BYTES {
            for webhook in std::mem::take(&mut self.between_pages) {
                self.note(&webhook, Utc::now().timestamp());
            }
        }
        Some((StatusCode::from_u16(status).unwrap(), axum::Json(body)).into_response())
    }
}

impl Asked {
    async fn read(request: Request) -> Self {
        let (head, body) = request.into_parts();
        let body = to_bytes(body, 1 << 20).await.unwrap_or_default();
        let json = serde_json::from_slice(&body).unwrap_or(Value::Null);
        let query = head.uri.query().unwrap_or_default().as_bytes();
        let fields = form_urlencoded::parse(query).chain(form_urlencoded::parse(&body));
        Self {
            path: head
                .uri
                .path()
                .split('/')
                .skip(1)
                .map(str::to_owned)
                .collect(),
            fields: fields
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            headers: head.headers,
            json,
            page_size: 0,
        }
    }

    fn path(&self) -> Vec<&str> {
        self.path.iter().map(String::as_str).collect()
    }

    fn field(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", String::as_str)
    }

    fn number(&self, name: &str, default: i64) -> i64 {
        self.field(name).parse().unwrap_or(default)
    }

    fn time(&self, name: &str) -> Option<i64> {
        Some(
            chrono::DateTime::parse_from_rfc3339(self.field(name))
                .ok()?
                .timestamp(),
        )
    }

    fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }
}
