//! Stripe lists its events, so a window shows every change in it.
//!
//! The list is not filtered by type: there are more types than the filter takes. A capture's refunds
//! may be on another page or past the window, so they are fetched with it.

use std::{sync::Arc, time::Duration};

use chrono::{TimeDelta, Utc};
use http::StatusCode;
use secrecy::{ExposeSecret, SecretString};
use shiponce_domain::{Class, PaymentEvent};
use shiponce_gateways::{Endpoint, Meaning, Object};

use super::{Evidence, Lead, MAX_PAGES, OrderAnswer, Window, endless_list, list_in, object};
use crate::{
    Result,
    client::{Call, Client},
    queries::{budgets::Rate, questions::Clues},
};

/// Under the 25 a second of a sandbox, and of any one path.
const RATE: Rate = Rate {
    resource: "all",
    count: 20,
    period: Duration::from_secs(1),
};
/// Of one payment's refunds, say.
const MAX_PAGES_OF_A_PAYMENT: usize = 10;

pub(crate) struct Stripe {
    pub client: Client,
    pub endpoint: Arc<Endpoint>,
    pub secret: SecretString,
    pub account: Option<String>,
}

impl Stripe {
    /// Absent if there is no such thing.
    async fn get(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Option<String>> {
        let mut headers = vec![(
            "authorization",
            format!("Bearer {}", self.secret.expose_secret()),
        )];
        headers.extend(
            self.account
                .clone()
                .map(|account| ("stripe-account", account)),
        );
        let call = Call {
            rate: RATE,
            url: self.client.url(&[&["v1"], path].concat(), query),
            headers,
            body: None,
        };
        let answer = self.client.send(&call).await?;
        // A list that is not found must not pass for an empty one.
        let may_be_absent = !matches!(path, ["events" | "refunds" | "disputes"]);
        match answer.status {
            status if status.is_success() => Ok(Some(answer.text)),
            StatusCode::NOT_FOUND if may_be_absent => Ok(None),
            _ => Err(self.client.failure(call.url.path(), &answer)),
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
        Err(endless_list())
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

    pub async fn list(
        &self,
        window: Window,
        mut each: impl AsyncFnMut(Vec<Lead>) -> Result<()>,
    ) -> Result<()> {
        let since = window.since.timestamp().to_string();
        let until = window.until.timestamp().to_string();
        let mut filter = vec![("created[gte]", since.as_str())];
        if window.until < Utc::now() - TimeDelta::minutes(1) {
            filter.push(("created[lt]", &until));
        }
        let each_page = async |events: Vec<Object<'_>>| each(self.leads(&events)).await;
        self.pages(&["events"], &filter, MAX_PAGES, each_page).await
    }

    /// One for each payment, with all its events on the page.
    fn leads(&self, events: &[Object]) -> Vec<Lead> {
        let mut payments: Vec<(String, Vec<&str>)> = Vec::new();
        for event in events {
            let evidence = Evidence::default()
                .with_list("events", [event.json()])
                .finish();
            let payment_id = match self.endpoint.read_fetched(evidence.as_bytes()).meaning {
                Ok(Meaning::Payment(event)) => event.payment_id().cloned(),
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
        let lead = |(id, events): (String, Vec<&str>)| {
            let glimpse = Evidence::default().with_list("events", &events);
            Lead::new(id, &events.concat(), Some(glimpse))
        };
        payments.into_iter().map(lead).collect()
    }

    pub async fn follow(&self, payment_id: &str, glimpse: &Object<'_>) -> Result<Vec<String>> {
        let evidence = Evidence::default().with("events", glimpse.raw("events").unwrap_or("[]"));
        let reading = self.endpoint.read_fetched(glimpse.json().as_bytes());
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

    /// Adds its disputes too. A session or an invoice that stands in for a payment has neither.
    async fn add_refunds(&self, mut evidence: Evidence, payment_id: &str) -> Result<Evidence> {
        if payment_id.starts_with("cs_") || payment_id.starts_with("in_") {
            return Ok(evidence);
        }
        evidence = evidence.with_list("refunds", self.of_payment(&["refunds"], payment_id).await?);
        let disputes = self.of_payment(&["disputes"], payment_id).await?;
        Ok(evidence.with_disputes(disputes))
    }

    /// Stripe cannot be asked by reference, only by an id that is linked to the order.
    pub async fn ask_about(&self, clues: &Clues) -> Result<OrderAnswer> {
        let mut ids: Vec<&String> = clues.links.iter().chain(&clues.payment_ids).collect();
        ids.sort();
        ids.dedup();
        let mut evidence = Vec::new();
        let mut asked = Vec::new();
        // Sessions sort first, and each brings its intent.
        for id in ids {
            if id.starts_with("cs_")
                && let Some(text) = self.get(&["checkout", "sessions", id], &[]).await?
            {
                let session = object(&text)?;
                if session.text("status") == "complete" {
                    let intent = session.text("payment_intent");
                    let own = Evidence::default().with_list("sessions", [session.json()]);
                    evidence.push(self.add_intent(own, &intent).await?.finish());
                    asked.push(intent);
                }
            } else if id.starts_with("pi_") && !asked.contains(id) {
                evidence.push(self.add_whole(Evidence::default(), id).await?.finish());
            }
        }
        // The buyer may have begun again, with a session or an intent that nobody has linked.
        Ok(OrderAnswer {
            evidence,
            is_conclusive: false,
        })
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

    pub async fn try_key(&self) -> Result<()> {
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

/// Whether it tells of a refund or a dispute, say.
fn goes_beyond_payment(event: &PaymentEvent) -> bool {
    event
        .facts
        .iter()
        .any(|fact| fact.class() != Class::Payment)
}
