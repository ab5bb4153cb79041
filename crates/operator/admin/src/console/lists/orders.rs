//! Orders, newest first.

use maud::Markup;
use shiponce_domain::{OrderStatus, Owner, UnknownWord};
use shiponce_operations::{
    Result,
    orders::{
        Order,
        list::{self, OrderFilter},
        money, shipments,
    },
    text::amount,
};
use strum::{EnumString, IntoStaticStr, VariantArray};

use super::rows::{MAX_COUNTED, PAGE_ROWS, Pager, Rows, period};
use crate::console::{
    html::{
        badge,
        describe::amounts,
        fields::Field,
        links,
        parts::{self, text, time},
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
    let only = params.word("only")?;
    let filter = OrderFilter {
        tenant: session.tenant_in(params),
        status: params.word("status")?,
        handled_by: params.word("handler")?,
        currency: params.optional("currency")?,
        since: params.time("since")?,
        until: params.time("until")?,
        in_parts: (only == Some(Only::InParts)).then_some(true),
        unshipped_parts: only == Some(Only::UnshippedParts),
    };
    let after = params.text("after").map(str::parse).transpose()?;
    let page = list::list(session.database(), &filter, after.as_ref(), Some(count)).await?;
    let mut remaining = Some(page.items.len());
    if page.next.is_some() && count == PAGE_ROWS {
        let all = list::list(
            session.database(),
            &filter,
            after.as_ref(),
            Some(MAX_COUNTED),
        )
        .await?;
        remaining = all.next.is_none().then_some(all.items.len());
    }
    Ok(Rows {
        table: table(session, &page.items).await?,
        pager: Pager {
            shown: page.items.len(),
            next: page.next,
            remaining,
        },
    })
}

pub(in crate::console) async fn table(session: &Session, orders: &[Order]) -> Result<Markup> {
    let holdups = shipments::holdups(session.database(), orders).await?;
    let money = money::of_orders(session.database(), orders).await?;
    let rows = orders
        .iter()
        .zip(holdups)
        .zip(money)
        .map(|((order, holdup), money)| {
            [
                links::to_order(&order.tenant, &order.reference),
                text(order.tenant.as_str()),
                text(amount(order.amount_minor, &order.currency)),
                amounts(&money.received, ""),
                amounts(&money.gone_back, ""),
                badge::of_order(order, holdup),
                time(order.created_at),
            ]
        });
    let headings = [
        "Order",
        "Tenant",
        "Due",
        "Received",
        "Gone back",
        "Status",
        "Registered (UTC)",
    ];
    Ok(parts::table(headings, rows))
}
