//! Counts of the requests that failed verification, for the console.
//!
//! They are kept in memory and go out with the process's heartbeat, so a forged request causes no write.

use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use parking_lot::Mutex;
use shiponce_endpoints::processes::Refusals;
use shiponce_gateways::{Endpoint, Rejection};

const KEPT_FOR: TimeDelta = TimeDelta::days(1);
/// Beyond these, the endpoint whose last refusal is the oldest makes room.
const MAX_ENDPOINTS: usize = 200;

#[derive(Clone, Default)]
pub struct RefusalCounts(Arc<Mutex<Refusals>>);

impl RefusalCounts {
    pub(crate) fn note(&self, endpoint: &Endpoint, cause: Rejection) {
        let now = Utc::now();
        let mut counts = self.0.lock();
        let refused = counts.entry(endpoint.to_string()).or_default();
        refused.count += 1;
        refused.last_at = now;
        refused.last_cause = cause.into_str();
        if cause != Rejection::Missing {
            refused.signed_count += 1;
            refused.last_signed_at = Some(now);
        }
        if counts.len() > MAX_ENDPOINTS
            && let Some((oldest, _)) = counts.iter().min_by_key(|(_, refused)| refused.last_at)
        {
            let oldest = oldest.clone();
            counts.remove(&oldest);
        }
    }

    pub fn recent(&self) -> Refusals {
        let since = Utc::now() - KEPT_FOR;
        let mut counts = self.0.lock();
        counts.retain(|_, refused| refused.last_at > since);
        counts.clone()
    }
}
