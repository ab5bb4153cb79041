//! Cashfree's `/recon` says which orders had an event. The rest is asked order by order, because its
//! rows lack the ids of refunds and disputes, and those requests have low limits.

use std::time::Duration;

use async_trait::async_trait;
use chrono::{SecondsFormat, TimeDelta};
use http::{Method, Request, StatusCode};
use serde_json::json;
use shiponce_domain::{Reference, Time};

use crate::{
    INDIA,
    api::{
        Api, ApiError, ApiSpec, Client, Credentials, Evidence, ListItem, MAX_PAGES, OrderAnswer,
        OrderHints, PageHandler, Rate, Result, Window, is_segment, list_in, object,
    },
    json::{Object, list_items},
};

const API_VERSION: &str = "2025-01-01";
const RECON: Rate = per_minute("recon", 30);
const ORDERS: Rate = per_minute("orders", 400);
const PAYMENTS: Rate = per_minute("payments", 100);
const REFUNDS: Rate = per_minute("refunds", 30);
/// Cashfree publishes no rate limit for disputes.
const DISPUTES: Rate = per_minute("disputes", 100);
const PAGE: u32 = 1000;
const LONGEST_SPAN: TimeDelta = TimeDelta::days(28);

const fn per_minute(resource: &'static str, count: u32) -> Rate {
    Rate {
        resource,
        count,
        period: Duration::from_secs(60),
    }
}

pub(super) static SPEC: ApiSpec = ApiSpec {
    live_host: "api.cashfree.com",
    test_host: Some("sandbox.cashfree.com"),
    live_key_prefixes: &["cfsk_ma_prod_"],
    // A sandbox's app id begins with `TEST`.
    test_key_prefixes: &["cfsk_ma_test_", "TEST"],
    takes_first_secret: false,
    credentials: |_, api| Credentials::key_and_secret(api),
    new_api: |client| Box::new(CashfreeApi { client }),
    starter_setting: r#"{ key = "env:API_KEY", secret = "env:API_SECRET" }"#,
    has_lists: true,
    lists_changes: false,
    subscription_prefix: None,
    retention: None,
    monthly_allowance: None,
    should_retry_header: None,
};

struct CashfreeApi {
    client: Client,
}

#[async_trait(?Send)]
impl Api for CashfreeApi {
    async fn list(&self, window: Window, handler: &mut dyn PageHandler) -> Result<()> {
        let mut since = window.since;
        while since < window.until {
            let until = window.until.min(since + LONGEST_SPAN);
            self.list_span(since, until, handler).await?;
            since = until;
        }
        Ok(())
    }

    async fn fetch(&self, order_id: &str, _summary: &Object<'_>) -> Result<Vec<String>> {
        if !is_segment(order_id) {
            return Ok(Vec::new());
        }
        let payments = self
            .send(PAYMENTS, &["orders", order_id, "payments"], None)
            .await?;
        let mut payments = bare_list(payments.as_deref().unwrap_or("[]"))?;
        if payments.is_empty() {
            return Ok(Vec::new());
        }
        payments.sort_by_key(|payment| payment.text("payment_time"));
        // Only the order has the tags.
        let order = self.send(ORDERS, &["orders", order_id], None).await?;
        let order = object(order.as_deref().unwrap_or("{}"))?.json_without("payment_session_id");
        let mut refunds = "[]".to_owned();
        let mut disputes = "[]".to_owned();
        if payments
            .iter()
            .any(|payment| payment.text("payment_status") == "SUCCESS")
        {
            refunds = self.cases(REFUNDS, order_id).await?;
            disputes = self.cases(DISPUTES, order_id).await?;
        }
        let refunds = bare_list(&refunds)?;
        let disputes = bare_list(&disputes)?;

        let evidence = |payment: &Object| {
            let id = payment.text("cf_payment_id");
            let is_its = |case: &&Object| {
                case.text("cf_payment_id") == id
                    || case.object("order_details").text("cf_payment_id") == id
            };
            Evidence::default()
                .with("order", &order)
                .with("payment", payment.json())
                .with_list("refunds", refunds.iter().filter(is_its).map(Object::json))
                .with_disputes(
                    disputes.iter().filter(is_its).map(Object::json),
                    self.client.now(),
                )
                .finish()
        };
        Ok(payments.iter().map(evidence).collect())
    }

    async fn look_up(&self, reference: &Reference, hints: &OrderHints) -> Result<OrderAnswer> {
        let mut order_ids = vec![reference.as_str()];
        order_ids.extend(hints.links.iter().map(String::as_str));
        order_ids.sort_unstable();
        order_ids.dedup();
        let mut evidence = Vec::new();
        for order_id in order_ids {
            evidence.extend(self.fetch(order_id, &Object::default()).await?);
        }
        Ok(OrderAnswer {
            is_conclusive: !evidence.is_empty(),
            evidence,
        })
    }

    async fn try_key(&self) -> Result<()> {
        let now = self.client.now();
        let text = self.recon(now - TimeDelta::minutes(1), now, 10, "").await?;
        list_in(&object(&text)?, "data").map(drop)
    }
}

impl CashfreeApi {
    /// Returns `None` if there is no such order, or none can have that id.
    async fn send(
        &self,
        rate: Rate,
        path: &[&str],
        body: Option<String>,
    ) -> Result<Option<String>> {
        let url = self.client.url(&[&["pg"], path].concat(), &[]);
        let is_get = body.is_none();
        let request = Request::builder()
            .method(if is_get { Method::GET } else { Method::POST })
            .uri(url.as_str())
            .header("x-client-id", self.client.key())
            .header("x-client-secret", self.client.secret())
            .header("x-api-version", API_VERSION)
            .header("content-type", "application/json")
            .body(body.unwrap_or_default());
        let response = self.client.send(rate, request).await?;
        let is_bad_id = response.body().contains("order_id_invalid");
        match response.status() {
            status if status.is_success() => Ok(Some(response.into_body())),
            StatusCode::NOT_FOUND if is_get => Ok(None),
            StatusCode::BAD_REQUEST if is_bad_id => Ok(None),
            _ => Err(self.client.failure(url.path(), &response)),
        }
    }

    async fn recon(&self, since: Time, until: Time, limit: u32, cursor: &str) -> Result<String> {
        let indian = |time: Time| {
            time.with_timezone(&INDIA)
                .to_rfc3339_opts(SecondsFormat::Secs, false)
        };
        let mut body = json!({
            "pagination": { "limit": limit },
            "filters": { "start_date": indian(since), "end_date": indian(until) },
        });
        if !cursor.is_empty() {
            body["pagination"]["cursor"] = json!(cursor);
        }
        let text = self.send(RECON, &["recon"], Some(body.to_string())).await?;
        Ok(text.unwrap_or_default())
    }

    async fn list_span(
        &self,
        since: Time,
        until: Time,
        handler: &mut dyn PageHandler,
    ) -> Result<()> {
        let mut cursor = String::new();
        for _ in 0..MAX_PAGES {
            let text = self.recon(since, until, PAGE, &cursor).await?;
            let reply = object(&text)?;
            handler
                .handle(
                    list_in(&reply, "data")?
                        .iter()
                        .filter_map(list_item)
                        .collect(),
                )
                .await?;
            let next = reply.text("cursor");
            if next.is_empty() {
                return Ok(());
            }
            if next == cursor {
                break;
            }
            cursor = next;
        }
        Err(ApiError::EndlessList)
    }

    /// The refunds or the disputes of an order that has a payment. An empty list is a 200, so a 404
    /// says nothing of them.
    async fn cases(&self, rate: Rate, order_id: &str) -> Result<String> {
        let path = ["orders", order_id, rate.resource];
        self.send(rate, &path, None).await?.ok_or_else(|| {
            ApiError::Unexpected(format!(
                "the {} of {order_id:?} are not found",
                rate.resource
            ))
        })
    }
}

fn bare_list(text: &str) -> Result<Vec<Object<'_>>> {
    list_items(text).ok_or_else(|| ApiError::Unexpected("it is not a list".to_owned()))
}

/// A row has its fields at the top, or in groups. Failed attempts are not worth their requests.
fn list_item(row: &Object) -> Option<ListItem> {
    let field = |group, name| {
        let grouped = row.object(group).text(name);
        if grouped.is_empty() {
            row.text(name)
        } else {
            grouped
        }
    };
    let order_id = field("order_details", "order_id");
    if order_id.is_empty() {
        return None;
    }
    let event_type = field("event_details", "event_type");
    if event_type != "PAYMENT" {
        return Some(ListItem {
            is_refund: matches!(event_type.as_str(), "REFUND" | "DISPUTE" | "CHARGEBACK"),
            ..ListItem::new(order_id, row.json(), None)
        });
    }
    if matches!(
        field("event_details", "event_status").as_str(),
        "FAILED" | "USER_DROPPED" | "NOT_ATTEMPTED"
    ) {
        return None;
    }
    let payment = json!({
        "order_id": order_id,
        "order_amount": field("order_details", "order_amount"),
        "order_currency": field("event_details", "event_currency"),
        "cf_payment_id": field("payment_details", "cf_payment_id"),
        "payment_status": "SUCCESS",
        "payment_amount": field("payment_details", "payment_amount"),
        "payment_time": field("event_details", "event_time"),
    });
    let summary = Evidence::default().with("payment", &payment.to_string());
    Some(ListItem::new(order_id, row.json(), Some(summary)))
}
