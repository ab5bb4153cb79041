//! `shiponce orders`

use std::io;

use anyhow::{Result, bail, ensure};
use serde_json::value::RawValue;
use shiponce_domain::{OrderStatus, Owner, Reference, Tenant};
use shiponce_operations::{
    orders::{self, Decision, Order},
    shop::{self, Call, Registration},
    text::{amount, clock},
    timeline::{self, Timeline},
};
use shiponce_store::Database;

use crate::{
    arguments::{Pages, Scope, Who},
    context::Context,
    output,
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shiponce orders show rfnd_8f2k1
  shiponce orders register ord_1 --amount 49900 --currency INR
  shiponce orders accept ord_1 --note 'one rupee short; agreed by finance'")]
pub struct Orders {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show every delivery, transition and message of one order
    Show {
        /// Its reference, or a payment, refund or event id
        reference: String,
    },
    /// Tell shiponce what an order awaits
    Register {
        reference: Reference,
        /// In minor units, such as paise
        #[arg(long, visible_alias = "amount-minor")]
        amount: i64,
        #[arg(long)]
        currency: String,
        /// JSON to pass on in its messages
        #[arg(long, value_parser = |text: &str| RawValue::from_string(text.to_owned()))]
        metadata: Option<Box<RawValue>>,
        #[command(flatten)]
        who: Who,
    },
    /// Cancel an order that is not paid
    Cancel {
        reference: Reference,
        #[command(flatten)]
        who: Who,
    },
    /// List the payments under review
    Reviews(Pages),
    /// Let a payment under review cover its order, which ships it
    Accept(Ruling),
    /// Close a review and ship nothing
    Dismiss(Ruling),
}

#[derive(clap::Args)]
struct Ruling {
    reference: Reference,
    /// Which payment, where several are under review
    #[arg(long, value_name = "ID")]
    payment: Option<String>,
    #[command(flatten)]
    who: Who,
}

impl Orders {
    pub async fn run(self, context: &Context) -> Result<()> {
        let database = context.database()?;
        let scope = &self.scope;
        let tenant = &scope.tenant.clone().unwrap_or_default();
        let order = match self.command {
            Command::Show { reference } => {
                return scope.print(&find(database, scope, &reference).await?, print_timeline);
            }
            Command::Reviews(pages) => {
                let page = orders::open_reviews(database, scope.tenant(), pages.into()).await?;
                return scope.print_page(
                    &page,
                    &[
                        "tenant",
                        "reference",
                        "gateway",
                        "payment_id",
                        "reason",
                        "raised_at",
                    ],
                );
            }
            Command::Register {
                reference,
                amount,
                currency,
                metadata,
                who,
            } => {
                let call = Call::Register(Registration {
                    amount_minor: amount,
                    currency,
                    metadata,
                });
                shop::call(database, tenant, &reference, &call, &who.actor()).await?
            }
            Command::Cancel { reference, who } => {
                let order =
                    shop::call(database, tenant, &reference, &Call::Cancel, &who.actor()).await?;
                ensure!(
                    order.status == OrderStatus::Cancelled,
                    "the order is {}, so it was not cancelled",
                    order.status
                );
                order
            }
            Command::Accept(ruling) => ruling.decide(database, tenant, Decision::Accept).await?,
            Command::Dismiss(ruling) => ruling.decide(database, tenant, Decision::Dismiss).await?,
        };
        scope.print(&order, print_order)
    }
}

impl Ruling {
    async fn decide(
        self,
        database: &Database,
        tenant: &Tenant,
        decision: Decision,
    ) -> Result<Order> {
        let payment = self.payment.as_deref();
        let actor = self.who.actor();
        Ok(orders::decide(database, tenant, &self.reference, payment, decision, &actor).await?)
    }
}

/// An order whose reference is this text wins over those that it names in another way.
async fn find(database: &Database, scope: &Scope, text: &str) -> Result<Timeline> {
    let mut found = orders::search(database, scope.tenant(), text).await?;
    if found.iter().any(|order| order.reference.as_str() == text) {
        found.retain(|order| order.reference.as_str() == text);
    }
    match found.as_slice() {
        [order] => Ok(timeline::of_order(database, &order.tenant, &order.reference).await?),
        [] => bail!(
            "no order has the id {text:?}; for a payment with no order, try `shiponce receipts list --payment`"
        ),
        several => {
            let names: Vec<_> = several
                .iter()
                .map(|order| format!("{}/{}", order.tenant, order.reference))
                .collect();
            bail!(
                "{text:?} leads to {}; give the reference and --tenant",
                names.join(" and ")
            )
        }
    }
}

fn print_order(order: &Order) -> io::Result<()> {
    let total = amount(order.amount_minor, &order.currency);
    let mut line = format!(
        "order {}/{}: {}, {total}",
        order.tenant, order.reference, order.status
    );
    if order.refunded_minor > 0 {
        let refunded = amount(order.refunded_minor, &order.currency);
        line.push_str(&format!(", {refunded} refunded"));
    }
    if order.handled_by == Some(Owner::Legacy) {
        line.push_str(", handled by the old handler");
    }
    output::line(line)
}

fn print_timeline(timeline: &Timeline) -> io::Result<()> {
    print_order(&timeline.order)?;
    output::line("")?;
    let rows = timeline.entries.iter().map(|entry| {
        let wording = entry.wording();
        vec![
            clock(entry.at),
            wording.kind.to_owned(),
            wording.what,
            wording.result.to_string(),
            wording.id,
            wording.details.join("; "),
        ]
    });
    output::table(&["time (UTC)", "", "what", "result", "id", ""], rows)?;
    output::section(
        "Payments",
        &[
            "gateway",
            "payment_id",
            "status",
            "captured_minor",
            "currency",
        ],
        &timeline.payments,
    )?;
    if !timeline.refunds.is_empty() {
        output::section(
            "Refunds",
            &[
                "refund_id",
                "payment_id",
                "status",
                "amount_minor",
                "merchant_ref",
            ],
            &timeline.refunds,
        )?;
    }
    if !timeline.reviews.is_empty() {
        output::section(
            "Reviews",
            &["payment_id", "reason", "raised_at", "resolution"],
            &timeline.reviews,
        )?;
    }
    Ok(())
}
