# promtool test rules alerts.test.yaml
# Each alert is quiet through half an hour of health, and fires in half an hour of its fault.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series: [{ series: 'shiponce_oldest_pending_seconds', values: 5x30 300x30 }]
    alert_rule_test:
      - { alertname: ShiponceBacklogOld, eval_time: 29m }
      - alertname: ShiponceBacklogOld
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: A message has been pending for over two minutes.
              runbook: docs/operating.md#the-backlog-is-old
  - interval: 1m
    input_series: [{ series: 'shiponce_outbox_rows{state="dead"}', values: 0x30 1x30 }]
    alert_rule_test:
      - { alertname: ShiponceDeadRows, eval_time: 29m }
      - alertname: ShiponceDeadRows
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: The broker refuses a message, and later ones of its key are held.
              runbook: docs/operating.md#the-broker-refuses-a-message
  - interval: 1m
    input_series: [{ series: 'shiponce_publishes_total{result="no_queue"}', values: 0x30 0+2x30 }]
    alert_rule_test:
      - { alertname: ShiponceNoQueue, eval_time: 29m }
      - alertname: ShiponceNoQueue
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: A required message has no queue.
              runbook: docs/operating.md#a-required-type-has-no-queue
  - interval: 1m
    input_series: [{ series: 'shiponce_broker_connected', values: 1x30 stale }]
    alert_rule_test:
      - { alertname: ShiponceNoRelay, eval_time: 29m }
      - alertname: ShiponceNoRelay
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: No relay is connected to a broker.
              runbook: docs/operating.md#no-relay-is-alive
  - interval: 1m
    input_series: [{ series: 'shiponce_broker_blocked', values: 0x30 1x30 }]
    alert_rule_test:
      - { alertname: ShiponceBrokerBlocked, eval_time: 29m }
      - alertname: ShiponceBrokerBlocked
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: A memory or disk alarm blocks the relays.
              runbook: docs/operating.md#the-broker-is-blocked
  - interval: 1m
    input_series: [{ series: 'shiponce_webhooks_total{outcome="unavailable"}', values: 0x30 0+3x30 }]
    alert_rule_test:
      - { alertname: ShiponceWebhooksRefused, eval_time: 29m }
      - alertname: ShiponceWebhooksRefused
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: Gateways are getting 503.
              runbook: docs/operating.md#gateways-get-503
  - interval: 1m
    input_series: [{ series: 'shiponce_database_up', values: 1x30 0x30 }]
    alert_rule_test:
      - { alertname: ShiponceDatabaseDown, eval_time: 29m }
      - alertname: ShiponceDatabaseDown
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: No process can read the database, so the other gauges are stale.
              runbook: docs/operating.md#gateways-get-503
  - interval: 1m
    input_series: [{ series: 'shiponce_signature_failures_total{tenant="acme",endpoint="stripe"}', values: 0x10 2x19 2+2x30 }]
    alert_rule_test:
      - { alertname: ShiponceSignatureFailures, eval_time: 29m }
      - alertname: ShiponceSignatureFailures
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: page, tenant: acme, endpoint: stripe }
            exp_annotations:
              summary: Requests to an endpoint are failing verification.
              runbook: docs/operating.md#signatures-fail
  - interval: 1m
    input_series: [{ series: 'shiponce_unfinished_receipts{outcome="error"}', values: 0x30 1x30 }]
    alert_rule_test:
      - { alertname: ShiponceReceiptsInError, eval_time: 29m }
      - alertname: ShiponceReceiptsInError
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: An authentic webhook could not be applied.
              runbook: docs/operating.md#a-receipt-is-in-error
  - interval: 1m
    input_series: [{ series: 'shiponce_webhooks_total{tenant="acme",endpoint="stripe",outcome="conflict"}', values: 0x30 1x30 }]
    alert_rule_test:
      - { alertname: ShiponceConflict, eval_time: 29m }
      - alertname: ShiponceConflict
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: ticket, tenant: acme, endpoint: stripe }
            exp_annotations:
              summary: One event id came with two different bodies.
              runbook: docs/operating.md#there-is-a-conflict
  - interval: 1m
    input_series: [{ series: 'shiponce_repeated_events', values: 0x30 1x30 }]
    alert_rule_test:
      - { alertname: ShiponceEventRepeated, eval_time: 29m }
      - alertname: ShiponceEventRepeated
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: An event has been delivered more than five times.
              runbook: docs/operating.md#an-event-keeps-coming
  - interval: 1m
    input_series: [{ series: 'shiponce_open_reviews', values: 0x30 2x30 }]
    alert_rule_test:
      - { alertname: ShiponceOpenReviews, eval_time: 29m }
      - alertname: ShiponceOpenReviews
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: A buyer has paid, and a person must decide what follows.
              runbook: docs/operating.md#a-payment-is-under-review
  - interval: 1m
    input_series: [{ series: 'shiponce_oldest_transaction_seconds', values: 1x30 1000x30 }]
    alert_rule_test:
      - { alertname: ShiponceLongTransaction, eval_time: 29m }
      - alertname: ShiponceLongTransaction
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: An open transaction is stopping vacuum.
              runbook: docs/operating.md#a-transaction-stays-open
  - interval: 1m
    input_series: [{ series: 'shiponce_unknown_order_payments', values: 0x30 1x30 }]
    alert_rule_test:
      - { alertname: ShiponceUnknownOrderPayments, eval_time: 29m }
      - alertname: ShiponceUnknownOrderPayments
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: A buyer has paid for an order that is not registered.
              runbook: docs/operating.md#a-payment-names-an-unknown-order
  - interval: 1m
    input_series: [{ series: 'shiponce_no_order_payments', values: 0x30 1x30 }]
    alert_rule_test:
      - { alertname: ShiponceNoOrderPayments, eval_time: 29m }
      - alertname: ShiponceNoOrderPayments
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: A payment has been captured, and names no order.
              runbook: docs/operating.md#a-payment-names-no-order
  - interval: 1m
    input_series: [{ series: 'shiponce_unshipped_parts', values: 0x30 1x30 }]
    alert_rule_test:
      - { alertname: ShiponceUnshippedParts, eval_time: 29m }
      - alertname: ShiponceUnshippedParts
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: An order in parts has had money for 30 days, and has shipped nothing.
              runbook: docs/operating.md#parts-have-shipped-nothing
  - interval: 1m
    input_series: [{ series: 'shiponce_unrouted_renewals', values: 0x30 1x30 }]
    alert_rule_test:
      - { alertname: ShiponceUnroutedRenewals, eval_time: 29m }
      - alertname: ShiponceUnroutedRenewals
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: A subscription was renewed, and no queue took the message.
              runbook: docs/operating.md#a-renewal-is-unrouted
  # In the first half hour, only someone else's payment waits.
  - interval: 1m
    input_series:
      - { series: 'shiponce_oldest_waiting_seconds', values: 5000x61 }
      - { series: 'shiponce_oldest_own_waiting_seconds', values: 0x30 1000x30 }
    alert_rule_test:
      - { alertname: ShiponceReceiptsWaiting, eval_time: 29m }
      - alertname: ShiponceReceiptsWaiting
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: A webhook has waited a quarter of an hour for its order.
              runbook: docs/operating.md#a-receipt-is-waiting
  - interval: 1m
    input_series: [{ series: 'shiponce_payments_without_webhook', values: 0x30 1x30 }]
    alert_rule_test:
      - { alertname: ShiponceWebhooksMissing, eval_time: 29m }
      - alertname: ShiponceWebhooksMissing
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: A payment was found by asking the gateway, and its webhook has not come.
              runbook: docs/operating.md#a-payment-was-found-without-a-webhook
  - interval: 1m
    input_series: [{ series: 'shiponce_failing_reconciliations', values: 0x30 1x30 }]
    alert_rule_test:
      - { alertname: ShiponceReconcilerFailing, eval_time: 29m }
      - alertname: ShiponceReconcilerFailing
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: A gateway's read API refuses the key, or is down.
              runbook: docs/operating.md#the-reconciler-is-behind
  - interval: 1m
    input_series: [{ series: 'shiponce_reconciler_behind_seconds', values: 60x30 2000x30 }]
    alert_rule_test:
      - { alertname: ShiponceReconcilerBehind, eval_time: 29m }
      - alertname: ShiponceReconcilerBehind
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: A pass is half an hour overdue, so lost webhooks are not being found.
              runbook: docs/operating.md#the-reconciler-is-behind
  - interval: 1m
    input_series: [{ series: 'shiponce_unaccepted_orders', values: 0x30 1x30 }]
    alert_rule_test:
      - { alertname: ShiponceUnacceptedOrders, eval_time: 29m }
      - alertname: ShiponceUnacceptedOrders
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: A buyer has paid, and the old handler has not accepted the payment.
              runbook: docs/operating.md#the-old-handler-has-not-accepted-an-order
  - interval: 1m
    input_series: [{ series: 'shiponce_webhooks_total', values: 1x30 stale }]
    alert_rule_test:
      - { alertname: ShiponceNoReceiver, eval_time: 29m }
      - alertname: ShiponceNoReceiver
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: No receiver is running, or none is being scraped.
              runbook: docs/operating.md#no-receiver-is-alive
  - interval: 1m
    input_series: [{ series: 'shiponce_signature_failures_in_a_row{tenant="acme",endpoint="stripe"}', values: 0x10 1x19 2x30 }]
    alert_rule_test:
      - { alertname: ShiponceNothingVerifies, eval_time: 29m }
      - alertname: ShiponceNothingVerifies
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: page, tenant: acme, endpoint: stripe }
            exp_annotations:
              summary: An endpoint's signed requests all fail verification.
              runbook: docs/operating.md#signatures-fail
  - interval: 1m
    input_series: [{ series: 'shiponce_unknown_paths_total{signed="true"}', values: 0x30 1x30 }]
    alert_rule_test:
      - { alertname: ShiponceWrongPath, eval_time: 29m }
      - alertname: ShiponceWrongPath
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: A signed webhook came to a path that has no endpoint.
              runbook: docs/operating.md#webhooks-go-to-a-wrong-path
  - interval: 1m
    input_series: [{ series: 'shiponce_unfinished_receipts{outcome="unmatched"}', values: 0x30 1x30 }]
    alert_rule_test:
      - { alertname: ShiponceUnmatchedReceipts, eval_time: 29m }
      - alertname: ShiponceUnmatchedReceipts
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: A webhook has waited a day for its order, and now needs a person.
              runbook: docs/operating.md#a-receipt-is-waiting
  - interval: 1m
    input_series: [{ series: 'shiponce_unjudged_orders', values: 0x30 1x30 }]
    alert_rule_test:
      - { alertname: ShiponceUnjudgedOrders, eval_time: 29m }
      - alertname: ShiponceUnjudgedOrders
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: The shop has changed an order, and its messages have not been written.
              runbook: docs/operating.md#an-order-is-unjudged
  - interval: 1m
    input_series: [{ series: 'shiponce_open_conflicts', values: 0x30 1x30 }]
    alert_rule_test:
      - { alertname: ShiponceOpenConflicts, eval_time: 29m }
      - alertname: ShiponceOpenConflicts
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: A conflict has not been acknowledged.
              runbook: docs/operating.md#there-is-a-conflict
  - interval: 1m
    input_series: [{ series: 'shiponce_refused_modes', values: 0x30 1x30 }]
    alert_rule_test:
      - { alertname: ShiponceRefusedMode, eval_time: 29m }
      - alertname: ShiponceRefusedMode
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: An endpoint has a dedupe override and no old handler.
              runbook: docs/operating.md#a-mode-is-refused
  # One payment an hour, by the counter alone.
  - interval: 1m
    input_series: [{ series: 'shiponce_signature_failures_total{tenant="acme",endpoint="stripe",cause="mismatch"}', values: 0x30 1x60 2x60 }]
    alert_rule_test:
      - { alertname: ShiponceNothingVerifies, eval_time: 29m }
      - alertname: ShiponceNothingVerifies
        eval_time: 150m
        exp_alerts:
          - exp_labels: { severity: page, tenant: acme, endpoint: stripe }
            exp_annotations:
              summary: An endpoint's signed requests all fail verification.
              runbook: docs/operating.md#signatures-fail
  - interval: 1m
    input_series: [{ series: 'shiponce_unacknowledged_messages{queue="ship"}', values: 0x30 1x30 }]
    alert_rule_test:
      - { alertname: ShiponceUnacknowledged, eval_time: 29m }
      - alertname: ShiponceUnacknowledged
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: page, queue: ship }
            exp_annotations:
              summary: A message was published, and its consumer has not finished it in time.
              runbook: docs/operating.md#a-message-is-unacknowledged
  - interval: 1m
    input_series: [{ series: 'shiponce_dead_letters{queue="ship"}', values: 0x30 1x30 }]
    alert_rule_test:
      - { alertname: ShiponceDeadLetters, eval_time: 29m }
      - alertname: ShiponceDeadLetters
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: page, queue: ship }
            exp_annotations:
              summary: A consumer has given up on a message.
              runbook: docs/operating.md#a-message-is-in-a-dead-letter-queue
  - interval: 1m
    input_series: [{ series: 'shiponce_queue_messages{queue="ship"}', values: 3x60 }, { series: 'shiponce_queue_consumers{queue="ship"}', values: 1x30 0x30 }]
    alert_rule_test:
      - { alertname: ShiponceNoConsumer, eval_time: 29m }
      - alertname: ShiponceNoConsumer
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: ticket, queue: ship }
            exp_annotations:
              summary: A queue has messages and no consumer.
              runbook: docs/operating.md#a-queue-has-no-consumer
  - interval: 1m
    input_series: [{ series: 'shiponce_oldest_undelivered_seconds{queue="ship"}', values: 5x30 900x30 }]
    alert_rule_test:
      - { alertname: ShiponceUndelivered, eval_time: 29m }
      - alertname: ShiponceUndelivered
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: page, queue: ship }
            exp_annotations:
              summary: A message has waited ten minutes for a 2xx from its endpoint.
              runbook: docs/operating.md#a-message-is-undelivered
  - interval: 1m
    input_series: [{ series: shiponce_unusable_endpoints, values: 0x30 1x30 }]
    alert_rule_test:
      - { alertname: ShiponceUnusableEndpoints, eval_time: 29m }
      - alertname: ShiponceUnusableEndpoints
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: A stored endpoint cannot be opened, so its webhooks get 503.
              runbook: docs/operating.md#an-endpoint-is-unusable
  - interval: 1m
    input_series: [{ series: shiponce_settings_refused, values: 0x30 1x30 }]
    alert_rule_test:
      - { alertname: ShiponceSettingsRefused, eval_time: 29m }
      - alertname: ShiponceSettingsRefused
        eval_time: 59m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: The settings have been changed for the worse, and a restart would fail.
              runbook: docs/operating.md#the-settings-are-refused
