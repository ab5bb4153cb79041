//! `shiponce orders`

use std::io;

use anyhow::{Result, bail, ensure};
use serde_json::value::RawValue;
use shiponce_admin::operations::{
    orders::{self, Decision},
    timeline::{self, Timeline, amount, clock},
};
use shiponce_domain::{Key, Name};
use shiponce_store::{
    Database,
    operator::orders::{Call, Order, Registration, search},
};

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
        reference: Key,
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
        reference: Key,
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
    reference: Key,
    /// Which payment, where several are under review
    #[arg(long, value_name = "ID")]
    payment: Option<String>,
    #[command(flatten)]
    who: Who,
}

impl Orders {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (database, scope) = (context.database()?, &self.scope);
        let tenant = &scope.tenant.clone().unwrap_or_else(Name::default_tenant);
        let decide = async |Ruling {
                                reference,
                                payment,
                                who,
                            },
                            decision| {
            orders::decide(
                database,
                (tenant, &reference),
                payment.as_deref(),
                decision,
                &who.actor(),
            )
            .await
        };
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
                orders::call(database, tenant, &reference, &call, &who.actor()).await?
            }
            Command::Cancel { reference, who } => {
                let order =
                    orders::call(database, tenant, &reference, &Call::Cancel, &who.actor()).await?;
                ensure!(
                    order.status == "cancelled",
                    "the order is {}, so it was not cancelled",
                    order.status
                );
                order
            }
            Command::Accept(ruling) => decide(ruling, Decision::Accept).await?,
            Command::Dismiss(ruling) => decide(ruling, Decision::Dismiss).await?,
        };
        scope.print(&order, print_order)
    }
}

async fn find(database: &Database, scope: &Scope, text: &str) -> Result<Timeline> {
    let mut found = search(database, scope.tenant(), text).await?;
    if found.iter().any(|order| order.reference == text) {
        found.retain(|order| order.reference == text);
    }
    match found.as_slice() {
        [order] => {
            Ok(
                timeline::of_order(database, &order.tenant.parse()?, &order.reference.parse()?)
                    .await?,
            )
        }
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
    let refunded = (order.refunded_minor > 0).then(|| {
        format!(
            ", {} refunded",
            amount(order.refunded_minor, &order.currency)
        )
    });
    let owner =
        (order.handled_by.as_deref() == Some("legacy")).then_some(", handled by the old handler");
    output::line(format!(
        "order {}/{}: {}, {}{}{}",
        order.tenant,
        order.reference,
        order.status,
        amount(order.amount_minor, &order.currency),
        refunded.unwrap_or_default(),
        owner.unwrap_or_default()
    ))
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
            wording.result,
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
