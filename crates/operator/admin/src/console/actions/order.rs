//! What can be done for an order.

use std::time::Duration;

use maud::{Markup, html};
use shiponce_domain::{Currency, Money, OrderKey, OrderStatus, Owner, UnknownWord};
use shiponce_operations::{
    OperationError, Result, Role,
    audit_log::{self, AuditEntry},
    orders::{
        self, Order,
        answers::AnswerState,
        check::{self, Checked},
        money::{self, OrderMoney},
        shop::{self, Amendment, Call, PartsTerms, RecordedPayment},
        slips::{self, Withdrawal},
        timeline::Payment,
        unaccepted, unjudged,
    },
    text::amount,
};
use shiponce_postgres::Database;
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
            describe::amounts,
            fields::Field,
            links,
            parts::{facts, id, maybe, text},
        },
        params::Params,
        session::Session,
    },
};

const ANSWER_DEADLINE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(strum::Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum Verb {
    Ask,
    RecordPayment,
    WithdrawPayment,
    Amend,
    AllowParts,
    LowerTerms,
    Revoke,
    TakeOver,
    Leave,
    Judge,
}

impl Verb {
    fn label(self) -> &'static str {
        match self {
            Self::Ask => "Ask the gateway",
            Self::RecordPayment => "Record a payment",
            Self::WithdrawPayment => "Withdraw",
            Self::Amend => "Amend the price",
            Self::AllowParts => "Count payments together",
            Self::LowerTerms => "Change when it ships",
            Self::Revoke => "Revoke",
            Self::TakeOver => "Take over",
            Self::Leave => "Leave with the old handler",
            Self::Judge => "Judge now",
        }
    }

    fn effect(self) -> &'static str {
        match self {
            Self::Ask => {
                "The reconciler asks the gateways about this order. What it finds counts as its webhook would."
            }
            Self::RecordPayment => {
                "Record money that you know has been paid. Give the id on the gateway's page, so that a later refund finds it."
            }
            Self::WithdrawPayment => {
                "Take back a payment that was recorded by mistake. No money moves."
            }
            Self::Amend => "Change what the order costs.",
            Self::AllowParts => "Let the order's payments add up to its price.",
            Self::LowerTerms => "Say how much of the price must be paid before the order ships.",
            Self::Revoke => {
                "Take the order back from the buyer. No money moves: make any refund at the gateway."
            }
            Self::TakeOver => {
                "Make the order shiponce's. If the old handler has shipped it, it ships twice, so look there first."
            }
            Self::Leave => "Record that the old handler has shipped the order.",
            Self::Judge => {
                "Do now what a receiver has failed to, with more patience for your triggers."
            }
        }
    }

    fn fits(self, order: &Order) -> bool {
        let is_open = !order.is_shipped
            && matches!(
                order.status,
                OrderStatus::PaymentPending | OrderStatus::Authorized | OrderStatus::PartiallyPaid
            );
        match self {
            Self::Ask | Self::RecordPayment | Self::WithdrawPayment | Self::Judge => true,
            Self::Amend => is_open,
            Self::AllowParts => is_open && !order.allows_parts && order.paid_minor == 0,
            Self::LowerTerms => is_open && order.allows_parts,
            Self::Revoke => order.is_shipped && !order.is_revoked,
            Self::TakeOver | Self::Leave => order.handled_by == Some(Owner::Legacy),
        }
    }
}

pub(super) struct OrderAction {
    verb: Verb,
    key: OrderKey,
    order: Order,
    money: OrderMoney,
    withdrawal: Option<Withdrawal>,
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

pub(in crate::console) fn withdraw_button(
    session: &Session,
    order: &Order,
    payment: &Payment,
) -> Markup {
    let verb = Verb::WithdrawPayment;
    let address = [
        ("act", verb.into_str()),
        ("tenant", order.tenant.as_str()),
        ("reference", order.reference.as_str()),
        ("gateway", payment.gateway.as_str()),
        ("payment", payment.payment_id.as_str()),
    ];
    offer::<OrderAction>(session, verb.label(), &address)
}

/// The buttons for the order's own page.
pub(in crate::console) fn buttons(session: &Session, order: &Order) -> Markup {
    let verbs = [
        Verb::Ask,
        Verb::RecordPayment,
        Verb::Amend,
        Verb::AllowParts,
        Verb::LowerTerms,
        Verb::Revoke,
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
        let verb = address.required("act")?;
        let mut withdrawal = None;
        if verb == Verb::WithdrawPayment {
            withdrawal = Some(Withdrawal {
                gateway: address.required("gateway")?,
                payment_id: address.required("payment")?,
                note: None,
            });
        }
        Ok(Self {
            verb,
            version,
            money: money::of_order(database, &order).await?,
            order,
            withdrawal,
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
                ("Received", amounts(&self.money.received, "nothing")),
                ("Gone back", amounts(&self.money.gone_back, "")),
                ("Status", badge(&order.status)),
                ("In parts", maybe(order.terms_of_parts())),
                ("Handled by", maybe(order.handled_by.map(<&str>::from))),
                (
                    "Payment",
                    maybe(
                        self.withdrawal
                            .as_ref()
                            .map(|it| id(format!("{} {}", it.gateway, it.payment_id))),
                    ),
                ),
            ]),
            effect: self.verb.effect().to_owned(),
            // The first calls a gateway, and the last may take minutes.
            is_previewed: !matches!(self.verb, Verb::Ask | Verb::Leave | Verb::Judge),
            fields: self.fields(),
            button: self.verb.label(),
            obstacle: (!self.verb.fits(order))
                .then(|| "That does not apply to the order as it stands.".to_owned()),
            version: self.version.clone(),
            last_action: self.last_action.clone(),
            back: links::order(&order.tenant, &order.reference),
            ..Confirmation::default()
        }
    }

    async fn perform(&self, request: Request<'_>) -> Result<Done> {
        let Request {
            database,
            entered,
            actor,
            ..
        } = request;
        let key = &self.key;
        let call = |call| async move { shop::call(database, key, &call, actor).await };
        let mut warnings = Vec::new();
        let what = match self.verb {
            Verb::Ask => {
                let checked = check::ask(database, key, ANSWER_DEADLINE, actor).await?;
                return Ok(what_gateways_said(key, &checked));
            }
            Verb::RecordPayment => {
                let payment = recorded_payment(request)?;
                warnings = slips::doubts(database, &self.order, &payment).await?;
                let paid = amount(payment.amount_minor, &payment.currency);
                let name = format!("{} {}", payment.gateway, payment.payment_id);
                if call(Call::RecordPayment(payment)).await?.is_audited {
                    format!("A payment of {paid} is recorded as {name}.")
                } else {
                    format!("{name} is recorded already, so nothing is added.")
                }
            }
            Verb::WithdrawPayment => {
                let withdrawal = self.withdrawal.as_ref().expect("`load` has read it");
                slips::withdraw(database, key, withdrawal, actor).await?;
                format!("The payment {} is withdrawn.", withdrawal.payment_id)
            }
            Verb::Amend => {
                let price = self.amount_in(entered)?;
                call(Call::Amend(Amendment {
                    amount_minor: price.minor.get(),
                    metadata: None,
                }))
                .await?;
                format!("The price is {price}.")
            }
            Verb::AllowParts => {
                call(Call::AllowParts(PartsTerms {
                    ship_at_minor: None,
                    note: None,
                }))
                .await?;
                "The order's payments count together.".to_owned()
            }
            Verb::LowerTerms => {
                let ship_at = self.ship_at(entered)?;
                call(Call::AllowParts(PartsTerms {
                    ship_at_minor: Some(ship_at.minor.get()),
                    note: None,
                }))
                .await?;
                format!("The order needs {ship_at} to ship.")
            }
            Verb::Revoke => {
                call(Call::Revoke {
                    note: actor.note.clone().unwrap_or_default(),
                })
                .await?;
                "The order is taken back.".to_owned()
            }
            Verb::TakeOver => {
                if unaccepted::take_over(database, key, actor)
                    .await?
                    .was_accepted
                {
                    warnings.push("The old handler has accepted this payment, and has most likely shipped the order.".to_owned());
                }
                "The order is taken over.".to_owned()
            }
            Verb::Leave => {
                unaccepted::leave(database, key, actor).await?;
                "The order is left with the old handler.".to_owned()
            }
            Verb::Judge => {
                unjudged::judge(database, key, actor).await?;
                "The order is judged.".to_owned()
            }
        };
        Ok(Done {
            warnings,
            ..judged(database, key, &what).await
        })
    }
}

/// Judges the order after a change, so that the next page shows the result. `what` has been done whatever comes of that.
pub(super) async fn judged(database: &Database, key: &OrderKey, what: &str) -> Done {
    let judged = unjudged::catch_up(database, key).await;
    Done {
        is_trouble: judged.is_err(),
        outcome: match judged {
            Ok(order) => format!("{what} The order is {}.", order.status),
            Err(error) => format!(
                "{what} The order cannot be judged just now, and is left to a receiver: {error}."
            ),
        },
        orders: vec![key.clone()],
        location: links::order(&key.tenant, &key.reference),
        ..Done::default()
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
    fn fields(&self) -> Vec<Field> {
        let currency = &self.order.currency;
        match self.verb {
            Verb::RecordPayment => vec![
                Field::text("gateway", "Gateway")
                    .hinted("Such as razorpay, or a name of your own such as cash")
                    .required(),
                Field::text("payment_id", "The payment's id").required(),
                Field::text("amount", "Amount that was paid")
                    .hinted("Such as 1,499.00")
                    .required(),
                Field::text("currency", "Currency")
                    .starting_at(Some(currency))
                    .required(),
            ],
            Verb::Amend => {
                vec![Field::text("amount", &format!("New price, in {currency}")).required()]
            }
            Verb::LowerTerms => {
                vec![Field::text("amount", &format!("Ship at, in {currency}")).required()]
            }
            Verb::Ask
            | Verb::WithdrawPayment
            | Verb::AllowParts
            | Verb::Revoke
            | Verb::TakeOver
            | Verb::Leave
            | Verb::Judge => Vec::new(),
        }
    }

    fn amount_in(&self, entered: &Params) -> Result<Money> {
        let currency = self.order.currency.parse::<Currency>();
        entered.money(
            "amount",
            currency.map_err(|cause| OperationError::Invalid(cause.to_string()))?,
        )
    }

    fn ship_at(&self, entered: &Params) -> Result<Money> {
        let ship_at = self.amount_in(entered)?;
        if ship_at.minor.get() > self.order.amount_minor {
            let price = amount(self.order.amount_minor, &self.order.currency);
            return Err(OperationError::Invalid(format!(
                "{ship_at} is more than the order's price, {price}"
            )));
        }
        Ok(ship_at)
    }
}

fn recorded_payment(Request { entered, actor, .. }: Request<'_>) -> Result<RecordedPayment> {
    let paid = entered.money("amount", entered.filled("currency")?)?;
    Ok(RecordedPayment {
        gateway: entered.filled::<String>("gateway")?.to_lowercase(),
        payment_id: entered.filled("payment_id")?,
        amount_minor: paid.minor.get(),
        currency: paid.currency.to_string(),
        note: actor.note.clone(),
        // The preview shows each doubt, and nothing is done until the person has seen it.
        confirm: true,
    })
}
