//! Orders, newest first.

use maud::Markup;
use shiponce_domain::{OrderStatus, Owner, UnknownWord};
use shiponce_operations::{
    Result,
    orders::{
        Order,
        list::{self, OrderFilter},
        shipments,
    },
    text::amount,
};
use strum::{EnumString, IntoStaticStr, VariantArray};

use super::rows::{Rows, period};
use crate::console::{
    html::{
        badge,
        fields::Field,
        links,
        parts::{self, maybe, text, time},
    },
    params::Params,
    session::Session,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(strum::Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum Only {
    InParts,
    UnshippedParts,
}

pub(super) fn filters() -> Vec<Field> {
    let mut fields = vec![
        Field::word("status", "Status", Some("any"), OrderStatus::VARIANTS),
        Field::word("handler", "Handled by", Some("anyone"), Owner::VARIANTS),
        Field::text("currency", "Currency"),
        Field::word("only", "Only", Some("all"), Only::VARIANTS),
    ];
    fields.extend(period());
    fields
}

pub(super) async fn rows(session: &Session, params: &Params, count: i64) -> Result<Rows> {
    let only = params.optional("only")?;
    let filter = OrderFilter {
        tenant: session.tenant_in(params),
        status: params.optional("status")?,
        handled_by: params.optional("handler")?,
        currency: params.optional("currency")?,
        since: params.time("since")?,
        until: params.time("until")?,
        in_parts: (only == Some(Only::InParts)).then_some(true),
        unshipped_parts: only == Some(Only::UnshippedParts),
    };
    let after = params.text("after").map(str::parse).transpose()?;
    let page = list::list(session.database(), &filter, after.as_ref(), Some(count)).await?;
    Ok(Rows::new(table(session, &page.items).await?, page.next))
}

pub(in crate::console) async fn table(session: &Session, orders: &[Order]) -> Result<Markup> {
    let holdups = shipments::holdups(session.database(), orders).await?;
    let rows = orders.iter().zip(holdups).map(|(order, holdup)| {
        let unless_zero = |minor| maybe((minor > 0).then(|| amount(minor, &order.currency)));
        [
            links::to_order(&order.tenant, &order.reference),
            text(order.tenant.as_str()),
            text(amount(order.amount_minor, &order.currency)),
            unless_zero(order.paid_minor),
            unless_zero(order.refunded_minor),
            badge::of_order(order, holdup),
            time(order.created_at),
        ]
    });
    let headings = [
        "Order",
        "Tenant",
        "Due",
        "Received",
        "Refunded",
        "Status",
        "Registered (UTC)",
    ];
    Ok(parts::table(headings, rows))
}
