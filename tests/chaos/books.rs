//! The money by gateway, currency and kind: in the gateways' books, in the view `ledger`, and in `report money`.

use std::collections::BTreeMap;

use shiponce_tests::shop::Shop;

use crate::trade::Trade;

type Totals = BTreeMap<String, i64>;

#[derive(Clone)]
pub struct Books {
    gateways: Totals,
    pub ledger: Totals,
    report: Totals,
}

fn totals(lines: impl IntoIterator<Item = (String, i64)>) -> Totals {
    let mut totals = Totals::new();
    for (line, minor) in lines.into_iter().filter(|(_, minor)| *minor != 0) {
        *totals.entry(line).or_default() += minor;
    }
    totals
}

impl Books {
    pub async fn gather(shop: &Shop, trade: &Trade) -> Self {
        let ledger = shop.sql("select gateway, currency, kind, abs(sum(amount_minor)) from shiponce.ledger group by 1, 2, 3").await;
        let ledger = ledger.lines().map(|row| {
            let (line, minor) = row.rsplit_once('|').unwrap();
            (line.to_owned(), minor.parse().unwrap())
        });
        let mut report = Vec::new();
        let months = shop
            .sql("select distinct to_char(at at time zone 'UTC', 'YYYY-MM') from shiponce.ledger")
            .await;
        for month in months.lines() {
            let money = shop.json(&format!("report money --month {month}")).await;
            for total in money["totals"].as_array().unwrap() {
                let text = |name: &str| total[name].as_str().unwrap();
                for (kind, name) in [
                    ("capture", "captured_minor"),
                    ("refund", "refunded_minor"),
                    ("chargeback", "charged_back_minor"),
                ] {
                    report.push((
                        format!("{}|{}|{kind}", text("gateway"), text("currency")),
                        total[name].as_i64().unwrap(),
                    ));
                }
            }
        }
        Self {
            gateways: totals(trade.orders.iter().flat_map(|order| order.books.clone())),
            ledger: totals(ledger),
            report: totals(report),
        }
    }

    pub fn violations(&self) -> impl Iterator<Item = String> {
        let ours = [("the ledger", &self.ledger), ("the report", &self.report)];
        let wrong = ours
            .into_iter()
            .filter(|(_, totals)| **totals != self.gateways);
        wrong.map(|(name, totals)| {
            format!(
                "{name} has {totals:?}, and the gateways {:?}",
                self.gateways
            )
        })
    }
}
