//! A seeded run of real processes under faults, judged by an audit that trusts none of them.
//!
//! The seed fixes the payments and the list of faults, but not how they interleave.
#![allow(clippy::unwrap_used, reason = "a failure here should fail the run")]

mod audit;
mod books;
mod faults;
mod gateways;
mod losses;
mod one_process;
mod order;
mod posts;
mod queues;
mod settings;
mod trade;
mod world;

use std::time::Instant;

use clap::Parser;
use futures_util::future::join_all;
use shiponce_inbox::{Consumer, Event};

use crate::{audit::Evidence, trade::Trade, world::World};

/// Each waits for one commit at a time, so one alone falls far behind the gateways.
const WORKERS_IN_A_CONSUMER: usize = 6;

#[derive(Parser)]
struct Flags {
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(
        long,
        default_value_t = 100_000,
        default_value_if("short", "true", "1500")
    )]
    payments: usize,
    #[arg(long, default_value_t = 200, default_value_if("short", "true", "29"))]
    faults: usize,
    /// Divide the payments and the faults among this many runs, each with new servers and the next seed
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    parts: u64,
    /// Begin with this part, to carry on after those that have passed
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    from_part: u64,
    /// One broker and no standby, with each kind of fault once
    #[arg(long)]
    short: bool,
    /// Two of `shiponce run` and no broker, in place of the separate commands
    #[arg(long)]
    one_process: bool,
    /// Be one of the consumers
    #[arg(long, hide = true)]
    consume: bool,
}

#[tokio::main]
async fn main() {
    let flags = Flags::parse();
    if flags.consume {
        return consume().await;
    }
    assert!(flags.from_part <= flags.parts, "there is no such part");
    for part in flags.from_part..=flags.parts {
        println!("part {part} of {}", flags.parts);
        run(&flags, flags.seed + part - 1).await;
    }
}

async fn run(flags: &Flags, seed: u64) {
    let share = |total: usize| total.div_ceil(flags.parts as usize);
    if flags.one_process {
        return Box::pin(one_process::run(
            seed,
            share(flags.payments),
            share(flags.faults),
        ))
        .await;
    }
    let mut world = World::start(!flags.short).await;
    let trade = Trade::plan(seed, share(flags.payments));
    let started = Instant::now();
    trade.register_early(&world.shop).await;
    let receivers = world.receivers.clone();
    let database_url = world.database_url();
    let gateways = world.gateways.clone();
    let plan = faults::plan(seed, share(flags.faults), !flags.short);
    tokio::join!(
        trade.run(&receivers, &database_url, &gateways),
        faults::inflict(&mut world, &plan, &trade)
    );

    let evidence = Evidence::gather(&world, &trade).await;
    println!(
        "seed {seed}, {:.0} s: {}",
        started.elapsed().as_secs_f64(),
        trade.summary()
    );
    println!("faults: {}", faults::summary(&plan));
    println!("{}", evidence.summary());
    let violations = evidence.violations();
    assert!(
        violations.is_empty(),
        "{} violations, such as {:#?}",
        violations.len(),
        &violations[..violations.len().min(10)]
    );
    println!("audit: no violation");
    for (planted, evidence) in evidence.spoiled() {
        println!(
            "audit with a planted {planted}: {}",
            evidence.violations().first().expect("the audit missed it")
        );
    }
    Box::pin(losses::inflict_and_audit(&mut world)).await;
}

/// The effect has no constraint of its own, so only the inbox can stop a double.
async fn consume() {
    let database = std::env::var("DATABASE_URL").unwrap();
    let broker = std::env::var("AMQP_URL").unwrap();
    let queue = std::env::var("QUEUE").unwrap();
    let pool = sqlx::pool::PoolOptions::new().acquire_timeout(std::time::Duration::from_secs(3));
    let pool = pool.connect_lazy(&database).unwrap();
    let effect = async |tx: &mut sqlx::PgConnection, message: &shiponce_inbox::Message| {
        if let Event::SubscriptionChanged(plan) = message.event()? {
            let upsert = "insert into access values ($1, $2, $3, $4) on conflict (reference)
                          do update set has_access = $2, plan = $3, sequence = $4 where access.sequence < $4";
            let upsert = sqlx::query(upsert)
                .bind(plan.order.reference)
                .bind(plan.has_access)
                .bind(plan.plan)
                .bind(message.sequence);
            return Ok(upsert.execute(tx).await.map(drop)?);
        }
        let insert = sqlx::query("insert into effects values ($1, $2)")
            .bind(&message.event_type)
            .bind(&message.subject);
        Ok(insert.execute(tx).await.map(drop)?)
    };
    let work = async |_| {
        Consumer::new("chaos", pool.clone(), &broker, &queue)
            .unwrap()
            .acknowledging()
            .handler_deadline(std::time::Duration::from_secs(5))
            .run(std::future::pending(), effect)
            .await;
    };
    join_all((0..WORKERS_IN_A_CONSUMER).map(work)).await;
}
