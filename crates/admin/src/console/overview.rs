//! The first page: how things stand, and how they have gone.

use axum::extract::Query;
use maud::{Markup, html};
use serde::Deserialize;
use shiponce_domain::words;
use shiponce_operations::{
    Paging,
    receipts::{self, ReceiptFilter},
    status::{self, Span, Status},
};

use super::{
    badge::{Tone, badge},
    chart::bars,
    layout::{self, PageResult, href, order_href, receipt_href, table, time},
    session::Session,
};

const LATEST_EVENTS: i64 = 8;
/// Pending messages are normal, unless the oldest has waited this long.
const LATE_SECONDS: f64 = 60.0;

words! {
    Range {
        Hour = "hour",
        Day = "day",
        Week = "week",
    }
}

impl Range {
    fn span(self) -> Span {
        match self {
            Self::Hour => Span {
                bucket_seconds: 60,
                buckets: 60,
            },
            Self::Day => Span {
                bucket_seconds: 30 * 60,
                buckets: 48,
            },
            Self::Week => Span {
                bucket_seconds: 3 * 60 * 60,
                buckets: 56,
            },
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Choice {
    /// Any text but a range's name means the last hour.
    #[serde(default)]
    range: String,
}

struct Tile {
    name: &'static str,
    count: i64,
    /// Shown only while the count is above zero.
    tone: Option<Tone>,
    aside: String,
}

pub(super) async fn page(session: Session, choice: Query<Choice>) -> PageResult {
    let range = choice.range.parse().unwrap_or(Range::Hour);
    let tenant = session.tenant();
    let status = status::now(session.database(), tenant.as_deref()).await?;
    let buckets = status::history(session.database(), tenant.as_deref(), range.span()).await?;
    let paging = Paging::first(LATEST_EVENTS);
    let filter = ReceiptFilter {
        tenant,
        ..ReceiptFilter::default()
    };
    let latest = receipts::list(session.database(), &filter, paging)
        .await?
        .items;

    let deliveries: i64 = buckets.iter().map(|bucket| bucket.deliveries).sum();
    let duplicates: i64 = buckets.iter().map(|bucket| bucket.duplicates).sum();
    let percent = 100.0 * duplicates as f64 / deliveries.max(1) as f64;
    let rate = format!("{duplicates} · {percent:.1}%");
    let rows = latest.iter().map(|receipt| {
        html! {
            td { (time(receipt.received_at)) }
            td { (receipt.gateway) " " (receipt.event_type) }
            td { a.id href=(receipt_href(receipt.id)) { (receipt.event_id) } }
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
                    @for name in Range::ALL {
                        a href=(href("/", &[("range", name.as_str())])) aria-current=[(*name == range).then_some("true")] {
                            "Last " (name)
                        }
                    }
                }
            }
            .tiles { @for tile in tiles(&status) { (tile.card()) } }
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

fn tiles(status: &Status) -> Vec<Tile> {
    let is_late = status.oldest_pending_seconds > LATE_SECONDS;
    vec![
        Tile {
            name: "Pending",
            count: status.pending,
            tone: is_late.then_some(Tone::Bad),
            aside: format!("oldest {:.0} s", status.oldest_pending_seconds),
        },
        Tile {
            name: "Refused by the broker",
            count: status.dead,
            tone: Some(Tone::Bad),
            aside: format!("{} held behind", status.held),
        },
        Tile {
            name: "Under review",
            count: status.open_reviews,
            tone: Some(Tone::Warn),
            aside: "payments".to_owned(),
        },
        Tile {
            name: "Waiting",
            count: status.waiting,
            tone: Some(Tone::Warn),
            aside: format!("{} unmatched", status.unmatched),
        },
        Tile {
            name: "Errors",
            count: status.errors,
            tone: Some(Tone::Bad),
            aside: "receipts".to_owned(),
        },
        Tile {
            name: "Conflicts",
            count: status.recent_conflicts,
            tone: Some(Tone::Bad),
            aside: "in the last day".to_owned(),
        },
        Tile {
            name: "Unknown order",
            count: status.unknown_order_payments,
            tone: Some(Tone::Warn),
            aside: "payments".to_owned(),
        },
        Tile {
            name: "No order",
            count: status.no_order_payments,
            tone: Some(Tone::Warn),
            aside: "payments".to_owned(),
        },
        Tile {
            name: "Unshipped parts",
            count: status.unshipped_parts,
            tone: Some(Tone::Warn),
            aside: "for 30 days".to_owned(),
        },
        Tile {
            name: "Unrouted renewals",
            count: status.unrouted_renewals,
            tone: Some(Tone::Warn),
            aside: "no queue took them".to_owned(),
        },
    ]
}

impl Tile {
    fn card(&self) -> Markup {
        let tone = if self.count > 0 { self.tone } else { None };
        html! {
            a.card.tile.(tone.map_or("", Tone::as_str)) href="/attention" {
                span { (self.name) } strong { (self.count) } small { (self.aside) }
            }
        }
    }
}
