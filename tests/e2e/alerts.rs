//! The alerts and the dashboard, held against what `/metrics` exports and what the manual explains.

use crate::prelude::*;

#[tokio::test]
async fn every_metric_in_the_alerts_and_the_dashboard_is_exported_and_every_alert_has_its_remedy() {
    let exported = crate::telemetry::exported(&Shop::open().await).await;
    let read = |path| std::fs::read_to_string(repository(path)).unwrap();
    let alerts = read("deploy/prometheus/alerts.yaml");
    let manual = read("docs/operating.md");
    let queries = alerts.clone() + &read("deploy/grafana/dashboard.json").replace("\\\"", "\"");
    assert!(queries.matches("shiponce_").count() > 30);
    for rest in queries.split("shiponce_").skip(1) {
        let (name, rest) = rest.split_at(
            rest.find(|c: char| !c.is_ascii_lowercase() && c != '_')
                .unwrap(),
        );
        let label = rest
            .strip_prefix('{')
            .and_then(|labels| labels.split('}').next())
            .filter(|label| !label.contains(['~', '!']));
        let is_it = |line: &str| {
            line.split(['{', ' ']).next() == Some(&format!("shiponce_{name}"))
                && line.contains(label.unwrap_or_default())
        };
        assert!(exported.lines().any(is_it), "shiponce_{name} {label:?}");
    }
    let anchors: Vec<String> = manual
        .lines()
        .filter_map(|line| Some(line.strip_prefix("### ")?.to_lowercase().replace(' ', "-")))
        .collect();
    let runbooks: Vec<&str> = alerts
        .lines()
        .filter_map(|line| line.trim().strip_prefix("runbook: docs/operating.md#"))
        .collect();
    assert!(!runbooks.is_empty());
    assert_eq!(runbooks.len(), alerts.matches("- alert:").count());
    assert!(
        runbooks
            .iter()
            .all(|runbook| anchors.iter().any(|anchor| anchor == runbook)),
        "{runbooks:?}"
    );
}
