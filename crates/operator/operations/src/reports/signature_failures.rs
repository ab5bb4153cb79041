//! Requests that failed verification.
//!
//! They are never stored. Each receiver counts its own since it started, so they are read from the text
//! of its `/metrics`.

use serde::Serialize;
use shiponce_domain::{EndpointName, Tenant};
use utoipa::ToSchema;

pub const METRIC: &str = "shiponce_signature_failures_total";

#[derive(Debug, Serialize, ToSchema)]
pub struct SignatureFailures {
    #[schema(value_type = String)]
    pub tenant: Tenant,
    #[schema(value_type = String)]
    pub endpoint: EndpointName,
    pub cause: String,
    pub count: u64,
}

/// The counters above zero. With none at all, not even at zero, the text is not a receiver's.
pub fn from_metrics(text: &str, tenant: Option<&Tenant>) -> Option<Vec<SignatureFailures>> {
    let mut counters: Vec<_> = text.lines().filter_map(counter).collect();
    if counters.is_empty() {
        return None;
    }
    counters.retain(|counter| counter.count > 0);
    if let Some(tenant) = tenant {
        counters.retain(|counter| counter.tenant == *tenant);
    }
    Some(counters)
}

fn counter(line: &str) -> Option<SignatureFailures> {
    let (labels, count) = line
        .strip_prefix(METRIC)?
        .strip_prefix('{')?
        .split_once("} ")?;
    Some(SignatureFailures {
        tenant: label(labels, "tenant")?.parse().ok()?,
        endpoint: label(labels, "endpoint")?.parse().ok()?,
        cause: label(labels, "cause")?.to_owned(),
        count: count.parse().ok()?,
    })
}

fn label<'a>(labels: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = labels.split_once(&format!("{name}=\""))?;
    let (value, _) = rest.split_once('"')?;
    Some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCRAPE: &str = r#"# TYPE shiponce_signature_failures_total counter
shiponce_signature_failures_total{tenant="a",endpoint="stripe",cause="stale"} 3
shiponce_signature_failures_total{tenant="b",endpoint="payu",cause="stale"} 0
shiponce_webhooks_total{tenant="b",endpoint="payu",cause="other"} 9
"#;

    #[test]
    fn only_the_counters_that_have_counted_are_kept() {
        let found = from_metrics(SCRAPE, None).unwrap();
        let expected = serde_json::json!([{ "tenant": "a", "endpoint": "stripe", "cause": "stale", "count": 3 }]);
        assert_eq!(serde_json::json!(found), expected);
    }

    #[test]
    fn no_failures_is_not_the_same_as_no_counters() {
        let tenant = "b".parse().unwrap();
        assert!(from_metrics(SCRAPE, Some(&tenant)).unwrap().is_empty());
        assert!(from_metrics("shiponce_broker_connected 1", None).is_none());
    }
}
