//! The same trade against two of `shiponce run`, with no broker. The shop is an HTTP endpoint.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::atomic::Ordering::SeqCst,
    time::Duration,
};

use nix::sys::signal::Signal;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use shiponce_tests::{
    proxy::{self, Fault as Harm, Proxy},
    read_api::Trouble,
    server::Server,
    servers::{Postgres, free_port},
    shop::Shop,
    wait,
};
use tokio::time::sleep;

use crate::{
    books::Books,
    gateways::Gateways,
    posts::{self, Endpoint},
    settings,
    trade::Trade,
    world::ACTED_ON,
};

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    Terminate,
    Freeze,
    Cut,
    Delay,
    LoseCommitReply,
    CrashPostgres,
    FailEndpoint,
    FailGateways,
    ChangeSettingsFile,
}

struct World {
    runs: Vec<Server>,
    shop: Shop,
    proxy: Proxy,
    postgres: Postgres,
}

pub async fn run(seed: u64, payments: usize, faults: usize) {
    let postgres = Postgres::start(&["max_connections=300"]).await;
    let mut shop = Shop::on(&postgres.url(), "").await;
    let (endpoint, gateways) = (Endpoint::start().await, Gateways::start().await);
    shop.write(
        "shiponce.toml",
        gateways.settings("2s") + &endpoint.settings(),
    );
    shop.use_keys(&["a"]);
    settings::store_endpoint(&shop).await;
    let proxy = Proxy::to(&postgres.url()).await;
    let database_url = proxy.url(&shop.database_url);
    shop.env.push(("DATABASE_URL", database_url.clone()));
    let mut runs = Vec::new();
    for _ in 0..2 {
        runs.push(shop.everything(&format!("127.0.0.1:{}", free_port())).await);
    }
    let receivers: Vec<String> = runs.iter().map(|run| run.address.clone()).collect();
    let mut world = World {
        runs,
        shop,
        proxy,
        postgres,
    };

    let trade = Trade::plan(seed, payments);
    trade.register_early(&world.shop).await;
    tokio::join!(
        trade.run(&receivers, &database_url, &gateways),
        world.inflict(seed, faults, &trade, &endpoint, &gateways)
    );
    world.proxy.set(Harm::None);
    gateways.await_pass(&world.shop).await;
    println!(
        "seed {seed}, one process, {faults} faults: {}",
        trade.summary()
    );
    audit(&world.shop, &trade, &endpoint).await;
}

impl World {
    async fn inflict(
        &mut self,
        seed: u64,
        count: usize,
        trade: &Trade,
        endpoint: &Endpoint,
        gateways: &Gateways,
    ) {
        use Fault::*;
        let mut random = StdRng::seed_from_u64(seed);
        let mut pack = [
            Kill,
            Terminate,
            Freeze,
            Cut,
            Delay,
            LoseCommitReply,
            CrashPostgres,
            FailEndpoint,
            FailGateways,
            ChangeSettingsFile,
        ];
        pack.shuffle(&mut random);
        let stretch = trade.orders.len() / (count + 1);
        for (place, fault) in pack.into_iter().cycle().take(count).enumerate() {
            trade.allowed.store((place + 1) * stretch, SeqCst);
            while trade.begun.load(SeqCst) < place * stretch + stretch / 3 {
                sleep(Duration::from_millis(10)).await;
            }
            eprintln!("fault {} of {count}: {fault:?}", place + 1);
            let length = Duration::from_millis(random.random_range(200..1000));
            let victim = &mut self.runs[random.random_range(0..2)].process;
            assert!(
                victim.is_running(),
                "a process died by itself: {}",
                victim.log()
            );
            match fault {
                Kill => victim.restart(),
                Terminate => {
                    assert_eq!(victim.terminate().await, Some(0));
                    victim.restart();
                }
                Freeze => victim.signal(Signal::SIGSTOP),
                Cut => self.proxy.set(Harm::Cut),
                Delay => self.proxy.set(Harm::Delay(length / 10)),
                LoseCommitReply => self.proxy.set(Harm::LoseReplyTo {
                    request: proxy::COMMIT,
                    cuts: true,
                }),
                CrashPostgres => {
                    self.postgres.crash().await;
                    self.postgres.recover().await;
                }
                FailEndpoint => endpoint.set_down(true),
                FailGateways => gateways.set(&Trouble::Down("")),
                ChangeSettingsFile => settings::change_file(&self.shop, place as u64),
            }
            sleep(length).await;
            victim.signal(Signal::SIGCONT);
            self.proxy.set(Harm::None);
            endpoint.set_down(false);
            gateways.set(&Trouble::None);
        }
        trade.allowed.store(usize::MAX, SeqCst);
    }
}

/// Each message that is owed was posted under one id, in its key's order, and nothing else was.
async fn audit(shop: &Shop, trade: &Trade, endpoint: &Endpoint) {
    let mut owed = BTreeMap::<String, usize>::new();
    for order in &trade.orders {
        for event_type in &order.owed {
            *owed
                .entry(format!("{event_type}|order:{}", order.reference))
                .or_default() += 1;
        }
    }
    let unfinished = "select (select count(*) from shiponce.fulfilment_outbox where state <> 'published')
        + (select count(*) from shiponce.posts) + (select count(*) from shiponce.webhook_receipts where outcome in ('waiting', 'error'))";
    let effects = || {
        let mut effects = posts::effects(&endpoint.accepted());
        effects.retain(|effect, _| {
            ACTED_ON[1..]
                .iter()
                .any(|pattern| effect.starts_with(&format!("{}|", &pattern[2..])))
        });
        effects
    };
    wait::until_eq(
        "the effects that are missing, and all that is unfinished",
        "0 0".to_owned(),
        async || {
            let effects = effects();
            let missing = owed
                .iter()
                .filter(|(effect, count)| effects.get(*effect) < Some(count));
            format!("{} {}", missing.count(), shop.sql(unfinished).await)
        },
    )
    .await;
    assert!(
        effects() == owed,
        "something was doubled, or never paid for"
    );
    let published = shop
        .sql("select dedupe_key from shiponce.fulfilment_outbox")
        .await;
    let published: BTreeSet<String> = published.lines().map(str::to_owned).collect();
    let mut violations = posts::violations(&endpoint.accepted(), &published);
    violations.extend(Books::gather(shop, trade).await.violations());
    assert_eq!(violations, [""; 0]);
    println!(
        "audit: no violation in {} messages and {} posts",
        published.len(),
        endpoint.accepted().len()
    );
}
