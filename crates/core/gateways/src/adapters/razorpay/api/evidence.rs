//! Gathers all that Razorpay has of a payment: its order, invoice, refunds and disputes.
//!
//! A payment has no `receipt`, so it is fetched with its order. That order is as it stands now: if it
//! was paid in parts, only the last capture is given it, as only that one's webhook would have been.

use super::{MAX_PAGES_OF_ONE_THING, RazorpayApi};
use crate::{
    api::{Api, ApiError, Evidence, OrderHints, Result, list_in, object},
    json::Object,
};

/// A payment does not say what it was made to, so its evidence must.
pub(super) struct LinkedPayment {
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
pub(super) fn is_part_of(payment: &Object, order: &Object) -> bool {
    is_captured(payment)
        && order.text("status") == "paid"
        && number(payment, "amount") < number(order, "amount")
}

impl RazorpayApi {
    /// Each payment's id and evidence, oldest first.
    pub(super) async fn of_order(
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

    pub(super) async fn evidence(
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
    pub(super) async fn payments_under(&self, id: &str) -> Result<Vec<LinkedPayment>> {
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

    pub(super) async fn of_orders(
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
    pub(super) async fn disputes_of(&self, evidence: &[String]) -> Result<Option<String>> {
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
