//! What can be done for an order that has not shipped as it should.

use std::time::Duration;

use maud::{Markup, html};
use shiponce_domain::{Currency, OrderKey, OrderStatus, Owner, UnknownWord};
use shiponce_operations::{
    Actor, OperationError, Result,
    actions::{self, Action},
    check,
    orders::{self, Order},
    shop::{self, Call, PartsTerms, RecordedPayment},
    text::amount,
    unaccepted::{self, Standing},
    unjudged,
};
use shiponce_postgres::Database;
use strum::{EnumString, IntoStaticStr, VariantArray};
use tokio::time::sleep;

use super::{Done, Proposal, Remedy, Visit, money_in, offer};
use crate::console::{
    badge::badge,
    fields::Field,
    links,
    params::Params,
    parts::{facts, maybe, text},
    session::Session,
};

const ANSWER_DEADLINE: Duration = Duration::from_secs(10);
const JUDGING_POLL: Duration = Duration::from_millis(100);
const JUDGING_POLLS: u32 = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(strum::Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum Act {
    Ask,
    RecordPayment,
    LowerTerms,
    TakeOver,
    Leave,
    Judge,
}

impl Act {
    fn label(self) -> &'static str {
        match self {
            Self::Ask => "Ask the gateway",
            Self::RecordPayment => "Record a payment",
            Self::LowerTerms => "Change when it ships",
            Self::TakeOver => "Take over",
            Self::Leave => "Leave with the old handler",
            Self::Judge => "Judge now",
        }
    }

    fn effect(self) -> &'static str {
        match self {
            Self::Ask => {
                "The reconciler asks the gateways about this order. A payment or a refund that it finds counts as its webhook would."
            }
            Self::RecordPayment => {
                "It counts as a capture, so the order ships if it covers it. Give the id on the gateway's page, so that a later refund revokes the order."
            }
            Self::LowerTerms => {
                "The order ships once its parts come to this much, which may be at once."
            }
            Self::TakeOver => {
                "The order becomes shiponce's, and its order.paid is sent. If the old handler has shipped it, it ships twice, so look there first."
            }
            Self::Leave => {
                "This records that the old handler has shipped the order. shiponce sends nothing."
            }
            Self::Judge => {
                "The order's messages are written now, as a receiver would write them. Nothing is sent twice."
            }
        }
    }

    fn fits(self, order: &Order) -> bool {
        match self {
            Self::Ask | Self::RecordPayment | Self::Judge => true,
            Self::LowerTerms => {
                order.allows_parts && !order.is_shipped && order.status != OrderStatus::Cancelled
            }
            Self::TakeOver | Self::Leave => order.handled_by == Some(Owner::Legacy),
        }
    }
}

pub(super) struct OnOrder {
    act: Act,
    key: OrderKey,
    order: Order,
    /// Only for an order of the old handler's.
    standing: Option<Standing>,
    version: String,
    last_action: Option<Action>,
}

pub(in crate::console) fn button(
    session: &Session,
    act: Act,
    tenant: &str,
    reference: &str,
) -> Markup {
    let address = [
        ("act", act.into_str()),
        ("tenant", tenant),
        ("reference", reference),
    ];
    offer::<OnOrder>(session, act.label(), &address)
}

/// Those for the order's own page.
pub(in crate::console) fn buttons(session: &Session, order: &Order) -> Markup {
    let acts = [Act::Ask, Act::RecordPayment, Act::LowerTerms, Act::TakeOver];
    html! { .buttons {
        @for act in acts.into_iter().filter(|act| act.fits(order)) {
            (button(session, act, order.tenant.as_str(), order.reference.as_str()))
        }
    } }
}

impl Remedy for OnOrder {
    const PATH: &str = "/act/order";
    const SUBJECT: &str = "order";

    async fn load(
        Visit {
            session, address, ..
        }: &Visit,
    ) -> Result<Self> {
        let database = session.database();
        let key = session.order_in(address)?;
        let version = orders::version(database, &key).await?;
        let order = orders::get(database, &key.tenant, &key.reference).await?;
        let mut standing = None;
        if order.handled_by == Some(Owner::Legacy) {
            standing = Some(unaccepted::standing(database, &key).await?);
        }
        Ok(Self {
            act: address.required("act")?,
            version,
            order,
            standing,
            last_action: actions::last_on(database, &key.tenant, key.reference.to_string()).await?,
            key,
        })
    }

    fn proposal(&self) -> Proposal {
        let order = &self.order;
        Proposal {
            title: self.act.label().to_owned(),
            facts: facts(&[
                ("Order", links::to_order(&order.tenant, &order.reference)),
                ("Tenant", text(order.tenant.as_str())),
                ("Due", text(amount(order.amount_minor, &order.currency))),
                ("Received", text(amount(order.paid_minor, &order.currency))),
                ("Status", badge(&order.status)),
                ("In parts", maybe(order.terms_of_parts())),
                ("Handled by", maybe(order.handled_by.map(<&str>::from))),
            ]),
            effect: self.effect(),
            fields: self.fields(),
            button: self.act.label(),
            obstacle: (!self.act.fits(order))
                .then(|| "That does not apply to the order as it stands.".to_owned()),
            version: format!("{} {}", self.version, self.effect()),
            last_action: self.last_action.clone(),
            back: links::order(&order.tenant, &order.reference),
            ..Proposal::default()
        }
    }

    async fn perform(&self, visit: &Visit, entered: &Params, actor: &Actor) -> Result<Done> {
        let database = visit.session.database();
        let key = &self.key;
        let what = match self.act {
            Act::Ask => {
                let is_answered = check::ask(database, key, ANSWER_DEADLINE, actor).await?;
                if is_answered {
                    "The gateways have been asked."
                } else {
                    "No answer has come yet. See on the overview whether the reconciler is well."
                }
            }
            Act::RecordPayment => {
                self.call(database, &recorded_payment(entered, actor)?, actor)
                    .await?;
                "The payment is recorded."
            }
            Act::LowerTerms => {
                self.call(database, &self.terms(entered)?, actor).await?;
                "Its terms are changed."
            }
            Act::TakeOver => {
                unaccepted::take_over(database, key, actor).await?;
                "Taken over."
            }
            Act::Leave => {
                unaccepted::leave(database, key, actor).await?;
                "Left with the old handler."
            }
            Act::Judge => {
                unjudged::judge(database, key, actor).await?;
                "Judged."
            }
        };
        let order = orders::get(database, &key.tenant, &key.reference).await?;
        let outcome = format!("{what} The order is {}.", order.status);
        Ok(Done::new(
            outcome,
            links::order(&key.tenant, &key.reference),
        ))
    }
}

impl OnOrder {
    fn effect(&self) -> String {
        let usual = self.act.effect();
        let Some(standing) = &self.standing else {
            return usual.to_owned();
        };
        match self.act {
            Act::TakeOver if standing.is_revoked => {
                "The order becomes shiponce's. It has been revoked, so its order.paid is not sent. Its other messages are.".to_owned()
            }
            Act::TakeOver if standing.is_accepted => {
                format!("The old handler has accepted this payment, and has most likely shipped the order. {usual}")
            }
            Act::RecordPayment | Act::LowerTerms => {
                format!("{usual} The order is the old handler's, so see afterwards whether it must be taken over.")
            }
            Act::Ask | Act::TakeOver | Act::Leave | Act::Judge => usual.to_owned(),
        }
    }

    fn fields(&self) -> Vec<Field> {
        let currency = &self.order.currency;
        match self.act {
            Act::RecordPayment => vec![
                Field::text(
                    "gateway",
                    "Gateway, such as razorpay, or a name of your own such as cash",
                )
                .required(),
                Field::text("payment_id", "The payment's id").required(),
                Field::text("amount", "Amount that was paid, such as 499.00").required(),
                Field::text("currency", "Currency")
                    .starting_at(Some(currency))
                    .required(),
            ],
            Act::LowerTerms => {
                vec![Field::text("amount", &format!("Ship at, in {currency}")).required()]
            }
            Act::Ask | Act::TakeOver | Act::Leave | Act::Judge => Vec::new(),
        }
    }

    fn terms(&self, entered: &Params) -> Result<Call> {
        let currency = self.order.currency.parse::<Currency>();
        let currency = currency.map_err(|cause| OperationError::Invalid(cause.to_string()))?;
        Ok(Call::AllowParts(PartsTerms {
            ship_at_minor: Some(money_in(entered, "amount", currency)?.minor.get()),
            note: None,
        }))
    }

    /// A receiver judges the order afterwards. This gives it a moment, so that the next page shows the result.
    async fn call(&self, database: &Database, call: &Call, actor: &Actor) -> Result<()> {
        let OrderKey { tenant, reference } = &self.key;
        shop::call(database, tenant, reference, call, actor).await?;
        for _ in 0..JUDGING_POLLS {
            let order = orders::get(database, tenant, reference).await?;
            if (order.paid_minor, order.is_shipped)
                != (self.order.paid_minor, self.order.is_shipped)
            {
                break;
            }
            sleep(JUDGING_POLL).await;
        }
        Ok(())
    }
}

fn recorded_payment(entered: &Params, actor: &Actor) -> Result<Call> {
    let paid = money_in(entered, "amount", entered.filled("currency")?)?;
    Ok(Call::RecordPayment(RecordedPayment {
        gateway: entered.filled::<String>("gateway")?.to_lowercase(),
        payment_id: entered.filled("payment_id")?,
        amount_minor: paid.minor.get(),
        currency: paid.currency.to_string(),
        note: actor.note.clone(),
    }))
}
