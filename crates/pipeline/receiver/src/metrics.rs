//! What the receiver counts.
//!
//! An endpoint has some thirty series. So only the first few hundred to be heard from get their own
//! `tenant` and `endpoint`, and the others are counted together under `*`.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use metrics::{Counter, Gauge, Histogram, Label, counter, gauge, histogram};
use parking_lot::Mutex;
use shiponce_domain::Outcome;
use shiponce_endpoints::Catalog;
use shiponce_gateways::{Endpoint, Rejection};
use strum::VariantArray;

use crate::answer::Answer;

const MAX_NAMED_ENDPOINTS: usize = 200;
const OTHERS: &str = "*";

/// Gives out the endpoints' meters.
pub(crate) struct Metrics {
    named: Mutex<HashMap<String, Arc<Meter>>>,
    others: OnceLock<Arc<Meter>>,
}

/// The series of one endpoint, or of all the others.
pub(crate) struct Meter {
    labels: Vec<Label>,
    answer_time: Histogram,
    failures_in_a_row: Gauge,
}

impl Metrics {
    pub fn new() -> Self {
        for is_signed in [false, true] {
            unknown_paths(is_signed).increment(0);
        }
        Self {
            named: Mutex::default(),
            others: OnceLock::new(),
        }
    }

    /// Either way some series are there from the start, which shows that a receiver is alive.
    pub fn note_endpoints(&self, catalog: &Catalog) {
        if (1..=MAX_NAMED_ENDPOINTS).contains(&catalog.usable().count()) {
            for endpoint in catalog.usable() {
                self.meter(endpoint);
            }
        } else {
            self.others();
        }
    }

    pub fn meter(&self, endpoint: &Endpoint) -> Arc<Meter> {
        let name = endpoint.to_string();
        let mut named = self.named.lock();
        if named.len() >= MAX_NAMED_ENDPOINTS && !named.contains_key(&name) {
            return self.others();
        }
        let new = || Meter::new(endpoint.tenant.as_str(), endpoint.name.as_str());
        named.entry(name).or_insert_with(new).clone()
    }

    fn others(&self) -> Arc<Meter> {
        self.others
            .get_or_init(|| Meter::new(OTHERS, OTHERS))
            .clone()
    }
}

impl Meter {
    /// Starts the counters at zero, because Prometheus sees no increase in a series that is born at one.
    fn new(tenant: &str, endpoint: &str) -> Arc<Self> {
        let labels = vec![
            Label::new("tenant", Arc::<str>::from(tenant)),
            Label::new("endpoint", Arc::<str>::from(endpoint)),
        ];
        let meter = Self {
            answer_time: histogram!("shiponce_webhook_answer_seconds", labels.clone()),
            failures_in_a_row: gauge!("shiponce_signature_failures_in_a_row", labels.clone()),
            labels,
        };
        for outcome in Outcome::VARIANTS {
            if *outcome != Outcome::Unmatched {
                meter.webhooks(outcome.into_str()).increment(0);
            }
        }
        for refusal in [Answer::Overloaded, Answer::NotCommitted] {
            meter.webhooks(refusal.refusal()).increment(0);
        }
        for cause in Rejection::VARIANTS {
            meter.signature_failures(*cause).increment(0);
        }
        meter.failures_in_a_row.set(0);
        Arc::new(meter)
    }

    pub fn webhooks(&self, outcome: &'static str) -> Counter {
        self.counter("shiponce_webhooks_total", "outcome", outcome)
    }

    pub fn forwards(&self, result: &'static str) -> Counter {
        self.counter("shiponce_forwards_total", "result", result)
    }

    fn signature_failures(&self, cause: Rejection) -> Counter {
        self.counter(
            "shiponce_signature_failures_total",
            "cause",
            cause.into_str(),
        )
    }

    pub fn note_verified(&self) {
        self.failures_in_a_row.set(0);
    }

    pub fn note_rejected(&self, cause: Rejection) {
        self.signature_failures(cause).increment(1);
        // A request with no signature at all is most likely a stranger's scan.
        if cause != Rejection::Missing {
            self.failures_in_a_row.increment(1);
        }
    }

    pub fn note_answer(&self, time: Duration) {
        self.answer_time.record(time);
    }

    fn counter(&self, name: &'static str, label: &'static str, value: &'static str) -> Counter {
        let mut labels = self.labels.clone();
        labels.push(Label::from_static_parts(label, value));
        counter!(name, labels)
    }
}

pub(crate) fn unknown_paths(is_signed: bool) -> Counter {
    counter!("shiponce_unknown_paths_total", "signed" => is_signed.to_string())
}
