//! What `migrate` has to do for each order and payment that an earlier release stored.
//!
//! Each batch is one short transaction over the next rows in the primary key. `shiponce.backfills`
//! keeps the place, so an interrupted `migrate` carries on and a finished one reads no row again.

mod ledger;
mod orders;

use shiponce_postgres::{Database, Limits, Result, schema};
use sqlx::Executor;

const BATCH: i64 = 500;

#[derive(Clone, Copy)]
pub struct Backfill {
    /// The backfill's row in `shiponce.backfills`.
    name: &'static str,
    /// What the backfill does, as an error puts it after "to".
    pub purpose: &'static str,
    work: Work,
}

#[derive(Clone, Copy)]
enum Work {
    Orders {
        /// A statement about the orders in `batch`.
        sql: &'static str,
        updates_orders: bool,
    },
    Ledger,
}

pub fn all() -> impl Iterator<Item = Backfill> {
    orders::ALL.into_iter().chain([Backfill {
        name: "ledger",
        purpose: "put the earlier payments in the ledger",
        work: Work::Ledger,
    }])
}

impl Backfill {
    /// Runs the next batch. Returns true once every row has been seen.
    pub async fn next_batch(self, database: &Database) -> Result<bool> {
        let mut tx = database.begin(Limits::PATIENT).await?;
        // Another `migrate` waits here for its turn.
        let unfinished =
            "select from shiponce.backfills where name = $1 and not is_done for update";
        let unfinished = sqlx::query(unfinished).bind(self.name);
        if unfinished.fetch_optional(&mut tx).await?.is_none() {
            return tx.commit().await.map(|()| true);
        }
        tx.execute(schema::GIVE_WAY).await?;
        let is_done = match self.work {
            Work::Orders {
                sql,
                updates_orders,
            } => orders::next_batch(&mut tx, self.name, sql, updates_orders).await?,
            Work::Ledger => ledger::next_batch(&mut tx).await?,
        };
        tx.commit().await?;
        Ok(is_done)
    }
}

pub async fn is_done(database: &Database) -> Result<bool> {
    let query = "select not exists (select from shiponce.backfills where not is_done)";
    Ok(sqlx::query_scalar(query).fetch_one(database).await?)
}
