//! PayPal lists the app's webhook events, and finds an order only by its own id.
//!
//! A capture that is listed, or whose refund is, is fetched afresh, with its order's refunds. Any other event says all that there is to say.

use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{SecondsFormat, TimeDelta};
use http::{Request, StatusCode, header};
use shiponce_domain::{Reference, Time};
use url::Url;

use super::read::{capture_of, order_of};
use crate::{
    api::{
        AccessToken, Api, ApiError, ApiSpec, Client, Credentials, Evidence, ListItem, MAX_PAGES,
        OrderAnswer, OrderHints, PageHandler, Rate, Result, Window, is_segment, list_in, object,
    },
    json::Object,
};

/// PayPal publishes no limit.
const RATE: Rate = Rate {
    resource: "api",
    count: 300,
    period: Duration::from_secs(60),
};
const EVENTS: [&str; 3] = ["v1", "notifications", "webhooks-events"];
const PAGE: &str = "100";

pub(super) static SPEC: ApiSpec = ApiSpec {
    live_host: "api-m.paypal.com",
    test_host: Some("api-m.sandbox.paypal.com"),
    live_key_prefixes: &[],
    test_key_prefixes: &[],
    takes_first_secret: false,
    credentials: |_, api| Credentials::key_and_secret(api),
    new_api: |client| {
        Box::new(PayPalApi {
            client,
            token: AccessToken::default(),
        })
    },
    starter_setting: r#"{ key = "env:API_KEY", secret = "env:API_SECRET" }"#,
    has_lists: true,
    lists_changes: true,
    subscription_prefix: None,
    retention: Some(TimeDelta::days(30)),
    monthly_allowance: None,
    should_retry_header: None,
};

struct PayPalApi {
    client: Client,
    token: AccessToken,
}

#[async_trait(?Send)]
impl Api for PayPalApi {
    async fn list(&self, window: Window, handler: &mut dyn PageHandler) -> Result<()> {
        let mut url = self.events(window.since, window.until, PAGE);
        for _ in 0..MAX_PAGES {
            let text = self.require(&url).await?;
            let page = object(&text)?;
            let mut items: Vec<ListItem> = list_in(&page, "events")?
                .iter()
                .filter_map(list_item)
                .collect();
            // A dispute that is already lost must be known when its capture is judged.
            items.sort_by_key(|item| !item.is_whole);
            handler.handle(items).await?;

            let next = page
                .objects("links")
                .into_iter()
                .find(|link| link.text("rel") == "next");
            let Some(next) = next.map(|link| link.text("href")) else {
                return Ok(());
            };
            // Only its query is taken, so that the token goes nowhere else.
            let query = next.split_once('?').map(|(_, query)| query);
            if query.is_none() || query == url.query() {
                break;
            }
            url.set_query(query);
        }
        Err(ApiError::EndlessList)
    }

    async fn fetch(&self, capture_id: &str, summary: &Object<'_>) -> Result<Vec<String>> {
        let listed = summary.object("event").object("resource");
        let evidence = self.capture(capture_id, Some(listed)).await?;
        Ok(vec![evidence.ok_or_else(|| {
            ApiError::Unexpected(format!("the capture {capture_id:?} is not found"))
        })?])
    }

    async fn look_up(&self, _reference: &Reference, hints: &OrderHints) -> Result<OrderAnswer> {
        let mut ids: Vec<&String> = hints.links.iter().chain(&hints.payment_ids).collect();
        ids.sort_unstable();
        ids.dedup();
        let mut evidence = Vec::new();
        // An order's, a capture's and an authorisation's ids look alike.
        for id in ids {
            if let Some(order) = self.find(&["v2", "checkout", "orders", id]).await? {
                evidence.extend(payments_of(&object(&order)?));
            } else if let Some(capture) = self.capture(id, None).await? {
                evidence.push(capture);
            } else if let Some(held) = self.find(&["v2", "payments", "authorizations", id]).await? {
                evidence.push(Evidence::default().with("authorization", &held).finish());
            }
        }
        // The buyer may have paid another of PayPal's orders, which only the list shows.
        Ok(OrderAnswer {
            evidence,
            is_conclusive: false,
        })
    }

    async fn try_key(&self) -> Result<()> {
        let now = self.client.now();
        let text = self
            .require(&self.events(now - TimeDelta::minutes(1), now, "1"))
            .await?;
        list_in(&object(&text)?, "events").map(drop)
    }
}

impl PayPalApi {
    fn events(&self, since: Time, until: Time, page_size: &str) -> Url {
        let [since, until] =
            [since, until].map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true));
        self.client.url(
            &EVENTS,
            &[
                ("start_time", &since),
                ("end_time", &until),
                ("page_size", page_size),
            ],
        )
    }

    async fn get(&self, url: &Url) -> Result<http::Response<String>> {
        let ask = || {
            let credentials =
                BASE64_STANDARD.encode(format!("{}:{}", self.client.key(), self.client.secret()));
            Request::post(self.client.url(&["v1", "oauth2", "token"], &[]).as_str())
                .header(header::AUTHORIZATION, format!("Basic {credentials}"))
                .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
                .body("grant_type=client_credentials".to_owned())
        };
        self.token
            .get(&self.client, RATE, ("Bearer", url.as_str()), ask)
            .await
    }

    async fn require(&self, url: &Url) -> Result<String> {
        let response = self.get(url).await?;
        if response.status().is_success() {
            Ok(response.into_body())
        } else {
            Err(self.client.failure(url.path(), &response))
        }
    }

    /// Returns `None` if nothing has the id that the path ends in.
    async fn find(&self, path: &[&str]) -> Result<Option<String>> {
        if !path.iter().all(|part| is_segment(part)) {
            return Ok(None);
        }
        let url = self.client.url(path, &[]);
        let response = self.get(&url).await?;
        match response.status() {
            status if status.is_success() => Ok(Some(response.into_body())),
            StatusCode::NOT_FOUND => Ok(None),
            _ => Err(self.client.failure(url.path(), &response)),
        }
    }

    /// Only its order lists a capture's refunds. `listed` may be one of them, and counts even if there is no such order.
    async fn capture(&self, id: &str, listed: Option<Object<'_>>) -> Result<Option<String>> {
        let Some(capture) = self.find(&["v2", "payments", "captures", id]).await? else {
            return Ok(None);
        };
        let capture = object(&capture)?;
        let order = self
            .find(&["v2", "checkout", "orders", order_of(&capture).text()])
            .await?;
        let units = object(order.as_deref().unwrap_or("{}"))?.objects("purchase_units");
        let has_it = |unit: &Object| {
            unit.object("payments")
                .objects("captures")
                .iter()
                .any(|one| one.text("id") == id)
        };
        Ok(Some(evidence_of(
            "capture",
            &capture,
            &units.into_iter().find(has_it).unwrap_or_default(),
            listed,
        )))
    }
}

fn payments_of(order: &Object) -> Vec<String> {
    let mut evidence = Vec::new();
    for unit in order.objects("purchase_units") {
        for (list, name) in [("authorizations", "authorization"), ("captures", "capture")] {
            evidence.extend(
                unit.object("payments")
                    .objects(list)
                    .iter()
                    .map(|payment| evidence_of(name, payment, &unit, None)),
            );
        }
    }
    evidence
}

/// Of the purchase unit it keeps only the references, and not the buyer's address.
fn evidence_of<'a>(
    name: &str,
    payment: &Object,
    unit: &Object<'a>,
    listed: Option<Object<'a>>,
) -> String {
    let references = serde_json::json!({ "custom_id": unit.text("custom_id"), "invoice_id": unit.text("invoice_id") });
    let mut refunds = unit.object("payments").objects("refunds");
    let listed = listed.filter(|listed| {
        refunds
            .iter()
            .all(|known| known.text("id") != listed.text("id"))
    });
    refunds.extend(listed);
    let its_own = refunds
        .iter()
        .filter(|refund| capture_of(refund).text() == payment.text("id"));
    Evidence::default()
        .with(name, payment.json())
        .with("unit", &references.to_string())
        .with_list("refunds", its_own.map(Object::json))
        .finish()
}

fn list_item(event: &Object) -> Option<ListItem> {
    let resource = event.object("resource");
    let evidence = Evidence::default().with("event", event.json());
    match event.text("event_type").as_str() {
        "PAYMENT.CAPTURE.COMPLETED" => Some(ListItem::new(
            resource.text("id"),
            event.json(),
            Some(evidence),
        )),
        "PAYMENT.CAPTURE.REFUNDED" if capture_of(&resource).is_present() => {
            let item = ListItem::new(
                capture_of(&resource).text().to_owned(),
                event.json(),
                Some(evidence),
            );
            Some(ListItem {
                is_refund: true,
                ..item
            })
        }
        // Its captures have events of their own.
        "CHECKOUT.ORDER.COMPLETED" => None,
        _ => Some(ListItem::whole(event.text("id"), evidence)),
    }
}
