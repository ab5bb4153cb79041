//! Receipts, newest first.

use maud::{Markup, html};
use shiponce_domain::Outcome;
use shiponce_operations::{
    Result,
    amounts::{self, ReceiptSummary},
    receipts::{self, Receipt, ReceiptFilter, Shortlist},
};
use strum::VariantArray;

use super::{Rows, Wanted, period};
use crate::console::{
    badge,
    fields::Field,
    links,
    parts::{self, maybe, text, time},
    remedies,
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

pub(super) async fn rows(
    Wanted {
        session,
        params,
        count,
        ..
    }: Wanted<'_>,
) -> Result<Rows> {
    let filter = ReceiptFilter {
        tenant: session.tenant_in(params),
        gateway: params.optional("gateway")?,
        event_type: params.optional("type")?,
        payment_id: params.optional("payment")?,
        outcome: params.optional("outcome")?,
        shortlist: params.optional("only")?,
        since: params.time("since")?,
        until: params.time("until")?,
        ..ReceiptFilter::default()
    };
    let page = receipts::list(session.database(), &filter, params.paging(count)?).await?;
    Ok(Rows::new(table(session, &page.items).await?, page.next))
}

pub(in crate::console) async fn table(session: &Session, receipts: &[Receipt]) -> Result<Markup> {
    let mut summaries = amounts::of_receipts(session.database(), receipts).await?;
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
            remedies::receipt::row_button(session, receipt, &summary),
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

pub(in crate::console) fn order_of(receipt: &Receipt, summary: &ReceiptSummary) -> Markup {
    match (&receipt.reference, &summary.claimed_reference) {
        (Some(reference), _) => links::to_order(&receipt.tenant, reference),
        (None, Some(named)) => {
            html! { span.muted { "names " } a.id href=(links::search(named)) { (named) } }
        }
        (None, None) => html! {},
    }
}
