//! PayU lists attempts by the Indian day on which they began, and answers errors with HTTP 200.
//!
//! It does not say whether pages count from 0 or from 1. So the first request names no page, and the
//! next ones go on from 1 until a page is empty or repeats.

use std::time::Duration;

use async_trait::async_trait;
use chrono::{NaiveDate, NaiveDateTime};
use http::Request;
use secrecy::SecretString;
use sha2::{Digest, Sha512};
use shiponce_domain::Reference;

use crate::{
    ApiSettings, EndpointSettings, INDIA, SettingError,
    api::{
        Api, ApiError, ApiSpec, Client, Credentials, Evidence, ListItem, MAX_PAGES, OrderAnswer,
        OrderHints, PageHandler, Rate, Result, Window, list_in, object,
    },
    json::Object,
};

/// PayU publishes no rate limit.
const RATE: Rate = Rate {
    resource: "all",
    count: 10,
    period: Duration::from_secs(1),
};
const LIST: &str = "get_Transaction_Details";
const VERIFY: &str = "verify_payment";
const REFUNDS: &str = "getAllRefundsFromTxnIds";

pub(super) static SPEC: ApiSpec = ApiSpec {
    live_host: "info.payu.in",
    test_host: Some("test.payu.in"),
    live_key_prefixes: &[],
    test_key_prefixes: &[],
    takes_first_secret: true,
    credentials,
    new_api: |client| Box::new(PayUApi { client }),
    starter_setting: "{}",
    has_lists: true,
    lists_changes: false,
    subscription_prefix: None,
    retention: None,
    monthly_allowance: None,
    should_retry_header: None,
};

struct PayUApi {
    client: Client,
}

fn credentials(table: &EndpointSettings, api: &ApiSettings) -> Result<Credentials, SettingError> {
    if api.key.is_some() || api.secret.is_some() {
        let problem = "takes no key for payu, which uses `merchant_key` and the first of `secrets`";
        return Err(SettingError::new("api", problem));
    }
    let merchant_key = table.merchant_key.as_deref().map(SecretString::from);
    let key = Credentials::required("merchant_key", merchant_key.as_ref())?;
    let Some(salt) = table.secrets.first() else {
        return Err(SettingError::new("secrets", "must list the salt"));
    };
    Ok(Credentials {
        key: Some(key),
        secret: salt.value.clone(),
    })
}

#[async_trait(?Send)]
impl Api for PayUApi {
    async fn list(&self, window: Window, handler: &mut dyn PageHandler) -> Result<()> {
        let first_day = window.since.with_timezone(&INDIA).date_naive();
        let last_day = window.until.with_timezone(&INDIA).date_naive();
        for day in first_day.iter_days().take_while(|day| *day <= last_day) {
            self.list_day(day, window, handler).await?;
        }
        Ok(())
    }

    async fn fetch(&self, txnid: &str, summary: &Object<'_>) -> Result<Vec<String>> {
        // A pipe would make it a list of ids. No hash with one is accepted either.
        if txnid.is_empty() || txnid.contains('|') {
            return Ok(Vec::new());
        }
        let text = self.command(VERIFY, &[txnid]).await?;
        let payment = object(&text)?.object("transaction_details").object(txnid);
        let attempts = summary.objects("attempts");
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
                return Err(ApiError::unlisted_refund(txnid));
            }
            evidence = evidence.with_list("refunds", refunds);
        }
        Ok(vec![evidence.finish()])
    }

    async fn look_up(&self, reference: &Reference, hints: &OrderHints) -> Result<OrderAnswer> {
        let mut evidence = Vec::new();
        for txnid in hints.ids_with(reference) {
            evidence.extend(self.fetch(txnid, &Object::default()).await?);
        }
        let is_txnid_the_reference = self.client.endpoint.settings.reference_key.is_none();
        Ok(OrderAnswer {
            evidence,
            is_conclusive: is_txnid_the_reference,
        })
    }

    async fn try_key(&self) -> Result<()> {
        let unused_txnid = format!("shiponce{}", self.client.now().timestamp());
        self.command(VERIFY, &[&unused_txnid]).await.map(drop)
    }
}

impl PayUApi {
    async fn command(&self, command: &str, variables: &[&str]) -> Result<String> {
        let key = self.client.key();
        let salt = self.client.secret();
        let hash = Sha512::digest(format!("{key}|{command}|{}|{salt}", variables[0]));
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([
                ("key", key),
                ("command", command),
                ("hash", &hex::encode(hash)),
            ])
            .extend_pairs(["var1", "var2", "var3"].iter().zip(variables))
            .finish();
        let url = self
            .client
            .url(&["merchant", "postservice.php"], &[("form", "2")]);
        let request = Request::post(url.as_str())
            .header("content-type", "application/x-www-form-urlencoded")
            .body(body);
        let response = self.client.send(RATE, request).await?;
        let reply = Object::parse(response.body()).unwrap_or_default();
        // An unknown `txnid` has status 0 too, and still has its details.
        let is_answered =
            reply.text("status") == "1" || !reply.object("transaction_details").is_empty();
        if response.status().is_success() && is_answered {
            return Ok(response.into_body());
        }
        let message = reply.text("msg").to_lowercase();
        if message.contains("invalid") && (message.contains("hash") || message.contains("key")) {
            return Err(ApiError::BadKey(command.to_owned()));
        }
        Err(self.client.failure(command, &response))
    }

    async fn list_day(
        &self,
        day: NaiveDate,
        window: Window,
        handler: &mut dyn PageHandler,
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
            handler
                .handle(
                    rows.iter()
                        .filter_map(|row| list_item(row, window))
                        .collect(),
                )
                .await?;
            previous = ids;
        }
        Err(ApiError::EndlessList)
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
}

/// A refund repeats its payment's row, and says too little to be read by itself.
fn list_item(row: &Object, window: Window) -> Option<ListItem> {
    let txnid = row.text("txnid");
    let status = row.text("status").to_lowercase();
    if !row.text("request_id").is_empty() || status.contains("refund") {
        return Some(ListItem::new(txnid, row.json(), None));
    }
    // A whole day is listed, and only the window's part of it was asked for.
    let added = NaiveDateTime::parse_from_str(&row.text("addedon"), "%F %T").ok();
    let added = added.and_then(|time| time.and_local_timezone(INDIA).single());
    if added.is_some_and(|time| time < window.since) {
        return None;
    }
    let summary = Evidence::default().with_list("attempts", [row.json_without("key")]);
    Some(ListItem::new(txnid, row.json(), Some(summary)))
}
