//! Judges a run by what the gateways know, what is in the queue, and what the consumers did.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use shiponce_tests::proxy::{Fault, Proxy};
use tokio::time::{Instant, sleep};

use crate::{
    books::Books,
    posts::{self, Post},
    queues::{MAIL_QUEUE, Spare},
    trade::Trade,
    world::World,
};

/// How long the run may make no progress before it is judged as it stands.
const STALLED: Duration = Duration::from_secs(90);
const NOTHING_UNFINISHED: &str = "0|0|0|0";

#[derive(Clone)]
struct Delivery {
    id: String,
    key: String,
    sequence: u64,
    body: Vec<u8>,
}

#[derive(Clone)]
pub struct Evidence {
    /// Each `type|reference` that the gateways' 200s and the shop's calls are owed, and how often.
    owed: BTreeMap<String, usize>,
    effects: Vec<String>,
    statuses: [BTreeSet<String>; 2],
    /// Each subscriber's access: as it should be, and as the consumers have it.
    access: [BTreeSet<String>; 2],
    books: Books,
    deliveries: Vec<Delivery>,
    published: BTreeSet<String>,
    posts: Vec<Post>,
    spare: Option<Spare>,
    unfinished: String,
    lost_replies: [usize; 2],
}

impl Evidence {
    pub async fn gather(world: &World, trade: &Trade) -> Self {
        let lost_replies = [
            world.database_proxy.lost_replies(),
            world.broker_proxies.iter().map(Proxy::lost_replies).sum(),
        ];
        for proxy in world.broker_proxies.iter().chain([&world.database_proxy]) {
            proxy.set(Fault::None);
        }
        let mut owed = BTreeMap::new();
        let mut expected = BTreeSet::new();
        let mut access = BTreeSet::new();
        for order in &trade.orders {
            let reference = &order.reference;
            for event_type in &order.owed {
                *owed.entry(format!("{event_type}|{reference}")).or_default() += 1;
            }
            access.extend(
                order
                    .access
                    .iter()
                    .map(|access| format!("{reference}|{access}")),
            );
            if let Some(end) = &order.end {
                expected.insert(format!(
                    "{reference}|{}|{}|{}",
                    end.status, end.paid_minor, end.refunded_minor
                ));
            }
        }
        world.gateways.await_pass(&world.shop).await;
        let unfinished = settle(world, owed.values().sum()).await;
        let lines = async |query: &str| {
            world
                .shop
                .sql(query)
                .await
                .lines()
                .map(str::to_owned)
                .collect::<Vec<_>>()
        };
        let spare = Spare::gather(world).await;
        let broker = world.shop.broker().await;
        let mut messages = broker.take_all(&world.shop.name).await;
        messages.extend(broker.take_all(MAIL_QUEUE).await);
        let deliveries = messages.into_iter().map(|message| {
            let event = message.json();
            let sequence = event["sequence"].as_str().unwrap().parse().unwrap();
            Delivery {
                id: message.id,
                key: event["partitionkey"].to_string(),
                sequence,
                body: message.bytes,
            }
        });
        let found = lines(
            "select reference, status, paid_minor, refunded_minor from shiponce.orders
             where status <> 'payment_pending'",
        )
        .await;
        Self {
            owed,
            books: Books::gather(&world.shop, trade).await,
            deliveries: deliveries.collect(),
            effects: lines("table effects").await,
            access: [
                access,
                lines("select reference, has_access::text, plan from access")
                    .await
                    .into_iter()
                    .collect(),
            ],
            statuses: [expected, found.into_iter().collect()],
            published: lines(
                "select dedupe_key from shiponce.fulfilment_outbox where state = 'published'",
            )
            .await
            .into_iter()
            .collect(),
            posts: world.endpoint.accepted(),
            spare,
            unfinished,
            lost_replies,
        }
    }

    pub fn violations(&self) -> Vec<String> {
        let mut violations = Vec::new();
        let mut counts = BTreeMap::<&String, usize>::new();
        for effect in &self.effects {
            *counts.entry(effect).or_default() += 1;
        }
        for (effect, owed) in &self.owed {
            match counts.remove(effect).unwrap_or(0).cmp(owed) {
                Ordering::Less => violations.push(format!("lost {effect}")),
                Ordering::Greater => violations.push(format!("doubled {effect}")),
                Ordering::Equal => {}
            }
        }
        violations.extend(
            counts
                .keys()
                .map(|effect| format!("never paid for: {effect}")),
        );
        violations.extend(
            self.statuses[0]
                .symmetric_difference(&self.statuses[1])
                .map(|order| format!("wrong status: {order}")),
        );
        let [owed, stored] = &self.access;
        violations.extend(
            owed.symmetric_difference(stored)
                .map(|row| format!("wrong access: {row}")),
        );

        violations.extend(self.books.violations());
        let mut bodies = BTreeMap::new();
        let mut last = BTreeMap::new();
        for Delivery {
            id,
            key,
            sequence,
            body,
        } in &self.deliveries
        {
            match bodies.insert(id, body) {
                Some(earlier) => {
                    violations.extend((earlier != body).then(|| format!("two bodies for {id}")))
                }
                None => {
                    let previous = last.insert(key, *sequence).unwrap_or(0);
                    violations
                        .extend((*sequence != previous + 1).then(|| format!("out of order: {id}")));
                }
            }
        }
        violations.extend(
            self.published
                .iter()
                .filter(|id| !bodies.contains_key(id))
                .map(|id| format!("published, but not in the queue: {id}")),
        );
        violations.extend(posts::violations(&self.posts, &self.published));
        violations.extend(self.spare.iter().flat_map(Spare::violations));
        violations.extend((self.unfinished != NOTHING_UNFINISHED).then(|| {
            format!(
                "unfinished messages, receipts, reviews of shipped orders, and watches: {}",
                self.unfinished
            )
        }));
        violations.extend(
            self.lost_replies
                .contains(&0)
                .then(|| "the run never lost both a commit's reply and a confirm".to_owned()),
        );
        violations
    }

    /// The same evidence with one fault planted in each, to show that the audit can fail.
    pub fn spoiled(&self) -> [(&'static str, Self); 5] {
        let mut loss = self.clone();
        let mut double = self.clone();
        let mut swap = self.clone();
        let mut lockout = self.clone();
        lockout.access[1].pop_first();
        let mut shortfall = self.clone();
        *shortfall.books.ledger.values_mut().next().unwrap() -= 1;
        loss.effects.pop();
        double.effects.push(self.effects[0].clone());
        let second = self
            .deliveries
            .iter()
            .position(|delivery| delivery.sequence == 2)
            .unwrap();
        let first = self
            .deliveries
            .iter()
            .position(|delivery| delivery.key == self.deliveries[second].key)
            .unwrap();
        swap.deliveries.swap(first, second);
        [
            ("loss", loss),
            ("double", double),
            ("swap", swap),
            ("lockout", lockout),
            ("shortfall", shortfall),
        ]
    }

    pub fn summary(&self) -> String {
        let published = self.published.len();
        let [commits, confirms] = self.lost_replies;
        format!(
            "{published} messages, {} copies beyond the first, {} effects, {} subscribers, {} posts; \
             replies lost to {commits} commits and {confirms} publishes",
            self.deliveries.len().saturating_sub(published),
            self.effects.len(),
            self.access[0].len(),
            self.posts.len()
        )
    }
}

/// Waits for everything to drain, and returns the counts of what has not.
async fn settle(world: &World, owed: usize) -> String {
    let query = "select (select count(*) from shiponce.fulfilment_outbox where state <> 'published'),
                        (select count(*) from shiponce.webhook_receipts where outcome in ('waiting', 'error')),
                        (select count(*) from shiponce.reviews join shiponce.orders using (tenant, reference)
                         where resolution is null and is_shipped),
                        (select count(*) from shiponce.watches where not shiponce.is_finished(queue, message_id))";
    let broker = world.shop.broker().await;
    let mut last = None;
    let mut moved_at = Instant::now();
    loop {
        let asked_at = Instant::now();
        let effects: usize = world
            .shop
            .sql("select count(*) from effects")
            .await
            .parse()
            .unwrap();
        let now = (
            world.shop.sql(query).await,
            effects,
            broker.depth(crate::world::CONSUMERS_QUEUE).await,
        );
        let is_still = last.replace(now.clone()).as_ref() == Some(&now);
        if !is_still {
            moved_at = Instant::now();
        } else if (now.0 == NOTHING_UNFINISHED && effects >= owed && now.2 == Some(0))
            || moved_at.elapsed() > STALLED
        {
            return now.0;
        }
        // Counting a long backlog is slow, and takes the cores from those who drain it.
        let pause = asked_at.elapsed() * 10;
        sleep(pause.clamp(Duration::from_secs(1), Duration::from_secs(10))).await;
    }
}
