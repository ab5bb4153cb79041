//! The gauges that a scrape reads from the database.

use std::{sync::Arc, time::Duration};

use chrono::Utc;
use metrics::{Gauge, gauge};
use shiponce_domain::{OutboxState, Outcome};
use shiponce_operations::{
    health::status::{self, Status},
    problems::Severity,
};
use shiponce_postgres::Database;
use tokio::{
    sync::Mutex,
    time::{Instant, timeout},
};

/// A scrape waits this long for fresh figures, and then gives the last ones.
const SCRAPE_DEADLINE: Duration = Duration::from_secs(2);
/// A reading is kept for this many times as long as it took, which bounds the load of scraping.
const REST_FACTOR: u32 = 20;
const LONGEST_REST: Duration = Duration::from_secs(30);

pub struct Gauges {
    database: Database,
    fresh_until: Arc<Mutex<Instant>>,
}

impl Gauges {
    pub fn new(database: Database) -> Self {
        Self {
            database,
            fresh_until: Arc::new(Mutex::new(Instant::now())),
        }
    }

    pub async fn refresh(&self) {
        if let Ok(mut fresh_until) = self.fresh_until.clone().try_lock_owned()
            && *fresh_until <= Instant::now()
        {
            // A task of its own, so that a reading that outlasts this scrape still serves the next.
            let database = self.database.clone();
            let reading = tokio::spawn(async move {
                let started = Instant::now();
                match status::counts(&database, None).await {
                    Ok(status) => {
                        gauge!("shiponce_database_up").set(1);
                        record(&status);
                        let rest = (started.elapsed() * REST_FACTOR).min(LONGEST_REST);
                        *fresh_until = Instant::now() + rest;
                    }
                    Err(error) => {
                        tracing::warn!(%error, "cannot read the gauges");
                        record_failure();
                    }
                }
            });
            if timeout(SCRAPE_DEADLINE, reading).await.is_err() {
                record_failure();
            }
        }
    }
}

/// A count that could not be taken keeps its last value.
fn set(gauge: Gauge, count: Option<i64>) {
    if let Some(count) = count {
        gauge.set(count as f64);
    }
}

fn uncounted() -> Gauge {
    gauge!("shiponce_problems", "kind" => "uncounted", "severity" => Severity::Urgent.into_str())
}

/// Not knowing is itself a problem.
fn record_failure() {
    gauge!("shiponce_database_up").set(0);
    uncounted().set(1);
}

fn record(status: &Status) {
    for kind in &status.problem_counts.0 {
        let severity = kind.severity.into_str();
        set(
            gauge!("shiponce_problems", "kind" => kind.kind.clone(), "severity" => severity),
            kind.count,
        );
    }
    for (state, rows) in [
        (OutboxState::Pending, Some(status.pending)),
        (OutboxState::Dead, status.dead),
        (OutboxState::Held, Some(status.held)),
    ] {
        set(
            gauge!("shiponce_outbox_rows", "state" => state.into_str()),
            rows,
        );
    }
    for (outcome, receipts) in [
        (Outcome::Waiting, Some(status.waiting)),
        (Outcome::Unmatched, Some(status.unmatched)),
        (Outcome::Error, status.errors),
    ] {
        set(
            gauge!("shiponce_unfinished_receipts", "outcome" => outcome.into_str()),
            receipts,
        );
    }
    for queue in &status.queues {
        if let Some(counted_at) = queue.counted_at {
            let age = (Utc::now() - counted_at).as_seconds_f64().max(0.0);
            gauge!("shiponce_queue_count_age_seconds", "queue" => queue.name.clone()).set(age);
        }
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
    set(gauge!("shiponce_open_reviews"), status.open_reviews);
    gauge!("shiponce_repeated_events").set(status.repeated_events as f64);
    set(
        gauge!("shiponce_unknown_order_payments"),
        status.unknown_order_payments,
    );
    set(
        gauge!("shiponce_no_order_payments"),
        status.no_order_payments,
    );
    set(gauge!("shiponce_unshipped_parts"), status.unshipped_parts);
    gauge!("shiponce_unrouted_renewals").set(status.unrouted_renewals as f64);
    gauge!("shiponce_oldest_own_waiting_seconds").set(status.oldest_own_waiting_seconds);
    set(gauge!("shiponce_unjudged_orders"), status.unjudged_orders);
    set(gauge!("shiponce_open_conflicts"), status.open_conflicts);
    set(gauge!("shiponce_refused_modes"), status.refused_modes);
    set(
        gauge!("shiponce_unaccepted_orders"),
        status.unaccepted_orders,
    );
    gauge!("shiponce_payments_without_webhook").set(status.payments_without_webhook as f64);
    set(
        gauge!("shiponce_failing_reconciliations"),
        status.failing_reconciliations,
    );
    gauge!("shiponce_reconciler_behind_seconds").set(status.reconciler_behind_seconds);
}
