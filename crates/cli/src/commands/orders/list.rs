//! `shiponce orders list`

use anyhow::Result;
use shiponce_domain::{Currency, OrderStatus, Owner};
use shiponce_operations::orders::list::{self, Cursor, OrderFilter};
use shiponce_postgres::Database;

use crate::{
    arguments::{Range, Scope, word},
    output,
};

const COLUMNS: &[&str] = &[
    "created_at",
    "tenant",
    "reference",
    "status",
    "amount_minor",
    "paid_minor",
    "refunded_minor",
    "currency",
    "handled_by",
];

#[derive(clap::Args)]
pub(super) struct List {
    #[arg(long, value_parser = word::<OrderStatus>())]
    status: Option<OrderStatus>,
    #[arg(long, value_parser = word::<Owner>(), value_name = "OWNER")]
    handled_by: Option<Owner>,
    #[arg(long)]
    currency: Option<Currency>,
    #[command(flatten)]
    range: Range,
    /// Only orders whose captures add up
    #[arg(long)]
    in_parts: bool,
    /// Only orders whose parts have shipped nothing for 30 days
    #[arg(long)]
    unshipped_parts: bool,
    /// How many rows, at most 1000
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(i64).range(1..=1000))]
    limit: i64,
    /// Where the previous page ended
    #[arg(long, value_name = "NEXT")]
    after: Option<Cursor>,
}

impl List {
    pub async fn run(self, database: &Database, scope: &Scope) -> Result<()> {
        let filter = OrderFilter {
            tenant: scope.owned_tenant(),
            status: self.status,
            handled_by: self.handled_by,
            currency: self.currency,
            since: self.range.since,
            until: self.range.until,
            in_parts: self.in_parts.then_some(true),
            unshipped_parts: self.unshipped_parts,
        };
        let after = self.after.as_ref();
        let page = list::list(database, &filter, after, Some(self.limit)).await?;
        scope.print(&page, |page| output::records(COLUMNS, &page.items))?;
        scope.mention_next_page(page.next);
        Ok(())
    }
}
