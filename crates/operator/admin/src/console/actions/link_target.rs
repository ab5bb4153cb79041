//! The order that a payment is to be linked to.
//!
//! A link cannot be undone, so it takes two pages: one asks for the order's reference, and the next
//! shows that order before anything is done.

use maud::html;
use shiponce_domain::{OrderKey, Reference, Tenant};
use shiponce_operations::{
    OperationError, Result,
    orders::{
        self, Order,
        money::{self, OrderMoney},
    },
    text::amount,
};
use shiponce_postgres::Database;

use super::confirmation::Confirmation;
use crate::console::html::{
    badge::badge,
    describe::amounts,
    fields::Field,
    links,
    parts::{facts, text, time},
};

pub(super) enum LinkTarget {
    Unnamed,
    Missing(Reference),
    Found {
        order: Box<Order>,
        money: OrderMoney,
        version: String,
    },
}

pub(super) fn reference_field() -> Field {
    Field::text("reference", "The order's reference").required()
}

impl LinkTarget {
    pub async fn load(
        database: &Database,
        tenant: &Tenant,
        reference: Option<Reference>,
    ) -> Result<Self> {
        let Some(reference) = reference else {
            return Ok(Self::Unnamed);
        };
        let key = OrderKey {
            tenant: tenant.clone(),
            reference,
        };
        let version = orders::version(database, &key).await?;
        match orders::get(database, &key).await {
            Ok(order) => Ok(Self::Found {
                money: money::of_order(database, &order).await?,
                order: Box::new(order),
                version,
            }),
            Err(OperationError::NotFound(_)) => Ok(Self::Missing(key.reference)),
            Err(error) => Err(error),
        }
    }

    /// `question` is the address of the page that asks for the reference.
    pub fn add_to(&self, confirmation: Confirmation, question: String) -> Confirmation {
        match self {
            Self::Unnamed => Confirmation {
                effect: "Which order is this payment for? \
                         You will see the order before anything is done."
                    .to_owned(),
                fields: vec![reference_field()],
                button: "Look at it",
                is_question: true,
                ..confirmation
            },
            Self::Missing(reference) => Confirmation {
                obstacle: Some(format!("The tenant has no order {:?}.", reference.as_str())),
                back: question,
                ..confirmation
            },
            Self::Found {
                order,
                money,
                version,
            } => {
                let of_order = facts(&[
                    ("Link to", links::to_order(&order.tenant, &order.reference)),
                    ("Due", text(amount(order.amount_minor, &order.currency))),
                    ("Received", amounts(&money.received, "nothing")),
                    ("Status", badge(&order.status)),
                    ("Registered (UTC)", time(order.created_at)),
                ]);
                Confirmation {
                    facts: html! { (confirmation.facts) hr; (of_order) },
                    version: format!("{} {version}", confirmation.version),
                    ..confirmation
                }
            }
        }
    }
}
