//! The SQL that prepares and judges a drill: the user's own, or that for shiponce itself.
//!
//! It is text from a file, so it is not checked at build time. Values reach it only as parameters.

use serde::Deserialize;
use shiponce_domain::{GatewayName, GatewayRef, Money, Outcome, PaymentId, Reference, Tenant};
use shiponce_postgres::{Database, Result, columns::spelled};
use sqlx::AssertSqlSafe;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Checks {
    /// Runs before each scenario.
    pub reset: Option<String>,
    /// Runs for each order, with `$1` to `$7`: its reference, minor amount, currency, tenant,
    /// gateway, payment ids and the gateway's order ids. It need not use them all.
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
pub struct NewOrder {
    pub reference: Reference,
    pub amount: Money,
    pub tenant: Tenant,
    pub gateway: GatewayName,
    pub payment_ids: Vec<PaymentId>,
    /// The gateway's own ids for the purchase, such as a Razorpay order or a Stripe session.
    pub gateway_order_ids: Vec<GatewayRef>,
}

/// The references of one scenario's orders.
#[derive(Debug, Default)]
pub struct Expected {
    pub all: Vec<Reference>,
    pub must_ship: Vec<Reference>,
    pub must_not_ship: Vec<Reference>,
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
        let outcomes: Vec<&str> = Outcome::UNFINISHED
            .iter()
            .map(|outcome| outcome.into_str())
            .collect();
        let unfinished = format!("select from shiponce.payments p
                          join shiponce.webhook_receipts r using (tenant, gateway, payment_id)
                          where p.reference = o.reference and p.tenant = o.tenant and r.outcome in ('{}')", outcomes.join("', '"));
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

    pub async fn create(&self, database: &Database, order: &NewOrder) -> Result<()> {
        if let Some(sql) = &self.create_order {
            sqlx::query(AssertSqlSafe(sql.clone()))
                .bind(order.reference.as_str())
                .bind(order.amount.minor.get())
                .bind(order.amount.currency.as_str())
                .bind(order.tenant.as_str())
                .bind(order.gateway.as_str())
                .bind(spelled(&order.payment_ids))
                .bind(spelled(&order.gateway_order_ids))
                .execute(database)
                .await?;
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
            .bind(spelled(&expected.all))
            .bind(spelled(&expected.must_ship))
            .bind(spelled(&expected.must_not_ship));
        Ok(query.fetch_all(database).await?)
    }
}
