//! An order's subscriptions, as `shiponce.subscriptions_of` gives them.

use serde::{Deserialize, Serialize};
use shiponce_domain::{DisputeResult, GatewayName, RefundStatus, SubscriptionState, Time};
use utoipa::ToSchema;

use crate::text::{amount, day};

#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
pub struct Subscription {
    #[schema(value_type = String)]
    pub gateway: GatewayName,
    pub subscription_id: String,
    /// Null while only its invoices have told of it. So are the five fields after it.
    #[schema(value_type = Option<String>)]
    pub state: Option<SubscriptionState>,
    pub has_access: Option<bool>,
    pub plan: Option<String>,
    pub quantity: Option<i64>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub paid_through: Option<Time>,
    pub cancel_at_period_end: Option<bool>,
    /// Its state is unknown, or in doubt.
    pub is_unclear: bool,
    /// Its latest 1,000 paid invoices, newest first. Null in a list of orders.
    pub periods: Option<Vec<Period>>,
}

#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = SubscriptionPeriod)]
pub struct Period {
    pub invoice_id: String,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub period_start: Option<Time>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub period_end: Option<Time>,
    /// It begins no period.
    pub is_proration: bool,
    pub captured_minor: i64,
    pub currency: String,
    pub refunds: Vec<PeriodRefund>,
    pub disputes: Vec<PeriodDispute>,
}

#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
pub struct PeriodRefund {
    pub refund_id: String,
    #[schema(value_type = String)]
    pub status: RefundStatus,
    pub amount_minor: i64,
    pub currency: String,
}

#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
pub struct PeriodDispute {
    pub dispute_id: String,
    pub stage: String,
    /// Null while it is open.
    #[schema(value_type = Option<String>)]
    pub result: Option<DisputeResult>,
}

impl Subscription {
    /// Such as `active, has access, plan pro × 1, paid through 2026-03-01`.
    pub fn in_words(&self) -> String {
        let Some(state) = self.state else {
            return "its state is not known yet".to_owned();
        };
        let mut words = vec![state.to_string()];
        words.extend(self.is_unclear.then(|| "in doubt".to_owned()));
        let has_access = self.has_access == Some(true);
        words.push(
            if has_access {
                "has access"
            } else {
                "no access"
            }
            .to_owned(),
        );
        words.extend(self.plan.as_ref().map(|plan| match self.quantity {
            Some(quantity) if quantity != 1 => format!("plan {plan} × {quantity}"),
            Some(_) | None => format!("plan {plan}"),
        }));
        words.extend(
            self.paid_through
                .map(|end| format!("paid through {}", day(end))),
        );
        if self.cancel_at_period_end == Some(true) && state != SubscriptionState::Ended {
            words.push("ends with its period".to_owned());
        }
        words.join(", ")
    }
}

impl Period {
    pub const HEADINGS: [&str; 4] = ["Period", "Invoice", "Charged", "Refunds and disputes"];

    /// A cell for each of [`Self::HEADINGS`].
    pub fn in_words(&self) -> [String; 4] {
        let span = match self.period_start.zip(self.period_end) {
            _ if self.is_proration => "proration".to_owned(),
            Some((start, end)) => format!("{} to {}", day(start), day(end)),
            None => "not given".to_owned(),
        };
        let refunds = self.refunds.iter().map(|refund| {
            let money = amount(refund.amount_minor, &refund.currency);
            format!("{} {money} {}", refund.refund_id, refund.status)
        });
        let disputes = self.disputes.iter().map(|dispute| {
            let result = dispute.result.map_or("open", <&str>::from);
            format!("{} {} {result}", dispute.dispute_id, dispute.stage)
        });
        [
            span,
            self.invoice_id.clone(),
            amount(self.captured_minor, &self.currency),
            refunds.chain(disputes).collect::<Vec<_>>().join("; "),
        ]
    }
}
