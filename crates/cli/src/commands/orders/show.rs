//! Finding one order, and printing it.

use std::io;

use anyhow::{Result, bail};
use shiponce_domain::{OrderStatus, Owner};
use shiponce_operations::{
    orders::{
        self, Order,
        subscriptions::Period,
        timeline::{self, Timeline},
        unaccepted::TakenOver,
    },
    text::{amount, clock},
};
use shiponce_postgres::Database;

use crate::{arguments::Scope, output};

/// An order whose reference is this text wins over those that it names in another way.
pub(super) async fn find(database: &Database, scope: &Scope, text: &str) -> Result<Timeline> {
    let mut found = orders::search(database, scope.tenant(), text).await?;
    if found.iter().any(|order| order.reference.as_str() == text) {
        found.retain(|order| order.reference.as_str() == text);
    }
    match found.as_slice() {
        [order] => Ok(timeline::of_order(database, &order.key()).await?),
        [] => bail!(
            "no order has the id {text:?}; for a payment with no order, try `shiponce receipts list --payment`"
        ),
        several => {
            let names: Vec<_> = several
                .iter()
                .map(|order| format!("{}/{}", order.tenant, order.reference))
                .collect();
            bail!(
                "{text:?} leads to {}; give the reference and --tenant",
                names.join(" and ")
            )
        }
    }
}

pub(super) fn print_order(order: &Order) -> io::Result<()> {
    let total = amount(order.amount_minor, &order.currency);
    let mut line = format!(
        "order {}/{}: {}, {total}",
        order.tenant, order.reference, order.status
    );
    if let Some(terms) = order.terms_of_parts() {
        line.push_str(&format!(", in parts, {terms}"));
    }
    if order.allows_parts || (order.paid_minor > 0 && order.paid_minor != order.amount_minor) {
        let paid = amount(order.paid_minor, &order.currency);
        line.push_str(&format!(", {paid} received"));
    }
    if order.allows_parts && order.is_shipped {
        line.push_str(", shipped");
    }
    if order.is_revoked && order.status != OrderStatus::Refunded {
        line.push_str(", revoked");
    }
    if order.refunded_minor > 0 {
        let refunded = amount(order.refunded_minor, &order.currency);
        line.push_str(&format!(", {refunded} refunded"));
    }
    if order.handled_by == Some(Owner::Legacy) {
        line.push_str(", handled by the old handler");
    }
    output::line(line)?;
    for plan in order.subscriptions.iter() {
        output::line(format!(
            "subscription {}:{}: {}",
            plan.gateway,
            plan.subscription_id,
            plan.in_words()
        ))?;
    }
    Ok(())
}

pub(super) fn print_timeline(timeline: &Timeline) -> io::Result<()> {
    print_order(&timeline.order)?;
    output::line("")?;
    let rows = timeline.entries.iter().map(|entry| {
        let wording = entry.wording();
        vec![
            clock(entry.at),
            wording.kind.to_owned(),
            wording.what,
            wording.result.to_string(),
            wording.id,
            wording.details.join("; "),
        ]
    });
    output::table(&["time (UTC)", "", "what", "result", "id", ""], rows)?;
    for plan in timeline.order.subscriptions.iter() {
        if let Some(periods) = plan.periods.as_ref().filter(|periods| !periods.is_empty()) {
            output::line("")?;
            output::line(format!("Periods of {}", plan.subscription_id))?;
            output::table(
                &Period::HEADINGS,
                periods.iter().map(|period| period.in_words().to_vec()),
            )?;
        }
    }
    output::section(
        "Payments",
        &[
            "gateway",
            "payment_id",
            "status",
            "captured_minor",
            "currency",
            "invoice_id",
            "fate",
            "gone_back_minor",
        ],
        &timeline.payments,
    )?;
    if !timeline.whereabouts.is_empty() {
        output::section(
            "At the queues",
            &["message_id", "queue", "place", "detail"],
            &timeline.whereabouts,
        )?;
    }
    if !timeline.refunds.is_empty() {
        output::section(
            "Refunds",
            &[
                "refund_id",
                "payment_id",
                "status",
                "amount_minor",
                "currency",
                "merchant_ref",
            ],
            &timeline.refunds,
        )?;
    }
    if !timeline.reviews.is_empty() {
        output::section(
            "Reviews",
            &["payment_id", "reason", "raised_at", "resolution"],
            &timeline.reviews,
        )?;
    }
    Ok(())
}

pub(super) fn print_taken(taken: &TakenOver) -> io::Result<()> {
    print_order(&taken.order)?;
    for id in &taken.sent {
        output::line(format!("sent: {id}"))?;
    }
    for id in &taken.skipped {
        output::line(format!("skipped, because the order has been revoked: {id}"))?;
    }
    if taken.sent.is_empty() {
        output::line("nothing was left to send")?;
    } else if taken.was_accepted {
        output::line(
            "warning: the old handler had accepted this payment, and may have shipped the order",
        )?;
    }
    Ok(())
}
