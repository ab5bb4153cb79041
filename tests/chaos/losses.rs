//! The second half of a run: faults that lose what was confirmed or committed, so that an order does not ship by itself.
//!
//! The rule is then the product's promise. Once the faults have stopped, each paid order has its effect or is on
//! the list of problems. After each listed remedy, the list is empty and each order has its effect once.

use std::collections::BTreeSet;

use nix::sys::signal::Signal;
use serde_json::Value;
use shiponce_tests::{
    gateway::{Gateway, Kind},
    http,
    proxy::Fault,
    servers::RabbitMq,
    wait,
};

use crate::{
    queues,
    world::{CONSUMERS_QUEUE, Role, World},
};

const ORDERS_FOR_EACH: usize = 6;

#[derive(Clone, Copy, Debug)]
enum Loss {
    Restore,
    EmptyBroker,
    PurgeQueue,
    AckAndDie,
}

const LOSSES: [Loss; 4] = [
    Loss::Restore,
    Loss::EmptyBroker,
    Loss::PurgeQueue,
    Loss::AckAndDie,
];

fn references(loss: Loss) -> impl Iterator<Item = String> {
    (0..ORDERS_FOR_EACH).map(move |number| format!("lost-{loss:?}-{number}"))
}

pub async fn inflict_and_audit(world: &mut World) {
    let paid: BTreeSet<String> = LOSSES.into_iter().flat_map(references).collect();
    for reference in &paid {
        world.shop.register(reference).await;
    }
    let (empty_broker, ()) = tokio::join!(RabbitMq::start(1, &[]), settle_first_half(world));
    let mut empty_broker = Some(empty_broker);
    for loss in LOSSES {
        eprintln!("loss: {loss:?}");
        strike(world, loss, &mut empty_broker).await;
    }

    let mut listed = Vec::new();
    wait::until_eq(
        "paid orders with no effect, that are not on the list",
        BTreeSet::new(),
        async || {
            listed = problems(world).await;
            let effects = effects(world).await;
            let text = serde_json::to_string(&listed).unwrap();
            let is_known = |reference: &&String| {
                effects.contains(reference) || text.contains(&format!(":order.paid:{reference}\""))
            };
            // The database knows nothing of what a restore took, so that is one problem.
            let is_restored = |reference: &&String| {
                reference.contains("Restore") && text.contains("recover --since")
            };
            paid.iter()
                .filter(|one| !is_known(one) && !is_restored(one))
                .collect::<BTreeSet<_>>()
        },
    )
    .await;
    assert!(
        effects(world).await.len() < paid.len(),
        "the faults lost nothing"
    );

    let mut remedied = BTreeSet::new();
    wait::until_eq(
        "the list, after each remedy",
        Vec::<Value>::new(),
        async || {
            queues::empty_the_unread(world).await;
            let listed = problems(world).await;
            for problem in &listed {
                // `doctor` only explains, and fails for as long as the cause lasts.
                let remedy = problem["remedy"].as_str().unwrap();
                if remedy != "shiponce doctor" && remedied.insert(remedy.to_owned()) {
                    world.shop.run_remedy(problem).await;
                }
            }
            listed
        },
    )
    .await;
    wait::until_eq(
        "the effects",
        Vec::from_iter(paid.iter().cloned()),
        async || effects(world).await,
    )
    .await;
    println!(
        "losses: {LOSSES:?}; {} orders, each with one effect after {} remedies",
        paid.len(),
        remedied.len()
    );
}

/// The first half's underpaid orders need a person, and its messages are not to be sent again.
async fn settle_first_half(world: &World) {
    world
        .shop
        .cli("problems dismiss --kind review --note underpaid")
        .await
        .ok();
    queues::empty_the_unread(world).await;
    world
        .shop
        .sql(
            "update shiponce.fulfilment_outbox set published_at = published_at - interval '1 day';
                    update shiponce.queues set held_since = now(), emptied_at = null",
        )
        .await;
}

async fn strike(world: &mut World, loss: Loss, empty_broker: &mut Option<RabbitMq>) {
    if matches!(loss, Loss::Restore) {
        world.shop.back_up().await;
        pay(world, loss).await;
        return world.shop.restore().await;
    }
    for place in Role::Consumer.places() {
        world.processes[place].kill();
    }
    pay(world, loss).await;
    let broker = world.shop.broker().await;
    match loss {
        Loss::PurgeQueue => {
            broker
                .channel()
                .await
                .queue_purge(CONSUMERS_QUEUE.into(), Default::default())
                .await
                .unwrap();
        }
        Loss::AckAndDie => _ = broker.take_all(CONSUMERS_QUEUE).await,
        Loss::Restore | Loss::EmptyBroker => {
            let old = std::mem::replace(&mut world.rabbitmq, empty_broker.take().unwrap());
            world.shop.amqp_url = world.rabbitmq.url();
            world.shop.env.retain(|(name, _)| *name != "AMQP_URL");
            for proxy in &world.broker_proxies {
                proxy.aim(&world.rabbitmq.url());
                proxy.set(Fault::None);
            }
            for node in &old.nodes {
                node.process.signal(Signal::SIGKILL);
            }
        }
    }
    for place in Role::Consumer.places() {
        world.processes[place].restart();
    }
}

/// Returns once each order's `order.paid` is published.
async fn pay(world: &World, loss: Loss) {
    let client = http::client();
    for reference in references(loss) {
        let webhook = Gateway::Stripe.webhook(Kind::Captured, &reference);
        world.gateways.happen(std::slice::from_ref(&webhook));
        let post = async || {
            webhook
                .signed()
                .post(&client, &world.receivers[0])
                .await
                .status
        };
        wait::until_eq("the webhook is taken", 200, post).await;
    }
    let published = format!(
        "select count(*) from shiponce.fulfilment_outbox where dedupe_key like '%:lost-{loss:?}-%' and state = 'published'"
    );
    world
        .shop
        .expect(&published, &ORDERS_FOR_EACH.to_string())
        .await;
}

async fn problems(world: &World) -> Vec<Value> {
    let page = world.shop.json("problems --limit 1000").await;
    page["items"].as_array().unwrap().clone()
}

async fn effects(world: &World) -> Vec<String> {
    let query = r#"select reference from effects where reference like 'lost-%' order by reference collate "C""#;
    world
        .shop
        .sql(query)
        .await
        .lines()
        .map(str::to_owned)
        .collect()
}
