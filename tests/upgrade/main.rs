//! The upgrade run: the released binary and this one on one database. Start it with
//! `./tests/run upgrade`.
//!
//! It takes a shop through the phases of a rolling upgrade. In each, simulated gateways and the
//! shop play out every kind of order in `stories.rs` and `new_stories.rs`, and then the database
//! and the queue are audited. Some orders are begun in one phase and finished in the next, so that
//! each version carries on from what the other stored.
#![allow(clippy::unwrap_used, reason = "a failure here should fail the run")]

mod audit;
mod new_stories;
mod order;
mod schema;
mod site;
mod stories;
mod story;
mod trade;
mod witness;

use std::time::Instant;

use clap::Parser;
use shiponce_tests::{gateway::Gateway, wait};

use crate::{
    audit::Audit,
    order::{Order, Planner},
    site::{Receiver, Role, Site, Version},
    trade::Load,
};

#[derive(Parser)]
struct Flags {
    /// Decides the order of the events, and which version gets each. Random by default.
    #[arg(long)]
    seed: Option<u64>,
}

struct Run {
    site: Site,
    planner: Planner,
    audit: Audit,
    started: Instant,
}

#[tokio::main]
async fn main() {
    let seed = Flags::parse().seed.unwrap_or_else(rand::random);
    println!("seed {seed}");
    let mut run = Run {
        site: Site::install().await,
        planner: Planner::new(seed),
        audit: Audit::default(),
        started: Instant::now(),
    };

    let old = run.site.receiver(Version::Old).await;
    let mut old_relay = run.site.relay(Version::Old).await;
    run.play_every_story(&[&old]).await;
    run.check("the old version on its own schema").await;

    let begun = run.begin_every_story(&[&old]).await;
    run.migrate_under_load(&old).await;
    run.finish(&[&old], begun).await;
    run.check("the new migrate under load").await;

    schema::migrating_again_changes_nothing(&run.site).await;
    run.check("the old migrate on the new schema").await;

    // These start on the new schema, where the others were already running.
    drop(old);
    assert_eq!(old_relay.terminate().await, Some(0));
    let old = run.site.receiver(Version::Old).await;
    let mut old_relay = run.site.relay(Version::Old).await;
    run.plain_orders_are_applied_at_once(&old).await;
    run.play_every_story(&[&old]).await;
    run.check("only the old version on the new schema").await;

    let begun = run.begin_every_story(&[&old]).await;
    witness::install(&run.site).await;
    let new = run.site.receiver(Version::New).await;
    let both = [&old, &new];
    let mut orders = run.planner.every_story(Version::New);
    orders.extend(run.planner.every_story(Version::New));
    orders.extend(begun);
    // Each relay has a step to itself, so that they share orders however their polls fall.
    trade::advance(&run.site, &both, &mut orders).await;
    run.site.wait_until_published().await;
    assert_eq!(old_relay.terminate().await, Some(0));
    let _new_relay = run.site.relay(Version::New).await;
    trade::advance(&run.site, &both, &mut orders).await;
    run.site.wait_until_published().await;
    let mut old_relay = run.site.relay(Version::Old).await;
    trade::finish(&run.site, &both, &mut orders).await;
    run.site.wait_until_published().await;
    witness::both_versions_shared(&run.site, &orders).await;
    run.audit.add(orders);
    run.check("both versions side by side").await;

    let begun = run.begin_every_story(&[&old]).await;
    drop(old);
    assert_eq!(old_relay.terminate().await, Some(0));
    run.finish(&[&new], begun).await;
    run.play_every_story(&[&new]).await;
    run.check("only the new version").await;
}

impl Run {
    /// Plays the first step of each story that these receivers can finish.
    async fn begin_every_story(&mut self, receivers: &[&Receiver]) -> Vec<Order> {
        let newest = receivers.iter().map(|receiver| receiver.version).max();
        let mut orders = self.planner.every_story(newest.unwrap());
        trade::advance(&self.site, receivers, &mut orders).await;
        orders
    }

    async fn finish(&mut self, receivers: &[&Receiver], mut orders: Vec<Order>) {
        trade::finish(&self.site, receivers, &mut orders).await;
        self.audit.add(orders);
    }

    async fn play_every_story(&mut self, receivers: &[&Receiver]) {
        let orders = self.begin_every_story(receivers).await;
        self.finish(receivers, orders).await;
    }

    async fn migrate_under_load(&mut self, old: &Receiver) {
        let grants = schema::grants(&self.site).await;
        let load = Load::default();
        let migrate = async {
            wait::until("the load is under way", async || load.is_under_way()).await;
            self.site.migrate(Version::New).await;
            load.wind_down();
        };
        let trade = load.run(&self.site, old, &mut self.planner);
        let (orders, ()) = tokio::join!(trade, migrate);
        self.audit.has_new_schema = true;
        schema::assert_grants_kept(&self.site, &grants).await;
        self.audit.add(orders);
    }

    /// With no new process to finish its work, the old version must do all of it.
    async fn plain_orders_are_applied_at_once(&mut self, old: &Receiver) {
        let mut orders = Vec::new();
        for gateway in Gateway::ALL {
            orders.extend(self.planner.order(&stories::PAID, gateway));
            orders.extend(self.planner.order(&stories::REFUNDED_IN_TWO, gateway));
        }
        trade::finish(&self.site, &[old], &mut orders).await;
        self.site.wait_until_published().await;
        for order in &orders {
            let outcomes: Vec<&str> = order.first_outcomes().collect();
            let expected = vec!["applied"; order.webhook_count()];
            assert_eq!(outcomes, expected, "{}", order.reference);

            let show = ["orders", "show", &order.reference];
            let shown = self.site.run(Version::Old, Role::Service, &show).await;
            assert!(shown.contains("order.paid"), "{shown}");
        }
        let status = ["status", "--json"];
        let status = self.site.run(Version::Old, Role::Service, &status).await;
        let status: serde_json::Value = serde_json::from_str(&status).unwrap();
        let reviews = "select count(*) from shiponce.reviews where resolution is null";
        let reviews = self.site.shop.sql(reviews).await;
        assert_eq!(status["open_reviews"].to_string(), reviews);
        assert_eq!(status["pending"], 0);
        self.audit.add(orders);
    }

    async fn check(&mut self, phase: &str) {
        let summary = self.audit.check(&self.site).await;
        let seconds = self.started.elapsed().as_secs();
        println!("ok {seconds:>3} s  {phase}: {summary}");
    }
}
