//! Whether the step after shadow looks safe.
//!
//! The next step is `dedupe` while some endpoint with an old handler is still in shadow, and otherwise
//! `enforce`. A conflict or a failed signature speaks against either, because both stop passing that
//! request on. A payment with no order, an error or an open review speaks only against `enforce`.

use serde::Serialize;
use shiponce_domain::Mode;
use utoipa::ToSchema;

#[derive(Debug, Serialize, ToSchema)]
pub struct Verdict {
    #[schema(value_type = String)]
    pub next_step: Mode,
    pub looks_safe: bool,
    pub reasons: Vec<String>,
}

/// The counts that a verdict rests on.
#[derive(Clone, Copy, Default)]
pub(super) struct Evidence {
    pub deliveries: i64,
    /// Absent where no counters were read.
    pub signature_failures: Option<u64>,
    pub conflicts: usize,
    pub payments_without_order: usize,
    pub errors: usize,
    pub open_reviews: i64,
}

impl Evidence {
    pub fn verdict(&self, next_step: Mode) -> Verdict {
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
