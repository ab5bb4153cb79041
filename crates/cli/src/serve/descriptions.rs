//! The `# HELP` line of each metric, whichever crate counts it.

use metrics::{describe_counter, describe_gauge, describe_histogram};

pub fn register() {
    describe_gauge!(
        "shiponce_problems",
        "What needs a person, by kind and severity. A count stops at 10,001."
    );
    describe_counter!(
        "shiponce_settings_reloads_total",
        "Changes to the settings, applied or refused."
    );
    describe_gauge!(
        "shiponce_settings_refused",
        "1 while the latest change to the settings is refused."
    );
    describe_gauge!(
        "shiponce_unusable_endpoints",
        "Stored endpoints that this process cannot open."
    );
    describe_counter!("shiponce_posts_total", "Posts of `deliver`, by result.");
    describe_gauge!(
        "shiponce_queue_messages",
        "Messages that wait in a queue, as a relay last saw it."
    );
    describe_gauge!(
        "shiponce_queue_consumers",
        "A queue's consumers, as a relay last saw it."
    );
    describe_gauge!(
        "shiponce_queue_count_age_seconds",
        "How long ago a relay counted a queue's messages and consumers."
    );
    describe_gauge!(
        "shiponce_dead_letters",
        "Messages that a queue's consumer has given up on."
    );
    describe_gauge!(
        "shiponce_unacknowledged_messages",
        "Messages that a watched queue has not acknowledged in time."
    );
    describe_gauge!(
        "shiponce_undelivered_messages",
        "Messages that `deliver` has taken, and that have had no 2xx."
    );
    describe_gauge!(
        "shiponce_oldest_undelivered_seconds",
        "The age of the oldest of them."
    );
    describe_counter!(
        "shiponce_unknown_paths_total",
        "Requests to a path that has no endpoint."
    );
    describe_gauge!(
        "shiponce_signature_failures_in_a_row",
        "Signed requests that have failed verification since the last that passed."
    );
    describe_gauge!(
        "shiponce_unjudged_orders",
        "Orders that the shop has changed, whose judging has failed or is overdue."
    );
    describe_gauge!(
        "shiponce_open_conflicts",
        "Events with a conflict that no operator has acknowledged."
    );
    describe_gauge!(
        "shiponce_refused_modes",
        "Endpoints with a dedupe override and no old handler."
    );
    describe_counter!(
        "shiponce_webhooks_total",
        "Requests to an endpoint, by outcome."
    );
    describe_counter!(
        "shiponce_signature_failures_total",
        "Requests that failed verification, by cause."
    );
    describe_counter!(
        "shiponce_forwards_total",
        "Requests passed to the old handler, by result."
    );
    describe_counter!(
        "shiponce_publishes_total",
        "Messages sent to the broker, by result."
    );
    describe_histogram!(
        "shiponce_webhook_answer_seconds",
        "From a whole request to its answer."
    );
    describe_histogram!(
        "shiponce_commit_to_confirm_seconds",
        "From writing an outbox row to the broker's confirm."
    );
    describe_gauge!(
        "shiponce_broker_connected",
        "1 while this relay has a broker."
    );
    describe_gauge!(
        "shiponce_broker_blocked",
        "1 while an alarm blocks this relay."
    );
    describe_gauge!(
        "shiponce_database_up",
        "1 if the gauges that come from the database are fresh."
    );
    describe_gauge!("shiponce_outbox_rows", "Unfinished outbox rows by state.");
    describe_gauge!(
        "shiponce_unfinished_receipts",
        "Unfinished receipts by outcome."
    );
    describe_gauge!(
        "shiponce_oldest_pending_seconds",
        "The age of the oldest pending outbox row."
    );
    describe_gauge!(
        "shiponce_oldest_waiting_seconds",
        "The age of the oldest waiting receipt."
    );
    describe_gauge!(
        "shiponce_oldest_transaction_seconds",
        "The age of the database's oldest open transaction."
    );
    describe_gauge!(
        "shiponce_open_reviews",
        "Payments that wait for an operator's decision."
    );
    describe_gauge!(
        "shiponce_repeated_events",
        "Events delivered over five times, and again in the last hour."
    );
    describe_gauge!(
        "shiponce_unknown_order_payments",
        "Captures that name an order that is not registered."
    );
    describe_gauge!(
        "shiponce_no_order_payments",
        "Captures that name no order, except on a shared account."
    );
    describe_gauge!(
        "shiponce_unshipped_parts",
        "Orders in parts that have had money for 30 days and shipped nothing."
    );
    describe_gauge!("shiponce_unrouted_renewals", "Renewals that no queue took.");
    describe_gauge!(
        "shiponce_oldest_own_waiting_seconds",
        "The age of the oldest waiting receipt, without others' on a shared account."
    );
    describe_gauge!(
        "shiponce_unaccepted_orders",
        "Paid orders of the old handler's that it is not known to have accepted."
    );
    describe_gauge!(
        "shiponce_payments_without_webhook",
        "Captures that were found by asking in the last day, and whose webhook has still not come."
    );
    describe_gauge!(
        "shiponce_failing_reconciliations",
        "Endpoints whose gateway could not be read in the last pass."
    );
    describe_gauge!(
        "shiponce_reconciler_behind_seconds",
        "How long the most overdue pass has been due."
    );
    describe_counter!(
        "shiponce_reconciled_total",
        "News that was found by asking a gateway, by outcome."
    );
    describe_counter!(
        "shiponce_gateway_requests_total",
        "Requests to a gateway's read API, by result."
    );
}
