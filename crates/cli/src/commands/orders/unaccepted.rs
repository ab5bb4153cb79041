//! The orders that were left to the old handler: listing, taking over and leaving them.

use std::io;

use anyhow::Result;
use shiponce_operations::{
    orders::Order,
    unaccepted::{self, TakenOver},
};
use shiponce_postgres::Database;

use super::{Named, show::print_order};
use crate::{
    arguments::{Pages, Scope},
    output,
};

pub const FIELDS: [&str; 6] = [
    "tenant",
    "reference",
    "amount_minor",
    "currency",
    "payment",
    "suppressed_at",
];

pub(super) async fn list(database: &Database, scope: &Scope, pages: Pages) -> Result<()> {
    let page = unaccepted::list(database, scope.tenant(), pages.into()).await?;
    scope.print_page(&page, &FIELDS)
}

impl Named {
    pub async fn take_over(self, database: &Database, scope: &Scope) -> Result<()> {
        let taken = unaccepted::take_over(database, &self.key(scope), &self.who.actor()).await?;
        scope.print(&taken, print_taken)
    }

    pub async fn leave(self, database: &Database, scope: &Scope) -> Result<Order> {
        Ok(unaccepted::leave(database, &self.key(scope), &self.who.actor()).await?)
    }
}

fn print_taken(taken: &TakenOver) -> io::Result<()> {
    print_order(&taken.order)?;
    for id in &taken.sent {
        output::line(format!("sent: {id}"))?;
    }
    for id in &taken.skipped {
        output::line(format!("skipped, because the order has been revoked: {id}"))?;
    }
    if taken.sent.is_empty() {
        output::line("nothing was left to send")?;
    } else if taken.was_accepted {
        output::line(
            "warning: the old handler had accepted this payment, and may have shipped the order",
        )?;
    }
    Ok(())
}
