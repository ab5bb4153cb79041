//! An operator's mistakes with queues, each made where the audit can stay exact.
//!
//! - The shop's own queue is made full. It must still end with every message, in order.
//! - The mail queue is unbound. It is the only queue for mail, so the broker returns what it cannot
//!   route, and every mail must arrive, in order. With a second queue, AMQP would not say.
//! - The spare queue, a second one for `order.paid`, is deleted. It must end with the `order.paid`
//!   of every order that is not revoked, from before and after.

use std::{collections::BTreeSet, time::Duration};

use shiponce_tests::{broker::table, wait};
use tokio::time::{Instant, sleep};

use crate::world::World;

pub const MAIL_QUEUE: &str = "mail";
const MAIL_PATTERN: &str = "mailer.#";
const SPARE_QUEUE: &str = "spare";

/// What the spare queue is owed, and what it has.
#[derive(Clone)]
pub struct Spare {
    pub owed: BTreeSet<String>,
    pub found: BTreeSet<String>,
}

pub fn settings() -> String {
    format!(
        "[[queue]]\nname = '{MAIL_QUEUE}'\nbind = ['{MAIL_PATTERN}']\n\
         [[queue]]\nname = '{SPARE_QUEUE}'\nbind = ['*.order.paid']\n"
    )
}

/// Nothing consumes the shop's queue, so it is full from its first message on.
pub async fn fill(world: &World) {
    limit(world, 1).await;
}

pub async fn make_room(world: &World) {
    limit(world, 1_000_000_000).await;
}

async fn limit(world: &World, messages: u32) {
    let queue = format!("^{}$", world.shop.name);
    let policy = format!(r#"{{"max-length": {messages}, "overflow": "reject-publish"}}"#);
    world.rabbitmq.nodes[0]
        .control(&[
            "set_policy",
            "--apply-to",
            "queues",
            "limit",
            &queue,
            &policy,
        ])
        .await;
}

/// Unbinds the mail queue, and at once writes mails whose ids start with `batch`.
pub async fn unbind(world: &World, batch: u64) {
    let broker = world.shop.broker().await;
    let channel = broker.channel().await;
    let unbound = channel.queue_unbind(
        MAIL_QUEUE.into(),
        world.shop.name.as_str().into(),
        MAIL_PATTERN.into(),
        table(&[]),
    );
    unbound.await.unwrap();
    let mails = format!(
        "select count(shiponce.enqueue('mail', '{batch}-' || n, '1', 'mail' || n % 5, 'mailer'))
         from generate_series(1, 50) n"
    );
    world.shop.sql(&mails).await;
}

pub async fn delete(world: &mut World) {
    world.shop.broker().await.delete_queue(SPARE_QUEUE).await;
    world.is_spare_deleted = true;
}

impl Spare {
    /// Reads the queue until it has given what it is owed, or the deadline has passed.
    pub async fn gather(world: &World) -> Option<Self> {
        if !world.is_spare_deleted {
            return None;
        }
        let owed = "select dedupe_key from shiponce.fulfilment_outbox
                    where event_type = 'order.paid' and not shiponce.ships_revoked_order(dedupe_key)";
        let owed = world.shop.sql(owed).await;
        let mut spare = Self {
            owed: owed.lines().map(str::to_owned).collect(),
            found: BTreeSet::new(),
        };
        let broker = world.shop.broker().await;
        let started = Instant::now();
        while !spare.owed.is_subset(&spare.found) && started.elapsed() < wait::DEADLINE {
            sleep(Duration::from_millis(200)).await;
            if broker.depth(SPARE_QUEUE).await.is_some() {
                let messages = broker.take_all(SPARE_QUEUE).await;
                let ids = messages.into_iter().map(|message| message.id);
                spare.found.extend(ids);
            }
        }
        Some(spare)
    }

    pub fn violations(&self) -> Vec<String> {
        if self.owed.is_empty() {
            return vec!["the deleted queue is owed nothing".to_owned()];
        }
        self.owed
            .difference(&self.found)
            .map(|id| format!("not in the queue that was deleted: {id}"))
            .collect()
    }
}

/// Reads the queues that have no consumer, which are a problem while they hold shipments.
pub async fn empty_the_unread(world: &World) {
    let broker = world.shop.broker().await;
    for queue in [&world.shop.name, MAIL_QUEUE, SPARE_QUEUE] {
        if broker.depth(queue).await > Some(0) {
            broker.take_all(queue).await;
        }
    }
}
