//! Razorpay lists payments and refunds by when they were created, and disputes and subscriptions with no window.
//!
//! A payment has no `receipt`, so it is fetched with its order. That order is as it stands now: if it
//! was paid in parts, only the last capture is given it, as only that one's webhook would have been.

use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::Request;
use shiponce_domain::Reference;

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

/// A payment does not say what it was made to, so its evidence must.
struct LinkedPayment {
    id: String,
    /// The member of the evidence that names it, such as `qr_code`.
    collector: &'static str,
    collector_json: String,
}

fn number(entity: &Object, name: &str) -> i64 {
    entity.text(name).parse().unwrap_or(0)
}

fn is_captured(payment: &Object) -> bool {
    match payment.text("status").as_str() {
        "captured" => true,
        "refunded" => payment.text("captured") != "false",
        _ => false,
    }
}

/// Whether the payment is a capture of less than the whole of an order that is paid.
fn is_part_of(payment: &Object, order: &Object) -> bool {
    is_captured(payment)
        && order.text("status") == "paid"
        && number(payment, "amount") < number(order, "amount")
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
        let is_gone = |words| response.body().contains(words);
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

    /// Each payment's id and evidence, oldest first.
    async fn of_order(
        &self,
        order: &Object<'_>,
        summary: &Object<'_>,
    ) -> Result<Vec<(String, String)>> {
        let Some(text) = self
            .get(&["orders", &order.text("id"), "payments"], &[])
            .await?
        else {
            return Ok(Vec::new());
        };
        let mut payments = list_in(&object(&text)?, "items")?;
        payments.sort_by_key(|payment| number(payment, "created_at"));
        let last_capture = payments.iter().rposition(is_captured);
        let no_order = Object::default();
        let mut all = Vec::new();
        for (index, payment) in payments.iter().enumerate() {
            let is_earlier_part = is_part_of(payment, order) && Some(index) != last_capture;
            let order = if is_earlier_part { &no_order } else { order };
            all.push((
                payment.text("id"),
                self.evidence(payment, order, summary).await?,
            ));
        }
        Ok(all)
    }

    async fn evidence(
        &self,
        payment: &Object<'_>,
        order: &Object<'_>,
        summary: &Object<'_>,
    ) -> Result<String> {
        let id = payment.text("id");
        let mut evidence = Evidence::default()
            .with("payment", payment.json())
            .with("order", order.json());
        if !is_captured(payment) {
            return Ok(evidence.finish());
        }
        if let Some(invoice) = self
            .get(&["invoices", &payment.text("invoice_id")], &[])
            .await?
        {
            evidence = evidence.with("invoice", object(&invoice)?.json());
        }
        let mut refunds = Vec::new();
        let mut listed_minor: i64 = 0;
        let keep = async |page: Vec<Object<'_>>| {
            for refund in page {
                listed_minor = listed_minor.saturating_add(number(&refund, "amount"));
                refunds.push(refund.json().to_owned());
            }
            Ok(())
        };
        self.pages(
            &["payments", &id, "refunds"],
            &[],
            MAX_PAGES_OF_ONE_THING,
            keep,
        )
        .await?;
        if listed_minor < number(payment, "amount_refunded") {
            return Err(ApiError::unlisted_refund(&id));
        }
        // The list item's own refund or dispute counts, even if the payment does not show it yet.
        let listed = |name| {
            let its_own = summary
                .objects(name)
                .into_iter()
                .filter(|case| case.text("payment_id") == id);
            its_own.map(|case| case.json().to_owned())
        };
        refunds.extend(listed("refunds"));
        evidence = evidence
            .with_list("refunds", refunds)
            .with_disputes(listed("disputes"), self.client.now());
        Ok(evidence.finish())
    }

    /// The payments that were made to a payment link, a QR code or a virtual account.
    async fn payments_under(&self, id: &str) -> Result<Vec<LinkedPayment>> {
        let (collector, path): (_, &[&str]) = match id.split('_').next() {
            Some("plink") => ("payment_link", &["payment_links", id]),
            Some("qr") => ("qr_code", &["payments", "qr_codes", id, "payments"]),
            Some("va") => ("virtual_account", &["virtual_accounts", id, "payments"]),
            Some(_) | None => return Ok(Vec::new()),
        };
        // Of a list, this is the newest page.
        let query: &[_] = if path.len() > 2 {
            &[("count", "100")]
        } else {
            &[]
        };
        let Some(text) = self.get(path, query).await? else {
            return Ok(Vec::new());
        };
        let reply = object(&text)?;
        let mut ids: Vec<_> = reply
            .objects("payments")
            .iter()
            .map(|one| one.text("payment_id"))
            .collect();
        ids.extend(
            reply
                .objects("items")
                .iter()
                .rev()
                .map(|one| one.text("id")),
        );
        ids.retain(|id| !id.is_empty());
        let collector_json = serde_json::json!({ "id": id }).to_string();
        let linked = |id| LinkedPayment {
            id,
            collector,
            collector_json: collector_json.clone(),
        };
        Ok(ids.into_iter().map(linked).collect())
    }

    async fn of_orders(
        &self,
        orders: &[String],
        linked: &[LinkedPayment],
        hints: &OrderHints,
        summary: &Object<'_>,
    ) -> Result<Vec<String>> {
        let mut asked = Vec::new();
        let mut evidence = Vec::new();
        for payment in linked {
            for one in self.fetch(&payment.id, summary).await? {
                evidence.push(
                    Evidence::reopen(&one)
                        .with(payment.collector, &payment.collector_json)
                        .finish(),
                );
            }
            asked.push(payment.id.clone());
        }
        for order in orders {
            for (id, one) in self.of_order(&object(order)?, summary).await? {
                asked.push(id);
                evidence.push(one);
            }
        }
        let linked_payments = hints.links.iter().filter(|id| id.starts_with("pay_"));
        for id in hints.payment_ids.iter().chain(linked_payments) {
            if !asked.contains(id) {
                evidence.extend(self.fetch(id, summary).await?);
                asked.push(id.clone());
            }
        }
        Ok(evidence)
    }

    /// A summary of the captures' disputes, if they have any. Only the list of all disputes shows them.
    async fn disputes_of(&self, evidence: &[String]) -> Result<Option<String>> {
        let mut captures = Vec::new();
        for one in evidence {
            let payment = object(one)?.object("payment");
            if is_captured(&payment) {
                captures.push(payment.text("id"));
            }
        }
        if captures.is_empty() {
            return Ok(None);
        }
        let mut disputes = Vec::new();
        let keep = async |page: Vec<Object<'_>>| {
            let theirs = page
                .iter()
                .filter(|case| captures.contains(&case.text("payment_id")));
            disputes.extend(theirs.map(|case| case.json().to_owned()));
            Ok(())
        };
        let listing = self.pages(&["disputes"], &[], MAX_PAGES_OF_ONE_THING, keep);
        match listing.await {
            // As in a pass, a payment does not wait for a list that cannot be had.
            Err(error) if error.may_concern_one_payment() => {
                tracing::warn!(%error, "cannot list the disputes");
            }
            result => result?,
        }
        let summary = || {
            Evidence::default()
                .with_list("disputes", &disputes)
                .finish()
        };
        Ok((!disputes.is_empty()).then(summary))
    }
}
