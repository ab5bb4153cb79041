//! Razorpay lists payments and refunds by when they were created, and disputes and subscriptions with no window.

mod evidence;

use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::Request;
use shiponce_domain::Reference;

use self::evidence::is_part_of;
use crate::{
    api::{
        Api, ApiError, ApiSpec, Client, Credentials, Evidence, ListItem, MAX_PAGES, OrderAnswer,
        OrderHints, PageHandler, Rate, Result, Window, is_segment, list_in, object,
    },
    json::Object,
};

/// Razorpay publishes no rate limit.
const RATE: Rate = Rate {
    resource: "all",
    count: 20,
    period: Duration::from_secs(1),
};
const PAGE: usize = 100;
const MAX_PAGES_OF_ONE_THING: usize = 10;
const MAX_RECEIPT_CHARACTERS: usize = 40;

pub(super) static SPEC: ApiSpec = ApiSpec {
    live_host: "api.razorpay.com",
    test_host: None,
    live_key_prefixes: &["rzp_live_"],
    test_key_prefixes: &["rzp_test_"],
    takes_first_secret: false,
    credentials: |_, api| Credentials::key_and_secret(api),
    new_api: |client| Box::new(RazorpayApi { client }),
    starter_setting: r#"{ key = "env:API_KEY", secret = "env:API_SECRET" }"#,
    has_lists: true,
    lists_changes: false,
    subscription_prefix: Some("sub_"),
    retention: None,
    monthly_allowance: None,
    should_retry_header: None,
};

struct RazorpayApi {
    client: Client,
}

/// Refunds or disputes, each under the id of its payment.
fn of_cases(name: &str, cases: Vec<Object>) -> Vec<ListItem> {
    let list_item = |case: Object| {
        let summary = Evidence::default().with_list(name, [case.json()]);
        ListItem::new(case.text("payment_id"), case.json(), Some(summary))
    };
    cases.into_iter().map(list_item).collect()
}

#[async_trait(?Send)]
impl Api for RazorpayApi {
    async fn list(&self, window: Window, handler: &mut dyn PageHandler) -> Result<()> {
        let from = window.since.timestamp().to_string();
        let to = window.until.timestamp().to_string();
        let span = [("from", from.as_str()), ("to", to.as_str())];
        let of_payment = |payment: Object| {
            let summary = Evidence::default().with("payment", payment.json());
            ListItem::new(payment.text("id"), payment.json(), Some(summary))
        };

        let each_page = async |payments: Vec<Object<'_>>| {
            handler
                .handle(payments.into_iter().map(of_payment).collect())
                .await
        };
        self.pages(&["payments"], &span, MAX_PAGES, each_page)
            .await?;
        if window.is_thorough {
            let each_page =
                async |cases: Vec<Object<'_>>| handler.handle(of_cases("refunds", cases)).await;
            self.pages(&["refunds"], &span, MAX_PAGES, each_page)
                .await?;
        }
        Ok(())
    }

    async fn list_disputes(&self, handler: &mut dyn PageHandler) -> Result<()> {
        let each_page =
            async |cases: Vec<Object<'_>>| handler.handle(of_cases("disputes", cases)).await;
        self.pages(&["disputes"], &[], MAX_PAGES, each_page).await
    }

    async fn fetch(&self, payment_id: &str, summary: &Object<'_>) -> Result<Vec<String>> {
        let fetched;
        let payment = match summary.raw("payment") {
            Some(listed) => object(listed)?,
            None => {
                fetched = self.get(&["payments", payment_id], &[]).await?;
                let Some(text) = &fetched else {
                    return Ok(Vec::new());
                };
                object(text)?
            }
        };
        let order = self
            .get(&["orders", &payment.text("order_id")], &[])
            .await?;
        let order = object(order.as_deref().unwrap_or("{}"))?;
        if is_part_of(&payment, &order) {
            let evidence = self.of_order(&order, summary).await?;
            return Ok(evidence.into_iter().map(|(_, evidence)| evidence).collect());
        }
        Ok(vec![self.evidence(&payment, &order, summary).await?])
    }

    async fn look_up(&self, reference: &Reference, hints: &OrderHints) -> Result<OrderAnswer> {
        let mut orders = Vec::new();
        for id in hints.links.iter().filter(|id| id.starts_with("order_")) {
            orders.extend(self.get(&["orders", id], &[]).await?);
        }
        for id in hints.links.iter().filter(|id| id.starts_with("inv_")) {
            if let Some(invoice) = self.get(&["invoices", id], &[]).await? {
                orders.extend(
                    self.get(&["orders", &object(&invoice)?.text("order_id")], &[])
                        .await?,
                );
            }
        }
        if reference.as_str().chars().count() <= MAX_RECEIPT_CHARACTERS {
            // The filter also finds receipts that only contain the reference.
            let keep = async |page: Vec<Object<'_>>| {
                for order in page {
                    if order.text("receipt") == reference.as_str()
                        && !hints.links.contains(&order.text("id"))
                    {
                        orders.push(order.json().to_owned());
                    }
                }
                Ok(())
            };
            let filter = [("receipt", reference.as_str())];
            let result = self
                .pages(&["orders"], &filter, MAX_PAGES_OF_ONE_THING, keep)
                .await;
            if orders.is_empty() {
                result?;
            }
        }

        let mut linked = Vec::new();
        for id in &hints.links {
            linked.extend(self.payments_under(id).await?);
        }
        let mut evidence = self
            .of_orders(&orders, &linked, hints, &Object::default())
            .await?;
        if let Some(disputes) = self.disputes_of(&evidence).await? {
            evidence = self
                .of_orders(&orders, &linked, hints, &object(&disputes)?)
                .await?;
        }
        Ok(OrderAnswer {
            evidence,
            is_conclusive: !orders.is_empty(),
        })
    }

    async fn list_subscriptions(&self, handler: &mut dyn PageHandler) -> Result<()> {
        let mut asked_at = self.client.now();
        let each_page = async |subscriptions: Vec<Object<'_>>| {
            // One that was only created has given nobody anything.
            let begun = subscriptions
                .iter()
                .filter(|one| one.text("status") != "created");
            let item = |one: &Object| {
                ListItem::whole(
                    one.text("id"),
                    self.client.subscription_evidence(one.json(), asked_at),
                )
            };
            handler.handle(begun.map(item).collect()).await?;
            asked_at = self.client.now();
            Ok(())
        };
        self.pages(&["subscriptions"], &[], MAX_PAGES, each_page)
            .await
    }

    async fn fetch_subscription(&self, id: &str) -> Result<Option<String>> {
        let asked_at = self.client.now();
        let text = self.get(&["subscriptions", id], &[]).await?;
        Ok(text.map(|text| self.client.subscription_evidence(&text, asked_at).finish()))
    }

    async fn try_key(&self) -> Result<()> {
        let text = self
            .get(&["payments"], &[("count", "1")])
            .await?
            .unwrap_or_default();
        list_in(&object(&text)?, "items").map(drop)
    }
}

impl RazorpayApi {
    /// Returns `None` if there is no such id, which Razorpay says with a 400.
    async fn get(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Option<String>> {
        if !path.iter().copied().all(is_segment) {
            return Ok(None);
        }
        let url = self.client.url(&[&["v1"], path].concat(), query);
        let login = format!("{}:{}", self.client.key(), self.client.secret());
        let request = Request::get(url.as_str())
            .header(
                "authorization",
                format!("Basic {}", BASE64_STANDARD.encode(login)),
            )
            .body(String::new());
        // An invoice only adds to a payment, and an account may have no access to them.
        let is_optional = matches!(path, ["invoices", _]);
        let response = match self.client.send(RATE, request).await {
            Err(ApiError::BadKey(_)) if is_optional => return Ok(None),
            response => response?,
        };
        if response.status().is_success() {
            return Ok(Some(response.into_body()));
        }
        // An order is kept for only so long, and its payments are then known without it.
        let is_gone =
            |words| response.status().is_client_error() && response.body().contains(words);
        if is_gone("does not exist")
            || (path[0] == "orders" && is_gone("older than"))
            || is_optional
        {
            return Ok(None);
        }
        Err(self.client.failure(url.path(), &response))
    }

    /// Rows that arrive meanwhile push others onto the next page. So some repeat, and none is missed.
    async fn pages(
        &self,
        path: &[&str],
        filter: &[(&str, &str)],
        max_pages: usize,
        mut each: impl AsyncFnMut(Vec<Object>) -> Result<()>,
    ) -> Result<()> {
        let count = PAGE.to_string();
        let mut previous = String::new();
        for page in 0..max_pages {
            let skip = (page * PAGE).to_string();
            let query = [filter, &[("count", &count), ("skip", &skip)]].concat();
            let text = self.get(path, &query).await?.unwrap_or_default();
            if page > 0 && text == previous {
                break;
            }
            let items = list_in(&object(&text)?, "items")?;
            let is_last = items.len() < PAGE;
            each(items).await?;
            if is_last {
                return Ok(());
            }
            previous = text;
        }
        Err(ApiError::EndlessList)
    }
}
