//! The commands that call one of the shop's functions.
//!
//! A function that comes too late returns the order's status and no error. A person at a terminal
//! must not miss that, so here it is a failure. Asking again for what already holds is none.

use anyhow::{Result, ensure};
use serde_json::value::RawValue;
use shiponce_domain::{OrderKey, OrderStatus, Reference, Tenant};
use shiponce_operations::orders::{
    Order,
    shop::{self, Amendment, Call, CallOutcome, Link, PartsTerms, RecordedPayment, Registration},
};
use shiponce_postgres::Database;

use crate::arguments::Who;

#[derive(clap::Subcommand)]
pub(super) enum ShopCall {
    /// Tell shiponce what an order awaits
    Register {
        /// In minor units, such as paise
        #[arg(long)]
        amount: i64,
        #[arg(long)]
        currency: String,
        /// JSON to pass on in its messages
        #[arg(long, value_parser = json)]
        metadata: Option<Box<RawValue>>,
        #[command(flatten)]
        target: Target,
    },
    /// Change the amount of an order that has not shipped
    Amend {
        /// In minor units, such as paise
        #[arg(long)]
        amount: i64,
        /// JSON to pass on in its messages, in place of what it has
        #[arg(long, value_parser = json)]
        metadata: Option<Box<RawValue>>,
        #[command(flatten)]
        target: Target,
    },
    /// Tie one of a gateway's ids to an order
    Link {
        #[arg(long)]
        gateway: String,
        /// The id of a payment, an order, a session, a link or a subscription
        #[arg(long, value_name = "ID")]
        gateway_ref: String,
        #[command(flatten)]
        target: Target,
    },
    /// Cancel an order that is not paid
    Cancel(Target),
    /// Ship a free order. For money that was paid, use record-payment
    MarkPaid(Target),
    /// Take back an order that has shipped. No money moves
    Revoke(Target),
    /// Let an order's captures add up
    AllowParts {
        /// How much it takes to ship, in minor units; 0 ships now [default: the whole amount]
        #[arg(long, value_name = "AMOUNT")]
        ship_at: Option<i64>,
        #[command(flatten)]
        target: Target,
    },
    /// Vouch for a capture, which a running receiver then judges like a webhook
    RecordPayment {
        /// A gateway, or a name of your own such as cash
        #[arg(long)]
        gateway: String,
        /// The id that the gateway's webhooks use
        #[arg(long, value_name = "ID")]
        payment: String,
        /// In minor units, such as paise
        #[arg(long)]
        amount: i64,
        #[arg(long)]
        currency: String,
        /// Record it even if it looks like a slip: 0, far from the price, or a gateway's name misspelt
        #[arg(long)]
        confirm: bool,
        #[command(flatten)]
        target: Target,
    },
}

#[derive(clap::Args)]
pub(super) struct Target {
    reference: Reference,
    #[command(flatten)]
    who: Who,
}

fn json(text: &str) -> serde_json::Result<Box<RawValue>> {
    RawValue::from_string(text.to_owned())
}

impl ShopCall {
    pub async fn run(self, database: &Database, tenant: &Tenant) -> Result<Order> {
        match self {
            Self::Register {
                amount,
                currency,
                metadata,
                target,
            } => {
                let order = Registration {
                    amount_minor: amount,
                    currency,
                    metadata,
                };
                target.call(database, tenant, Call::Register(order)).await
            }
            Self::Amend {
                amount,
                metadata,
                target,
            } => {
                let amendment = Amendment {
                    amount_minor: amount,
                    metadata,
                };
                target.call(database, tenant, Call::Amend(amendment)).await
            }
            Self::Link {
                gateway,
                gateway_ref,
                target,
            } => {
                let link = Link {
                    gateway,
                    gateway_ref,
                };
                target.call(database, tenant, Call::Link(link)).await
            }
            Self::Cancel(target) => target.call(database, tenant, Call::Cancel).await,
            Self::MarkPaid(target) => {
                let note = target.who.note().unwrap_or_default();
                target.call(database, tenant, Call::MarkPaid { note }).await
            }
            Self::Revoke(target) => {
                let note = target.who.note().unwrap_or_default();
                target.call(database, tenant, Call::Revoke { note }).await
            }
            Self::AllowParts { ship_at, target } => {
                let terms = PartsTerms {
                    ship_at_minor: ship_at,
                    note: target.who.note(),
                };
                target.call(database, tenant, Call::AllowParts(terms)).await
            }
            Self::RecordPayment {
                gateway,
                payment,
                amount,
                currency,
                confirm,
                target,
            } => {
                let payment = RecordedPayment {
                    gateway,
                    payment_id: payment,
                    confirm,
                    amount_minor: amount,
                    currency,
                    note: target.who.note(),
                };
                target
                    .call(database, tenant, Call::RecordPayment(payment))
                    .await
            }
        }
    }
}

impl Target {
    async fn call(self, database: &Database, tenant: &Tenant, call: Call) -> Result<Order> {
        let actor = self.who.actor();
        let key = OrderKey {
            tenant: tenant.clone(),
            reference: self.reference,
        };
        let called = shop::call(database, &key, &call, &actor).await?;
        check_effect(&call, &called)?;
        Ok(called.order)
    }
}

fn check_effect(call: &Call, called: &CallOutcome) -> Result<()> {
    let order = &called.order;
    let state = state_of(order);
    let is_cancelled = order.status == OrderStatus::Cancelled;
    match call {
        Call::Register(_) | Call::Link(_) | Call::Import(_) => {}
        Call::Cancel => ensure!(
            is_cancelled,
            "the order is {state}, so it was not cancelled"
        ),
        Call::Amend(_) | Call::AmendUnpaid(_) => ensure!(
            awaits_payment(order) && !order.is_shipped,
            "the order is {state}, so it was not amended"
        ),
        Call::MarkPaid { .. } => ensure!(
            called.is_audited,
            "the order is already {state}, so it was not marked paid"
        ),
        Call::Revoke { .. } => ensure!(
            order.is_shipped,
            "the order is {state} and has not shipped, so it was not revoked"
        ),
        Call::AllowParts(terms) => ensure!(
            order.allows_parts && order.ship_at_minor == terms.ship_at_minor && !is_cancelled,
            "the order is {state}, so its terms were not changed"
        ),
        Call::RecordPayment(_) if called.is_audited => {
            eprintln!("Recorded. A running receiver judges it within 5 s.");
        }
        Call::RecordPayment(_) => eprintln!("This payment was already recorded."),
    }
    Ok(())
}

fn awaits_payment(order: &Order) -> bool {
    match order.status {
        OrderStatus::PaymentPending | OrderStatus::Authorized | OrderStatus::PartiallyPaid => true,
        OrderStatus::Cancelled
        | OrderStatus::Paid
        | OrderStatus::PartiallyRefunded
        | OrderStatus::Refunded => false,
    }
}

/// Its status, and that it has shipped where the status does not say so.
fn state_of(order: &Order) -> String {
    if order.is_shipped && awaits_payment(order) {
        format!("shipped and {}", order.status)
    } else {
        order.status.to_string()
    }
}
