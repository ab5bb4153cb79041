//! Cashfree's `/recon` says which orders had an event. The rest is asked order by order, because its
//! rows lack the ids of refunds and disputes, and those requests have low limits.

use std::time::Duration;

use chrono::{SecondsFormat, TimeDelta, Utc};
use http::StatusCode;
use secrecy::ExposeSecret;
use serde_json::json;
use shiponce_domain::{Reference, Time};
use shiponce_gateways::{Object, list_items};

use super::{
    Evidence, INDIA, Lead, MAX_PAGES, OrderAnswer, Window, endless_list, is_segment, list_in,
    object,
};
use crate::{
    AskError, Result,
    access::KeyPair,
    client::{Call, Client},
    queries::{budgets::Rate, questions::Clues},
};

const API_VERSION: &str = "2025-01-01";
const RECON: Rate = per_minute("recon", 30);
const ORDERS: Rate = per_minute("orders", 400);
const PAYMENTS: Rate = per_minute("payments", 100);
const REFUNDS: Rate = per_minute("refunds", 30);
/// Cashfree publishes no figure for these.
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

pub(crate) struct Cashfree {
    pub client: Client,
    pub pair: KeyPair,
}

impl Cashfree {
    /// Absent if there is no such order, or none can have that id.
    async fn send(
        &self,
        rate: Rate,
        path: &[&str],
        body: Option<String>,
    ) -> Result<Option<String>> {
        let call = Call {
            rate,
            url: self.client.url(&[&["pg"], path].concat(), &[]),
            headers: vec![
                ("x-client-id", self.pair.key.expose_secret().to_owned()),
                (
                    "x-client-secret",
                    self.pair.secret.expose_secret().to_owned(),
                ),
                ("x-api-version", API_VERSION.to_owned()),
                ("content-type", "application/json".to_owned()),
            ],
            body,
        };
        let answer = self.client.send(&call).await?;
        let is_bad_id = answer.text.contains("order_id_invalid");
        match answer.status {
            status if status.is_success() => Ok(Some(answer.text)),
            StatusCode::NOT_FOUND if call.body.is_none() => Ok(None),
            StatusCode::BAD_REQUEST if is_bad_id => Ok(None),
            _ => Err(self.client.failure(call.url.path(), &answer)),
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

    pub async fn list(
        &self,
        window: Window,
        mut each: impl AsyncFnMut(Vec<Lead>) -> Result<()>,
    ) -> Result<()> {
        let mut since = window.since;
        while since < window.until {
            let until = window.until.min(since + LONGEST_SPAN);
            self.list_span(since, until, &mut each).await?;
            since = until;
        }
        Ok(())
    }

    async fn list_span(
        &self,
        since: Time,
        until: Time,
        each: &mut impl AsyncFnMut(Vec<Lead>) -> Result<()>,
    ) -> Result<()> {
        let mut cursor = String::new();
        for _ in 0..MAX_PAGES {
            let text = self.recon(since, until, PAGE, &cursor).await?;
            let reply = object(&text)?;
            each(list_in(&reply, "data")?.iter().filter_map(lead).collect()).await?;
            let next = reply.text("cursor");
            if next.is_empty() {
                return Ok(());
            }
            if next == cursor {
                break;
            }
            cursor = next;
        }
        Err(endless_list())
    }

    /// The refunds or the disputes of an order that has a payment. An empty list is a 200, so a 404
    /// says nothing of them.
    async fn cases(&self, rate: Rate, order_id: &str) -> Result<String> {
        let path = ["orders", order_id, rate.resource];
        self.send(rate, &path, None).await?.ok_or_else(|| {
            AskError::Unexpected(format!(
                "the {} of {order_id:?} are not found",
                rate.resource
            ))
        })
    }

    pub async fn follow(&self, order_id: &str) -> Result<Vec<String>> {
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
                .with_disputes(disputes.iter().filter(is_its).map(Object::json))
                .finish()
        };
        Ok(payments.iter().map(evidence).collect())
    }

    pub async fn ask_about(&self, reference: &Reference, clues: &Clues) -> Result<OrderAnswer> {
        let mut order_ids = vec![reference.as_str()];
        order_ids.extend(clues.links.iter().map(String::as_str));
        order_ids.sort_unstable();
        order_ids.dedup();
        let mut evidence = Vec::new();
        for order_id in order_ids {
            evidence.extend(self.follow(order_id).await?);
        }
        Ok(OrderAnswer {
            is_conclusive: !evidence.is_empty(),
            evidence,
        })
    }

    pub async fn try_key(&self) -> Result<()> {
        let now = Utc::now();
        let text = self.recon(now - TimeDelta::minutes(1), now, 10, "").await?;
        list_in(&object(&text)?, "data").map(drop)
    }
}

fn bare_list(text: &str) -> Result<Vec<Object<'_>>> {
    list_items(text).ok_or_else(|| AskError::Unexpected("it is not a list".to_owned()))
}

/// A row has its fields at the top, or in groups. Failed attempts are not worth their requests.
fn lead(row: &Object) -> Option<Lead> {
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
        return Some(Lead {
            is_refund: matches!(event_type.as_str(), "REFUND" | "DISPUTE" | "CHARGEBACK"),
            ..Lead::new(order_id, row.json(), None)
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
    let glimpse = Evidence::default().with("payment", &payment.to_string());
    Some(Lead::new(order_id, row.json(), Some(glimpse)))
}
