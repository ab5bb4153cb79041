//! This month's money, by gateway and currency.
//!
//! A large month takes seconds to total, and the overview refreshes itself. So a total is used again for a hundred
//! times as long as it took, and is shown with its time.

use std::{
    collections::{BTreeMap, HashMap},
    time::{Duration, Instant},
};

use chrono::Utc;
use maud::{Markup, html};
use parking_lot::Mutex;
use shiponce_operations::{
    reports::money::{self, MoneyTotal},
    text::amount,
};

use crate::console::{
    html::parts::{sentence, table, text, time},
    session::Session,
};

const REUSE_FACTOR: u32 = 100;
/// A total that took less than this is taken afresh each time.
const SLOW: Duration = Duration::from_millis(100);

/// For one tenant or all: the card's content, and until when it may be shown.
#[derive(Default)]
pub(crate) struct MonthTotals(Mutex<HashMap<Option<String>, (Markup, Instant)>>);

pub(super) async fn this_month(session: &Session, tenant: Option<String>) -> Markup {
    let kept = &session.app.month_totals.0;
    kept.lock().retain(|_, (_, until)| *until > Instant::now());
    if let Some((content, _)) = kept.lock().get(&tenant) {
        return content.clone();
    }
    let started = Instant::now();
    let report = match money::report(session.database(), tenant.clone(), None).await {
        Ok(report) => report,
        Err(error) => {
            return html! { p.notice.bad { (sentence(&format!("it could not be totalled: {error}"))) } };
        }
    };
    let content = html! {
        @if report.totals.is_empty() { p.muted { "None has come or gone back." } }
        (totals(&report.totals))
        small { "The calendar month in UTC, as of " (time(Utc::now())) "." }
    };
    if started.elapsed() > SLOW {
        kept.lock().insert(
            tenant,
            (
                content.clone(),
                Instant::now() + started.elapsed() * REUSE_FACTOR,
            ),
        );
    }
    content
}

fn totals(totals: &[MoneyTotal]) -> Markup {
    let mut sums = BTreeMap::<_, [i64; 5]>::new();
    for total in totals {
        let amounts = [
            total.captured_minor,
            total.refunded_minor,
            total.charged_back_minor,
            total.net_minor,
            total.problems_minor,
        ];
        for (sum, minor) in sums
            .entry((&total.gateway, &total.currency))
            .or_default()
            .iter_mut()
            .zip(amounts)
        {
            *sum = sum.saturating_add(minor);
        }
    }
    let rows = sums.into_iter().map(|((gateway, currency), sums)| {
        let signed =
            |minor: i64| html! { @if minor < 0 { "−" } (amount(minor.saturating_abs(), currency)) };
        let [captured, refunded, charged_back, net, problems] = sums.map(signed);
        [
            text(gateway),
            captured,
            refunded,
            charged_back,
            net,
            problems,
        ]
    });
    table(
        [
            "Gateway",
            "Captured",
            "Refunded",
            "Charged back",
            "Net",
            "In problems",
        ],
        rows,
    )
}
