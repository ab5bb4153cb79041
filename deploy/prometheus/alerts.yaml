# `runbook` is a section of the manual. The rules assume one installation to a Prometheus. They use no label
# that a scraper may set itself, as Prometheus Operator does `endpoint`.
groups:
  - name: shiponce
    rules:
      - alert: ShiponceUrgentProblem
        expr: max by (kind) (shiponce_problems{severity="urgent"}) > 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: Run `shiponce problems --kind {{ $labels.kind }}`.
          runbook: docs/problems.md#{{ $labels.kind }}
      - alert: ShiponceRoutineProblem
        expr: max by (kind) (shiponce_problems{severity="routine"}) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: Run `shiponce problems --kind {{ $labels.kind }}`.
          runbook: docs/problems.md#{{ $labels.kind }}
      # The rest must work when shiponce cannot make its list.
      - alert: ShiponceDown
        expr: absent(shiponce_database_up)
        for: 2m
        labels: { severity: page }
        annotations:
          summary: No process is running, or none is being scraped.
          runbook: docs/problems.md#process_down
      - alert: ShiponceDatabaseDown
        expr: max(shiponce_database_up) == 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: No process can read the database, so the list of problems is stale.
          runbook: docs/problems.md#webhooks_refused
