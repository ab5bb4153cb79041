//! Paystack lists transactions, refunds and disputes by when each was made, and finds a transaction by its reference.

use std::time::Duration;

use async_trait::async_trait;
use chrono::{SecondsFormat, TimeDelta};
use http::{Request, StatusCode, header};
use shiponce_domain::Reference;

use crate::{
    SettingError,
    api::{
        Api, ApiError, ApiSpec, Client, Credentials, Evidence, ListItem, MAX_PAGES, OrderAnswer,
        OrderHints, PageHandler, Rate, Result, Window, is_segment, list_in, object,
    },
    json::Object,
};

/// Paystack publishes no limit.
const RATE: Rate = Rate {
    resource: "api",
    count: 300,
    period: Duration::from_secs(60),
};
const PAGE: usize = 100;
/// A refund or a dispute may end this long after it was made.
const CASES_LAST: TimeDelta = TimeDelta::days(14);
/// Marks a transaction's number, by which a listed refund may name it. No reference can hold this.
const BY_NUMBER: char = '#';

pub(super) static SPEC: ApiSpec = ApiSpec {
    live_host: "api.paystack.co",
    test_host: None,
    live_key_prefixes: &["sk_live_"],
    test_key_prefixes: &["sk_test_"],
    takes_first_secret: true,
    credentials: |table, api| {
        if api.key.is_some() || api.secret.is_some() {
            return Err(SettingError::new(
                "api",
                "takes no key at paystack, whose API uses the first of `secrets`",
            ));
        }
        let secret =
            Credentials::required("secrets", table.secrets.first().map(|secret| &secret.value))?;
        Ok(Credentials { key: None, secret })
    },
    new_api: |client| Box::new(PaystackApi { client }),
    starter_setting: "{}",
    has_lists: true,
    lists_changes: false,
    subscription_prefix: None,
    retention: None,
    monthly_allowance: None,
    should_retry_header: None,
};

struct PaystackApi {
    client: Client,
}

#[async_trait(?Send)]
impl Api for PaystackApi {
    async fn list(&self, window: Window, handler: &mut dyn PageHandler) -> Result<()> {
        let mut lists = vec![("transaction", window.since)];
        if window.is_thorough {
            lists.splice(
                ..0,
                ["dispute", "refund"].map(|things| (things, window.since - CASES_LAST)),
            );
        }
        for (things, since) in lists {
            let [from, to] =
                [since, window.until].map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true));
            let mut has_more = true;
            for number in 1..=MAX_PAGES {
                let text = self
                    .page(things, &[("from", &from), ("to", &to)], number)
                    .await?;
                let rows;
                (rows, has_more) = rows_of(&text, number)?;
                handler
                    .handle(
                        rows.iter()
                            .filter_map(|row| list_item(things, row))
                            .collect(),
                    )
                    .await?;
                if !has_more {
                    break;
                }
            }
            if has_more {
                return Err(ApiError::EndlessList);
            }
        }
        Ok(())
    }

    async fn fetch(&self, id: &str, _summary: &Object<'_>) -> Result<Vec<String>> {
        let evidence = self.transaction(id).await?;
        Ok(vec![evidence.ok_or_else(|| {
            ApiError::Unexpected(format!("the transaction {id:?} is not found"))
        })?])
    }

    async fn look_up(&self, reference: &Reference, hints: &OrderHints) -> Result<OrderAnswer> {
        let mut evidence = Vec::new();
        for id in hints
            .ids_with(reference)
            .into_iter()
            .filter(|id| !id.starts_with(BY_NUMBER))
        {
            evidence.extend(self.transaction(id).await?);
        }
        // One that names the order only in its metadata is found only in the list.
        Ok(OrderAnswer {
            evidence,
            is_conclusive: false,
        })
    }

    async fn try_key(&self) -> Result<()> {
        rows_of(&self.page("transaction", &[], 1).await?, 1).map(drop)
    }
}

impl PaystackApi {
    /// Returns `None` if there is no such transaction, which Paystack says with a 400 or a 404.
    async fn get(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Option<String>> {
        let url = self.client.url(path, query);
        let request = Request::get(url.as_str()).header(
            header::AUTHORIZATION,
            format!("Bearer {}", self.client.secret()),
        );
        let response = self.client.send(RATE, request.body(String::new())).await?;
        match response.status() {
            status if status.is_success() => Ok(Some(response.into_body())),
            StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND
                if query.is_empty() && says_no_transaction(response.body()) =>
            {
                Ok(None)
            }
            _ => Err(self.client.failure(url.path(), &response)),
        }
    }

    /// The docs name the page's size in one way, and the OpenAPI document in another.
    async fn page(&self, things: &str, filter: &[(&str, &str)], number: usize) -> Result<String> {
        let (number, size) = (number.to_string(), PAGE.to_string());
        let query = [
            filter,
            &[("page", &number), ("perPage", &size), ("per_page", &size)],
        ]
        .concat();
        Ok(self.get(&[things], &query).await?.unwrap_or_default())
    }

    /// The refunds or the disputes of the transaction with this number. A dispute loses its copy of the transaction.
    async fn cases(&self, things: &str, transaction: &str) -> Result<Vec<String>> {
        let mut cases = Vec::new();
        for number in 1..=MAX_PAGES {
            let text = self
                .page(things, &[("transaction", transaction)], number)
                .await?;
            let (rows, has_more) = rows_of(&text, number)?;
            let its_own = rows.iter().filter(|row| number_of(row) == transaction);
            cases.extend(its_own.map(|row| row.json_without("transaction")));
            if !has_more {
                return Ok(cases);
            }
        }
        Err(ApiError::EndlessList)
    }

    async fn transaction(&self, id: &str) -> Result<Option<String>> {
        let found = match id.strip_prefix(BY_NUMBER) {
            Some(number) => self.get(&["transaction", number], &[]).await?,
            None if is_segment(id) => self.get(&["transaction", "verify", id], &[]).await?,
            None => None,
        };
        let Some(text) = found else {
            return Ok(None);
        };
        let transaction = object(&text)?.object("data");
        let mut evidence =
            Evidence::default().with("transaction", &transaction.json_without("authorization"));
        if matches!(transaction.text("status").as_str(), "success" | "reversed") {
            let number = transaction.text("id");
            evidence = evidence.with_list("refunds", self.cases("refund", &number).await?);
            evidence = evidence.with_list("disputes", self.cases("dispute", &number).await?);
        }
        Ok(Some(evidence.finish()))
    }
}

/// A proxy's page, or an account that is not found, says nothing of the transaction.
fn says_no_transaction(body: &str) -> bool {
    let error = Object::parse(body).unwrap_or_default();
    let message = error.text("message").to_lowercase();
    error.text("code") == "transaction_not_found"
        || message.contains("transaction") && message.contains("not found")
}

/// A page's rows, and whether another page follows.
fn rows_of(text: &str, number: usize) -> Result<(Vec<Object<'_>>, bool)> {
    let page = object(text)?;
    let rows = list_in(&page, "data")?;
    let has_more = match page.object("meta").field("pageCount").count() {
        Ok(count) => number < count as usize,
        Err(_) => rows.len() >= PAGE,
    };
    Ok((rows, has_more))
}

/// The number of the transaction that a refund or a dispute is of.
fn number_of(case: &Object) -> String {
    case.object("transaction")
        .field("id")
        .or(case.field("transaction"))
        .text()
        .to_owned()
}

fn list_item(things: &str, row: &Object) -> Option<ListItem> {
    if things == "transaction" {
        let summary = Evidence::default().with("transaction", &row.json_without("authorization"));
        return Some(ListItem::new(
            row.text("reference"),
            row.json(),
            Some(summary),
        ));
    }
    if things == "refund" && row.text("status") != "processed" {
        return None;
    }
    let reference = row
        .field("transaction_reference")
        .or(row.object("transaction").field("reference"));
    let id = if reference.is_present() {
        reference.text().to_owned()
    } else {
        format!("{BY_NUMBER}{}", number_of(row))
    };
    Some(ListItem {
        is_refund: true,
        ..ListItem::new(id, row.json(), None)
    })
}

#[cfg(test)]
mod tests {
    use super::says_no_transaction;

    #[test]
    fn only_a_transaction_that_is_not_found_counts_as_absent() {
        for (body, is_absent) in [
            (r#"{"message": "Transaction reference not found."}"#, true),
            (r#"{"code": "transaction_not_found"}"#, true),
            (r#"{"message": "Integration not found"}"#, false),
            ("<h1>/transaction/verify/T1: 404 Not Found</h1>", false),
        ] {
            assert_eq!(says_no_transaction(body), is_absent, "{body}");
        }
    }
}
