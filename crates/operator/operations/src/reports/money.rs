//! A month's money by gateway and currency, from the view `shiponce.ledger`.

use std::{collections::BTreeMap, io};

use serde::Serialize;
use shiponce_postgres::{Database, Limits};
use utoipa::ToSchema;

use super::{Period, spreadsheet::inert};
use crate::{OperationError, Result, backfill};

pub const HEADINGS: [&str; 14] = [
    "tenant",
    "gateway",
    "currency",
    "captures",
    "captured_minor",
    "refunded_minor",
    "charged_back_minor",
    "net_minor",
    "shipped_minor",
    "gone_back_minor",
    "problems_minor",
    "under_way_minor",
    "old_handler_minor",
    "dismissed_minor",
];

#[derive(Debug, Serialize, ToSchema)]
pub struct MoneyReport {
    pub period: Period,
    pub totals: Vec<MoneyTotal>,
}

/// The six amounts from `shipped_minor` on say how the month's captures stand now, and add up to `captured_minor`.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct MoneyTotal {
    pub tenant: String,
    pub gateway: String,
    pub currency: String,
    pub captures: i64,
    pub captured_minor: i64,
    /// The refunds of this month, whenever their payments were made.
    pub refunded_minor: i64,
    pub charged_back_minor: i64,
    pub net_minor: i64,
    pub shipped_minor: i64,
    /// Wholly refunded or charged back.
    pub gone_back_minor: i64,
    pub problems_minor: i64,
    /// Not shipped yet, and not late.
    pub under_way_minor: i64,
    pub old_handler_minor: i64,
    /// Closed by a person with no shipment, or someone else's at a shared account.
    pub dismissed_minor: i64,
}

/// Totals a calendar month in UTC, by default this one.
pub async fn report(
    database: &Database,
    tenant: Option<String>,
    month: Option<&str>,
) -> Result<MoneyReport> {
    let period = Period::month(month, tenant)?;
    if !backfill::is_done(database).await? {
        return Err(OperationError::Conflict(
            "earlier payments are not all in the ledger yet; run `shiponce migrate` to its end"
                .to_owned(),
        ));
    }
    // One statement, so that the captures and the returns are of one moment.
    let sums = sqlx::query!(
        r#"select tenant as "tenant!", gateway as "gateway!", currency as "currency!", fate as "kind!",
                  capture_count as "captures!", captured_minor as "minor!"
           from shiponce.sum_captures($1, $2, $3)
           union all
           select tenant, gateway, currency, kind, 0, sum(amount_minor)::bigint from shiponce.returns
           where at >= $2 and at < $3 and ($1 is null or tenant = $1) and amount_minor > 0 group by 1, 2, 3, 4"#,
        period.tenant,
        period.since,
        period.until
    );
    let mut tx = database.begin(Limits::PATIENT).await?;
    let sums = sums.fetch_all(&mut tx).await?;
    tx.commit().await?;

    let mut totals = BTreeMap::new();
    for sum in sums {
        let key = (
            sum.tenant.clone(),
            sum.gateway.clone(),
            sum.currency.clone(),
        );
        let total = totals.entry(key).or_insert_with(|| MoneyTotal {
            tenant: sum.tenant,
            gateway: sum.gateway,
            currency: sum.currency,
            ..MoneyTotal::default()
        });
        total.add(&sum.kind, sum.captures, sum.minor);
    }
    Ok(MoneyReport {
        period,
        totals: totals.into_values().collect(),
    })
}

impl MoneyTotal {
    /// `kind` is a return's, or the fate of some captures.
    fn add(&mut self, kind: &str, captures: i64, minor: i64) {
        *match kind {
            "refund" => &mut self.refunded_minor,
            "chargeback" => &mut self.charged_back_minor,
            "shipped" => &mut self.shipped_minor,
            "gone_back" => &mut self.gone_back_minor,
            "under_way" => &mut self.under_way_minor,
            "old_handler" => &mut self.old_handler_minor,
            "dismissed" => &mut self.dismissed_minor,
            _ => &mut self.problems_minor,
        } += minor;
        if captures > 0 {
            self.captures += captures;
            self.captured_minor += minor;
        }
        self.net_minor = self.captured_minor - self.refunded_minor - self.charged_back_minor;
    }
}

impl MoneyReport {
    /// `escape` makes text from outside safe for wherever the caller will write it.
    pub fn write_csv(&self, escape: fn(&str) -> String, output: impl io::Write) -> io::Result<()> {
        let mut csv = csv::WriterBuilder::new()
            .has_headers(false)
            .from_writer(output);
        csv.write_record(HEADINGS)?;
        for total in &self.totals {
            csv.serialize(MoneyTotal {
                tenant: inert(&total.tenant, escape),
                gateway: inert(&total.gateway, escape),
                ..total.clone()
            })?;
        }
        csv.flush()
    }
}
