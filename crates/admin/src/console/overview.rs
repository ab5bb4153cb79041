//! The first page: how things stand, and how they have gone.

use axum::extract::{Query, State};
use maud::html;
use serde::Deserialize;
use shiponce_store::operator::{health, receipts::ReceiptFilter};

use super::{
    chart::bars,
    layout::{self, PageResult, badge, href, order_href, table, time},
    session::Session,
};
use crate::{
    Admin,
    operations::{Paging, receipts},
};

/// Each range's name, the seconds in one bar, and the number of bars.
const RANGES: [(&str, i32, i32); 3] = [("hour", 60, 60), ("day", 1800, 48), ("week", 3 * 3600, 56)];

#[derive(Deserialize)]
pub(super) struct Range {
    range: Option<String>,
}

pub(super) async fn page(
    admin: State<Admin>,
    session: Session,
    Query(Range { range }): Query<Range>,
) -> PageResult {
    let (range, seconds, count) = RANGES
        .into_iter()
        .find(|(name, ..)| Some(*name) == range.as_deref())
        .unwrap_or(RANGES[0]);
    let status = health::status(&admin.database, None).await?;
    let buckets = health::buckets(&admin.database, seconds, count).await?;
    let latest = receipts::list(&admin.database, &ReceiptFilter::default(), Paging::first(8))
        .await?
        .items;

    let (deliveries, duplicates) = buckets.iter().fold((0, 0), |(all, again), b| {
        (all + b.deliveries, again + b.duplicates)
    });
    let rate = format!(
        "{duplicates} · {:.1}%",
        100.0 * duplicates as f64 / deliveries.max(1) as f64
    );
    let is_late = status.oldest_pending_seconds > 60.0;
    let tiles = [
        (
            "Pending",
            status.pending,
            if is_late { "bad" } else { "" },
            format!("oldest {:.0} s", status.oldest_pending_seconds),
        ),
        (
            "Dead",
            status.dead,
            "bad",
            format!("{} held behind", status.held),
        ),
        (
            "Under review",
            status.open_reviews,
            "warn",
            "payments".to_owned(),
        ),
        (
            "Waiting",
            status.waiting,
            "warn",
            format!("{} unmatched", status.unmatched),
        ),
        ("Errors", status.errors, "bad", "receipts".to_owned()),
        (
            "Conflicts",
            status.recent_conflicts,
            "bad",
            "in the last day".to_owned(),
        ),
    ];
    let rows = latest.iter().map(|receipt| {
        html! {
            td { (time(receipt.received_at)) }
            td { (receipt.gateway) " " (receipt.event_type) }
            td { a.id href=(href("/receipt", &[("id", &receipt.id.to_string())])) { (receipt.event_id) } }
            td {
                @if let Some(reference) = &receipt.reference {
                    a.id href=(order_href(&receipt.tenant, reference)) { (reference) }
                }
            }
            td { (badge(&receipt.outcome)) }
        }
    });
    layout::page(
        &session,
        "Overview",
        html! {
            .title {
                h1 { "Overview" }
                nav.ranges aria-label="Range" {
                    @for (name, ..) in RANGES {
                        a href=(href("/", &[("range", name)])) aria-current=[(name == range).then_some("true")] {
                            "Last " (name)
                        }
                    }
                }
            }
            .tiles {
                @for (name, count, tone, aside) in tiles {
                    a.card.tile.(if count > 0 { tone } else { "" }) href="/attention" {
                        span { (name) } strong { (count) } small { (aside) }
                    }
                }
            }
            .charts {
                (bars("Deliveries", &deliveries.to_string(), "traffic", &buckets, |bucket| bucket.deliveries))
                (bars("Duplicates", &rate, "duplicates", &buckets, |bucket| bucket.duplicates))
                (bars("Backlog", &(status.pending + status.dead + status.held).to_string(), "backlog",
                      &buckets, |bucket| bucket.backlog))
            }
            (table("Latest events", &["Received (UTC)", "Type", "Event", "Order", "Outcome"], rows.collect()))
        },
    )
}
