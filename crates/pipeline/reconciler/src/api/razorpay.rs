//! Razorpay lists payments and refunds by when they were created, and disputes with no window.
//!
//! A payment has no `receipt`, so it is fetched with its order. That order is as it stands now: if it
//! was paid in parts, only the last capture is given it, as only that one's webhook would have been.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::ExposeSecret;
use shiponce_domain::Reference;
use shiponce_gateways::Object;

use super::{
    Evidence, Lead, MAX_PAGES, OrderAnswer, Window, endless_list, is_segment, list_in, object,
    unlisted_refund,
};
use crate::{
    AskError, Result,
    access::KeyPair,
    client::{Call, Client},
    queries::{budgets::Rate, questions::Clues},
};

/// Razorpay publishes no figure.
const RATE: Rate = Rate {
    resource: "all",
    count: 20,
    period: Duration::from_secs(1),
};
const PAGE: usize = 100;
const MAX_PAGES_OF_ONE_THING: usize = 10;
const MAX_RECEIPT_CHARACTERS: usize = 40;

pub(crate) struct Razorpay {
    pub client: Client,
    pub pair: KeyPair,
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

/// Whether it is a capture of less than the whole of an order that is paid.
fn is_part_of(payment: &Object, order: &Object) -> bool {
    is_captured(payment)
        && order.text("status") == "paid"
        && number(payment, "amount") < number(order, "amount")
}

impl Razorpay {
    /// Absent if there is no such id, which Razorpay says with a 400.
    async fn get(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Option<String>> {
        if !path.iter().copied().all(is_segment) {
            return Ok(None);
        }
        let pair = format!(
            "{}:{}",
            self.pair.key.expose_secret(),
            self.pair.secret.expose_secret()
        );
        let call = Call {
            rate: RATE,
            url: self.client.url(&[&["v1"], path].concat(), query),
            headers: vec![(
                "authorization",
                format!("Basic {}", BASE64_STANDARD.encode(pair)),
            )],
            body: None,
        };
        // An invoice only adds to a payment, and an account may have no access to them.
        let is_optional = matches!(path, ["invoices", _]);
        let answer = match self.client.send(&call).await {
            Err(AskError::BadKey(_)) if is_optional => return Ok(None),
            answer => answer?,
        };
        if answer.status.is_success() {
            return Ok(Some(answer.text));
        }
        if answer.text.contains("does not exist") || is_optional {
            return Ok(None);
        }
        Err(self.client.failure(call.url.path(), &answer))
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
        Err(endless_list())
    }

    pub async fn list(
        &self,
        window: Window,
        mut each: impl AsyncFnMut(Vec<Lead>) -> Result<()>,
    ) -> Result<()> {
        let from = window.since.timestamp().to_string();
        let to = window.until.timestamp().to_string();
        let span = [("from", from.as_str()), ("to", to.as_str())];
        let of_cases = |name: &str, cases: Vec<Object>| -> Vec<Lead> {
            let lead = |case: Object| {
                let glimpse = Evidence::default().with_list(name, [case.json()]);
                Lead::new(case.text("payment_id"), case.json(), Some(glimpse))
            };
            cases.into_iter().map(lead).collect()
        };
        let of_payment = |payment: Object| {
            let glimpse = Evidence::default().with("payment", payment.json());
            Lead::new(payment.text("id"), payment.json(), Some(glimpse))
        };

        // Disputes first: one that is already lost must be known when its capture is judged. If they
        // cannot be listed, the payments must not wait for that.
        let mut disputes = Ok(());
        if window.is_thorough {
            let each_page = async |cases: Vec<Object<'_>>| each(of_cases("disputes", cases)).await;
            disputes = self.pages(&["disputes"], &[], MAX_PAGES, each_page).await;
        }
        if disputes
            .as_ref()
            .is_err_and(|error| !error.may_concern_one_payment())
        {
            return disputes;
        }
        let each_page = async |payments: Vec<Object<'_>>| {
            each(payments.into_iter().map(of_payment).collect()).await
        };
        self.pages(&["payments"], &span, MAX_PAGES, each_page)
            .await?;
        if window.is_thorough {
            let each_page = async |cases: Vec<Object<'_>>| each(of_cases("refunds", cases)).await;
            self.pages(&["refunds"], &span, MAX_PAGES, each_page)
                .await?;
        }
        disputes
    }

    pub async fn follow(&self, payment_id: &str, glimpse: &Object<'_>) -> Result<Vec<String>> {
        let fetched;
        let payment = match glimpse.raw("payment") {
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
            let evidence = self.of_order(&order, glimpse).await?;
            return Ok(evidence.into_iter().map(|(_, evidence)| evidence).collect());
        }
        Ok(vec![self.evidence(&payment, &order, glimpse).await?])
    }

    /// Each payment's id and evidence, oldest first.
    async fn of_order(
        &self,
        order: &Object<'_>,
        glimpse: &Object<'_>,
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
        for (place, payment) in payments.iter().enumerate() {
            let is_earlier_part = is_part_of(payment, order) && Some(place) != last_capture;
            let order = if is_earlier_part { &no_order } else { order };
            all.push((
                payment.text("id"),
                self.evidence(payment, order, glimpse).await?,
            ));
        }
        Ok(all)
    }

    async fn evidence(
        &self,
        payment: &Object<'_>,
        order: &Object<'_>,
        glimpse: &Object<'_>,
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
            return Err(unlisted_refund(&id));
        }
        // The lead's own refund or dispute counts, even if the payment does not show it yet.
        let listed = |name| {
            let its_own = glimpse
                .objects(name)
                .into_iter()
                .filter(|case| case.text("payment_id") == id);
            its_own.map(|case| case.json().to_owned())
        };
        refunds.extend(listed("refunds"));
        evidence = evidence
            .with_list("refunds", refunds)
            .with_disputes(listed("disputes"));
        Ok(evidence.finish())
    }

    pub async fn ask_about(&self, reference: &Reference, clues: &Clues) -> Result<OrderAnswer> {
        let mut orders = Vec::new();
        for id in clues.links.iter().filter(|id| id.starts_with("order_")) {
            orders.extend(self.get(&["orders", id], &[]).await?);
        }
        if reference.as_str().chars().count() <= MAX_RECEIPT_CHARACTERS {
            // The filter also finds receipts that only contain the reference.
            let keep = async |page: Vec<Object<'_>>| {
                for order in page {
                    if order.text("receipt") == reference.as_str()
                        && !clues.links.contains(&order.text("id"))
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

        let mut evidence = self.of_orders(&orders, clues, &Object::default()).await?;
        if let Some(disputes) = self.disputes_of(&evidence).await? {
            evidence = self.of_orders(&orders, clues, &object(&disputes)?).await?;
        }
        Ok(OrderAnswer {
            evidence,
            is_conclusive: !orders.is_empty(),
        })
    }

    async fn of_orders(
        &self,
        orders: &[String],
        clues: &Clues,
        glimpse: &Object<'_>,
    ) -> Result<Vec<String>> {
        let mut asked = Vec::new();
        let mut evidence = Vec::new();
        for order in orders {
            for (id, one) in self.of_order(&object(order)?, glimpse).await? {
                asked.push(id);
                evidence.push(one);
            }
        }
        let linked_payments = clues.links.iter().filter(|id| id.starts_with("pay_"));
        for id in clues.payment_ids.iter().chain(linked_payments) {
            if !asked.contains(id) {
                evidence.extend(self.follow(id, glimpse).await?);
                asked.push(id.clone());
            }
        }
        Ok(evidence)
    }

    /// A glimpse of the captures' disputes, if they have any. Only the list of all disputes shows them.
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
        let glimpse = || {
            Evidence::default()
                .with_list("disputes", &disputes)
                .finish()
        };
        Ok((!disputes.is_empty()).then(glimpse))
    }

    pub async fn try_key(&self) -> Result<()> {
        let text = self
            .get(&["payments"], &[("count", "1")])
            .await?
            .unwrap_or_default();
        list_in(&object(&text)?, "items").map(drop)
    }
}
