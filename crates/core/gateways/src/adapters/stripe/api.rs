//! Stripe lists its events, so a window shows every change in it.
//!
//! The list is not filtered by type: there are more types than the filter takes. A capture's refunds
//! may be on another page or past the window, so they are fetched with it.

use std::time::Duration;

use async_trait::async_trait;
use chrono::TimeDelta;
use http::{Request, StatusCode};
use shiponce_domain::{Class, PaymentEvent, Reference};

use super::{
    event::{id_in, is_charge},
    settings::EVERY_ACCOUNT,
};
use crate::{
    ApiSettings, EndpointSettings, Meaning, SettingError,
    api::{
        Allowance, Api, ApiError, ApiSpec, Client, Credentials, Evidence, ListItem, MAX_PAGES,
        OrderAnswer, OrderHints, PageHandler, Rate, Result, Window, list_in, object,
    },
    json::Object,
};

/// This stays under the 25 requests a second of a sandbox, and of any one path.
const RATE: Rate = Rate {
    resource: "all",
    count: 20,
    period: Duration::from_secs(1),
};
/// The most pages of one payment's sessions, refunds or disputes.
const MAX_PAGES_OF_A_PAYMENT: usize = 10;
/// How many of a subscription's invoices a lookup reads.
const LATEST_INVOICES: &str = "3";

pub(super) static SPEC: ApiSpec = ApiSpec {
    live_host: "api.stripe.com",
    test_host: None,
    live_key_prefixes: &["sk_live_", "rk_live_", "sk_org_live_"],
    test_key_prefixes: &["sk_test_", "rk_test_", "sk_org_test_"],
    takes_first_secret: false,
    credentials,
    new_api: |client| Box::new(StripeApi { client }),
    starter_setting: r#"{ secret = "env:API_SECRET" }"#,
    has_lists: true,
    lists_changes: true,
    subscription_prefix: Some("sub_"),
    retention: Some(TimeDelta::days(30)),
    monthly_allowance: Some(Allowance {
        minimum: 10_000,
        per_payment: 500,
    }),
    should_retry_header: Some("stripe-should-retry"),
};

struct StripeApi {
    client: Client,
}

fn credentials(table: &EndpointSettings, api: &ApiSettings) -> Result<Credentials, SettingError> {
    if api.key.is_some() {
        let problem = "does not apply to stripe; put the restricted key in `api.secret`";
        return Err(SettingError::new("api.key", problem));
    }
    if table.account.as_deref() == Some(EVERY_ACCOUNT) {
        let problem =
            "cannot go with `account = \"*\"`, because Stripe lists one account at a time";
        return Err(SettingError::new("api", problem));
    }
    Ok(Credentials {
        key: None,
        secret: Credentials::required("api.secret", api.secret.as_ref())?,
    })
}

#[async_trait(?Send)]
impl Api for StripeApi {
    async fn list(&self, window: Window, handler: &mut dyn PageHandler) -> Result<()> {
        let since = window.since.timestamp().to_string();
        let until = window.until.timestamp().to_string();
        let mut filter = vec![("created[gte]", since.as_str())];
        if window.until < self.client.now() - TimeDelta::minutes(1) {
            filter.push(("created[lt]", &until));
        }
        let each_page =
            async |events: Vec<Object<'_>>| handler.handle(self.list_items(&events)).await;
        self.pages(&["events"], &filter, MAX_PAGES, each_page).await
    }

    async fn fetch(&self, payment_id: &str, summary: &Object<'_>) -> Result<Vec<String>> {
        let Some(events) = summary.raw("events") else {
            return self.of_id(payment_id, &mut Vec::new()).await;
        };
        let evidence = Evidence::default().with("events", events);
        let reading = self.client.endpoint.read_fetched(summary.json().as_bytes());
        let event = reading.payment_event();
        let evidence = if event.and_then(PaymentEvent::capture).is_some() {
            self.add_refunds(evidence, payment_id).await?
        } else if event.is_some_and(goes_beyond_payment) {
            // Its capture is older than this page, and may never have been heard of.
            self.add_whole(evidence, payment_id).await?
        } else {
            evidence
        };
        Ok(vec![evidence.finish()])
    }

    /// Stripe cannot be asked by reference, only by an id that is linked to the order.
    async fn look_up(&self, _reference: &Reference, hints: &OrderHints) -> Result<OrderAnswer> {
        let mut ids: Vec<&String> = hints.links.iter().chain(&hints.payment_ids).collect();
        // Sessions come first, because each brings its intent.
        ids.sort_by_key(|id| (!id.starts_with("cs_"), *id));
        let mut evidence = Vec::new();
        let mut asked = Vec::new();
        for id in ids {
            evidence.extend(self.of_id(id, &mut asked).await?);
        }
        // The buyer may have begun again, with a session or an intent that nobody has linked.
        Ok(OrderAnswer {
            evidence,
            is_conclusive: false,
        })
    }

    async fn fetch_subscription(&self, id: &str) -> Result<Option<String>> {
        let asked_at = self.client.now();
        let text = self.get(&["subscriptions", id], &[]).await?;
        Ok(text.map(|text| self.client.subscription_evidence(&text, asked_at).finish()))
    }

    async fn try_key(&self) -> Result<()> {
        let lists: [&[&str]; 5] = [
            &["events"],
            &["refunds"],
            &["disputes"],
            &["payment_intents"],
            &["checkout", "sessions"],
        ];
        for path in lists {
            if let Some(text) = self.get(path, &[("limit", "1")]).await? {
                list_in(&object(&text)?, "data")?;
            }
        }
        Ok(())
    }
}

impl StripeApi {
    /// Returns `None` if Stripe has no such object.
    async fn get(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Option<String>> {
        let url = self.client.url(&[&["v1"], path].concat(), query);
        let mut request = Request::get(url.as_str())
            .header("authorization", format!("Bearer {}", self.client.secret()));
        if let Some(account) = &self.client.endpoint.settings.account {
            request = request.header("stripe-account", account);
        }
        let request = request.body(String::new());
        let response = self.client.send(RATE, request).await?;
        // A list that is not found must not pass for an empty one.
        let may_be_absent = !matches!(path, ["events" | "refunds" | "disputes"]);
        match response.status() {
            status if status.is_success() => Ok(Some(response.into_body())),
            StatusCode::NOT_FOUND if may_be_absent => Ok(None),
            _ => Err(self.client.failure(url.path(), &response)),
        }
    }

    async fn pages(
        &self,
        path: &[&str],
        filter: &[(&str, &str)],
        max_pages: usize,
        mut each: impl AsyncFnMut(Vec<Object>) -> Result<()>,
    ) -> Result<()> {
        let mut after = String::new();
        for _ in 0..max_pages {
            let mut query = [filter, &[("limit", "100")]].concat();
            if !after.is_empty() {
                query.push(("starting_after", &after));
            }
            let Some(text) = self.get(path, &query).await? else {
                return Ok(());
            };
            let reply = object(&text)?;
            let items = list_in(&reply, "data")?;
            let last_id = items.last().map(|item| item.text("id")).unwrap_or_default();
            each(items).await?;
            if reply.text("has_more") != "true" {
                return Ok(());
            }
            if last_id.is_empty() || last_id == after {
                break;
            }
            after = last_id;
        }
        Err(ApiError::EndlessList)
    }

    async fn of_payment(&self, path: &[&str], payment_id: &str) -> Result<Vec<String>> {
        let by = if payment_id.starts_with("pi_") {
            "payment_intent"
        } else {
            "charge"
        };
        let mut all = Vec::new();
        let keep = async |items: Vec<Object<'_>>| {
            all.extend(items.iter().map(|item| item.json().to_owned()));
            Ok(())
        };
        self.pages(path, &[(by, payment_id)], MAX_PAGES_OF_A_PAYMENT, keep)
            .await?;
        Ok(all)
    }

    /// Makes one item for each payment or subscription, with all its events on the page.
    fn list_items(&self, events: &[Object]) -> Vec<ListItem> {
        let mut payments: Vec<(String, Vec<&str>)> = Vec::new();
        for event in events {
            let evidence = Evidence::default()
                .with_list("events", [event.json()])
                .finish();
            let payment_id = match self
                .client
                .endpoint
                .read_fetched(evidence.as_bytes())
                .meaning
            {
                Ok(Meaning::Payment(event)) => event.subject_id(),
                Ok(Meaning::Ignored { .. } | Meaning::Foreign { .. }) => continue,
                // By itself, so that it spoils none of the payment's other events.
                Err(_) => None,
            };
            let id = payment_id.map_or_else(|| event.text("id"), |id| id.to_string());
            match payments.iter_mut().find(|(known, _)| *known == id) {
                Some((_, its_events)) => its_events.push(event.json()),
                None => payments.push((id, vec![event.json()])),
            }
        }
        let list_item = |(id, events): (String, Vec<&str>)| {
            let summary = Evidence::default().with_list("events", &events);
            ListItem::new(id, &events.concat(), Some(summary))
        };
        payments.into_iter().map(list_item).collect()
    }

    /// The evidence for whatever the id names, unless it is among those `asked` about already.
    async fn of_id(&self, id: &str, asked: &mut Vec<String>) -> Result<Vec<String>> {
        if asked.iter().any(|earlier| earlier == id) {
            return Ok(Vec::new());
        }
        asked.push(id.to_owned());
        let reads_invoices = self.client.endpoint.reads_subscriptions();
        let path: &[&str] = match id.split('_').next() {
            Some("pi") => {
                return Ok(vec![
                    self.add_whole(Evidence::default(), id).await?.finish(),
                ]);
            }
            Some("sub") if reads_invoices => return self.latest_invoices(id).await,
            Some("cs") => &["checkout", "sessions", id],
            Some("in") if reads_invoices => &["invoices", id],
            Some("ch" | "py") => &["charges", id],
            Some("evt") => &["events", id],
            Some(_) | None => return Ok(Vec::new()),
        };
        let Some(text) = self.get(path, &[]).await? else {
            return Ok(Vec::new());
        };
        let found = object(&text)?;
        let intent = id_in(&found, "payment_intent").text().to_owned();
        let evidence = match path[0] {
            "invoices" => return self.of_invoice(&found).await,
            "events" => Evidence::default().with_list("events", [found.json()]),
            "checkout" if found.text("status") != "complete" => return Ok(Vec::new()),
            "checkout" => {
                let own = Evidence::default().with_list("sessions", [found.json()]);
                self.add_intent(own, &intent).await?
            }
            _ => {
                let payment = if intent.is_empty() { id } else { &intent };
                self.add_whole(Evidence::default().with("charge", found.json()), payment)
                    .await?
            }
        };
        asked.push(intent);
        Ok(vec![evidence.finish()])
    }

    async fn add_whole(&self, mut evidence: Evidence, payment_id: &str) -> Result<Evidence> {
        if payment_id.starts_with("pi_")
            && let Some(intent) = self.get(&["payment_intents", payment_id], &[]).await?
        {
            let sessions = self
                .of_payment(&["checkout", "sessions"], payment_id)
                .await?;
            evidence = evidence
                .with(
                    "payment_intent",
                    &object(&intent)?.json_without("client_secret"),
                )
                .with_list("sessions", sessions);
        }
        self.add_refunds(evidence, payment_id).await
    }

    /// Adds the payment's refunds and disputes. A session or an invoice that stands in for a payment has neither.
    async fn add_refunds(&self, mut evidence: Evidence, payment_id: &str) -> Result<Evidence> {
        if !payment_id.starts_with("pi_") && !is_charge(payment_id) {
            return Ok(evidence);
        }
        evidence = evidence.with_list("refunds", self.of_payment(&["refunds"], payment_id).await?);
        let disputes = self.of_payment(&["disputes"], payment_id).await?;
        Ok(evidence.with_disputes(disputes, self.client.now()))
    }

    /// The evidence of a subscription's latest paid invoices, oldest first.
    async fn latest_invoices(&self, subscription: &str) -> Result<Vec<String>> {
        let filter = [
            ("subscription", subscription),
            ("status", "paid"),
            ("limit", LATEST_INVOICES),
        ];
        let mut evidence = Vec::new();
        if let Some(text) = self.get(&["invoices"], &filter).await? {
            for invoice in list_in(&object(&text)?, "data")?.iter().rev() {
                evidence.extend(self.of_invoice(invoice).await?);
            }
        }
        Ok(evidence)
    }

    /// An invoice that names no payment comes after its payments, so that it is judged with their refunds.
    async fn of_invoice(&self, invoice: &Object<'_>) -> Result<Vec<String>> {
        if invoice.text("status") != "paid" {
            return Ok(Vec::new());
        }
        let own = Evidence::default().with_list("invoices", [invoice.json()]);
        let payment_id = |object: &Object| {
            let id = id_in(object, "payment_intent").or(id_in(object, "charge"));
            Some(id.text().to_owned()).filter(|id| !id.is_empty())
        };
        if let Some(id) = payment_id(invoice) {
            return Ok(vec![self.add_refunds(own, &id).await?.finish()]);
        }
        let mut evidence = Vec::new();
        let filter = [("invoice", &*invoice.text("id")), ("status", "paid")];
        if invoice.text("amount_paid") != "0"
            && let Some(text) = self.get(&["invoice_payments"], &filter).await?
        {
            for paid in list_in(&object(&text)?, "data")? {
                if let Some(id) = payment_id(&paid.object("payment")) {
                    let tie = Evidence::default().with_list("invoice_payments", [paid.json()]);
                    evidence.push(self.add_refunds(tie, &id).await?.finish());
                }
            }
        }
        evidence.push(own.finish());
        Ok(evidence)
    }

    async fn add_intent(&self, evidence: Evidence, intent_id: &str) -> Result<Evidence> {
        if intent_id.is_empty() {
            return Ok(evidence);
        }
        let intent = self.get(&["payment_intents", intent_id], &[]).await?;
        let intent = object(intent.as_deref().unwrap_or("{}"))?.json_without("client_secret");
        self.add_refunds(evidence.with("payment_intent", &intent), intent_id)
            .await
    }
}

/// Whether the event tells of more than the payment, such as a refund or a dispute.
fn goes_beyond_payment(event: &PaymentEvent) -> bool {
    event
        .facts
        .iter()
        .any(|fact| fact.class() != Class::Payment)
}
