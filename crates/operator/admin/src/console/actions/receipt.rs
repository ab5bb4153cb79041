//! Giving a receipt its order, or closing it.

use maud::{Markup, html};
use serde_json::value::RawValue;
use shiponce_domain::{OrderKey, PaymentEvent, UnknownWord};
use shiponce_operations::{
    Actor, OperationError, Result, Role,
    audit_log::{self, AuditEntry},
    exists,
    orders::{
        self,
        shop::{self, Call, Link, Registration},
    },
    receipts::{
        self, Receipt, ReceiptFilter,
        change::{self, Change},
        readings,
        summary::{self, ReceiptSummary},
    },
};
use shiponce_postgres::Database;
use strum::{EnumString, IntoStaticStr, VariantArray};

use super::{
    action::{Action, Done, Request, offer},
    confirmation::Confirmation,
    link_target::{LinkTarget, reference_field},
    order::judged,
};
use crate::{
    access::OPERATORS,
    console::{
        html::{
            badge,
            describe::order_of,
            fields::Field,
            links,
            parts::{facts, id, maybe, text},
        },
        params::{Params, missing},
        session::Session,
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(strum::Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum Verb {
    Register,
    Link,
    Replay,
    Dismiss,
    Acknowledge,
}

impl Verb {
    fn label(self) -> &'static str {
        match self {
            Self::Register => "Register the order",
            Self::Link => "Link to an order",
            Self::Replay => "Replay",
            Self::Dismiss => "Dismiss",
            Self::Acknowledge => "Acknowledge the conflict",
        }
    }

    fn effect(self) -> &'static str {
        match self {
            Self::Register => {
                "Make the order that this payment is for. Take the price from your own records: the form starts with what the buyer paid."
            }
            Self::Link => "Give this payment to that order, for good.",
            Self::Replay => "Apply it again, with the other unfinished receipts of its payment.",
            Self::Dismiss => {
                "Close it as ignored, with the other unfinished receipts of its payment. No money moves: if a buyer has paid, refund them at the gateway. Until you do, a later event of the payment can still ship an order that it names."
            }
            Self::Acknowledge => {
                "Take the conflict off the list. The first body stays applied, and the other is not. If the gateway did not send both, change the endpoint's secret."
            }
        }
    }

    fn fits(self, receipt: &Receipt, summary: &ReceiptSummary, names_payment: bool) -> bool {
        let is_unfinished = receipt.outcome.is_unfinished();
        match self {
            Self::Register | Self::Link => {
                is_unfinished && names_payment && receipt.reference.is_none()
            }
            Self::Replay => receipt.erased_at.is_none(),
            Self::Dismiss => is_unfinished,
            Self::Acknowledge => summary.has_open_conflict,
        }
    }
}

pub(super) struct ReceiptAction {
    verb: Verb,
    receipt: Receipt,
    summary: ReceiptSummary,
    event: Option<PaymentEvent>,
    /// How many different bodies have come under its id.
    bodies: usize,
    link_target: LinkTarget,
    last_action: Option<AuditEntry>,
}

pub(in crate::console) fn button(session: &Session, verb: Verb, receipt_id: i64) -> Markup {
    labelled_button(session, verb, verb.label(), receipt_id)
}

fn labelled_button(session: &Session, verb: Verb, label: &str, receipt_id: i64) -> Markup {
    offer::<ReceiptAction>(
        session,
        label,
        &[("act", verb.into_str()), ("id", &receipt_id.to_string())],
    )
}

/// The buttons for the receipt's own page.
pub(in crate::console) fn buttons(
    session: &Session,
    receipt: &Receipt,
    summary: &ReceiptSummary,
    names_payment: bool,
) -> Markup {
    let fitting = Verb::VARIANTS
        .iter()
        .filter(|verb| verb.fits(receipt, summary, names_payment));
    html! { .buttons { @for verb in fitting { (button(session, *verb, receipt.id)) } } }
}

/// In a list, the way to the receipt's page, where its actions are.
pub(in crate::console) fn row_button(
    session: &Session,
    receipt: &Receipt,
    summary: &ReceiptSummary,
) -> Markup {
    let is_open = receipt.outcome.is_unfinished() || summary.has_open_conflict;
    html! {
        @if is_open && session.rights().may_operate() {
            .buttons { a.button href=(session.and_back(links::receipt(receipt.id))) { "Resolve" } }
        }
    }
}

/// One button for each payment among these receipts.
pub(in crate::console) fn apply_buttons(session: &Session, receipts: &[Receipt]) -> Markup {
    let mut firsts: Vec<&Receipt> = receipts.iter().collect();
    firsts.sort_by_key(|receipt| (&receipt.payment_id, receipt.id));
    firsts.dedup_by_key(|receipt| &receipt.payment_id);
    html! {
        @for receipt in firsts {
            @let name = receipt.payment_id.as_ref().map_or(receipt.event_id.as_str(), |id| id.as_str());
            (labelled_button(session, Verb::Replay, &format!("Apply {name}"), receipt.id))
        }
    }
}

impl Action for ReceiptAction {
    const PATH: &str = "/act/receipt";
    const ROLES: &[Role] = OPERATORS;
    const SUBJECT: &str = "receipt";

    async fn load(session: &Session, address: &Params) -> Result<Self> {
        let database = session.database();
        let filter = ReceiptFilter {
            tenant: session.tenant(),
            ..ReceiptFilter::by_id(address.number("id")?.ok_or_else(|| missing("id"))?)
        };
        let receipt = receipts::one(database, &filter).await?;
        let readings = readings::of(database, &receipt).await?;
        let target = format!("{}:{}", receipt.gateway, receipt.event_id);
        Ok(Self {
            verb: address.required("act")?,
            summary: summary::of_receipt(database, &receipt).await?,
            event: readings
                .first()
                .and_then(|first| first.payment_event())
                .cloned(),
            bodies: readings.len(),
            link_target: LinkTarget::load(
                database,
                &receipt.tenant,
                address.optional("reference")?,
            )
            .await?,
            last_action: audit_log::last_on(database, &receipt.tenant, target).await?,
            receipt,
        })
    }

    fn confirmation(&self) -> Confirmation {
        let receipt = &self.receipt;
        let summary = &self.summary;
        let fits = self.verb.fits(receipt, summary, self.event.is_some());
        let confirmation = Confirmation {
            title: self.verb.label().to_owned(),
            facts: facts(&[
                (
                    "Event",
                    html! { a.id href=(links::receipt(receipt.id)) { (receipt.event_id) } },
                ),
                ("Type", html! { (receipt.gateway) " " (receipt.event_type) }),
                ("Tenant", text(receipt.tenant.as_str())),
                (
                    "Payment",
                    maybe(
                        receipt
                            .payment_id
                            .as_ref()
                            .map(|payment| id(payment.as_str())),
                    ),
                ),
                ("Amount", maybe(summary.amount.as_ref())),
                ("Order", order_of(receipt, summary)),
                (
                    "Outcome",
                    badge::of_receipt(receipt.outcome, summary.has_open_conflict),
                ),
            ]),
            effect: self.verb.effect().to_owned(),
            is_previewed: matches!(self.verb, Verb::Register | Verb::Link | Verb::Replay),
            fields: self.fields(),
            button: self.verb.label(),
            obstacle: (!fits)
                .then(|| "That does not apply to the receipt as it stands.".to_owned()),
            version: format!(
                "{} {} {}",
                receipt.outcome, summary.has_open_conflict, self.bodies
            ),
            last_action: self.last_action.clone(),
            back: links::receipt(receipt.id),
            ..Confirmation::default()
        };
        if self.verb == Verb::Link && fits {
            let address = [
                ("act", Verb::Link.into_str()),
                ("id", &receipt.id.to_string()),
            ];
            let question = links::href(Self::PATH, &address);
            self.link_target.add_to(confirmation, question)
        } else {
            confirmation
        }
    }

    async fn perform(
        &self,
        Request {
            database,
            entered,
            actor,
            ..
        }: Request<'_>,
    ) -> Result<Done> {
        match self.verb {
            Verb::Register => {
                let key = self.register(database, entered, actor).await?;
                self.link(database, &key, actor).await?;
                self.replay(database, "The order is registered.", Some(key), actor)
                    .await
            }
            Verb::Link => {
                let LinkTarget::Found { order, .. } = &self.link_target else {
                    return Err(missing("reference"));
                };
                self.link(database, &order.key(), actor).await?;
                self.replay(database, "The payment is linked.", Some(order.key()), actor)
                    .await
            }
            Verb::Replay => self.replay(database, "It is replayed.", None, actor).await,
            Verb::Dismiss => {
                self.close(
                    database,
                    Change::Dismiss,
                    "The receipt is dismissed.",
                    actor,
                )
                .await
            }
            Verb::Acknowledge => {
                self.close(
                    database,
                    Change::Acknowledge,
                    "The conflict is acknowledged.",
                    actor,
                )
                .await
            }
        }
    }
}

impl ReceiptAction {
    fn fields(&self) -> Vec<Field> {
        let event = self.event.as_ref();
        let paid = event
            .and_then(PaymentEvent::capture)
            .map(|capture| &capture.charged);
        match self.verb {
            Verb::Register => vec![
                reference_field().starting_at(event.and_then(PaymentEvent::likeliest_reference)),
                Field::text("amount", "Its price")
                    .starting_at(paid.map(|paid| paid.major()))
                    .required(),
                Field::text("currency", "Currency")
                    .starting_at(paid.map(|paid| &paid.currency))
                    .required(),
                Field::lines(
                    "metadata",
                    "Metadata as JSON, if your consumer needs any to ship",
                ),
            ],
            Verb::Link | Verb::Replay | Verb::Dismiss | Verb::Acknowledge => Vec::new(),
        }
    }

    async fn register(
        &self,
        database: &Database,
        entered: &Params,
        actor: &Actor,
    ) -> Result<OrderKey> {
        let key = OrderKey {
            tenant: self.receipt.tenant.clone(),
            reference: entered.filled("reference")?,
        };
        let price = entered.money("amount", entered.filled("currency")?)?;
        let metadata = entered
            .optional("metadata")?
            .map(RawValue::from_string)
            .transpose();
        let registration = Registration {
            amount_minor: price.minor.get(),
            currency: price.currency.to_string(),
            metadata: metadata.map_err(|cause| {
                OperationError::Invalid(format!("the metadata is not JSON: {cause}"))
            })?,
        };
        if exists(orders::get(database, &key).await)? {
            let problem = "that order is registered already; go back, and link the payment to it";
            return Err(OperationError::Conflict(problem.to_owned()));
        }
        shop::call(database, &key, &Call::Register(registration), actor).await?;
        Ok(key)
    }

    /// Links the order to the payment's own id. The match then links the event's other ids.
    async fn link(&self, database: &Database, key: &OrderKey, actor: &Actor) -> Result<()> {
        let own_id = self
            .event
            .iter()
            .flat_map(PaymentEvent::purchase_refs)
            .next();
        let link = Link {
            gateway: self.receipt.gateway.to_string(),
            gateway_ref: own_id.ok_or_else(|| missing("payment"))?.to_string(),
        };
        shop::call(database, key, &Call::Link(link), actor).await?;
        Ok(())
    }

    async fn replay(
        &self,
        database: &Database,
        what: &str,
        order: Option<OrderKey>,
        actor: &Actor,
    ) -> Result<Done> {
        let tried = change::replay_now(database, &self.receipt, actor).await?;
        let after = receipts::one(database, &ReceiptFilter::by_id(self.receipt.id)).await?;
        let what = match (tried, &after.reason) {
            (Err(error), _) => format!(
                "{what} The receipt cannot be applied just now, and is left to a receiver: {error}."
            ),
            (Ok(()), Some(reason)) => format!(
                "{what} The receipt's outcome is {}: {reason}.",
                after.outcome
            ),
            (Ok(()), None) => format!("{what} The receipt's outcome is {}.", after.outcome),
        };
        let own = after.reference.map(|reference| OrderKey {
            tenant: after.tenant,
            reference,
        });
        let mut done = match order.or(own) {
            Some(order) => judged(database, &order, &what).await,
            None => Done::new(what, links::receipt(after.id)),
        };
        done.is_trouble |= after.outcome.is_unfinished();
        Ok(done)
    }

    async fn close(
        &self,
        database: &Database,
        change: Change,
        what: &str,
        actor: &Actor,
    ) -> Result<Done> {
        change::run_with_payment(database, change, &self.receipt, actor).await?;
        Ok(Done::new(what, links::receipt(self.receipt.id)))
    }
}
