//! The alerts and the dashboard, held against what `/metrics` exports and what the manual explains.

use crate::prelude::*;

#[tokio::test]
async fn every_metric_in_the_alerts_and_the_dashboard_is_exported_and_every_alert_has_its_remedy() {
    let exported = crate::telemetry::exported(&Shop::open().await).await;
    let read = |path| std::fs::read_to_string(repository(path)).unwrap();
    let alerts = read("deploy/prometheus/alerts.yaml");
    let queries = alerts.clone() + &read("deploy/grafana/dashboard.json").replace("\\\"", "\"");
    assert!(queries.matches("shiponce_").count() > 15);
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
    let runbooks: Vec<&str> = alerts
        .lines()
        .filter_map(|line| line.trim().strip_prefix("runbook: "))
        .collect();
    assert_eq!(runbooks.len(), 4);
    for runbook in runbooks {
        let (page, anchor) = runbook.split_once('#').unwrap();
        let anchor = anchor.replace("{{ $labels.kind }}", "review");
        let is_its_heading = |line: &str| {
            line.trim_start_matches(['#', ' '])
                .to_lowercase()
                .replace(' ', "-")
                == anchor
        };
        assert!(read(page).lines().any(is_its_heading), "{runbook}");
    }
    assert!(
        !alerts.contains("endpoint)") && !alerts.contains("endpoint="),
        "Prometheus Operator sets that label"
    );
}
