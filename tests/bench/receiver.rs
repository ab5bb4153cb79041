//! The receiver's measures.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use shiponce_tests::{process::Process, shop::Shop, sql::Session};

use crate::{
    baselines::{self, close},
    figures::{Run, percentile},
    line::Line,
    load::{self, Answers},
    peers::{self, Peers},
};

const CONNECTIONS: usize = 32;
const WARM_UP: usize = 4000;
const PAYMENTS: usize = 30_000;

pub async fn start(shop: &Shop) -> (Process, String) {
    let receiver = Process::spawn(shop.command(&["receiver", "--listen", "127.0.0.1:0"]));
    let address = receiver.address("receiver").await;
    (receiver, address)
}

pub async fn register(shop: &Shop, Range { start, end }: Range<usize>) {
    shop.sql(&format!(
        "select count(shiponce.register_order('o' || n, 50000, 'INR')) \
         from generate_series({start}, {end} - 1) n"
    ))
    .await;
    shop.expect("select count(*) from shiponce.wakeups", "0")
        .await;
    shop.sql("checkpoint").await;
}

async fn warm_load(address: &str, first: usize, count: usize) -> Answers {
    load::send(
        address,
        &load::payments(first..first + WARM_UP),
        CONNECTIONS,
        None,
    )
    .await;
    load::send(
        address,
        &load::payments(first + WARM_UP..first + WARM_UP + count),
        CONNECTIONS,
        None,
    )
    .await
}

/// Registers and pays orders from `first` on, and checks that each has its one message.
pub async fn pay(shop: &Shop, address: &str, first: usize) -> Answers {
    let shipments = async || {
        shop.sql("select count(*) from shiponce.fulfilment_outbox")
            .await
            .parse::<usize>()
            .unwrap()
    };
    register(shop, first..first + WARM_UP + PAYMENTS).await;
    let before = shipments().await;
    let answers = warm_load(address, first, PAYMENTS).await;
    assert_eq!(shipments().await - before, WARM_UP + PAYMENTS);
    answers
}

pub async fn receive(run: &mut Run, peers: Option<&Peers>) {
    let pgbench = run.note(
        "receive: pgbench, transactions/s",
        baselines::pgbench().await,
    );
    let shop = Shop::open().await;
    let (receiver, address) = start(&shop).await;
    let mut answers = pay(&shop, &address, 0).await;
    let ours = run.note("receive: shiponce, paid orders/s", answers.rate());
    run.note("receive: shiponce / pgbench", ours / pgbench);
    run.note(
        "receive: shiponce p99, ms",
        percentile(&mut answers.accepted, 99),
    );
    let storm: Vec<_> = std::iter::repeat_n(load::payments(999_000..999_010), PAYMENTS / 10)
        .flatten()
        .collect();
    run.note(
        "receive: duplicates / distinct",
        load::send(&address, &storm, CONNECTIONS, None).await.rate() / ours,
    );
    assert_eq!(
        shop.sql("select count(*) from shiponce.webhook_deliveries where outcome = 'duplicate'")
            .await,
        (PAYMENTS - 10).to_string()
    );
    run.note("receive: shiponce memory, MiB", receiver.peak_memory_mib());
    drop(receiver);
    close(shop).await;

    if let Some(peers) = peers {
        let (process, address) = peers.stripe_sync().await;
        let theirs = run.note(
            "receive: stripe-sync-engine, upserts/s",
            warm_load(&address, 0, PAYMENTS / 2).await.rate(),
        );
        let (rows, memory) = peers::stop(process).await;
        assert_eq!(rows as usize, WARM_UP + PAYMENTS / 2);
        run.note("receive: shiponce / stripe-sync-engine", ours / theirs);
        run.note("receive: stripe-sync-engine memory, MiB", memory);
    }
}

pub async fn flat(run: &mut Run) {
    let shop = Shop::open().await;
    let (receiver, address) = start(&shop).await;
    let plain = run.note(
        "flat receive: plain, paid orders/s",
        pay(&shop, &address, 0).await.rate(),
    );

    load::send(
        &address,
        &load::payments(500_000..600_000),
        CONNECTIONS,
        None,
    )
    .await;
    shop.expect(
        "select count(*) from shiponce.webhook_receipts where outcome = 'waiting' and retry_at is null",
        "100000",
    )
    .await;
    run.note(
        "flat receive: 100,000 receipts waiting / plain",
        pay(&shop, &address, 100_000).await.rate() / plain,
    );

    shop.sql(
        "insert into shiponce.orders (tenant, reference, status, amount_minor, currency)
         select 'default', 'kept' || n, 'paid', 50000, 'INR' from generate_series(1, 2000000) n;
         insert into shiponce.webhook_receipts (tenant, gateway, event_id, event_type, payment_id, outcome, \
             endpoint, mode, body, body_sha256)
         select 'default', 'stripe', 'evt_' || id, 'kept', 'pi_' || id, 'applied', 'stripe', 'enforce', \
             convert_to(repeat('x', 500), 'UTF8'), id
         from (select md5(n::text) as id from generate_series(1, 2000000) n order by 1) ids",
    )
    .await;
    shop.sql("vacuum analyze shiponce.orders, shiponce.webhook_receipts")
        .await;
    // After a checkpoint, the first write to each page of an index logs the whole page.
    register(&shop, 250_000..250_000 + 2 * (WARM_UP + PAYMENTS)).await;
    let cold = pay(&shop, &address, 200_000).await.rate();
    warm_load(&address, 250_000, PAYMENTS).await;
    let warm = warm_load(&address, 250_000 + WARM_UP + PAYMENTS, PAYMENTS)
        .await
        .rate();
    run.note(
        "flat receive: two million rows, just after a checkpoint / plain",
        cold / plain,
    );
    run.note(
        "flat receive: two million rows, 70,000 payments on / plain",
        warm / plain,
    );
    run.note("flat receive: memory, MiB", receiver.peak_memory_mib());
    drop(receiver);
    close(shop).await;
}

pub async fn overload(run: &mut Run) {
    let shop = Shop::open().await;
    let (receiver, address) = start(&shop).await;
    let capacity = pay(&shop, &address, 0).await.rate();
    register(&shop, 100_000..200_000).await;
    let mut answers = load::send(
        &address,
        &load::payments(100_000..200_000),
        900,
        Some(capacity * 4.0),
    )
    .await;
    assert_eq!(
        shop.sql("select count(*) from shiponce.fulfilment_outbox")
            .await,
        (WARM_UP + PAYMENTS + answers.accepted.len()).to_string()
    );
    run.note(
        "overload: offered / capacity",
        100_000.0 / answers.seconds / capacity,
    );
    run.note("overload: accepted / capacity", answers.rate() / capacity);
    run.note(
        "overload: p99 of a 200, ms",
        percentile(&mut answers.accepted, 99),
    );
    run.note(
        "overload: p99 of a 503, ms",
        percentile(&mut answers.shed, 99),
    );
    run.note("overload: memory, MiB", receiver.peak_memory_mib());
    drop(receiver);
    close(shop).await;
}

/// One webhook at a time. The line's timer rounds up, so it is set short and its round trip is measured.
pub async fn distant(run: &mut Run) {
    let mut shop = Shop::open().await;
    let line = Line::to(&shop.database_url, Duration::from_millis(3)).await;
    shop.env = vec![("DATABASE_URL", line.url.clone())];
    let (receiver, address) = start(&shop).await;
    register(&shop, 0..200).await;
    let mut session = Session::open(&line.url).await.unwrap();
    let started = Instant::now();
    for _ in 0..100 {
        session.sql("select").await;
    }
    run.note(
        "distant receive: a round trip to Postgres, ms",
        started.elapsed().as_secs_f64() * 10.0,
    );
    let mut answers = load::send(&address, &load::payments(0..200), 1, None).await;
    run.note(
        "distant receive: median answer, ms",
        percentile(&mut answers.accepted, 50),
    );
    drop(receiver);
    close(shop).await;
}
