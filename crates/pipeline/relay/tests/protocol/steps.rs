//! What can happen next, and what it does. Each step is one statement to Postgres, one message to
//! the broker, or one call to the scheduler, and any other step may come between two of them.

use std::time::Duration;

use shiponce_domain::OutboxState;
use shiponce_relay::scheduler::{Answers, Scheduler};

use crate::{
    outbox::{Outbox, lock, place},
    shared::Shared,
    world::{Claim, Flight, Relay, Stage, Verdict, World},
};

/// Outlasts every pause of the scheduler's.
const LONG_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Relay {
        relay: usize,
        step: RelayStep,
    },
    /// Of the held rows that have no dead row before them.
    Release,
    /// An operator's, of a dead row.
    Retry {
        id: i64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelayStep {
    /// Long enough for every pause to end, and then it looks again.
    Wait,
    Read,
    Lock {
        random: u16,
    },
    SetAside,
    Send {
        flight: usize,
        run: usize,
        reply: Reply,
    },
    Answer {
        flight: usize,
    },
    /// The batch's transaction fails, while it is being sent or when it is marked.
    LoseLocks {
        flight: usize,
    },
    Mark {
        flight: usize,
    },
    End {
        flight: usize,
    },
    Crash,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    Confirmed,
    /// Returned, and of a type that needs no queue.
    Unrouted,
    Declined,
    Refused,
    /// The broker has the message, but its confirm never comes.
    Lost,
}

const BAD_REPLIES: [Reply; 4] = [
    Reply::Unrouted,
    Reply::Declined,
    Reply::Refused,
    Reply::Lost,
];

/// A guard that the relay is made to go without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    ClaimsWithoutLocks,
    ReadsOnlyOneType,
    MarksBeforeConfirm,
    EndsBeforeMarkingAgain,
}

impl Step {
    pub fn is_fault(self) -> bool {
        match self {
            Self::Relay { step, .. } => match step {
                RelayStep::Send { reply, .. } => reply != Reply::Confirmed,
                step => matches!(step, RelayStep::Crash | RelayStep::LoseLocks { .. }),
            },
            Self::Release | Self::Retry { .. } => false,
        }
    }
}

impl World {
    pub fn steps(&self) -> Vec<Step> {
        let mut steps = Vec::new();
        for (relay, state) in self.relays.iter().enumerate() {
            for step in self.steps_of(state) {
                steps.push(Step::Relay { relay, step });
            }
        }
        if self.has_row(OutboxState::Held) {
            steps.push(Step::Release);
        }
        for id in self.outbox.ids() {
            if self.outbox.row(id).state == OutboxState::Dead && !self.is_locked(id) {
                steps.push(Step::Retry { id });
            }
        }
        steps
    }

    fn steps_of(&self, relay: &Relay) -> Vec<RelayStep> {
        let mut steps = vec![RelayStep::Crash];
        match &relay.turn {
            None if !relay.to_set_aside.is_empty() => steps.push(RelayStep::SetAside),
            None => steps.extend([RelayStep::Wait, RelayStep::Read]),
            Some(turn) => {
                // The number counts only in a collision, and a few rows leave room for few landings.
                let (_, scan) = &**turn;
                let collides = scan.stop.is_some()
                    && scan
                        .fronts
                        .iter()
                        .any(|front| !self.can_lock(front.rows[0].id));
                steps.push(RelayStep::Lock { random: 0 });
                steps.extend(collides.then_some(RelayStep::Lock { random: u16::MAX }));
            }
        }
        // A batch's own task goes on during a turn, but the scheduler hears of it only afterwards.
        let is_listening = relay.turn.is_none();
        for (flight, state) in relay.flights.iter().enumerate() {
            for run in 0..state.unsent.len() {
                for reply in [Reply::Confirmed].into_iter().chain(BAD_REPLIES) {
                    steps.push(RelayStep::Send { flight, run, reply });
                }
            }
            if !state.locks.is_empty() {
                steps.push(RelayStep::LoseLocks { flight });
            }
            match state.stage {
                Stage::Sending if state.unsent.is_empty() && is_listening => {
                    steps.push(RelayStep::Answer { flight });
                }
                Stage::Answered if self.can_mark(state) => steps.push(RelayStep::Mark { flight }),
                Stage::Marked if is_listening => steps.push(RelayStep::End { flight }),
                Stage::Sending | Stage::Answered | Stage::Marked => {}
            }
        }
        steps
    }

    /// A marking that has lost its own locks waits for those of others.
    fn can_mark(&self, flight: &Flight) -> bool {
        let mut verdicts = flight.verdicts.iter();
        !flight.locks.is_empty() || verdicts.all(|verdict| !self.is_locked(verdict.claim.id))
    }

    pub fn take(&mut self, step: Step, flaw: Option<Flaw>) {
        match step {
            Step::Relay { relay, step } => self.take_in(relay, step, flaw),
            Step::Release => self.release(),
            Step::Retry { id } => self.queue_anew(id),
        }
    }

    pub fn take_in(&mut self, relay: usize, step: RelayStep, flaw: Option<Flaw>) {
        let own = &mut self.relays[relay];
        match step {
            RelayStep::Wait => own.scheduler.change(|it| {
                it.elapse(LONG_WAIT);
                it.look_again(|_| true);
            }),
            RelayStep::Read => self.read(relay, flaw),
            RelayStep::SetAside => self.set_aside(relay),
            RelayStep::Lock { random } => self.lock(relay, random, flaw),
            RelayStep::Send { flight, run, reply } => {
                let mut sending = own.flights[flight].clone();
                sending.change(|it| self.send(it, run, reply));
                self.relays[relay].flights[flight] = sending;
            }
            RelayStep::Answer { flight } => own.flights[flight].change(|flight| {
                let answers = std::mem::take(&mut flight.answers);
                own.scheduler
                    .change(|it| it.answered(&flight.batch, &answers));
                flight.stage = Stage::Answered;
                leave_unmarked(flight, &mut own.scheduler, &self.outbox, flaw);
            }),
            RelayStep::LoseLocks { flight } => own.flights[flight].change(|flight| {
                flight.locks.clear();
                leave_unmarked(flight, &mut own.scheduler, &self.outbox, flaw);
            }),
            RelayStep::Mark { flight } => self.mark(relay, flight),
            RelayStep::End { flight } => {
                let flight = own.flights.remove(flight);
                if flight.is_unmarked {
                    for verdict in &flight.verdicts {
                        own.scheduler.change(|it| it.marked(verdict.claim.id));
                    }
                } else {
                    own.scheduler.change(|it| it.ended(&flight.batch));
                }
            }
            RelayStep::Crash => {
                *own = Relay::new();
                self.traces.change(|traces| {
                    for trace in traces {
                        trace.is_confirmed_since_crash = false;
                    }
                });
            }
        }
    }

    fn read(&mut self, place: usize, flaw: Option<Flaw>) {
        let relay = &mut self.relays[place];
        let Some(turn) = relay.scheduler.next_turn() else {
            return;
        };
        let mut scan = self.outbox.read(&turn);
        if flaw == Some(Flaw::ReadsOnlyOneType) {
            for front in &mut scan.fronts {
                let route = self
                    .outbox
                    .row(front.met_ids[front.met_ids.len() - 1])
                    .route;
                front.rows.retain(|row| row.route == route);
            }
            scan.fronts.retain(|front| !front.rows.is_empty());
        }
        // A turn that meets nothing changes nothing that another step could see, so the next follows at once.
        if scan.fronts.is_empty() {
            relay.scheduler.change(|it| it.claimed(&turn, &scan, 0));
            self.read(place, flaw);
        } else {
            relay.turn = Some(Shared::new((turn, scan)));
        }
    }

    fn set_aside(&mut self, relay: usize) {
        for wanted in std::mem::take(&mut self.relays[relay].to_set_aside) {
            let free: Vec<i64> = self.outbox.ids().filter(|id| self.can_lock(*id)).collect();
            self.outbox
                .change(|it| it.set_aside(wanted, |id| free.contains(&id)));
        }
    }

    fn lock(&mut self, relay: usize, random: u16, flaw: Option<Flaw>) {
        let (turn, mut scan) = (*self.relays[relay].turn.take().expect("a turn")).clone();
        let locks = lock(&mut scan, |id| {
            self.can_lock(id) || flaw == Some(Flaw::ClaimsWithoutLocks)
        });
        let claim = self.relays[relay]
            .scheduler
            .change(|it| it.claimed(&turn, &scan, random));
        self.relays[relay].to_set_aside = claim.set_aside;
        let Some(batch) = claim.batch else { return };
        if flaw == Some(Flaw::MarksBeforeConfirm) {
            for &id in batch.runs.iter().flatten() {
                self.outbox.change(|it| it.set(id, OutboxState::Published));
            }
        }
        let claim = |&id: &i64| Claim {
            id,
            queued_at: self.outbox.row(id).queued_at,
        };
        let runs = batch.runs.iter();
        let unsent = runs.map(|run| run.iter().map(claim).collect()).collect();
        self.relays[relay].flights.push(Shared::new(Flight {
            batch,
            stage: Stage::Sending,
            is_unmarked: false,
            locks,
            unsent,
            answers: Answers::default(),
            verdicts: Vec::new(),
        }));
    }

    /// Each run goes at its own pace, which allows every order that waves allow.
    fn send(&mut self, flight: &mut Flight, run: usize, reply: Reply) {
        let claim = flight.unsent[run].pop_front().expect("a row");
        self.trace(claim.id, reply);

        let state = match reply {
            Reply::Confirmed => Some(OutboxState::Published),
            Reply::Unrouted => Some(OutboxState::Unrouted),
            Reply::Refused => Some(OutboxState::Dead),
            Reply::Declined => Some(OutboxState::Pending),
            Reply::Lost => None,
        };
        flight
            .verdicts
            .extend(state.map(|state| Verdict { claim, state }));
        if reply == Reply::Declined {
            flight
                .answers
                .turned_away
                .insert(self.outbox.row(claim.id).route);
        }
        if reply == Reply::Confirmed {
            flight.answers.confirmed.push(claim.id);
        }
        // The order in which the replies came does not make another state.
        flight.answers.confirmed.sort_unstable();
        flight.verdicts.sort_unstable();

        let goes_on = matches!(reply, Reply::Confirmed | Reply::Unrouted);
        if !goes_on || flight.unsent[run].is_empty() {
            flight.unsent.remove(run);
        }
    }

    fn trace(&mut self, id: i64, reply: Reply) {
        let is_lone = self.relays.len() == 1;
        self.traces.change(|traces| {
            let trace = &mut traces[place(id)];
            trace.is_sent_though_confirmed |= trace.is_confirmed_since_crash;
            match reply {
                Reply::Confirmed => {
                    trace.copies += 1;
                    trace.is_confirmed = true;
                    trace.is_confirmed_since_crash = is_lone;
                }
                Reply::Lost => trace.copies += 1,
                Reply::Unrouted => trace.is_unrouted = true,
                Reply::Declined | Reply::Refused => {}
            }
        });
    }

    fn mark(&mut self, relay: usize, flight: usize) {
        self.relays[relay].flights[flight].change(|flight| {
            let has_locks = !flight.locks.is_empty();
            for verdict in &flight.verdicts {
                let id = verdict.claim.id;
                let row = self.outbox.row(id);
                let is_open = row.state == OutboxState::Pending
                    || (row.state == OutboxState::Held && verdict.state == OutboxState::Published);
                if has_locks || (is_open && row.queued_at == verdict.claim.queued_at) {
                    self.outbox.change(|it| match verdict.state {
                        OutboxState::Pending => it.turn_away(id),
                        state => it.set(id, state),
                    });
                }
            }
            if !flight.is_unmarked {
                flight.verdicts.clear();
            }
            flight.locks.clear();
            flight.stage = Stage::Marked;
        });
    }

    fn release(&mut self) {
        for id in self.outbox.ids() {
            let outbox = &self.outbox;
            let is_dead = |id| outbox.row(id).state == OutboxState::Dead;
            if outbox.row(id).state == OutboxState::Held && !outbox.key_up_to(id).any(is_dead) {
                self.queue_anew(id);
            }
        }
    }

    /// `queued_at` is only ever compared with a claim's, so it changes only if there is one. Rows
    /// that are held and released without end then make no new states.
    fn queue_anew(&mut self, id: i64) {
        let mut queued_at = 0;
        for flight in self.relays.iter().flat_map(|relay| &relay.flights) {
            let judged = flight.verdicts.iter().map(|verdict| &verdict.claim);
            for claim in flight.unsent.iter().flatten().chain(judged) {
                if claim.id == id {
                    queued_at = queued_at.max(claim.queued_at + 1);
                }
            }
        }
        self.outbox.change(|outbox| {
            outbox.set(id, OutboxState::Pending);
            outbox.rows[place(id)].queued_at = queued_at;
        });
    }
}

/// Ends a batch that has its answers and has lost its locks, and leaves its rows to be marked later.
fn leave_unmarked(
    flight: &mut Flight,
    scheduler: &mut Shared<Scheduler>,
    outbox: &Outbox,
    flaw: Option<Flaw>,
) {
    if flight.stage != Stage::Answered || !flight.locks.is_empty() || flight.is_unmarked {
        return;
    }
    flight.is_unmarked = true;
    scheduler.change(|scheduler| {
        if flaw != Some(Flaw::EndsBeforeMarkingAgain) {
            for verdict in &flight.verdicts {
                let id = verdict.claim.id;
                scheduler.unmarked(id, outbox.row(id).route);
            }
        }
        scheduler.ended(&flight.batch);
    });
}
