//! Every process of a run, and the servers that they reach through proxies.

use std::sync::Arc;

use shiponce_tests::{
    process::Process,
    proxy::Proxy,
    server::Server,
    servers::{Postgres, RabbitMq, free_port},
    shop::Shop,
    sql::sql,
    wait,
};

use crate::{gateways::Gateways, posts::Endpoint, queues, settings};

pub const CONSUMERS_QUEUE: &str = "effects";
pub const ACTED_ON: [&str; 7] = [
    "*.subscription.changed",
    "*.order.paid",
    "*.order.refunded",
    "*.order.settled",
    "*.order.renewed",
    "*.payment.received",
    "*.refund.succeeded",
];
/// How many processes have each role.
const CAST: [(Role, usize); 5] = [
    (Role::Receiver, 2),
    (Role::Relay, 3),
    (Role::Consumer, 2),
    (Role::Deliverer, 2),
    (Role::Reconciler, 2),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Receiver,
    Relay,
    Consumer,
    Deliverer,
    Reconciler,
}

impl Role {
    /// Of each of the world's processes.
    fn of_each() -> impl Iterator<Item = Self> {
        CAST.into_iter()
            .flat_map(|(role, count)| std::iter::repeat_n(role, count))
    }

    /// Among the world's processes.
    pub fn places(self) -> Vec<usize> {
        let own = Self::of_each()
            .enumerate()
            .filter(|(_, role)| *role == self);
        own.map(|(place, _)| place).collect()
    }
}

pub struct World {
    /// In the order of `CAST`.
    pub processes: Vec<Process>,
    pub admin: Server,
    pub receivers: Vec<String>,
    pub gateways: Arc<Gateways>,
    pub endpoint: Endpoint,
    pub shop: Shop,
    pub database_proxy: Proxy,
    pub broker_proxies: Vec<Proxy>,
    pub postgres: Postgres,
    pub standby: Option<Postgres>,
    pub rabbitmq: RabbitMq,
    pub is_spare_deleted: bool,
}

impl World {
    pub async fn start(is_replicated: bool) -> Self {
        let settings = [
            "max_connections=300",
            "wal_keep_size=2GB",
            "shared_buffers=512MB",
        ];
        let (postgres, rabbitmq) = tokio::join!(
            Postgres::start(&settings),
            RabbitMq::start(if is_replicated { 3 } else { 1 }, &[])
        );
        let mut shop = Shop::on(&postgres.url(), &rabbitmq.url()).await;
        shop.sql("create table effects (event_type text, reference text);
             create table access (reference text primary key, has_access boolean, plan text, sequence bigint)")
            .await;
        let standby = if is_replicated {
            Some(synchronous_standby(&postgres, &settings).await)
        } else {
            None
        };

        // The shop's own queue takes all but mail and has no consumer, so it keeps the order of arrival.
        let queue = format!(
            "[[queue]]\nname = '{CONSUMERS_QUEUE}'\nbind = {ACTED_ON:?}\nacknowledge_within = '1s'"
        );
        let endpoint = Endpoint::start().await;
        let gateways = Arc::new(Gateways::start().await);
        shop.configure(
            &(gateways.settings(if is_replicated { "20s" } else { "2s" })
                + &queues::settings()
                + &endpoint.settings()
                + &queue),
            &["default.#"],
        );
        shop.use_keys(&["a"]);
        settings::store_endpoint(&shop).await;
        let database_proxy = Proxy::to(&postgres.url()).await;
        let mut broker_proxies = Vec::new();
        let mut urls = Vec::new();
        for node in &rabbitmq.nodes {
            let proxy = Proxy::to(&node.url()).await;
            urls.push(proxy.url(&node.url()));
            broker_proxies.push(proxy);
        }

        let mut processes = Vec::new();
        let mut receivers = Vec::new();
        for role in Role::of_each() {
            urls.rotate_left(1);
            shop.env = vec![
                ("DATABASE_URL", database_proxy.url(&shop.database_url)),
                ("AMQP_URL", urls.join(",")),
                ("QUEUE", CONSUMERS_QUEUE.to_owned()),
            ];
            shop.use_keys(&["a"]);
            processes.push(match role {
                Role::Receiver => {
                    let address = format!("127.0.0.1:{}", free_port());
                    receivers.push(address.clone());
                    shop.serve("receiver", &address).await.process
                }
                Role::Relay => shop.relay().await,
                Role::Reconciler => shop.reconciler().await,
                Role::Deliverer => shop.spawn_deliver(),
                Role::Consumer => {
                    let mut command = shop.program(std::env::current_exe().unwrap());
                    command.arg("--consume");
                    Process::spawn(command)
                }
            });
        }
        for node in &rabbitmq.nodes {
            node.save_queues().await;
        }
        Self {
            processes,
            admin: shop
                .serve("admin", &format!("127.0.0.1:{}", free_port()))
                .await,
            receivers,
            gateways,
            endpoint,
            shop,
            database_proxy,
            broker_proxies,
            postgres,
            standby,
            rabbitmq,
            is_spare_deleted: false,
        }
    }

    /// Leads to whichever server is the primary.
    pub fn database_url(&self) -> String {
        self.database_proxy.url(&self.shop.database_url)
    }

    pub async fn promote_standby(&mut self) {
        self.postgres.crash().await;
        self.postgres = self.standby.take().unwrap();
        assert_eq!(sql(&self.postgres.url(), "select pg_promote()").await, "t");
        self.database_proxy.aim(&self.postgres.url());
        self.shop.database_url = self.database_url();
    }

    /// The node that leads the consumers' queue.
    pub async fn queue_leader(&self) -> usize {
        let mut leader = None;
        wait::until("the queue has a leader", async || {
            let listing = self.rabbitmq.nodes[0]
                .control(&["list_queues", "name", "leader"])
                .await;
            let leads = |name: String| {
                listing
                    .lines()
                    .any(|line| line == format!("{CONSUMERS_QUEUE}\t{name}"))
            };
            leader = self
                .rabbitmq
                .nodes
                .iter()
                .position(|node| leads(node.name()));
            leader.is_some()
        })
        .await;
        leader.unwrap()
    }
}

async fn synchronous_standby(primary: &Postgres, settings: &[&str]) -> Postgres {
    let standby = Postgres::standby_of(primary, settings).await;
    sql(
        &primary.url(),
        "alter system set synchronous_standby_names = '*'",
    )
    .await;
    sql(&primary.url(), "select pg_reload_conf()").await;
    wait::until_eq("the standby", "sync", async || {
        sql(&primary.url(), "select sync_state from pg_stat_replication").await
    })
    .await;
    standby
}
