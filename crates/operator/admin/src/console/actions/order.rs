//! What can be done for an order that has not shipped as it should.

use std::time::Duration;

use maud::{Markup, html};
use shiponce_domain::{Currency, OrderKey, OrderStatus, Owner, UnknownWord};
use shiponce_operations::orders::{answers::AnswerState, check::Checked};
use shiponce_operations::{
    Actor, OperationError, Result, Role,
    audit_log::{self, AuditEntry},
    orders::{
        self, Order, check,
        shop::{self, Call, PartsTerms, RecordedPayment},
        unaccepted::{self, Ownership},
        unjudged,
    },
    text::amount,
};
use shiponce_postgres::Database;
use strum::{EnumString, IntoStaticStr, VariantArray};
use tokio::time::sleep;

use super::{
    action::{Action, Done, money_in, offer},
    confirmation::Confirmation,
};
use crate::{
    access::OPERATORS,
    console::{
        html::{
            badge::badge,
            fields::Field,
            links,
            parts::{facts, maybe, text},
        },
        params::Params,
        session::Session,
    },
};

const ANSWER_DEADLINE: Duration = Duration::from_secs(10);
const JUDGING_POLL: Duration = Duration::from_millis(100);
const JUDGING_POLLS: u32 = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(strum::Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum Verb {
    Ask,
    RecordPayment,
    LowerTerms,
    TakeOver,
    Leave,
    Judge,
}

impl Verb {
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

pub(super) struct OrderAction {
    verb: Verb,
    key: OrderKey,
    order: Order,
    /// Loaded only for an order of the old handler's.
    ownership: Option<Ownership>,
    version: String,
    last_action: Option<AuditEntry>,
}

pub(in crate::console) fn button(
    session: &Session,
    verb: Verb,
    tenant: &str,
    reference: &str,
) -> Markup {
    let address = [
        ("act", verb.into_str()),
        ("tenant", tenant),
        ("reference", reference),
    ];
    offer::<OrderAction>(session, verb.label(), &address)
}

/// The buttons for the order's own page.
pub(in crate::console) fn buttons(session: &Session, order: &Order) -> Markup {
    let verbs = [
        Verb::Ask,
        Verb::RecordPayment,
        Verb::LowerTerms,
        Verb::TakeOver,
    ];
    html! { .buttons {
        @for verb in verbs.into_iter().filter(|verb| verb.fits(order)) {
            (button(session, verb, order.tenant.as_str(), order.reference.as_str()))
        }
    } }
}

impl Action for OrderAction {
    const PATH: &str = "/act/order";
    const ROLES: &[Role] = OPERATORS;
    const SUBJECT: &str = "order";

    async fn load(session: &Session, address: &Params) -> Result<Self> {
        let database = session.database();
        let key = session.order_in(address)?;
        let version = orders::version(database, &key).await?;
        let order = orders::get(database, &key).await?;
        let mut ownership = None;
        if order.handled_by == Some(Owner::Legacy) {
            ownership = Some(unaccepted::ownership(database, &key).await?);
        }
        Ok(Self {
            verb: address.required("act")?,
            version,
            order,
            ownership,
            last_action: audit_log::last_on(database, &key.tenant, key.reference.to_string())
                .await?,
            key,
        })
    }

    fn confirmation(&self) -> Confirmation {
        let order = &self.order;
        Confirmation {
            title: self.verb.label().to_owned(),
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
            button: self.verb.label(),
            obstacle: (!self.verb.fits(order))
                .then(|| "That does not apply to the order as it stands.".to_owned()),
            version: format!("{} {}", self.version, self.effect()),
            last_action: self.last_action.clone(),
            back: links::order(&order.tenant, &order.reference),
            ..Confirmation::default()
        }
    }

    async fn perform(&self, session: &Session, entered: &Params, actor: &Actor) -> Result<Done> {
        let database = session.database();
        let key = &self.key;
        let what = match self.verb {
            Verb::Ask => {
                let checked = check::ask(database, key, ANSWER_DEADLINE, actor).await?;
                return Ok(what_gateways_said(key, &checked));
            }
            Verb::RecordPayment => {
                self.call(database, &recorded_payment(entered, actor)?, actor)
                    .await?;
                "The payment is recorded."
            }
            Verb::LowerTerms => {
                self.call(database, &self.terms(entered)?, actor).await?;
                "Its terms are changed."
            }
            Verb::TakeOver => {
                unaccepted::take_over(database, key, actor).await?;
                "Taken over."
            }
            Verb::Leave => {
                unaccepted::leave(database, key, actor).await?;
                "Left with the old handler."
            }
            Verb::Judge => {
                unjudged::judge(database, key, actor).await?;
                "Judged."
            }
        };
        let order = orders::get(database, key).await?;
        let outcome = format!("{what} The order is {}.", order.status);
        Ok(Done::new(
            outcome,
            links::order(&key.tenant, &key.reference),
        ))
    }
}

/// It is a success only if every gateway has answered.
fn what_gateways_said(key: &OrderKey, checked: &Checked) -> Done {
    let gateways = &checked.gateways;
    let mut sentences: Vec<String> = gateways
        .iter()
        .map(|one| format!("{} {}.", one.endpoint, one.detail))
        .collect();
    if gateways.is_empty() {
        sentences.push("This tenant has no endpoint, so nothing was asked.".to_owned());
    }
    sentences.push(format!("The order is {}.", checked.order.status));
    Done {
        is_trouble: gateways.is_empty()
            || gateways
                .iter()
                .any(|one| one.state != AnswerState::Answered),
        ..Done::new(
            sentences.join(" "),
            links::order(&key.tenant, &key.reference),
        )
    }
}

impl OrderAction {
    fn effect(&self) -> String {
        let usual = self.verb.effect();
        let Some(ownership) = &self.ownership else {
            return usual.to_owned();
        };
        match self.verb {
            Verb::TakeOver if ownership.is_revoked => {
                "The order becomes shiponce's. It has been revoked, so its order.paid is not sent. Its other messages are.".to_owned()
            }
            Verb::TakeOver if ownership.is_accepted => {
                format!("The old handler has accepted this payment, and has most likely shipped the order. {usual}")
            }
            Verb::RecordPayment | Verb::LowerTerms => {
                format!("{usual} The order is the old handler's, so see afterwards whether it must be taken over.")
            }
            Verb::Ask | Verb::TakeOver | Verb::Leave | Verb::Judge => usual.to_owned(),
        }
    }

    fn fields(&self) -> Vec<Field> {
        let currency = &self.order.currency;
        match self.verb {
            Verb::RecordPayment => vec![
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
            Verb::LowerTerms => {
                vec![Field::text("amount", &format!("Ship at, in {currency}")).required()]
            }
            Verb::Ask | Verb::TakeOver | Verb::Leave | Verb::Judge => Vec::new(),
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
        shop::call(database, &self.key, call, actor).await?;
        for _ in 0..JUDGING_POLLS {
            let order = orders::get(database, &self.key).await?;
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
