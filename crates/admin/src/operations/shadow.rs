//! What a time in shadow has shown, and whether the next step looks safe.

use serde::Serialize;
use shiponce_domain::Mode;
use shiponce_store::{
    Database,
    operator::{
        health,
        reports::{self, CountedEvent, Listed, OrderlessPayment, Period, RepeatedFact, Traffic},
    },
};
use utoipa::ToSchema;

use super::modes;
use crate::error::Result;

#[derive(Debug, Serialize, ToSchema)]
pub struct SignatureFailures {
    pub tenant: String,
    pub endpoint: String,
    pub cause: String,
    pub count: u64,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ShadowReport {
    pub period: Period,
    pub endpoints: Vec<Traffic>,
    /// The old handler answered 2xx to more than one copy. `dedupe` stops these.
    pub accepted_twice: Vec<CountedEvent>,
    /// Different events about one fact. Only `enforce` stops these.
    pub repeated_facts: Vec<RepeatedFact>,
    pub conflicts: Vec<CountedEvent>,
    pub errors: Vec<CountedEvent>,
    /// Null where no receiver's counters were read.
    pub signature_failures: Option<Vec<SignatureFailures>>,
    /// `enforce` would leave these waiting.
    pub payments_without_order: Vec<OrderlessPayment>,
    pub open_reviews: i64,
    pub verdict: Verdict,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Verdict {
    #[schema(value_type = String)]
    pub next_step: Mode,
    pub looks_safe: bool,
    pub reasons: Vec<String>,
}

pub async fn report(
    database: &Database,
    period: Period,
    signature_failures: Option<Vec<SignatureFailures>>,
) -> Result<ShadowReport> {
    let is_covered = |e: &&modes::EndpointModes| {
        period
            .tenant
            .as_ref()
            .is_none_or(|tenant| *tenant == e.tenant)
    };
    let endpoints = modes::list(database, &[]).await?;
    let can_dedupe = endpoints
        .iter()
        .filter(is_covered)
        .any(|e| e.has_old_handler && e.has(Mode::Shadow));
    let next_step = if can_dedupe {
        Mode::Dedupe
    } else {
        Mode::Enforce
    };
    let mut report = ShadowReport {
        endpoints: reports::traffic(database, &period).await?,
        accepted_twice: reports::events(database, &period, Listed::AcceptedTwice).await?,
        repeated_facts: reports::repeated_facts(database, &period).await?,
        conflicts: reports::events(database, &period, Listed::InConflict).await?,
        errors: reports::events(database, &period, Listed::InError).await?,
        signature_failures,
        payments_without_order: reports::orderless_payments(database, &period).await?,
        open_reviews: health::status(database, period.tenant.as_deref())
            .await?
            .open_reviews,
        verdict: Verdict {
            next_step,
            looks_safe: false,
            reasons: Vec::new(),
        },
        period,
    };
    report.verdict = report.judge(next_step);
    Ok(report)
}

impl ShadowReport {
    fn judge(&self, next_step: Mode) -> Verdict {
        let counted = |count: usize, what: &str| (count > 0).then(|| format!("{what}: {count}"));
        let failures = self
            .signature_failures
            .iter()
            .flatten()
            .map(|failures| failures.count as usize)
            .sum();
        let against_both = [
            self.endpoints
                .is_empty()
                .then(|| "there were no deliveries to judge by".to_owned()),
            self.signature_failures
                .is_none()
                .then(|| "signature failures are unknown: no counters were read".to_owned()),
            counted(
                failures,
                "requests that failed verification, which the old handler would no longer get",
            ),
            counted(
                self.conflicts.len(),
                "events that came again with other content, which would be held back",
            ),
        ];
        let against_enforce = [
            counted(
                self.payments_without_order.len(),
                "payments with no registered order, which enforce would leave waiting",
            ),
            counted(
                self.errors.len(),
                "events in error, which enforce would not ship",
            ),
            counted(
                self.open_reviews as usize,
                "payments under review, which enforce would not ship",
            ),
        ];
        let mut reasons: Vec<String> = against_both.into_iter().flatten().collect();
        let looks_safe = reasons.is_empty()
            && (next_step == Mode::Dedupe || against_enforce.iter().all(Option::is_none));
        if looks_safe {
            let deliveries: i64 = self
                .endpoints
                .iter()
                .map(|endpoint| endpoint.deliveries)
                .sum();
            reasons.push(format!(
                "all {deliveries} deliveries were verified, and none was in conflict"
            ));
        }
        let prefix = if next_step == Mode::Dedupe {
            "to mend before enforce: "
        } else {
            ""
        };
        reasons.extend(
            against_enforce
                .into_iter()
                .flatten()
                .map(|reason| format!("{prefix}{reason}")),
        );
        Verdict {
            next_step,
            looks_safe,
            reasons,
        }
    }
}
