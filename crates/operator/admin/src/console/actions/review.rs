//! Accepting or dismissing a payment under review.

use maud::{Markup, html};
use shiponce_domain::{OrderKey, ReviewReason, UnknownWord};
use shiponce_operations::{
    OperationError, Result, Role,
    audit_log::{self, AuditEntry},
    orders::{
        self, Order,
        reviews::{self, Decision, Review, ReviewKey},
        timeline::{self, Refund},
    },
    text::amount,
};
use strum::{EnumString, IntoStaticStr, VariantArray};

use super::{
    action::{Action, Done, Request, offer},
    confirmation::Confirmation,
};
use crate::{
    access::OPERATORS,
    console::{
        html::{
            badge::badge,
            describe::paid,
            links,
            parts::{facts, maybe, text},
        },
        params::Params,
        session::Session,
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(strum::Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum Verb {
    Accept,
    Dismiss,
}

pub(super) struct ReviewAction {
    verb: Verb,
    key: OrderKey,
    order: Order,
    /// All of one payment's, because a decision closes each that is open.
    reviews: Vec<Review>,
    refunds: Vec<Refund>,
    version: String,
    last_action: Option<AuditEntry>,
}

pub(in crate::console) fn buttons(
    session: &Session,
    tenant: &str,
    reference: &str,
    payment: &str,
) -> Markup {
    let button = |verb: Verb, label| {
        let address = [
            ("act", verb.into_str()),
            ("tenant", tenant),
            ("reference", reference),
            ("payment", payment),
        ];
        offer::<ReviewAction>(session, label, &address)
    };
    html! { (button(Verb::Accept, "Accept")) (button(Verb::Dismiss, "Dismiss")) }
}

impl Action for ReviewAction {
    const PATH: &str = "/act/review";
    const ROLES: &[Role] = OPERATORS;
    const SUBJECT: &str = "order";

    async fn load(session: &Session, address: &Params) -> Result<Self> {
        let database = session.database();
        let key = session.order_in(address)?;
        let payment: String = address.required("payment")?;
        // The version is read before the facts, so that it is never newer than what is shown.
        let version = orders::version(database, &key).await?;
        let mut timeline = timeline::of_order(database, &key).await?;
        timeline
            .reviews
            .retain(|review| review.payment_id.as_str() == payment);
        timeline
            .refunds
            .retain(|refund| refund.payment_id.as_str() == payment);
        if timeline.reviews.is_empty() {
            return Err(OperationError::NotFound(
                "the order has no review of that payment".to_owned(),
            ));
        }
        Ok(Self {
            verb: address.required("act")?,
            last_action: audit_log::last_on(database, &key.tenant, key.reference.to_string())
                .await?,
            key,
            order: timeline.order,
            reviews: timeline.reviews,
            refunds: timeline.refunds,
            version,
        })
    }

    fn confirmation(&self) -> Confirmation {
        let (button, effect) = match self.verb {
            Verb::Accept => (
                "Accept",
                "Close the review, and take the payment as it is. No money moves.",
            ),
            Verb::Dismiss => (
                "Dismiss",
                "Close the review for good. No money moves: make any refund at the gateway.",
            ),
        };
        Confirmation {
            title: format!("{button} this payment?"),
            facts: self.facts(),
            effect: effect.to_owned(),
            is_previewed: true,
            button,
            obstacle: self.obstacle(),
            version: self.version.clone(),
            last_action: self.last_action.clone(),
            back: links::order(&self.key.tenant, &self.key.reference),
            ..Confirmation::default()
        }
    }

    async fn perform(
        &self,
        Request {
            database, actor, ..
        }: Request<'_>,
    ) -> Result<Done> {
        let review = &self.reviews[0];
        let case = ReviewKey {
            order: &self.key,
            payment_id: Some(review.payment_id.as_str()),
            seen: Some(&self.version),
        };
        let (decision, verb) = match self.verb {
            Verb::Accept => (Decision::Accept, "accepted"),
            Verb::Dismiss => (Decision::Dismiss, "dismissed"),
        };
        // The payment may be another order's until it is accepted for this one.
        let holders = orders::search(
            database,
            Some(self.key.tenant.as_str()),
            review.payment_id.as_str(),
        )
        .await?;
        let others = holders
            .iter()
            .map(Order::key)
            .filter(|key| *key != self.key);
        let order = reviews::decide(database, case, decision, actor).await?;
        let outcome = format!(
            "The payment {} is {verb}. The order is {}.",
            review.payment_id, order.status
        );
        Ok(Done {
            orders: [order.key()].into_iter().chain(others).collect(),
            ..Done::new(outcome, links::order(&order.tenant, &order.reference))
        })
    }
}

impl ReviewAction {
    fn open(&self) -> impl Iterator<Item = ReviewReason> {
        let open = self
            .reviews
            .iter()
            .filter(|review| review.resolution.is_none());
        open.map(|review| review.reason)
    }

    fn obstacle(&self) -> Option<String> {
        if self.open().next().is_some() {
            return None;
        }
        let resolution = self.reviews.last()?.resolution?;
        Some(format!("This review is closed: {resolution}."))
    }

    fn facts(&self) -> Markup {
        let order = &self.order;
        let review = &self.reviews[0];
        let refunds = html! {
            @for refund in &self.refunds {
                @let currency = refund.currency.as_ref().unwrap_or(&order.currency);
                div { (amount(refund.amount_minor, currency)) " " (badge(&refund.status)) }
            }
        };
        facts(&[
            ("Order", links::to_order(&order.tenant, &order.reference)),
            ("Tenant", text(order.tenant.as_str())),
            ("Due", text(amount(order.amount_minor, &order.currency))),
            ("Paid", maybe(paid(review))),
            ("Its refunds", refunds),
            ("The order is", badge(&order.status)),
            (
                "Payment",
                html! { (review.gateway) " " span.id { (review.payment_id) } },
            ),
            (
                "Reason",
                html! { @for reason in self.open() { div { (reason) } } },
            ),
        ])
    }
}
