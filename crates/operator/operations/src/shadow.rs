//! What a time in shadow has shown, and whether the next step looks safe.
//!
//! The next step is `dedupe` while some endpoint with an old handler is still in shadow, and otherwise
//! `enforce`. A conflict or a failed signature speaks against either, because both stop passing that
//! request on. A payment with no order, an error or an open review speaks only against `enforce`.

use serde::{Deserialize, Serialize};
use shiponce_domain::{EventId, GatewayEventType, GatewayName, Mode, PaymentId, Reference, Tenant};
use shiponce_postgres::Database;
use utoipa::ToSchema;

use crate::{
    Packed, Result, convert, modes,
    paging::MAX_PAGE,
    queries::{reports as rows, reports::Listed, unaccepted},
    reports::{CountedEvent, Period, Traffic, events},
    signature_failures::SignatureFailures,
    status,
    unaccepted::UnacceptedOrder,
};

#[derive(Debug, Serialize, ToSchema)]
pub struct ShadowReport {
    pub period: Period,
    pub endpoints: Vec<Traffic>,
    /// The old handler answered 2xx to more than one copy. `dedupe` stops these.
    #[schema(value_type = Vec<CountedEvent>)]
    pub accepted_twice: Packed<CountedEvent>,
    /// Different events about one fact. Only `enforce` stops these.
    #[schema(value_type = Vec<RepeatedFact>)]
    pub repeated_facts: Packed<RepeatedFact>,
    #[schema(value_type = Vec<CountedEvent>)]
    pub conflicts: Packed<CountedEvent>,
    #[schema(value_type = Vec<CountedEvent>)]
    pub errors: Packed<CountedEvent>,
    /// Null where no receiver's counters were read.
    pub signature_failures: Option<Vec<SignatureFailures>>,
    /// `enforce` would leave these waiting.
    #[schema(value_type = Vec<OrderlessPayment>)]
    pub payments_without_order: Packed<OrderlessPayment>,
    pub open_reviews: i64,
    /// Paid orders that the old handler is not known to have accepted, whenever they were paid.
    #[schema(value_type = Vec<UnacceptedOrder>)]
    pub unaccepted_orders: Packed<UnacceptedOrder>,
    pub verdict: Verdict,
}

#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
pub struct RepeatedFact {
    #[schema(value_type = String)]
    pub tenant: Tenant,
    #[schema(value_type = String)]
    pub gateway: GatewayName,
    #[schema(value_type = String)]
    pub payment_id: PaymentId,
    #[schema(value_type = Option<String>)]
    pub reference: Option<Reference>,
    pub fact: String,
    #[schema(value_type = Vec<String>)]
    pub event_ids: Vec<EventId>,
    #[schema(value_type = Vec<String>)]
    pub event_types: Vec<GatewayEventType>,
}

impl From<rows::RepeatedFact> for RepeatedFact {
    fn from(row: rows::RepeatedFact) -> Self {
        Self {
            tenant: row.tenant,
            gateway: row.gateway,
            payment_id: row.payment_id,
            reference: row.reference,
            fact: row.fact,
            event_ids: row.event_ids,
            event_types: row.event_types,
        }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
pub struct OrderlessPayment {
    #[schema(value_type = String)]
    pub tenant: Tenant,
    #[schema(value_type = String)]
    pub gateway: GatewayName,
    #[schema(value_type = String)]
    pub payment_id: PaymentId,
    pub captured_minor: Option<i64>,
    pub currency: Option<String>,
}

impl From<rows::OrderlessPayment> for OrderlessPayment {
    fn from(row: rows::OrderlessPayment) -> Self {
        Self {
            tenant: row.tenant,
            gateway: row.gateway,
            payment_id: row.payment_id,
            captured_minor: row.captured_minor,
            currency: row.currency,
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Verdict {
    #[schema(value_type = String)]
    pub next_step: Mode,
    pub looks_safe: bool,
    pub reasons: Vec<String>,
}

/// The counts that a verdict rests on.
#[derive(Clone, Copy, Default)]
struct Evidence {
    deliveries: i64,
    /// Absent where no counters were read.
    signature_failures: Option<u64>,
    conflicts: usize,
    payments_without_order: usize,
    errors: usize,
    open_reviews: i64,
}

pub async fn report(
    database: &Database,
    period: Period,
    signature_failures: Option<Vec<SignatureFailures>>,
) -> Result<ShadowReport> {
    let tenant = period.tenant.as_deref();
    let next_step = next_step(database, tenant).await?;
    let filter = period.filter();
    let endpoints = rows::traffic(database, &filter).await?;
    let accepted_twice = events(database, &filter, Listed::AcceptedTwice).await?;
    let mut repeated_facts = Packed::default();
    rows::repeated_facts(database, &filter, |fact| repeated_facts.push(fact)).await?;
    let conflicts = events(database, &filter, Listed::InConflict).await?;
    let errors = events(database, &filter, Listed::InError).await?;
    let mut payments_without_order = Packed::default();
    rows::orderless_payments(database, &filter, |payment| {
        payments_without_order.push(payment)
    })
    .await?;
    let open_reviews = status::counts(database, tenant).await?.open_reviews;
    let unaccepted_orders = unaccepted_orders(database, tenant).await?;

    let evidence = Evidence {
        deliveries: endpoints.iter().map(|traffic| traffic.deliveries).sum(),
        signature_failures: signature_failures
            .as_ref()
            .map(|counters| counters.iter().map(|counter| counter.count).sum()),
        conflicts: conflicts.count(),
        payments_without_order: payments_without_order.count(),
        errors: errors.count(),
        open_reviews,
    };
    Ok(ShadowReport {
        period,
        endpoints: convert(endpoints),
        accepted_twice,
        repeated_facts,
        conflicts,
        errors,
        signature_failures,
        payments_without_order,
        open_reviews,
        unaccepted_orders,
        verdict: evidence.verdict(next_step),
    })
}

async fn unaccepted_orders(
    database: &Database,
    tenant: Option<&str>,
) -> Result<Packed<UnacceptedOrder>> {
    let mut orders = Packed::default();
    let mut past = None;
    for _ in 0..rows::MAX_ROWS / MAX_PAGE {
        let page = unaccepted::list(database, tenant, past, MAX_PAGE).await?;
        let Some(last) = page.last() else { break };
        past = Some(last.id);
        for order in page {
            orders.push(order);
        }
    }
    Ok(orders)
}

async fn next_step(database: &Database, tenant: Option<&str>) -> Result<Mode> {
    let can_dedupe = modes::list(database, &[])
        .await?
        .iter()
        .filter(|endpoint| tenant.is_none_or(|tenant| tenant == endpoint.tenant.as_str()))
        .any(|endpoint| endpoint.has_old_handler && endpoint.has(Mode::Shadow));
    Ok(if can_dedupe {
        Mode::Dedupe
    } else {
        Mode::Enforce
    })
}

impl Evidence {
    fn verdict(&self, next_step: Mode) -> Verdict {
        let mut reasons = self.against_both();
        let mut for_later = Vec::new();
        if next_step == Mode::Enforce {
            reasons.extend(self.against_enforce());
        } else {
            for_later = self.against_enforce();
        }
        let looks_safe = reasons.is_empty();
        if looks_safe {
            reasons.push(format!(
                "all {} deliveries were verified, and none was in conflict",
                self.deliveries
            ));
        }
        for reason in for_later {
            reasons.push(format!("to mend before enforce: {reason}"));
        }
        Verdict {
            next_step,
            looks_safe,
            reasons,
        }
    }

    fn against_both(&self) -> Vec<String> {
        let mut reasons = Vec::new();
        if self.deliveries == 0 {
            reasons.push("there were no deliveries to judge by".to_owned());
        }
        match self.signature_failures {
            None => reasons.push("signature failures are unknown: no counters were read".to_owned()),
            Some(0) => {}
            Some(count) => reasons.push(format!("requests that failed verification, which the old handler would no longer get: {count}")),
        }
        if self.conflicts > 0 {
            reasons.push(format!(
                "events that came again with other content, which would be held back: {}",
                self.conflicts
            ));
        }
        reasons
    }

    fn against_enforce(&self) -> Vec<String> {
        let mut reasons = Vec::new();
        if self.payments_without_order > 0 {
            reasons.push(format!(
                "payments with no registered order, which enforce would leave waiting: {}",
                self.payments_without_order
            ));
        }
        if self.errors > 0 {
            reasons.push(format!(
                "events in error, which enforce would not ship: {}",
                self.errors
            ));
        }
        if self.open_reviews > 0 {
            reasons.push(format!(
                "payments under review, which enforce would not ship: {}",
                self.open_reviews
            ));
        }
        reasons
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clean() -> Evidence {
        Evidence {
            deliveries: 10,
            signature_failures: Some(0),
            ..Evidence::default()
        }
    }

    #[test]
    fn clean_traffic_allows_either_step() {
        assert!(clean().verdict(Mode::Dedupe).looks_safe);
        assert!(clean().verdict(Mode::Enforce).looks_safe);
    }

    #[test]
    fn missing_evidence_or_a_request_that_would_be_lost_stops_either_step() {
        for evidence in [
            Evidence {
                deliveries: 0,
                ..clean()
            },
            Evidence {
                signature_failures: None,
                ..clean()
            },
            Evidence {
                signature_failures: Some(1),
                ..clean()
            },
            Evidence {
                conflicts: 1,
                ..clean()
            },
        ] {
            for step in [Mode::Dedupe, Mode::Enforce] {
                let verdict = evidence.verdict(step);
                assert!(!verdict.looks_safe);
                assert_eq!(verdict.reasons.len(), 1);
            }
        }
    }

    #[test]
    fn a_payment_that_would_not_ship_stops_only_enforce() {
        for evidence in [
            Evidence {
                payments_without_order: 1,
                ..clean()
            },
            Evidence {
                errors: 1,
                ..clean()
            },
            Evidence {
                open_reviews: 1,
                ..clean()
            },
        ] {
            assert!(!evidence.verdict(Mode::Enforce).looks_safe);
            let verdict = evidence.verdict(Mode::Dedupe);
            assert!(verdict.looks_safe);
            assert!(verdict.reasons[1].starts_with("to mend before enforce: "));
        }
    }
}
