//! `shiponce orders`

mod calls;
mod list;
mod show;

use anyhow::Result;
use shiponce_domain::{GatewayName, OrderKey, PaymentId, Reference, Tenant};
use shiponce_operations::orders::{
    Order,
    reviews::{self, Decision, ReviewKey},
    slips::{self, Withdrawal},
    unaccepted, unjudged,
};
use shiponce_postgres::Database;

use self::{
    calls::ShopCall,
    list::List,
    show::{find, print_order, print_taken, print_timeline},
};
use crate::{
    arguments::{Pages, Scope, Who},
    context::Context,
};

const REVIEW_FIELDS: [&str; 6] = [
    "tenant",
    "reference",
    "gateway",
    "payment_id",
    "reason",
    "raised_at",
];
pub(super) const UNACCEPTED_FIELDS: [&str; 6] = [
    "tenant",
    "reference",
    "amount_minor",
    "currency",
    "payment",
    "suppressed_at",
];
const UNJUDGED_FIELDS: [&str; 5] = ["tenant", "reference", "tries", "due_at", "last_error"];

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shiponce orders show rfnd_8f2k1
  shiponce orders register ord_1 --amount 49900 --currency INR
  shiponce orders list --status partially_paid --since 7d
  shiponce orders record-payment ord_1 --gateway cash --payment slip_7 --amount 49900 --currency INR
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
    /// List orders, newest first
    List(List),
    #[command(flatten)]
    Call(ShopCall),
    /// Take back a recorded payment that no gateway has confirmed
    WithdrawPayment {
        #[arg(long)]
        gateway: GatewayName,
        #[arg(long, value_name = "ID")]
        payment: PaymentId,
        #[command(flatten)]
        named: NamedOrder,
    },
    /// List the payments under review
    Reviews(Pages),
    /// Let a payment under review cover its order, which ships it
    Accept(NamedReview),
    /// Close a review and ship nothing
    Dismiss(NamedReview),
    /// List the paid orders that the old handler is not known to have accepted
    Unaccepted(Pages),
    /// Make an order of the old handler's shiponce's, and send what was suppressed
    TakeOver(NamedOrder),
    /// Record that the old handler has an unaccepted order after all
    Leave(NamedOrder),
    /// List the orders whose last change by the shop has not taken effect, with the cause
    Unjudged(Pages),
    /// Judge an order now, giving your triggers up to ten minutes
    Judge(NamedOrder),
}

#[derive(clap::Args)]
struct NamedOrder {
    reference: Reference,
    #[command(flatten)]
    who: Who,
}

impl NamedOrder {
    fn key(&self, scope: &Scope) -> OrderKey {
        OrderKey {
            tenant: scope.tenant.clone().unwrap_or_default(),
            reference: self.reference.clone(),
        }
    }
}

#[derive(clap::Args)]
struct NamedReview {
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
                let page = reviews::open(database, scope.tenant(), pages.into()).await?;
                return scope.print_page(&page, &REVIEW_FIELDS);
            }
            Command::Unaccepted(pages) => {
                let page = unaccepted::list(database, scope.tenant(), pages.into()).await?;
                return scope.print_page(&page, &UNACCEPTED_FIELDS);
            }
            Command::TakeOver(named) => {
                let taken =
                    unaccepted::take_over(database, &named.key(scope), &named.who.actor()).await?;
                return scope.print(&taken, print_taken);
            }
            Command::Unjudged(pages) => {
                let page = unjudged::list(database, scope.tenant(), pages.into()).await?;
                return scope.print_page(&page, &UNJUDGED_FIELDS);
            }
            Command::WithdrawPayment {
                gateway,
                payment,
                named,
            } => {
                let withdrawal = Withdrawal {
                    gateway,
                    payment_id: payment,
                    note: None,
                };
                slips::withdraw(database, &named.key(scope), &withdrawal, &named.who.actor())
                    .await?
            }
            Command::Judge(named) => {
                unjudged::judge(database, &named.key(scope), &named.who.actor()).await?
            }
            Command::Leave(named) => {
                unaccepted::leave(database, &named.key(scope), &named.who.actor()).await?
            }
            Command::List(list) => return list.run(database, scope).await,
            Command::Call(call) => call.run(database, tenant).await?,
            Command::Accept(review) => review.decide(database, tenant, Decision::Accept).await?,
            Command::Dismiss(review) => review.decide(database, tenant, Decision::Dismiss).await?,
        };
        scope.print(&order, print_order)
    }
}

impl NamedReview {
    async fn decide(
        self,
        database: &Database,
        tenant: &Tenant,
        decision: Decision,
    ) -> Result<Order> {
        let order = OrderKey {
            tenant: tenant.clone(),
            reference: self.reference,
        };
        let key = ReviewKey {
            order: &order,
            payment_id: self.payment.as_deref(),
            seen: None,
        };
        Ok(reviews::decide(database, key, decision, &self.who.actor()).await?)
    }
}
