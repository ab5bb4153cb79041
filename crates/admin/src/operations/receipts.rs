//! Looking at receipts, and replaying or dismissing them.

use std::time::Duration;

use chrono::Utc;
use serde::Serialize;
use shiponce_domain::words;
use shiponce_store::{
    Database, Limits,
    operator::{
        actions::Actor,
        history::Delivery,
        receipts::{self, Receipt, ReceiptFilter},
    },
};
use similar::TextDiff;
use utoipa::ToSchema;

use super::{Changed, Page, Paging, bulk_window};
use crate::{OperationError, error::Result};

words! {
    Change {
        /// The receivers try it again within a second or so. That never ships twice.
        Replay = "replay",
        /// An unfinished receipt becomes `ignored`, so that it stops alerting and can be pruned.
        Dismiss = "dismiss",
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ReceiptDetail {
    pub receipt: Receipt,
    /// Bytes that are not UTF-8 show as U+FFFD. The table has the exact ones.
    pub body: String,
    pub deliveries: Vec<Delivery>,
    /// For each other body that came under this event id, how it differs.
    pub conflict_diffs: Vec<String>,
}

pub async fn list(
    database: &Database,
    filter: &ReceiptFilter,
    paging: Paging,
) -> Result<Page<Receipt>> {
    Ok(paging.page(
        receipts::find(database, filter, paging.window()).await?,
        |receipt| receipt.id,
    ))
}

/// The only receipt that matches.
pub async fn one(database: &Database, filter: &ReceiptFilter) -> Result<Receipt> {
    let mut found = list(database, filter, Paging::first(2)).await?.items;
    if found.len() > 1 {
        return Err(OperationError::Invalid(
            "several receipts match; name the tenant and gateway too".to_owned(),
        ));
    }
    found.pop().ok_or_else(|| {
        OperationError::NotFound("no such receipt; it may have been pruned".to_owned())
    })
}

pub async fn show(database: &Database, filter: &ReceiptFilter) -> Result<ReceiptDetail> {
    let receipt = one(database, filter).await?;
    let body = receipts::body(database, receipt.id).await?;
    let others = receipts::conflicting_bodies(database, receipt.id).await?;
    Ok(ReceiptDetail {
        deliveries: receipts::deliveries(database, receipt.id).await?,
        conflict_diffs: others.iter().map(|other| diff(&body, other)).collect(),
        body: String::from_utf8_lossy(&body).into_owned(),
        receipt,
    })
}

fn diff(first: &[u8], other: &[u8]) -> String {
    let [first, other] = [first, other].map(|body| in_lines(&String::from_utf8_lossy(body)));
    let diff = TextDiff::configure()
        .timeout(Duration::from_secs(1))
        .diff_lines(&first, &other);
    diff.unified_diff()
        .context_radius(2)
        .header("first delivery", "conflicting delivery")
        .to_string()
}

/// A field to a line, for reading. It does not parse, so `170.00` stays as the gateway wrote it.
pub fn in_lines(body: &str) -> String {
    if !body.trim_start().starts_with(['{', '[']) {
        return body.replace('&', "\n") + "\n";
    }
    let (mut text, mut depth, mut is_quoted, mut is_escaped) =
        (String::new(), 0_usize, false, false);
    let new_line = |depth: usize| format!("\n{}", "  ".repeat(depth.min(16)));
    for c in body.chars() {
        match c {
            _ if is_quoted => {
                is_quoted = is_escaped || c != '"';
                is_escaped = !is_escaped && c == '\\';
                text.push(c);
            }
            '{' | '[' | ',' => {
                depth += usize::from(c != ',');
                text = text + &c.to_string() + &new_line(depth);
            }
            '}' | ']' => {
                depth = depth.saturating_sub(1);
                text.truncate(text.trim_end().len());
                text = if text.ends_with(['{', '[']) {
                    text
                } else {
                    text + &new_line(depth)
                } + &c.to_string();
            }
            ':' => text.push_str(": "),
            _ if c.is_whitespace() => {}
            _ => {
                is_quoted = c == '"';
                text.push(c);
            }
        }
    }
    text + "\n"
}

/// Works oldest first in small transactions, telling `progress` the count so far.
pub async fn change(
    database: &Database,
    (change, filter): (Change, &ReceiptFilter),
    dry_run: bool,
    actor: &Actor,
    progress: impl Fn(u64),
) -> Result<Changed> {
    if *filter
        == (ReceiptFilter {
            tenant: filter.tenant.clone(),
            ..ReceiptFilter::default()
        })
    {
        return Err(OperationError::Invalid(format!(
            "name a receipt or give a filter; {change} does not take everything"
        )));
    }
    let applies = |receipt: &Receipt| {
        change == Change::Replay || matches!(&*receipt.outcome, "waiting" | "unmatched" | "error")
    };
    let is_single = filter.id.is_some() || filter.event_id.is_some();
    if is_single && !applies(&one(database, filter).await?) {
        return Err(OperationError::Conflict(
            "that receipt is finished".to_owned(),
        ));
    }
    let filter = ReceiptFilter {
        until: filter.until.or((!is_single).then(Utc::now)),
        ..filter.clone()
    };
    let (mut changed, mut past) = (0, None);
    loop {
        let found = receipts::find(database, &filter, bulk_window(past)).await?;
        let Some(last) = found.last() else {
            return Ok(Changed { changed, dry_run });
        };
        past = Some(last.id);
        let ids: Vec<i64> = found
            .iter()
            .filter(|receipt| applies(receipt))
            .map(|receipt| receipt.id)
            .collect();
        changed += if dry_run {
            ids.len() as u64
        } else {
            let mut tx = database.begin(Limits::PATIENT).await?;
            let count = match change {
                Change::Replay => receipts::replay(&mut tx, &ids, actor).await?,
                Change::Dismiss => receipts::dismiss(&mut tx, &ids, actor).await?,
            };
            tx.commit().await.map(|()| count)?
        };
        progress(changed);
    }
}

/// The receipt after a receiver has tried it once more, if one does so within a few seconds.
pub async fn await_replay(database: &Database, before: &Receipt) -> Result<Option<Receipt>> {
    for _ in 0..50 {
        tokio::time::sleep(Duration::from_millis(100)).await;
        let now = one(
            database,
            &ReceiptFilter {
                id: Some(before.id),
                ..ReceiptFilter::default()
            },
        )
        .await?;
        if now.tries > before.tries {
            return Ok(Some(now));
        }
    }
    Ok(None)
}
