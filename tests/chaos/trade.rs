//! The simulated gateways, which duplicate, shuffle and retry until they get a 200.

use std::{
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    time::Duration,
};

use futures_util::{StreamExt, future::join_all, stream};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use shiponce_tests::{
    gateway::{Event, Gateway, Kind},
    http,
    shop::Shop,
    sql::try_sql,
};
use tokio::time::{Instant, sleep, timeout};

const BUYERS: usize = 48;
const PATIENCE: Duration = Duration::from_secs(5);
const GIVE_UP: Duration = Duration::from_secs(300);

pub struct Order {
    pub reference: String,
    pub is_paid: bool,
    pub is_part_refunded: bool,
    /// Its registration races with its webhooks.
    is_late: bool,
    deliveries: Vec<Event>,
}

pub struct Trade {
    pub orders: Vec<Order>,
    pub begun: AtomicUsize,
    /// How many orders may begin. The faults move it on, which spreads them over the whole run.
    pub allowed: AtomicUsize,
    retries: AtomicUsize,
}

impl Order {
    fn plan(number: usize, random: &mut StdRng) -> Self {
        let gateway = Gateway::ALL[random.random_range(0..Gateway::ALL.len())];
        let reference = format!("o{number}");
        let is_paid = number % 8 != 7;
        let is_part_refunded = is_paid && gateway.has(Kind::Refund) && random.random_bool(0.15);
        let event = |kind| gateway.event(kind, &reference);
        let mut deliveries = vec![match is_paid {
            true => event(Kind::Captured),
            false if random.random() => event(Kind::Captured).of(49999),
            false => event(Kind::Failed),
        }];
        let extras = [
            (event(Kind::Sibling), 0.5),
            (event(Kind::Authorized), 0.2),
            (event(Kind::Failed).attempt(0), 0.1),
        ];
        let extras = extras.into_iter().filter(|(event, odds)| {
            is_paid && gateway.has(event.kind) && random.random_bool(*odds)
        });
        deliveries.extend(extras.map(|(event, _)| event));
        deliveries.extend(is_part_refunded.then(|| event(Kind::Refund).of(100)));
        for event in deliveries.clone() {
            if random.random_bool(0.3) {
                deliveries.push(event);
            }
        }
        deliveries.shuffle(random);
        Self {
            reference,
            is_paid,
            is_part_refunded,
            is_late: random.random_bool(0.03),
            deliveries,
        }
    }
}

fn registration(references: &[&str]) -> String {
    format!(
        "select count(shiponce.register_order(r, 50000, 'INR')) from unnest('{{{}}}'::text[]) r",
        references.join(",")
    )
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
        let early: Vec<&str> = self
            .orders
            .iter()
            .filter(|order| !order.is_late)
            .map(|order| order.reference.as_str())
            .collect();
        shop.sql(&registration(&early)).await;
    }

    /// Returns when every delivery has been answered with 200.
    pub async fn run(&self, receivers: &[String], database_url: &str) {
        let client = &http::client();
        let sell = async |(place, order): (usize, &Order)| {
            while place >= self.allowed.load(SeqCst) {
                sleep(Duration::from_millis(20)).await;
            }
            self.begun.fetch_add(1, SeqCst);
            let deliver = async |(copy, event): (usize, &Event)| {
                self.insist(async |turn| {
                    let answer = event
                        .webhook()
                        .signed()
                        .post(client, &receivers[(place + copy + turn) % receivers.len()])
                        .await;
                    assert!(matches!(answer.status, 0 | 200 | 503), "{answer:?}");
                    answer.status == 200
                })
                .await;
            };
            let register = self.insist(async |_| {
                !order.is_late
                    || try_sql(database_url, &registration(&[&order.reference]))
                        .await
                        .is_ok()
            });
            tokio::join!(
                join_all(order.deliveries.iter().enumerate().map(deliver)),
                register
            );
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
        let paid = self.orders.iter().filter(|order| order.is_paid).count();
        let deliveries: usize = self.orders.iter().map(|order| order.deliveries.len()).sum();
        format!(
            "{} orders, {paid} paid, {deliveries} deliveries, {} retries",
            self.orders.len(),
            self.retries.load(SeqCst)
        )
    }
}
