//! Receipts, newest first.

use maud::{Markup, html};
use shiponce_domain::Outcome;
use shiponce_operations::{
    Result,
    receipts::{self, Receipt, ReceiptFilter, Shortlist, summary},
};
use strum::VariantArray;

use super::rows::{Rows, fetch, period};
use crate::console::{
    actions,
    html::{
        badge,
        describe::order_of,
        fields::Field,
        links,
        parts::{self, maybe, text, time},
    },
    params::Params,
    session::Session,
};

pub(super) fn filters() -> Vec<Field> {
    let mut fields = vec![
        Field::word("outcome", "Outcome", Some("any"), Outcome::VARIANTS),
        Field::word("only", "Only", Some("all"), Shortlist::VARIANTS),
        Field::text("gateway", "Gateway"),
        Field::text("type", "Type"),
        Field::text("payment", "Payment"),
    ];
    fields.extend(period());
    fields
}

pub(super) async fn rows(session: &Session, params: &Params, count: i64) -> Result<Rows> {
    let filter = ReceiptFilter {
        tenant: session.tenant_in(params),
        gateway: params.word("gateway")?,
        event_type: params.optional("type")?,
        payment_id: params.optional("payment")?,
        outcome: params.word("outcome")?,
        shortlist: params.word("only")?,
        since: params.time("since")?,
        until: params.time("until")?,
        ..ReceiptFilter::default()
    };
    let list = |paging| receipts::list(session.database(), &filter, paging);
    let (receipts, pager) = fetch(params, count, list).await?;
    Ok(Rows {
        table: table(session, &receipts).await?,
        pager,
    })
}

pub(in crate::console) async fn table(session: &Session, receipts: &[Receipt]) -> Result<Markup> {
    let mut summaries = summary::of_receipts(session.database(), receipts).await?;
    let rows = receipts.iter().map(|receipt| {
        let summary = summaries.remove(&receipt.id).unwrap_or_default();
        [
            html! {
                a.id href=(links::receipt(receipt.id)) { (receipt.event_id) }
                small { (receipt.gateway) " " (receipt.event_type) }
            },
            text(receipt.tenant.as_str()),
            order_of(receipt, &summary),
            maybe(summary.amount.as_ref()),
            html! {
                (badge::of_receipt(receipt.outcome, summary.has_open_conflict))
                @if let Some(reason) = &receipt.reason { small { (reason) } }
            },
            time(receipt.received_at),
            actions::receipt::row_button(session, receipt, &summary),
        ]
    });
    Ok(parts::table(
        [
            "Event",
            "Tenant",
            "Order",
            "Amount",
            "Outcome",
            "Received (UTC)",
            "",
        ],
        rows,
    ))
}
