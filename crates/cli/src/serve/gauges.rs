//! The gauges that a scrape reads from the database.

use std::{sync::Arc, time::Duration};

use metrics::gauge;
use shiponce_domain::{OutboxState, Outcome};
use shiponce_operations::health::status::{self, Status};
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
                        gauge!("shiponce_database_up").set(0);
                    }
                }
            });
            if timeout(SCRAPE_DEADLINE, reading).await.is_err() {
                gauge!("shiponce_database_up").set(0);
            }
        }
    }
}

fn record(status: &Status) {
    for (state, rows) in [
        (OutboxState::Pending, status.pending),
        (OutboxState::Dead, status.dead),
        (OutboxState::Held, status.held),
    ] {
        gauge!("shiponce_outbox_rows", "state" => state.into_str()).set(rows as f64);
    }
    for (outcome, receipts) in [
        (Outcome::Waiting, status.waiting),
        (Outcome::Unmatched, status.unmatched),
        (Outcome::Error, status.errors),
    ] {
        gauge!("shiponce_unfinished_receipts", "outcome" => outcome.into_str())
            .set(receipts as f64);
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
