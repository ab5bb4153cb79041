# promtool test rules alerts.test.yaml
# Each alert is quiet through half an hour of health, and fires in half an hour of its fault. The series have
# the labels that Prometheus Operator adds.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - { series: 'shiponce_problems{kind="dead_letter", severity="urgent", endpoint="ops", pod="a"}', values: 0x30 3x30 }
      - { series: 'shiponce_problems{kind="dead_letter", severity="urgent", endpoint="ops", pod="b"}', values: 0x30 3x30 }
    alert_rule_test:
      - { alertname: ShiponceUrgentProblem, eval_time: 29m }
      - alertname: ShiponceUrgentProblem
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: page, kind: dead_letter }
            exp_annotations:
              summary: Run `shiponce problems --kind dead_letter`.
              runbook: docs/problems.md#dead_letter
  - interval: 1m
    input_series:
      - { series: 'shiponce_problems{kind="review", severity="routine", endpoint="ops", pod="a"}', values: 0x30 1x30 }
    alert_rule_test:
      - { alertname: ShiponceRoutineProblem, eval_time: 29m }
      - alertname: ShiponceRoutineProblem
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: ticket, kind: review }
            exp_annotations:
              summary: Run `shiponce problems --kind review`.
              runbook: docs/problems.md#review
  - interval: 1m
    input_series:
      - { series: 'shiponce_database_up{endpoint="ops", pod="a"}', values: 1x30 }
    alert_rule_test:
      - { alertname: ShiponceDown, eval_time: 29m }
      - alertname: ShiponceDown
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: No process is running, or none is being scraped.
              runbook: docs/problems.md#process_down
  - interval: 1m
    input_series:
      - { series: 'shiponce_database_up{endpoint="ops", pod="a"}', values: 0x60 }
      - { series: 'shiponce_database_up{endpoint="ops", pod="b"}', values: 1x30 0x30 }
    alert_rule_test:
      - { alertname: ShiponceDatabaseDown, eval_time: 29m }
      - alertname: ShiponceDatabaseDown
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: No process can read the database, so the list of problems is stale.
              runbook: docs/problems.md#webhooks_refused
