//! What the receiver counts. Every series has the endpoint's `tenant` and `endpoint`.

use std::time::Duration;

use metrics::{Counter, counter, histogram};
use shiponce_domain::Outcome;
use shiponce_gateways::{Endpoint, Rejection};

use crate::answer::Answer;

/// Starts the counters at zero, because Prometheus sees no increase in a series that is born at one.
pub(crate) fn register(endpoint: &Endpoint) {
    for outcome in Outcome::ALL {
        if *outcome != Outcome::Unmatched {
            webhooks(endpoint, outcome.as_str()).increment(0);
        }
    }
    for refusal in [Answer::Overloaded, Answer::NotCommitted] {
        webhooks(endpoint, refusal.refusal()).increment(0);
    }
    for cause in Rejection::ALL {
        signature_failures(endpoint, *cause).increment(0);
    }
}

pub(crate) fn webhooks(endpoint: &Endpoint, outcome: &'static str) -> Counter {
    counter_of(endpoint, "shiponce_webhooks_total", "outcome", outcome)
}

pub(crate) fn signature_failures(endpoint: &Endpoint, cause: Rejection) -> Counter {
    let name = "shiponce_signature_failures_total";
    counter_of(endpoint, name, "cause", cause.as_str())
}

pub(crate) fn forwards(endpoint: &Endpoint, result: &'static str) -> Counter {
    counter_of(endpoint, "shiponce_forwards_total", "result", result)
}

pub(crate) fn record_answer_time(endpoint: &Endpoint, time: Duration) {
    let histogram = histogram!(
        "shiponce_webhook_answer_seconds",
        "tenant" => endpoint.tenant.to_string(),
        "endpoint" => endpoint.name.to_string(),
    );
    histogram.record(time);
}

fn counter_of(
    endpoint: &Endpoint,
    name: &'static str,
    label: &'static str,
    value: &'static str,
) -> Counter {
    counter!(
        name,
        "tenant" => endpoint.tenant.to_string(),
        "endpoint" => endpoint.name.to_string(),
        label => value,
    )
}
