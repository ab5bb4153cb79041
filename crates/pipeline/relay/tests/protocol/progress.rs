//! No starvation: whatever has happened, any one relay can still send everything.
//!
//! A checker's `eventually` is unsound where states repeat, as they do here. So from each state in
//! which no relay has work under way, each relay is run by itself, round after round, until the
//! outbox is drained or a state comes round again. That covers the other states too: work under way
//! takes a fixed number of steps and a holder of locks waits for nobody, so each leads to such a state.
//!
//! This is done once with a sound broker, and once for each route with that route declined for good.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Mutex,
};

use shiponce_domain::OutboxState;
use shiponce_relay::scheduler::Route;

use crate::{
    shared::digest,
    steps::{RelayStep, Reply, Step},
    world::{Relay, World},
};

/// A sweep of a few rows that has not ended after this many turns never will.
const MAX_TURNS: usize = 100;

#[derive(Default)]
pub struct Progress {
    /// Digests of the states that are known to drain.
    proven: Mutex<HashSet<u64>>,
}

impl Progress {
    pub fn is_assured(&self, world: &World) -> bool {
        if !world.relays.iter().all(Relay::is_at_rest) {
            return true;
        }
        let routes: BTreeSet<Route> = world.outbox.rows.iter().map(|row| row.route).collect();
        world.relays.iter().all(|relay| {
            let mut alone = World::new((*world.outbox).clone(), 0);
            alone.relays.push(relay.clone());
            let mut cases = routes.iter().map(Some).chain([None]);
            cases.all(|declined| self.drains(alone.clone(), declined))
        })
    }

    fn drains(&self, mut world: World, declined: Option<&Route>) -> bool {
        let mut proven = self.proven.lock().expect("no panic");
        let mut path = Vec::new();
        while !is_drained(&world, declined) {
            let state = digest(&(&world.outbox, &world.relays, declined));
            if proven.contains(&state) {
                break;
            }
            if path.contains(&state) || !round(&mut world, declined) {
                return false;
            }
            path.push(state);
        }
        proven.extend(path);
        true
    }
}

/// Only rows of the declined route, and those behind them in their keys, may be left.
fn is_drained(world: &World, declined: Option<&Route>) -> bool {
    let outbox = &world.outbox;
    let is_unfinished = |id| outbox.row(id).state.is_unfinished();
    let is_stuck = |id| is_unfinished(id) && declined.is_some_and(|it| outbox.row(id).route == *it);
    outbox
        .ids()
        .all(|id| !is_unfinished(id) || outbox.key_up_to(id).any(is_stuck))
}

/// The operator retries what is dead, and the relay takes every turn that is due. Returns whether
/// the turns came to an end.
fn round(world: &mut World, declined: Option<&Route>) -> bool {
    for id in world.outbox.ids() {
        if world.outbox.row(id).state == OutboxState::Dead {
            world.take(Step::Retry { id }, None);
        }
    }
    world.take(Step::Release, None);
    world.take_in(0, RelayStep::Wait, None);
    for _ in 0..MAX_TURNS {
        if world.relays[0].scheduler.next_turn().is_none() {
            return true;
        }
        world.take_in(0, RelayStep::Read, None);
        if world.relays[0].turn.is_some() {
            world.take_in(0, RelayStep::Lock { random: 0 }, None);
            world.take_in(0, RelayStep::SetAside, None);
        }
        if !world.relays[0].flights.is_empty() {
            finish_batch(world, declined);
        }
    }
    false
}

fn finish_batch(world: &mut World, declined: Option<&Route>) {
    let flight = 0;
    let run = 0;
    while let Some(unsent) = world.relays[0].flights[flight].unsent.get(run) {
        let reply = match declined {
            Some(route) if world.outbox.row(unsent[0].id).route == *route => Reply::Declined,
            _ => Reply::Confirmed,
        };
        world.take_in(0, RelayStep::Send { flight, run, reply }, None);
    }
    world.take_in(0, RelayStep::Answer { flight }, None);
    world.take_in(0, RelayStep::Mark { flight }, None);
    world.take_in(0, RelayStep::End { flight }, None);
}
