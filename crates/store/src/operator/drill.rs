//! The SQL that prepares and judges a drill: the user's own, or that for shiponce itself.

use serde::Deserialize;
use shiponce_domain::Money;
use sqlx::AssertSqlSafe;

use crate::{Database, Result};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Checks {
    /// Runs before each scenario.
    pub reset: Option<String>,
    /// Runs for each order, with the fields of [`Order`] as `$1` to `$6`.
    pub create_order: Option<String>,
    #[serde(rename = "check")]
    pub checks: Vec<Check>,
}

/// Every row that `sql` returns is a failure. `$1` to `$3` are the fields of [`Expected`].
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub name: String,
    pub sql: String,
}

#[derive(Clone, Debug)]
pub struct Order {
    pub reference: String,
    pub amount: Money,
    pub tenant: String,
    pub gateway: String,
    pub payment_ids: Vec<String>,
}

/// The references of one scenario's orders.
#[derive(Debug, Default)]
pub struct Expected {
    pub all: Vec<String>,
    pub must_ship: Vec<String>,
    pub must_not_ship: Vec<String>,
}

impl Checks {
    pub fn for_shiponce() -> Self {
        let shipments =
            "select count(*) from shiponce.fulfilment_outbox m where m.event_type = 'order.paid'
                         and m.dedupe_key = any(o.announced)";
        let check = |name: &str, condition: String| Check {
            name: name.to_owned(),
            sql: format!("select reference, status from shiponce.orders o where {condition}"),
        };
        let unfinished = "select from shiponce.payments p
                          join shiponce.webhook_receipts r using (tenant, gateway, payment_id)
                          where p.reference = o.reference and p.tenant = o.tenant and r.outcome in ('waiting', 'error')";
        Self {
            reset: None,
            create_order: Some(
                "select array(select shiponce.link_order($1, $5, payment_id, $4) from unnest($6) payment_id)
                 from shiponce.register_order($1, $2, $3, null, $4)"
                    .to_owned(),
            ),
            checks: vec![
                check("no order ships twice", format!("reference = any($1) and ({shipments}) > 1")),
                check(
                    "every paid order ships",
                    format!("reference = any($2) and (status <> 'paid' or ({shipments}) = 0)"),
                ),
                check("no unpaid order ships", format!("reference = any($3) and ({shipments}) > 0")),
                check("no receipt is unfinished", format!("reference = any($1) and exists ({unfinished})")),
            ],
        }
    }

    pub async fn reset(&self, database: &Database) -> Result<()> {
        if let Some(sql) = &self.reset {
            sqlx::raw_sql(AssertSqlSafe(sql.clone()))
                .execute(database)
                .await?;
        }
        Ok(())
    }

    pub async fn create(&self, database: &Database, order: &Order) -> Result<()> {
        if let Some(sql) = &self.create_order {
            let query = sqlx::query(AssertSqlSafe(sql.clone()))
                .bind(&order.reference)
                .bind(order.amount.minor.get());
            let query = query
                .bind(order.amount.currency.as_str())
                .bind(&order.tenant)
                .bind(&order.gateway);
            query.bind(&order.payment_ids).execute(database).await?;
        }
        Ok(())
    }
}

impl Check {
    /// The first few failing rows, as JSON.
    pub async fn failures(&self, database: &Database, expected: &Expected) -> Result<Vec<String>> {
        let sql = format!(
            "select to_jsonb(failure)::text from ({}\n) failure limit 3",
            self.sql.trim().trim_end_matches(';')
        );
        let query = sqlx::query_scalar(AssertSqlSafe(sql))
            .bind(&expected.all)
            .bind(&expected.must_ship);
        Ok(query
            .bind(&expected.must_not_ship)
            .fetch_all(database)
            .await?)
    }
}
