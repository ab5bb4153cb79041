//! The protocol as `stateright` sees it, and what must be true of it.

use shiponce_domain::OutboxState;
use stateright::{Model, Property};

use crate::{
    outbox::{Outbox, Row, place},
    progress::Progress,
    shared::digest,
    steps::{Flaw, Step},
    world::World,
};

pub const CONFIRMED_FIRST: &str = "5: a row is published only after its confirm";
pub const EXACTLY_ONCE: &str = "6: with no fault, no row arrives twice";
pub const NO_RESEND: &str = "6: a lone relay sends no confirmed row again while it lives";
pub const IN_SEQUENCE: &str = "7: a key's rows are first published in sequence";
const NO_STARVATION: &str = "6: every row that can go is sent in the end";
const DRAINED: &str = "the outbox is drained with every fault spent";

pub struct Scenario {
    pub relays: usize,
    /// How many may happen in all, of any kinds and at any moments.
    pub faults: u8,
    pub rows: Vec<Row>,
}

pub struct Protocol {
    pub scenario: Scenario,
    pub flaw: Option<Flaw>,
    pub progress: Progress,
}

impl Model for Protocol {
    type State = World;
    type Action = Step;

    fn init_states(&self) -> Vec<World> {
        let rows = self.scenario.rows.clone();
        vec![World::new(Outbox { rows }, self.scenario.relays)]
    }

    fn actions(&self, world: &World, actions: &mut Vec<Step>) {
        actions.append(&mut world.steps());
        if world.faults == self.scenario.faults {
            actions.retain(|step| !step.is_fault());
        }
    }

    fn next_state(&self, world: &World, step: Step) -> Option<World> {
        let mut next = world.clone();
        next.take(step, self.flaw);
        next.faults += u8::from(step.is_fault());
        // The relays are alike, so states that differ only in which is which are one.
        next.relays.sort_by_cached_key(digest);
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        let mut properties = vec![
            Property::always(CONFIRMED_FIRST, |_, world| is_confirmed_first(world)),
            Property::always(EXACTLY_ONCE, |_, world: &World| {
                world.faults > 0 || world.traces.iter().all(|trace| trace.copies <= 1)
            }),
            Property::always(NO_RESEND, |_, world: &World| {
                let mut traces = world.traces.iter();
                traces.all(|trace| !trace.is_sent_though_confirmed)
            }),
            Property::always(IN_SEQUENCE, |_, world| is_in_sequence(world)),
        ];
        if self.flaw.is_none() {
            properties.push(Property::always(NO_STARVATION, |model: &Self, world| {
                model.progress.is_assured(world)
            }));
            properties.push(Property::sometimes(
                DRAINED,
                |model: &Self, world: &World| {
                    let mut rows = world.outbox.rows.iter();
                    world.faults == model.scenario.faults
                        && rows.all(|row| row.state == OutboxState::Published)
                },
            ));
        }
        properties
    }
}

fn is_confirmed_first(world: &World) -> bool {
    let mut rows = world.outbox.rows.iter().zip(world.traces.iter());
    rows.all(|(row, trace)| row.state != OutboxState::Published || trace.is_confirmed)
}

/// A row that came back unrouted has had its place in the sequence.
fn is_in_sequence(world: &World) -> bool {
    let has_gone = |id| {
        let trace = &world.traces[place(id)];
        trace.copies > 0 || trace.is_unrouted
    };
    let mut ids = world.outbox.ids();
    ids.all(|id| !has_gone(id) || world.outbox.key_up_to(id).all(has_gone))
}
