//! Reviews, oldest first. Unless the address says otherwise, the open ones.

use maud::{Markup, html};
use shiponce_domain::{ReviewReason, UnknownWord};
use shiponce_operations::{
    Result,
    orders::reviews::{self, Review, ReviewFilter},
    text::amount,
};
use strum::{EnumString, IntoStaticStr, VariantArray};

use super::rows::{Rows, fetch};
use crate::console::{
    actions,
    html::{
        badge::badge,
        describe::paid,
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
pub enum State {
    Closed,
    Any,
}

pub(super) fn filters() -> Vec<Field> {
    vec![
        Field::word("state", "State", Some("open"), State::VARIANTS),
        Field::word("reason", "Reason", Some("any"), ReviewReason::VARIANTS),
        Field::text("reference", "Order"),
    ]
}

pub(super) async fn rows(session: &Session, params: &Params, count: i64) -> Result<Rows> {
    let tenant = session.tenant_in(params);
    let filter = ReviewFilter {
        tenant: tenant.as_deref(),
        reference: params.typed("reference"),
        reason: params.word("reason")?,
        is_open: match params.word("state")? {
            None => Some(true),
            Some(State::Closed) => Some(false),
            Some(State::Any) => None,
        },
    };
    let (reviews, pager) = fetch(params, count, |paging| {
        reviews::list(session.database(), filter, paging)
    })
    .await?;
    Ok(Rows {
        table: table(session, &reviews),
        pager,
    })
}

pub(in crate::console) fn table(session: &Session, reviews: &[Review]) -> Markup {
    let rows = reviews.iter().map(|review| {
        [
            links::to_order(&review.tenant, &review.reference),
            text(review.tenant.as_str()),
            text(amount(review.amount_minor, &review.currency)),
            maybe(paid(review)),
            html! { (review.reason) small { (review.gateway) " " span.id { (review.payment_id) } } },
            time(review.raised_at),
            match &review.resolution {
                Some(resolution) => badge(resolution),
                None => html! { .buttons {
                    (actions::review::buttons(session, review.tenant.as_str(), review.reference.as_str(), review.payment_id.as_str()))
                } },
            },
        ]
    });
    parts::table(
        [
            "Order",
            "Tenant",
            "Due",
            "Paid",
            "Reason",
            "Raised (UTC)",
            "",
        ],
        rows,
    )
}
