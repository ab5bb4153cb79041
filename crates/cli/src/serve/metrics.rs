//! Prometheus metrics: what each means, and those that are read from the database.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use metrics::{describe_counter, describe_gauge, describe_histogram, gauge};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use shiponce_domain::{OutboxState, Outcome};
use shiponce_operations::status::{self, Status};
use shiponce_store::Database;
use tokio::{
    sync::Mutex,
    time::{Instant, timeout},
};

const SECONDS: [f64; 15] = [
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 600.0,
];
/// A scrape waits this long for fresh figures, and then gives the last ones.
const SCRAPE_DEADLINE: Duration = Duration::from_secs(2);
/// A reading is kept for this many times as long as it took, which bounds the load of scraping.
const REST_FACTOR: u32 = 20;
const LONGEST_REST: Duration = Duration::from_secs(30);

pub struct Metrics {
    handle: PrometheusHandle,
    database: Database,
    fresh_until: Arc<Mutex<Instant>>,
}

impl Metrics {
    pub fn install(database: Database) -> Result<Self> {
        let handle = PrometheusBuilder::new()
            .set_buckets(&SECONDS)?
            .install_recorder()?;
        describe();
        let samples = handle.clone();
        // Samples pile up until they are counted into buckets, scraped or not.
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(Duration::from_secs(2)).await;
                samples.run_upkeep();
            }
        });
        Ok(Self {
            handle,
            database,
            fresh_until: Arc::new(Mutex::new(Instant::now())),
        })
    }

    pub async fn render(&self) -> String {
        if let Ok(mut fresh_until) = self.fresh_until.clone().try_lock_owned()
            && *fresh_until <= Instant::now()
        {
            // A task of its own, so that a reading that outlasts this scrape still serves the next.
            let database = self.database.clone();
            let reading = tokio::spawn(async move {
                let started = Instant::now();
                match status::now(&database, None).await {
                    Ok(status) => {
                        gauge!("shiponce_database_up").set(1);
                        record(&status);
                        let rest = (started.elapsed() * REST_FACTOR).min(LONGEST_REST);
                        *fresh_until = Instant::now() + rest;
                    }
                    Err(error) => {
                        tracing::warn!(%error, "cannot read the gauges");
                        gauge!("shiponce_database_up").set(0);
                    }
                }
            });
            if timeout(SCRAPE_DEADLINE, reading).await.is_err() {
                gauge!("shiponce_database_up").set(0);
            }
        }
        self.handle.render()
    }
}

fn record(status: &Status) {
    for (state, rows) in [
        (OutboxState::Pending, status.pending),
        (OutboxState::Dead, status.dead),
        (OutboxState::Held, status.held),
    ] {
        gauge!("shiponce_outbox_rows", "state" => state.as_str()).set(rows as f64);
    }
    for (outcome, receipts) in [
        (Outcome::Waiting, status.waiting),
        (Outcome::Unmatched, status.unmatched),
        (Outcome::Error, status.errors),
    ] {
        gauge!("shiponce_unfinished_receipts", "outcome" => outcome.as_str()).set(receipts as f64);
    }
    for queue in &status.queues {
        for (name, value) in [
            ("shiponce_queue_messages", queue.messages as f64),
            ("shiponce_queue_consumers", queue.consumers as f64),
            ("shiponce_dead_letters", queue.dead_letters as f64),
            (
                "shiponce_unacknowledged_messages",
                queue.unacknowledged as f64,
            ),
            ("shiponce_undelivered_messages", queue.undelivered as f64),
            (
                "shiponce_oldest_undelivered_seconds",
                queue.oldest_undelivered_seconds,
            ),
        ] {
            gauge!(name, "queue" => queue.name.clone()).set(value);
        }
    }
    gauge!("shiponce_oldest_pending_seconds").set(status.oldest_pending_seconds);
    gauge!("shiponce_oldest_waiting_seconds").set(status.oldest_waiting_seconds);
    gauge!("shiponce_oldest_transaction_seconds").set(status.oldest_transaction_seconds);
    gauge!("shiponce_open_reviews").set(status.open_reviews as f64);
    gauge!("shiponce_repeated_events").set(status.repeated_events as f64);
    gauge!("shiponce_unknown_order_payments").set(status.unknown_order_payments as f64);
    gauge!("shiponce_no_order_payments").set(status.no_order_payments as f64);
    gauge!("shiponce_unshipped_parts").set(status.unshipped_parts as f64);
    gauge!("shiponce_unrouted_renewals").set(status.unrouted_renewals as f64);
    gauge!("shiponce_oldest_own_waiting_seconds").set(status.oldest_own_waiting_seconds);
    gauge!("shiponce_unjudged_orders").set(status.unjudged_orders as f64);
    gauge!("shiponce_open_conflicts").set(status.open_conflicts as f64);
    gauge!("shiponce_refused_modes").set(status.refused_modes as f64);
    gauge!("shiponce_unaccepted_orders").set(status.unaccepted_orders as f64);
    gauge!("shiponce_payments_without_webhook").set(status.payments_without_webhook as f64);
    gauge!("shiponce_failing_reconciliations").set(status.failing_reconciliations as f64);
    gauge!("shiponce_reconciler_behind_seconds").set(status.reconciler_behind_seconds);
}

fn describe() {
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
        "shiponce_dead_letters",
        "Messages in a queue's dead-letter queue, as a relay last saw it."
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
    describe_gauge!(
        "shiponce_outbox_rows",
        "Unfinished outbox rows by state, counted up to a million."
    );
    describe_gauge!(
        "shiponce_unfinished_receipts",
        "Unfinished receipts by outcome, counted up to a million."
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
