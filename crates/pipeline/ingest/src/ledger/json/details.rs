//! `payments.details`: what only some payments have, and no query looks at.
//!
//! This JSON is stored as it is, so a field's name can never change. What is at its default is left
//! out, and a plain payment has next to nothing here.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use shiponce_domain::{
    Appeal, Closing, Currency, Details, DisputeId, GatewayRef, Invoice, Minor, Money, Payment,
    Price, RefundTotal, Settlement, Time, Vouch,
};

use super::rows;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct DetailsRow {
    #[serde(skip_serializing_if = "is_default")]
    held: Option<MoneyRow>,
    #[serde(skip_serializing_if = "is_default")]
    awaits_price: bool,
    #[serde(skip_serializing_if = "is_default")]
    prices: Vec<PriceRow>,
    #[serde(skip_serializing_if = "is_default")]
    purchases: BTreeSet<GatewayRef>,
    #[serde(skip_serializing_if = "is_default")]
    closing: Option<ClosingRow>,
    #[serde(skip_serializing_if = "is_default")]
    captured_attempts: BTreeSet<GatewayRef>,
    #[serde(skip_serializing_if = "is_default")]
    failed_attempts: BTreeSet<GatewayRef>,
    #[serde(skip_serializing_if = "is_default")]
    vouch: Option<VouchRow>,
    #[serde(skip_serializing_if = "is_default")]
    folded_minor: Minor,
    #[serde(skip_serializing_if = "is_default")]
    has_folded: bool,
    #[serde(skip_serializing_if = "is_default")]
    refund_total: Option<RefundTotalRow>,
    #[serde(skip_serializing_if = "is_default")]
    heard_at: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    has_moved: bool,
    #[serde(skip_serializing_if = "is_default")]
    invoice: Option<InvoiceRow>,
    #[serde(skip_serializing_if = "is_default")]
    appeals: Vec<AppealRow>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct MoneyRow {
    currency: Currency,
    minor: Minor,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct PriceRow {
    charge: MoneyRow,
    price: MoneyRow,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct ClosingRow {
    price: MoneyRow,
    is_in_parts: bool,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct VouchRow {
    amount: MoneyRow,
    is_confirmed: bool,
}

/// Its id and `is_stand_in` are columns.
#[derive(PartialEq, Serialize, Deserialize)]
struct InvoiceRow {
    is_described: bool,
    subscription: Option<GatewayRef>,
    is_first: bool,
    number: Option<u32>,
    issued_at: Option<Time>,
    settlement: Option<SettlementRow>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct SettlementRow {
    total: MoneyRow,
    charged_minor: Minor,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct RefundTotalRow {
    amount: MoneyRow,
    at: Option<Time>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct AppealRow {
    dispute_id: DisputeId,
    opened_at: Option<Time>,
    lost_at: Option<Time>,
    won_at: Option<Time>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl DetailsRow {
    pub fn of(payment: &Payment) -> Self {
        let details = &payment.details;
        Self {
            held: details.held.as_ref().map(Into::into),
            awaits_price: details.awaits_price,
            prices: rows(&details.prices),
            purchases: details.purchases.clone(),
            closing: details.closing.as_ref().map(|closing| ClosingRow {
                price: (&closing.price).into(),
                is_in_parts: closing.is_in_parts,
            }),
            captured_attempts: details.captured_attempts.clone(),
            failed_attempts: details.failed_attempts.clone(),
            vouch: details.vouch.as_ref().map(|vouch| VouchRow {
                amount: (&vouch.amount).into(),
                is_confirmed: vouch.is_confirmed,
            }),
            folded_minor: details.folded_minor,
            has_folded: details.has_folded,
            refund_total: details.refund_total.as_ref().map(|total| RefundTotalRow {
                amount: (&total.amount).into(),
                at: total.at,
            }),
            heard_at: details.heard_at,
            has_moved: payment.matching.has_moved,
            invoice: payment.invoice.as_ref().map(|invoice| InvoiceRow {
                is_described: invoice.is_described,
                subscription: invoice.subscription.clone(),
                is_first: invoice.is_first,
                number: invoice.number,
                issued_at: invoice.issued_at,
                settlement: invoice.settlement.as_ref().map(|settlement| SettlementRow {
                    total: (&settlement.total).into(),
                    charged_minor: settlement.charged_minor,
                }),
            }),
            appeals: rows(&payment.disputes.appeals),
        }
    }

    /// Completes a payment that has been read from its columns.
    pub fn add_to(self, payment: &mut Payment) {
        payment.details = Details {
            held: self.held.map(Into::into),
            awaits_price: self.awaits_price,
            prices: self.prices.into_iter().map(Into::into).collect(),
            purchases: self.purchases,
            closing: self.closing.map(|row| Closing {
                price: row.price.into(),
                is_in_parts: row.is_in_parts,
            }),
            captured_attempts: self.captured_attempts,
            failed_attempts: self.failed_attempts,
            vouch: self.vouch.map(|row| Vouch {
                amount: row.amount.into(),
                is_confirmed: row.is_confirmed,
            }),
            folded_minor: self.folded_minor,
            has_folded: self.has_folded,
            refund_total: self.refund_total.map(|row| RefundTotal {
                amount: row.amount.into(),
                at: row.at,
            }),
            heard_at: self.heard_at,
        };
        payment.matching.has_moved = self.has_moved;
        payment.disputes.appeals = self.appeals.into_iter().map(Into::into).collect();
        if let Some((named, row)) = payment.invoice.take().zip(self.invoice) {
            payment.invoice = Some(Invoice {
                is_described: row.is_described,
                subscription: row.subscription,
                is_first: row.is_first,
                number: row.number,
                issued_at: row.issued_at,
                settlement: row.settlement.map(|row| Settlement {
                    total: row.total.into(),
                    charged_minor: row.charged_minor,
                }),
                ..named
            });
        }
    }
}

impl From<MoneyRow> for Money {
    fn from(row: MoneyRow) -> Self {
        Self {
            currency: row.currency,
            minor: row.minor,
        }
    }
}

impl From<&Money> for MoneyRow {
    fn from(money: &Money) -> Self {
        Self {
            currency: money.currency.clone(),
            minor: money.minor,
        }
    }
}

impl From<PriceRow> for Price {
    fn from(row: PriceRow) -> Self {
        Self {
            charge: row.charge.into(),
            price: row.price.into(),
        }
    }
}

impl From<&Price> for PriceRow {
    fn from(price: &Price) -> Self {
        Self {
            charge: (&price.charge).into(),
            price: (&price.price).into(),
        }
    }
}

impl From<AppealRow> for Appeal {
    fn from(row: AppealRow) -> Self {
        Self {
            dispute_id: row.dispute_id,
            opened_at: row.opened_at,
            lost_at: row.lost_at,
            won_at: row.won_at,
        }
    }
}

impl From<&Appeal> for AppealRow {
    fn from(appeal: &Appeal) -> Self {
        Self {
            dispute_id: appeal.dispute_id.clone(),
            opened_at: appeal.opened_at,
            lost_at: appeal.lost_at,
            won_at: appeal.won_at,
        }
    }
}
