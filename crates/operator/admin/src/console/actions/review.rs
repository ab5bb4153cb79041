//! Accepting or dismissing a payment under review.

use maud::{Markup, html};
use shiponce_domain::{OrderKey, OrderStatus, Owner, ReviewReason, UnknownWord};
use shiponce_operations::{
    Actor, OperationError, Result, Role,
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
    action::{Action, Done, offer},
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

pub(in crate::console) fn buttons(session: &Session, review: &Review) -> Markup {
    let button = |verb: Verb, label| {
        let address = [
            ("act", verb.into_str()),
            ("tenant", review.tenant.as_str()),
            ("reference", review.reference.as_str()),
            ("payment", review.payment_id.as_str()),
        ];
        offer::<ReviewAction>(session, label, &address)
    };
    html! { .buttons { (button(Verb::Accept, "Accept")) (button(Verb::Dismiss, "Dismiss")) } }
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
            Verb::Accept => ("Accept", self.effect_of_accepting()),
            Verb::Dismiss => (
                "Dismiss",
                "The review is closed for good, and nothing ships. No money moves: make any refund at the gateway."
                    .to_owned(),
            ),
        };
        Confirmation {
            title: format!("{button} this payment?"),
            facts: self.facts(),
            effect,
            button,
            obstacle: self.obstacle(),
            version: self.version.clone(),
            last_action: self.last_action.clone(),
            back: links::order(&self.key.tenant, &self.key.reference),
            ..Confirmation::default()
        }
    }

    async fn perform(&self, session: &Session, _: &Params, actor: &Actor) -> Result<Done> {
        let case = ReviewKey {
            order: &self.key,
            payment_id: Some(self.reviews[0].payment_id.as_str()),
            seen: Some(&self.version),
        };
        let (decision, verb) = match self.verb {
            Verb::Accept => (Decision::Accept, "Accepted"),
            Verb::Dismiss => (Decision::Dismiss, "Dismissed"),
        };
        let order = reviews::decide(session.database(), case, decision, actor).await?;
        let outcome = format!("{verb}. The order is {}.", order.status);
        Ok(Done::new(
            outcome,
            links::order(&order.tenant, &order.reference),
        ))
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

    fn effect_of_accepting(&self) -> String {
        let order = &self.order;
        let only_closes =
            |reason: ReviewReason| !reason.accepts_payment() || reason == ReviewReason::Overpaid;
        if self.open().all(only_closes) {
            return "The review is closed, and nothing is revoked. No money moves.".to_owned();
        }
        let paid = paid(&self.reviews[0]).unwrap_or_else(|| "This payment".to_owned());
        let due = amount(order.amount_minor, &order.currency);
        let mut effect = format!("{paid} will count for an order of {due}. ");
        effect += if order.is_revoked {
            "The order was revoked, and will be restored."
        } else if order.is_shipped {
            "The order has shipped already, and nothing ships again."
        } else if order.handled_by == Some(Owner::Legacy) {
            "The order is the old handler's, so shiponce sends nothing unless you then take it over."
        } else if order.allows_parts {
            "The order ships if its parts then come to enough."
        } else if order.status == OrderStatus::Cancelled {
            "The order was cancelled, and will ship all the same."
        } else {
            "The order will ship."
        };
        if self
            .open()
            .any(|reason| reason == ReviewReason::ReferenceConflict)
        {
            effect +=
                " The order that the payment has now is revoked, unless another payment covers it.";
        }
        effect
    }
}
