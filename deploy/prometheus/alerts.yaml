# `runbook` is a section of the manual. The rules assume one installation to a Prometheus.
groups:
  - name: shiponce
    rules:
      - alert: ShiponceBacklogOld
        expr: max(shiponce_oldest_pending_seconds) > 120
        for: 2m
        labels: { severity: page }
        annotations:
          summary: A message has been pending for over two minutes.
          runbook: docs/operating.md#the-backlog-is-old
      - alert: ShiponceDeadRows
        expr: max(shiponce_outbox_rows{state="dead"}) > 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: The broker refuses a message, and later ones of its key are held.
          runbook: docs/operating.md#the-broker-refuses-a-message
      - alert: ShiponceNoQueue
        expr: sum(increase(shiponce_publishes_total{result="no_queue"}[3m])) > 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: A required message has no queue.
          runbook: docs/operating.md#a-required-type-has-no-queue
      - alert: ShiponceNoRelay
        expr: absent(shiponce_broker_connected == 1)
        for: 2m
        labels: { severity: page }
        annotations:
          summary: No relay is connected to a broker.
          runbook: docs/operating.md#no-relay-is-alive
      - alert: ShiponceBrokerBlocked
        expr: max(shiponce_broker_blocked) > 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: A memory or disk alarm blocks the relays.
          runbook: docs/operating.md#the-broker-is-blocked
      - alert: ShiponceWebhooksRefused
        expr: sum(increase(shiponce_webhooks_total{outcome=~"unavailable|overloaded"}[3m])) > 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: Gateways are getting 503.
          runbook: docs/operating.md#gateways-get-503
      - alert: ShiponceDatabaseDown
        expr: max(shiponce_database_up) == 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: No process can read the database, so the other gauges are stale.
          runbook: docs/operating.md#gateways-get-503
      - alert: ShiponceSignatureFailures
        expr: sum by (tenant, endpoint) (increase(shiponce_signature_failures_total[15m])) > 5
        for: 5m
        labels: { severity: page }
        annotations:
          summary: Requests to an endpoint are failing verification.
          runbook: docs/operating.md#signatures-fail
      - alert: ShiponceReceiptsInError
        expr: max(shiponce_unfinished_receipts{outcome="error"}) > 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: An authentic webhook could not be applied.
          runbook: docs/operating.md#a-receipt-is-in-error
      - alert: ShiponceReceiptsWaiting
        # This leaves out others' payments on a shared account.
        expr: max(shiponce_oldest_own_waiting_seconds) > 900
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: A webhook has waited a quarter of an hour for its order.
          runbook: docs/operating.md#a-receipt-is-waiting
      - alert: ShiponceConflict
        expr: sum by (tenant, endpoint) (increase(shiponce_webhooks_total{outcome="conflict"}[1h])) > 0
        labels: { severity: ticket }
        annotations:
          summary: One event id came with two different bodies.
          runbook: docs/operating.md#there-is-a-conflict
      - alert: ShiponceEventRepeated
        expr: max(shiponce_repeated_events) > 0
        labels: { severity: ticket }
        annotations:
          summary: An event has been delivered more than five times.
          runbook: docs/operating.md#an-event-keeps-coming
      - alert: ShiponceOpenReviews
        expr: max(shiponce_open_reviews) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: A buyer has paid, and a person must decide what follows.
          runbook: docs/operating.md#a-payment-is-under-review
      - alert: ShiponceLongTransaction
        expr: max(shiponce_oldest_transaction_seconds) > 900
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: An open transaction is stopping vacuum.
          runbook: docs/operating.md#a-transaction-stays-open
      - alert: ShiponceUnknownOrderPayments
        expr: max(shiponce_unknown_order_payments) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: A buyer has paid for an order that is not registered.
          runbook: docs/operating.md#a-payment-names-an-unknown-order
      - alert: ShiponceNoOrderPayments
        expr: max(shiponce_no_order_payments) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: A payment has been captured, and names no order.
          runbook: docs/operating.md#a-payment-names-no-order
      - alert: ShiponceUnshippedParts
        expr: max(shiponce_unshipped_parts) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: An order in parts has had money for 30 days, and has shipped nothing.
          runbook: docs/operating.md#parts-have-shipped-nothing
      - alert: ShiponceUnroutedRenewals
        expr: max(shiponce_unrouted_renewals) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: A subscription was renewed, and no queue took the message.
          runbook: docs/operating.md#a-renewal-is-unrouted
      - alert: ShiponceWebhooksMissing
        expr: max(shiponce_payments_without_webhook) > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: A payment was found by asking the gateway, and its webhook has not come.
          runbook: docs/operating.md#a-payment-was-found-without-a-webhook
      - alert: ShiponceReconcilerFailing
        expr: max(shiponce_failing_reconciliations) > 0
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: A gateway's read API refuses the key, or is down.
          runbook: docs/operating.md#the-reconciler-is-behind
      - alert: ShiponceReconcilerBehind
        expr: max(shiponce_reconciler_behind_seconds) > 1800
        for: 5m
        labels: { severity: page }
        annotations:
          summary: A pass is half an hour overdue, so lost webhooks are not being found.
          runbook: docs/operating.md#the-reconciler-is-behind
      - alert: ShiponceUnacceptedOrders
        expr: max(shiponce_unaccepted_orders) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: A buyer has paid, and the old handler has not accepted the payment.
          runbook: docs/operating.md#the-old-handler-has-not-accepted-an-order
      - alert: ShiponceNoReceiver
        expr: absent(shiponce_webhooks_total)
        for: 5m
        labels: { severity: page }
        annotations:
          summary: No receiver is running, or none is being scraped.
          runbook: docs/operating.md#no-receiver-is-alive
      - alert: ShiponceNothingVerifies
        expr: |
          sum by (tenant, endpoint) (shiponce_signature_failures_in_a_row) >= 2
          or sum by (tenant, endpoint) (increase(shiponce_signature_failures_total{cause!="missing"}[3h])) > 1.5
            unless sum by (tenant, endpoint) (increase(shiponce_webhooks_total{outcome!~"rejected|bad_request"}[3h])) > 0
        for: 15m
        labels: { severity: page }
        annotations:
          summary: An endpoint's signed requests all fail verification.
          runbook: docs/operating.md#signatures-fail
      - alert: ShiponceWrongPath
        expr: sum(increase(shiponce_unknown_paths_total{signed="true"}[6h])) > 0
        labels: { severity: ticket }
        annotations:
          summary: A signed webhook came to a path that has no endpoint.
          runbook: docs/operating.md#webhooks-go-to-a-wrong-path
      - alert: ShiponceUnmatchedReceipts
        expr: max(shiponce_unfinished_receipts{outcome="unmatched"}) > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: A webhook has waited a day for its order, and now needs a person.
          runbook: docs/operating.md#a-receipt-is-waiting
      - alert: ShiponceUnjudgedOrders
        expr: max(shiponce_unjudged_orders) > 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: The shop has changed an order, and its messages have not been written.
          runbook: docs/operating.md#an-order-is-unjudged
      - alert: ShiponceOpenConflicts
        expr: max(shiponce_open_conflicts) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: A conflict has not been acknowledged.
          runbook: docs/operating.md#there-is-a-conflict
      - alert: ShiponceRefusedMode
        expr: max(shiponce_refused_modes) > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: An endpoint has a dedupe override and no old handler.
          runbook: docs/operating.md#a-mode-is-refused
      - alert: ShiponceUnacknowledged
        expr: max by (queue) (shiponce_unacknowledged_messages) > 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: A message was published, and its consumer has not finished it in time.
          runbook: docs/operating.md#a-message-is-unacknowledged
      - alert: ShiponceDeadLetters
        expr: max by (queue) (shiponce_dead_letters) > 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: A consumer has given up on a message.
          runbook: docs/operating.md#a-message-is-in-a-dead-letter-queue
      - alert: ShiponceNoConsumer
        expr: max by (queue) (shiponce_queue_messages) > 0 and max by (queue) (shiponce_queue_consumers) == 0
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: A queue has messages and no consumer.
          runbook: docs/operating.md#a-queue-has-no-consumer
      - alert: ShiponceUndelivered
        expr: max by (queue) (shiponce_oldest_undelivered_seconds) > 600
        for: 2m
        labels: { severity: page }
        annotations:
          summary: A message has waited ten minutes for a 2xx from its endpoint.
          runbook: docs/operating.md#a-message-is-undelivered
      - alert: ShiponceUnusableEndpoints
        expr: max(shiponce_unusable_endpoints) > 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: A stored endpoint cannot be opened, so its webhooks get 503.
          runbook: docs/operating.md#an-endpoint-is-unusable
      - alert: ShiponceSettingsRefused
        expr: max(shiponce_settings_refused) > 0
        for: 1m
        labels: { severity: ticket }
        annotations:
          summary: The settings have been changed for the worse, and a restart would fail.
          runbook: docs/operating.md#the-settings-are-refused
