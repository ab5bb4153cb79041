//! The simulated gateways, which duplicate, shuffle and retry until they get a 200.

use std::{
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use futures_util::{StreamExt, future::join_all, stream};
use rand::{SeedableRng, rngs::StdRng};
use shiponce_tests::{gateway::Webhook, http, shop::Shop, sql::Session};
use tokio::time::{Instant, sleep, timeout};

use crate::{gateways::Gateways, order::Order};

const BUYERS: usize = 48;
const REGISTERED_AT_ONCE: usize = 1000;
const PATIENCE: Duration = Duration::from_secs(5);
const GIVE_UP: Duration = Duration::from_secs(300);

pub struct Trade {
    pub orders: Vec<Order>,
    pub begun: AtomicUsize,
    /// How many orders may begin. The faults move it on, which spreads them over the whole run.
    pub allowed: AtomicUsize,
    retries: AtomicUsize,
}

impl Trade {
    /// Seven orders in eight are paid.
    pub fn plan(seed: u64, payments: usize) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let orders = (0..payments + payments / 7)
            .map(|number| Order::plan(number, &mut random))
            .collect();
        Self {
            orders,
            begun: 0.into(),
            allowed: 0.into(),
            retries: 0.into(),
        }
    }

    pub async fn register_early(&self, shop: &Shop) {
        for orders in self.orders.chunks(REGISTERED_AT_ONCE) {
            let early = orders.iter().filter(|order| !order.is_late);
            let statements: String = early.map(|order| order.registration.as_str()).collect();
            shop.sql(&statements).await;
        }
        // Reconcilers would otherwise ask about all of them, long before their turn to be paid.
        shop.sql("update shiponce.orders set created_at = now() - interval '60 days'; delete from shiponce.questions").await;
    }

    /// Returns when every delivery has been answered with 200.
    pub async fn run(&self, receivers: &[String], database_url: &str, gateways: &Gateways) {
        let client = &http::client();
        let sessions = &Sessions {
            database_url,
            idle: Mutex::default(),
        };
        let sell = async |(place, order): (usize, &Order)| {
            while place >= self.allowed.load(SeqCst) {
                sleep(Duration::from_millis(20)).await;
            }
            self.begun.fetch_add(1, SeqCst);
            gateways.happen(&order.readable);
            let deliver = async |(copy, webhook): (usize, &Webhook)| {
                self.insist(async |turn| {
                    let answer = webhook
                        .signed()
                        .post(client, &receivers[(place + copy + turn) % receivers.len()])
                        .await;
                    assert!(matches!(answer.status, 0 | 200 | 503), "{answer:?}");
                    answer.status == 200
                })
                .await;
            };
            let call = async |statements: &str| {
                self.insist(async |_| sessions.call(statements).await.is_ok())
                    .await;
            };
            let shop = async {
                if order.is_late {
                    call(&order.registration).await;
                }
                if let Some(recording) = &order.recording {
                    call(recording).await;
                }
            };
            tokio::join!(
                join_all(order.deliveries.iter().enumerate().map(deliver)),
                shop
            );
            for sequel in &order.sequels {
                // It fails while the query gives no row.
                call(&format!("select 1 / count(*) from ({}) found", sequel.once)).await;
                join_all([&sequel.webhook; 2].into_iter().enumerate().map(deliver)).await;
            }
        };
        stream::iter(self.orders.iter().enumerate())
            .for_each_concurrent(BUYERS, sell)
            .await;
    }

    async fn insist(&self, attempt: impl AsyncFn(usize) -> bool) {
        let started = Instant::now();
        for turn in 0.. {
            if timeout(PATIENCE, attempt(turn)).await == Ok(true) {
                return;
            }
            assert!(started.elapsed() < GIVE_UP, "no recovery in {GIVE_UP:?}");
            self.retries.fetch_add(1, SeqCst);
            sleep(Duration::from_millis(50 * turn.min(10) as u64)).await;
        }
    }

    pub fn summary(&self) -> String {
        let paid = self
            .orders
            .iter()
            .filter(|order| order.end.is_some())
            .count();
        let deliveries: usize = self
            .orders
            .iter()
            .map(|order| order.deliveries.len() + 2 * order.sequels.len())
            .sum();
        let lost: usize = self.orders.iter().map(|order| order.lost).sum();
        format!(
            "{} orders, {paid} paid, {deliveries} deliveries, {lost} webhooks that never came, {} retries",
            self.orders.len(),
            self.retries.load(SeqCst)
        )
    }
}

/// The shop's connections. One that fails or is given up on is not used again.
struct Sessions<'a> {
    database_url: &'a str,
    idle: Mutex<Vec<Session>>,
}

impl Sessions<'_> {
    async fn call(&self, statements: &str) -> sqlx::Result<()> {
        let idle = self.idle.lock().unwrap().pop();
        let mut session = match idle {
            Some(session) => session,
            None => Session::open(self.database_url).await?,
        };
        session.try_sql(statements).await?;
        self.idle.lock().unwrap().push(session);
        Ok(())
    }
}
