//! The relay's measures.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use shiponce_tests::{process::Process, shop::Shop, wait};
use tokio::time::sleep;

use crate::{
    baselines::{broker_alone, close},
    cpu::{Meter, share_of_a_core},
    figures::Run,
    peers::Peers,
};

const ROWS: u32 = 100_000;
/// What a relay's sweep reads when it has nothing to do.
const POLL: &str = "select count(*) from shiponce.first_in_line(0, 9223372036854775807)";

/// A shop whose queue exists, with no relay running.
pub async fn open() -> Shop {
    let shop = Shop::open().await;
    shop.relay().await.terminate().await;
    shop
}

/// Writes rows of 600 bytes, two to a key, straight into the tables.
async fn fill(shop: &Shop, name: &str, rows: u32, state: &str) {
    fill_for(shop, "default", name, rows, state).await;
}

pub async fn fill_for(shop: &Shop, tenant: &str, name: &str, rows: u32, state: &str) {
    let states = if state == "published" {
        "settled_messages (id, queued_at, published_at, attempts, state) select id, now(), now(), 1, 'published'".to_owned()
    } else {
        let route = format!("shiponce.route_of('{tenant}', 'note')");
        format!(
            "unsent_messages (id, route, place, queued_at, sequence, bytes, tenant, ordering_key)
             select id, {route}, {route}, now(), sequence, 600, tenant, ordering_key"
        )
    };
    shop.sql(&format!(
        "with stored as (
             insert into shiponce.messages (tenant, dedupe_key, event_type, ordering_key, sequence, body, created_at)
             select '{tenant}', '{tenant}:note:{name}' || n, 'note', 'app:{name}' || n / 2, n % 2 + 1, repeat('x', 600), now()
             from generate_series(0, {rows} - 1) n returning id, tenant, ordering_key, sequence)
         insert into shiponce.{states} from stored"
    ))
    .await;
}

/// Rows a second from starting the relays until the queue holds `rows`, and the relays, still running.
pub async fn time(shop: &Shop, rows: u32, replicas: usize) -> (f64, Vec<Process>) {
    shop.sql("checkpoint").await;
    let broker = shop.broker().await;
    let started = Instant::now();
    let relays = (0..replicas)
        .map(|_| Process::spawn(shop.command(&["relay"])))
        .collect();
    while broker.depth(&shop.name).await < Some(rows) {
        assert!(
            started.elapsed() < wait::DEADLINE * 3,
            "the drain has stalled"
        );
        sleep(Duration::from_millis(50)).await;
    }
    (f64::from(rows) / started.elapsed().as_secs_f64(), relays)
}

/// Empties the queue until the outbox is drained, and checks that `rows` came: no fewer, and no copies.
pub async fn finish(shop: &Shop, rows: u32) {
    let channel = shop.broker().await.channel().await;
    let mut purged = 0;
    let started = Instant::now();
    loop {
        let is_drained = shop.sql(POLL).await == "0";
        purged += channel
            .queue_purge(shop.name.as_str().into(), Default::default())
            .await
            .unwrap();
        if is_drained {
            return assert_eq!(purged, rows);
        }
        assert!(
            started.elapsed() < wait::DEADLINE * 10,
            "the drain has stalled"
        );
        sleep(Duration::from_secs(1)).await;
    }
}

/// The drain beside a consumer that acknowledges each message and keeps up, with the queue watched and not.
pub async fn watching(run: &mut Run) {
    let mut rates = Vec::new();
    for within in ["off", "1s"] {
        let shop = Shop::open().await;
        shop.configure_queue("", &["#"], &format!("acknowledge_within = '{within}'"));
        shop.relay().await.terminate().await;
        fill(&shop, "n", ROWS, "pending").await;
        // A real consumer would take most of the cores, and hide the difference.
        shop.sql(&format!(
            "insert into shiponce.acknowledgements (queue, message_id, actor)
             select '{}', dedupe_key, 'bench' from shiponce.fulfilment_outbox",
            shop.name
        ))
        .await;
        shop.sql("vacuum analyze").await;
        let (rate, relays) = time(&shop, ROWS, 1).await;
        rates.push(run.note(
            &format!("drain with acknowledge_within = {within}, rows/s"),
            rate,
        ));
        finish(&shop, ROWS).await;
        drop(relays);
        close(shop).await;
    }
    run.note(
        "drain of a watched queue / of one that is not",
        rates[1] / rates[0],
    );
}

/// Reads the whole queue back.
pub async fn audit(shop: &Shop, rows: u32) {
    let messages = shop.delivered().await;
    let mut last = HashMap::new();
    assert_eq!(messages.len(), rows as usize);
    for event in messages.iter().map(|message| message.json()) {
        let sequence: u32 = event["sequence"].as_str().unwrap().parse().unwrap();
        assert_eq!(
            last.insert(event["partitionkey"].to_string(), sequence)
                .unwrap_or(0)
                + 1,
            sequence
        );
    }
}

/// Through `enqueue`, one to a transaction, with bodies of about 600 bytes.
pub async fn enqueue(shop: &Shop, rows: u32, key: &str) {
    let mut loader = shop.session().await;
    // Only the loading skips the flush. Nothing that is timed does.
    loader.sql("set synchronous_commit = off").await;
    let each = format!(
        "perform shiponce.enqueue('note', n::text, to_jsonb(repeat('x', 355)), {key}); commit"
    );
    loader
        .sql(&format!(
            "do $$ begin for n in 0..{rows} - 1 loop {each}; end loop; end $$"
        ))
        .await;
    shop.sql("analyze").await;
}

pub async fn drain(run: &mut Run, peers: Option<&Peers>) {
    let broker = run.note(
        "drain: the broker alone, messages/s",
        broker_alone(ROWS as usize, 2000).await,
    );
    let shop = open().await;
    enqueue(&shop, ROWS, "(n / 2)::text").await;
    // Leaves the checkpoint in `time` nothing to do while the meter runs.
    shop.sql("checkpoint").await;
    let meter = Meter::start().await;
    let (ours, relays) = time(&shop, ROWS, 1).await;
    meter.note(run, &shop, &relays[0], ROWS).await;
    run.note("drain: shiponce, rows/s", ours);
    run.note("drain: shiponce / the broker alone", ours / broker);
    audit(&shop, ROWS).await;
    run.note("drain: shiponce memory, MiB", relays[0].peak_memory_mib());
    drop(relays);
    close(shop).await;
    // Debezium is much faster with larger transactions, which make no difference to a poller.
    for (peers, size) in peers
        .into_iter()
        .flat_map(|peers| [(peers, 1), (peers, 100)])
    {
        // The runner allows 45 s for loading, which is too little for that many commits on a slow disk.
        let rows = if size == 1 { ROWS / 2 } else { ROWS };
        let debezium = peers.relay(&format!("debezium --rows {rows} --rows-per-txn {size}"));
        let theirs = run.note(
            &format!("drain: Debezium at {size} to a transaction, rows/s"),
            debezium("rows_per_s"),
        );
        run.note(
            &format!("drain: shiponce / Debezium at {size}"),
            ours / theirs,
        );
        run.note(
            &format!("drain: Debezium at {size}, memory, MiB"),
            debezium("peak_rss_mib"),
        );
    }
}

pub async fn hot_key(run: &mut Run) {
    let broker = run.note(
        "hot key: the broker alone, one confirm at a time, messages/s",
        broker_alone(4000, 1).await,
    );
    let shop = open().await;
    enqueue(&shop, 4000, "'hot'").await;
    let (ours, relays) = time(&shop, 4000, 1).await;
    run.note("hot key: shiponce, rows/s", ours);
    run.note("hot key: shiponce / the broker alone", ours / broker);
    audit(&shop, 4000).await;
    drop(relays);
    close(shop).await;
}

pub async fn idle(run: &mut Run) {
    let shop = open().await;
    let relay = Process::spawn(shop.command(&["relay"]));
    sleep(Duration::from_secs(3)).await;
    run.note(
        "idle: a relay and its Postgres backends, % of a core",
        share_of_a_core(&shop, &relay).await,
    );
    drop(relay);
    close(shop).await;
}

pub async fn flat(run: &mut Run) {
    let mut plain = None;
    for case in [
        "plain",
        "no statistics",
        "four replicas",
        "50,000 rows behind a dead one",
        "a million published rows",
        "a backlog of a million",
    ] {
        let shop = open().await;
        let backlog = if case == "a backlog of a million" {
            1_000_000
        } else {
            ROWS
        };
        match case {
            "no statistics" => {
                _ = shop
                    .sql("alter table shiponce.unsent_messages set (autovacuum_enabled = off)")
                    .await
            }
            "a million published rows" => {
                fill(&shop, "kept", 1_000_000, "published").await;
                shop.sql("vacuum").await;
            }
            "50,000 rows behind a dead one" => {
                fill(&shop, "stuck", 50_001, "pending").await;
                shop.sql(
                    "update shiponce.unsent_messages set ordering_key = 'app:stuck', sequence = id;
                     update shiponce.unsent_messages set state = 'dead', place = null where id = 1",
                )
                .await;
                let _relay = shop.relay().await;
                shop.expect_outbox("dead 1, held 50000").await;
            }
            _ => {}
        }
        fill(&shop, "row", backlog, "pending").await;
        if case != "no statistics" {
            shop.sql("vacuum analyze").await;
        }
        let (rate, relays) = time(&shop, ROWS, if case == "four replicas" { 4 } else { 1 }).await;
        finish(&shop, backlog).await;
        match plain {
            None => plain = Some(run.note("flat drain: plain, rows/s", rate)),
            Some(plain) => _ = run.note(&format!("flat drain: {case} / plain"), rate / plain),
        }
        if backlog > ROWS {
            run.note(
                "flat drain: memory after that whole backlog, MiB",
                relays[0].peak_memory_mib(),
            );
        }
        drop(relays);
        close(shop).await;
    }
}

/// An open snapshot keeps every published row in the index of pending ones.
pub async fn snapshot(run: &mut Run) {
    let shop = open().await;
    let mut holder = shop.session().await;
    holder
        .sql("begin isolation level repeatable read; select 1")
        .await;
    let step = async |name: &str, rows: u32| {
        fill(&shop, name, rows, "pending").await;
        let (rate, _relays) = time(&shop, ROWS, 1).await;
        finish(&shop, rows).await;
        rate
    };
    let empty_claim_millis = async || {
        let mut session = shop.session().await;
        session.sql(POLL).await;
        let started = Instant::now();
        session.sql(POLL).await;
        started.elapsed().as_secs_f64() * 1000.0
    };
    let first = run.note(
        "snapshot: the first 100,000 rows under it, rows/s",
        step("a", 400_000).await,
    );
    run.note(
        "snapshot: the fifth 100,000 / the first",
        step("b", ROWS).await / first,
    );
    run.note(
        "snapshot: a poll after 500,000 rows, ms",
        empty_claim_millis().await,
    );
    holder.sql("commit").await;
    run.note(
        "snapshot: a poll once it has ended, before any vacuum, ms",
        empty_claim_millis().await,
    );
    run.note(
        "snapshot: the next 100,000 / the first",
        step("c", ROWS).await / first,
    );
    close(shop).await;
}
