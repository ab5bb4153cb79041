//! PayU lists attempts by the Indian day on which they began, and answers errors with HTTP 200.
//!
//! It does not say whether pages count from 0 or from 1. So the first request names no page, and the
//! next ones go on from 1 until a page is empty or repeats.

use std::time::Duration;

use chrono::{NaiveDate, NaiveDateTime, Utc};
use secrecy::ExposeSecret;
use sha2::{Digest, Sha512};
use shiponce_domain::Reference;
use shiponce_gateways::Object;

use super::{
    Evidence, INDIA, Lead, MAX_PAGES, OrderAnswer, Window, endless_list, list_in, object,
    unlisted_refund,
};
use crate::{
    AskError, Result,
    access::KeyPair,
    client::{Call, Client},
    queries::{budgets::Rate, questions::Clues},
};

/// PayU publishes no figure.
const RATE: Rate = Rate {
    resource: "all",
    count: 10,
    period: Duration::from_secs(1),
};
const LIST: &str = "get_Transaction_Details";
const VERIFY: &str = "verify_payment";
const REFUNDS: &str = "getAllRefundsFromTxnIds";

pub(crate) struct PayU {
    pub client: Client,
    pub pair: KeyPair,
    pub txnid_is_reference: bool,
}

impl PayU {
    async fn command(&self, command: &str, variables: &[&str]) -> Result<String> {
        let key = self.pair.key.expose_secret();
        let salt = self.pair.secret.expose_secret();
        let hash = Sha512::digest(format!("{key}|{command}|{}|{salt}", variables[0]));
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([
                ("key", key),
                ("command", command),
                ("hash", &hex::encode(hash)),
            ])
            .extend_pairs(["var1", "var2", "var3"].iter().zip(variables))
            .finish();
        let call = Call {
            rate: RATE,
            url: self
                .client
                .url(&["merchant", "postservice.php"], &[("form", "2")]),
            headers: vec![(
                "content-type",
                "application/x-www-form-urlencoded".to_owned(),
            )],
            body: Some(body),
        };
        let answer = self.client.send(&call).await?;
        let reply = Object::parse(&answer.text).unwrap_or_default();
        // An unknown `txnid` has status 0 too, and still has its details.
        let is_answered =
            reply.text("status") == "1" || !reply.object("transaction_details").is_empty();
        if answer.status.is_success() && is_answered {
            return Ok(answer.text);
        }
        let message = reply.text("msg").to_lowercase();
        if message.contains("invalid") && (message.contains("hash") || message.contains("key")) {
            return Err(AskError::BadKey(command.to_owned()));
        }
        Err(self.client.failure(command, &answer))
    }

    pub async fn list(
        &self,
        window: Window,
        mut each: impl AsyncFnMut(Vec<Lead>) -> Result<()>,
    ) -> Result<()> {
        let first_day = window.since.with_timezone(&INDIA).date_naive();
        let last_day = window.until.with_timezone(&INDIA).date_naive();
        for day in first_day.iter_days().take_while(|day| *day <= last_day) {
            self.list_day(day, window, &mut each).await?;
        }
        Ok(())
    }

    async fn list_day(
        &self,
        day: NaiveDate,
        window: Window,
        each: &mut impl AsyncFnMut(Vec<Lead>) -> Result<()>,
    ) -> Result<()> {
        let day = day.to_string();
        let mut previous = Vec::new();
        for page in 0..MAX_PAGES {
            let number = page.to_string();
            let variables: &[&str] = if page == 0 {
                &[&day, &day]
            } else {
                &[&day, &day, &number]
            };
            let text = self.command(LIST, variables).await?;
            let rows = list_in(&object(&text)?, "Transaction_details")?;
            let ids: Vec<String> = rows
                .iter()
                .map(|row| row.text("id") + &row.text("request_id"))
                .collect();
            if rows.is_empty() || (ids == previous && page > 1) {
                return Ok(());
            }
            // Rows that were met on the page before cost nothing but a look.
            each(rows.iter().filter_map(|row| lead(row, window)).collect()).await?;
            previous = ids;
        }
        Err(endless_list())
    }

    pub async fn follow(&self, txnid: &str, glimpse: &Object<'_>) -> Result<Vec<String>> {
        // A pipe would make it a list of ids. No hash with one is accepted either.
        if txnid.is_empty() || txnid.contains('|') {
            return Ok(Vec::new());
        }
        let text = self.command(VERIFY, &[txnid]).await?;
        let payment = object(&text)?.object("transaction_details").object(txnid);
        let attempts = glimpse.objects("attempts");
        let is_found = !payment.is_empty() && payment.text("status") != "Not Found";
        if !is_found && attempts.is_empty() {
            return Ok(Vec::new());
        }
        let mut evidence =
            Evidence::default().with_list("attempts", attempts.iter().map(Object::json));
        if is_found {
            evidence = evidence.with("payment", &payment.json_without("key"));
        }
        let has_money = payment.text("status").eq_ignore_ascii_case("success")
            || attempts.iter().any(|row| row.text("status") == "captured");
        if has_money {
            let refunds = self.refunds(txnid).await?;
            let is_called_refunded = payment
                .text("unmappedstatus")
                .to_lowercase()
                .contains("refund");
            if is_called_refunded && refunds.is_empty() {
                return Err(unlisted_refund(txnid));
            }
            evidence = evidence.with_list("refunds", refunds);
        }
        Ok(vec![evidence.finish()])
    }

    async fn refunds(&self, txnid: &str) -> Result<Vec<String>> {
        let text = self.command(REFUNDS, &[txnid]).await?;
        let by_attempt = object(&text)?.object("Refund Details");
        let mut refunds = Vec::new();
        for attempt in by_attempt.names() {
            let its_refunds = list_in(&by_attempt, &attempt)?;
            refunds.extend(its_refunds.iter().map(|refund| refund.json().to_owned()));
        }
        Ok(refunds)
    }

    pub async fn ask_about(&self, reference: &Reference, clues: &Clues) -> Result<OrderAnswer> {
        let mut txnids = vec![reference.as_str()];
        txnids.extend(
            clues
                .links
                .iter()
                .chain(&clues.payment_ids)
                .map(String::as_str),
        );
        txnids.sort_unstable();
        txnids.dedup();
        let mut evidence = Vec::new();
        for txnid in txnids {
            evidence.extend(self.follow(txnid, &Object::default()).await?);
        }
        Ok(OrderAnswer {
            evidence,
            is_conclusive: self.txnid_is_reference,
        })
    }

    pub async fn try_key(&self) -> Result<()> {
        let unused_txnid = format!("shiponce{}", Utc::now().timestamp());
        self.command(VERIFY, &[&unused_txnid]).await.map(drop)
    }
}

/// A refund repeats its payment's row, and says too little to be read by itself.
fn lead(row: &Object, window: Window) -> Option<Lead> {
    let txnid = row.text("txnid");
    let status = row.text("status").to_lowercase();
    if !row.text("request_id").is_empty() || status.contains("refund") {
        return Some(Lead::new(txnid, row.json(), None));
    }
    // A whole day is listed, and only the window's part of it was asked for.
    let added = NaiveDateTime::parse_from_str(&row.text("addedon"), "%F %T").ok();
    let added = added.and_then(|time| time.and_local_timezone(INDIA).single());
    if added.is_some_and(|time| time < window.since) {
        return None;
    }
    let glimpse = Evidence::default().with_list("attempts", [row.json_without("key")]);
    Some(Lead::new(txnid, row.json(), Some(glimpse)))
}
