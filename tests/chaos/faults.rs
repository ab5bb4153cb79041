//! What goes wrong, and when.

use std::{collections::BTreeMap, sync::atomic::Ordering::SeqCst, time::Duration};

use nix::sys::signal::Signal;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use shiponce_tests::{
    proxy::{self, Fault as Harm, Proxy},
    read_api::Trouble,
};
use tokio::time::{Instant, sleep};

use crate::{
    queues, settings,
    trade::Trade,
    world::{Role, World},
};

#[derive(Clone, Copy, Debug)]
pub enum Link {
    Postgres,
    Broker,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Kill(Role),
    Freeze(Role),
    Cut(Link),
    Delay(Link),
    Swallow(Link),
    /// The reply to a COMMIT, or the broker's confirm.
    LoseReply(Link),
    CrashPostgres,
    /// In a cluster, the node that leads the queue.
    CrashBroker,
    PromoteStandby,
    FillQueue,
    UnbindQueue,
    DeleteQueue,
    /// Both, while one waits for a page of a list.
    KillReconcilers,
    /// The read APIs answer 503, or 429.
    FailGateways,
    /// The endpoint of `deliver` answers 503.
    FailEndpoint,
    /// Of the stored endpoint, while the admin is killed.
    RotateSecret,
    ChangeSettingsFile,
}

pub struct Planned {
    fault: Fault,
    /// The fault takes its victim and its length from this.
    luck: u64,
}

/// A stopped process.
struct Frozen {
    /// Among the world's processes.
    place: usize,
    until: Instant,
}

/// Deals from a shuffled pack, so that every kind comes up.
pub fn plan(seed: u64, count: usize, has_standby: bool) -> Vec<Planned> {
    let mut random = StdRng::seed_from_u64(seed);
    let mut pack = vec![
        Fault::CrashPostgres,
        Fault::CrashBroker,
        Fault::FillQueue,
        Fault::UnbindQueue,
        Fault::KillReconcilers,
        Fault::Freeze(Role::Reconciler),
        Fault::FailGateways,
        Fault::FailEndpoint,
        Fault::RotateSecret,
        Fault::ChangeSettingsFile,
    ];
    pack.extend(
        [Role::Receiver, Role::Relay, Role::Consumer, Role::Deliverer]
            .iter()
            .flat_map(|role| [Fault::Kill(*role), Fault::Freeze(*role)]),
    );
    for link in [Link::Postgres, Link::Broker] {
        pack.extend(
            [
                Fault::Cut,
                Fault::Delay,
                Fault::Swallow,
                Fault::LoseReply,
                Fault::LoseReply,
            ]
            .map(|fault| fault(link)),
        );
    }
    let mut plan = Vec::new();
    while plan.len() < count {
        pack.shuffle(&mut random);
        plan.extend(pack.iter().map(|fault| Planned {
            fault: *fault,
            luck: random.random::<u32>().into(),
        }));
    }
    plan.truncate(count);
    // Last, because RabbitMQ 3.10 may ruin a quorum queue if it is killed soon after declaring it.
    if let Some(last) = plan.last_mut() {
        last.fault = Fault::DeleteQueue;
    }
    if has_standby && let Some(middle) = plan.get_mut(count / 2) {
        middle.fault = Fault::PromoteStandby;
    }
    plan
}

pub fn summary(plan: &[Planned]) -> String {
    let mut counts = BTreeMap::<String, usize>::new();
    for planned in plan {
        *counts.entry(format!("{:?}", planned.fault)).or_default() += 1;
    }
    format!("{} {counts:?}", plan.len()).replace('"', "")
}

pub async fn inflict(world: &mut World, plan: &[Planned], trade: &Trade) {
    let stretch = trade.orders.len() / (plan.len() + 1);
    let mut frozen = Vec::new();
    for (place, planned) in plan.iter().enumerate() {
        // Setting a policy takes longer than a short stretch, so the queue is full before it begins.
        if matches!(planned.fault, Fault::FillQueue) {
            queues::fill(world).await;
        }
        // Each fault strikes a third of the way into a stretch of orders, with the rest still to come.
        trade.allowed.store((place + 1) * stretch, SeqCst);
        while trade.begun.load(SeqCst) < place * stretch + stretch / 3 {
            thaw(world, &mut frozen).await;
        }
        eprintln!("fault {} of {}: {:?}", place + 1, plan.len(), planned.fault);
        strike(world, planned, &mut frozen).await;
    }
    trade.allowed.store(usize::MAX, SeqCst);
    while !frozen.is_empty() {
        thaw(world, &mut frozen).await;
    }
}

async fn thaw(world: &World, frozen: &mut Vec<Frozen>) {
    sleep(Duration::from_millis(10)).await;
    for due in frozen.extract_if(.., |frozen| frozen.until < Instant::now()) {
        world.processes[due.place].signal(Signal::SIGCONT);
    }
}

fn victim(world: &World, role: Role, luck: u64) -> usize {
    let places = role.places();
    if role == Role::Deliverer {
        // The one that stands by would show nothing.
        let delivered_at = |place: &usize| world.processes[*place].last_line_with("delivering");
        return places.into_iter().max_by_key(delivered_at).unwrap();
    }
    places[luck as usize % places.len()]
}

async fn strike(world: &mut World, &Planned { fault, luck }: &Planned, frozen: &mut Vec<Frozen>) {
    let length = Duration::from_millis(200 + luck % 800);
    match fault {
        Fault::Kill(role) => {
            let place = victim(world, role, luck);
            assert!(
                world.processes[place].is_running(),
                "a {role:?} died by itself"
            );
            world.processes[place].restart();
        }
        Fault::Freeze(role) => {
            let place = victim(world, role, luck);
            world.processes[place].signal(Signal::SIGSTOP);
            // Some for long enough to lose their locks.
            let pause = if luck % 5 == 0 {
                Duration::from_secs(25)
            } else {
                length * 3
            };
            frozen.push(Frozen {
                place,
                until: Instant::now() + pause,
            });
        }
        Fault::Cut(link) => harm(proxies(world, link), Harm::Cut, length).await,
        Fault::Delay(link) => {
            harm(proxies(world, link), Harm::Delay(length / 10), length * 2).await
        }
        Fault::Swallow(link) => harm(proxies(world, link), Harm::Swallow, length / 4).await,
        Fault::LoseReply(link) => {
            let request = if matches!(link, Link::Postgres) {
                proxy::COMMIT
            } else {
                proxy::PUBLISH
            };
            // It stays armed until such a request passes, or the next fault on that link replaces it.
            for proxy in proxies(world, link) {
                proxy.set(Harm::LoseReplyTo {
                    request,
                    cuts: luck % 2 == 0,
                });
            }
        }
        Fault::CrashPostgres => {
            world.postgres.crash().await;
            world.postgres.recover().await;
        }
        Fault::CrashBroker => {
            let leader = if world.rabbitmq.nodes.len() > 1 {
                world.queue_leader().await
            } else {
                0
            };
            world.rabbitmq.nodes[leader].restart().await;
        }
        Fault::PromoteStandby => world.promote_standby().await,
        Fault::FillQueue => {
            sleep(length).await;
            queues::make_room(world).await;
        }
        Fault::KillReconcilers => {
            // One that is frozen would never ask.
            for place in Role::Reconciler.places() {
                world.processes[place].signal(Signal::SIGCONT);
            }
            world.gateways.stall_a_page().await;
            for place in Role::Reconciler.places() {
                let reconciler = &mut world.processes[place];
                assert!(reconciler.is_running(), "a reconciler died by itself");
                reconciler.restart();
            }
            world.gateways.set(&Trouble::None);
        }
        Fault::FailGateways => {
            let trouble = if luck % 2 == 0 {
                Trouble::Down("")
            } else {
                Trouble::Throttled(2)
            };
            world.gateways.set(&trouble);
            sleep(length * 3).await;
            world.gateways.set(&Trouble::None);
        }
        Fault::FailEndpoint => {
            world.endpoint.set_down(true);
            sleep(length * 2).await;
            world.endpoint.set_down(false);
        }
        Fault::RotateSecret => settings::rotate_secret(world, luck).await,
        Fault::ChangeSettingsFile => settings::change_file(&world.shop, luck),
        Fault::UnbindQueue => queues::unbind(world, luck).await,
        Fault::DeleteQueue => queues::delete(world).await,
    }
}

fn proxies(world: &World, link: Link) -> &[Proxy] {
    match link {
        Link::Postgres => std::slice::from_ref(&world.database_proxy),
        Link::Broker => &world.broker_proxies,
    }
}

async fn harm(proxies: &[Proxy], harm: Harm, length: Duration) {
    for proxy in proxies {
        proxy.set(harm);
    }
    sleep(length).await;
    for proxy in proxies {
        proxy.set(Harm::None);
    }
}
