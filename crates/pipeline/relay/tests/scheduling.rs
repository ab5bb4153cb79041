//! What the scheduler sends, and when, from an outbox in memory and with a clock that the test turns.

mod outbox;

use std::time::Duration;

use outbox::{MAIL, Outbox, PAID, REFUNDED, Row};
use shiponce_domain::OutboxState;
use shiponce_relay::scheduler::{Answers, Batch, Plan, Scheduler, Sizes};

const SIZES: Sizes = Sizes {
    first_window: 12,
    batch_rows: 12,
    batch_bytes: 1 << 20,
    batch_routes: 8,
    batches: 3,
};
const TICK: Duration = Duration::from_millis(50);
const MAX_TICKS: u32 = 400;

struct Relay {
    scheduler: Scheduler,
    outbox: Outbox,
    /// Rows that another relay holds.
    locked: Vec<i64>,
    /// The type that the broker turns away.
    declined: Option<&'static str>,
    random: u32,
}

impl Relay {
    fn new(sizes: Sizes, rows: Vec<Row>) -> Self {
        Self {
            scheduler: Scheduler::new(sizes),
            outbox: Outbox { rows },
            locked: Vec::new(),
            declined: None,
            random: 0,
        }
    }

    fn plan(&mut self) -> Option<Plan> {
        self.scheduler.see(self.outbox.list());
        let turn = self.scheduler.next_turn()?;
        Some(self.scheduler.plan(&turn, &self.outbox.read(&turn)))
    }

    /// One turn, with no time passing.
    fn claim(&mut self) -> Option<Batch> {
        let plan = self.plan()?;
        let is_free = |id| !self.locked.contains(&id);
        self.scheduler.claimed(plan, is_free, self.random)
    }

    /// The next batch, and how long it took to come.
    fn wait_for_batch(&mut self) -> (Batch, Duration) {
        for ticks in 0..MAX_TICKS {
            if let Some(batch) = self.claim() {
                return (batch, TICK * ticks);
            }
            self.scheduler.elapse(TICK);
        }
        panic!("no batch came");
    }

    fn next_batch(&mut self) -> Batch {
        let (batch, _) = self.wait_for_batch();
        batch
    }

    fn send(&mut self, batch: &Batch) {
        let mut answers = Answers::default();
        for run in &batch.runs {
            for &id in run {
                let row = *self.outbox.row(id);
                if self.declined == Some(row.event_type) {
                    answers.turned_away.insert(row.route());
                    break;
                }
                answers.flowing.insert(row.route());
                answers.confirmed.push(id);
                self.outbox.set(id, OutboxState::Published);
            }
        }
        self.scheduler.answered(batch, &answers);
        self.scheduler.ended(batch);
    }

    fn send_next(&mut self) -> Vec<i64> {
        let batch = self.next_batch();
        self.send(&batch);
        batch.runs.concat()
    }

    fn drain(&mut self) -> Vec<i64> {
        let mut sent = Vec::new();
        while !self.outbox.list().is_empty() {
            sent.extend(self.send_next());
            assert!(sent.len() <= self.outbox.rows.len(), "a row went twice");
        }
        sent
    }

    fn count(&self, batch: &Batch, like: Row) -> usize {
        let route = like.route();
        let ids = batch.runs.iter().flatten();
        ids.filter(|id| self.outbox.row(**id).is_of(&route)).count()
    }
}

fn of_tenant(tenant: &'static str, row: Row) -> Row {
    Row { tenant, ..row }
}

#[test]
fn payments_go_first_but_leave_a_batch_to_the_shops_own() {
    let mut relay = Relay::new(SIZES, [[MAIL; 100], [PAID; 100]].concat());
    for kind in [PAID, MAIL, PAID] {
        let batch = relay.claim().unwrap();
        assert_eq!(relay.count(&batch, kind), 12);
        assert_eq!(batch.runs.len(), 12);
    }
    assert_eq!(relay.claim(), None);
}

#[test]
fn the_shops_own_leave_a_batch_to_payments() {
    let mut relay = Relay::new(SIZES, vec![MAIL; 100]);
    assert!(relay.claim().is_some());
    assert!(relay.claim().is_some());
    assert_eq!(relay.claim(), None);

    relay.outbox.rows.push(PAID);
    assert_eq!(relay.claim().unwrap().runs, [[101]]);
}

#[test]
fn tenants_share_a_batch_equally_however_many_routes_they_have() {
    let other = of_tenant("other", PAID);
    let mut relay = Relay::new(SIZES, [[PAID; 50], [REFUNDED; 50], [other; 50]].concat());
    let batch = relay.claim().unwrap();
    assert_eq!(relay.count(&batch, PAID), 3);
    assert_eq!(relay.count(&batch, REFUNDED), 3);
    assert_eq!(relay.count(&batch, other), 6);
}

#[test]
fn tenants_take_turns_when_a_batch_has_no_room_for_all() {
    let sizes = Sizes {
        batch_routes: 1,
        ..SIZES
    };
    let rows = ["a", "b", "c"].map(|tenant| [of_tenant(tenant, PAID); 50]);
    let mut relay = Relay::new(sizes, rows.concat());
    for tenant in ["a", "b", "c", "a", "b", "c"] {
        let sent = relay.send_next();
        assert_eq!(relay.outbox.row(sent[0]).tenant, tenant);
    }
}

#[test]
fn long_keys_written_one_after_another_advance_side_by_side() {
    let sizes = Sizes {
        batches: 5,
        ..SIZES
    };
    let rows = [1, 2, 3, 4].map(|key| [MAIL.of_key(key); 60]);
    let mut relay = Relay::new(sizes, rows.concat());

    let batches = [(); 4].map(|()| relay.next_batch());
    let heads = batches.each_ref().map(|batch| batch.runs[0][0]);
    assert_eq!(heads, [1, 61, 121, 181]);

    let mut sent = Vec::new();
    for batch in &batches {
        relay.send(batch);
        sent.extend(batch.runs.concat());
    }
    sent.extend(relay.drain());
    // The sort is stable, so each key's rows keep the order in which they went.
    sent.sort_by_key(|id| relay.outbox.row(*id).key);
    assert_eq!(sent, Vec::from_iter(1..=240));
}

#[test]
fn a_key_goes_on_once_its_rows_are_confirmed_and_before_they_are_marked() {
    let mut relay = Relay::new(SIZES, vec![PAID.of_key(1)]);
    let first = relay.claim().unwrap();
    relay.outbox.rows.push(REFUNDED.of_key(1));
    assert_eq!(relay.claim(), None);

    let answers = Answers {
        confirmed: vec![1],
        flowing: [PAID.route()].into(),
        ..Answers::default()
    };
    relay.scheduler.answered(&first, &answers);
    assert_eq!(relay.next_batch().runs, [[2]]);
}

#[test]
fn a_parked_route_probes_one_row_ever_more_rarely_and_flows_after_its_cure() {
    let mut relay = Relay::new(SIZES, vec![PAID; 30]);
    relay.declined = Some(PAID.event_type);
    assert_eq!(relay.send_next().len(), 12);

    for millis in [100, 200, 400, 800, 1600, 3200, 6400, 10_000, 10_000] {
        // A new row does not cut the wait short.
        relay.outbox.rows.push(PAID);
        let (probe, waited) = relay.wait_for_batch();
        assert_eq!(probe.runs, [[1]]);
        assert_eq!(waited, Duration::from_millis(millis));
        relay.send(&probe);
    }

    relay.declined = None;
    assert_eq!(relay.send_next(), [1]);
    assert_eq!(relay.claim().unwrap().runs.concat(), Vec::from_iter(2..=13));
}

#[test]
fn a_late_commit_is_found_though_new_rows_keep_coming() {
    // To a relay, a row that is not yet committed is like one that is suppressed.
    let unseen = PAID.in_state(OutboxState::Suppressed);
    let mut relay = Relay::new(SIZES, [vec![unseen], vec![PAID; 30]].concat());
    assert_eq!(relay.send_next(), Vec::from_iter(2..=13));

    relay.outbox.set(1, OutboxState::Pending);
    for _ in 0..3 {
        relay.outbox.rows.extend([PAID; 20]);
        relay.send_next();
    }
    assert!(!relay.outbox.is_pending(1));
}

#[test]
fn a_run_takes_earlier_rows_of_other_types_with_it() {
    let mut relay = Relay::new(SIZES, vec![MAIL.of_key(1), PAID.of_key(1)]);
    assert_eq!(relay.claim().unwrap().runs, [[1, 2]]);
}

#[test]
fn a_run_ends_at_a_row_that_was_not_locked() {
    let mut relay = Relay::new(SIZES, vec![PAID.of_key(1); 5]);
    relay.locked = vec![3];
    assert_eq!(relay.claim().unwrap().runs, [[1, 2]]);
}

#[test]
fn a_run_ends_at_a_row_of_a_parked_route() {
    let mut relay = Relay::new(SIZES, vec![MAIL]);
    relay.declined = Some(MAIL.event_type);
    relay.send_next();

    let key = [PAID, MAIL, PAID].map(|row| row.of_key(1));
    relay.outbox.rows.extend(key);
    assert_eq!(relay.claim().unwrap().runs, [[2]]);
}

#[test]
fn a_run_ends_at_a_dead_row_and_what_follows_it_is_held() {
    let row = PAID.of_key(1);
    let mut relay = Relay::new(SIZES, vec![row, row.in_state(OutboxState::Dead), row, row]);
    assert_eq!(relay.send_next(), [1]);

    let plan = relay.plan().unwrap();
    assert_eq!(plan.runs().count(), 0);
    assert_eq!(Vec::from_iter(plan.behind_dead()), [3]);
}

#[test]
fn the_row_that_crosses_the_byte_limit_is_the_last_of_its_batch() {
    let sizes = Sizes {
        batch_bytes: 250,
        ..SIZES
    };
    let huge = Row {
        bytes: 9000,
        ..PAID
    };
    let mut relay = Relay::new(sizes, vec![PAID, PAID, PAID, huge, PAID]);
    assert_eq!(relay.send_next(), [1, 2, 3]);
    assert_eq!(relay.send_next(), [4]);
    assert_eq!(relay.send_next(), [5]);

    let mut relay = Relay::new(sizes, vec![PAID.of_key(1); 5]);
    assert_eq!(relay.send_next(), [1, 2, 3]);
}

#[test]
fn replicas_that_collide_spread_out_and_come_back_for_what_they_skipped() {
    let mut starts = vec![1];
    for random in [50, 120, 200] {
        let mut relay = Relay::new(SIZES, vec![PAID; 300]);
        relay.random = random;
        relay.locked = Vec::from_iter(1..=12);
        assert_eq!(relay.claim(), None);

        let mut sent = relay.send_next();
        assert!(starts.iter().all(|start| sent[0].abs_diff(*start) > 36));
        starts.push(sent[0]);

        relay.locked.clear();
        sent.extend(relay.drain());
        sent.sort_unstable();
        assert_eq!(sent, Vec::from_iter(1..=300));
    }
}

#[test]
fn steady_payments_do_not_starve_the_shops_own() {
    let mut relay = Relay::new(SIZES, vec![MAIL]);
    for _ in 0..2 {
        relay.outbox.rows.push(PAID);
        relay.send_next();
    }
    assert!(!relay.outbox.is_pending(1));
}

#[test]
fn a_new_row_does_not_wait_for_a_sweep_of_rows_that_cannot_go() {
    let keys = || 1..=200;
    let mut rows: Vec<Row> = keys().map(|key| PAID.of_key(key)).collect();
    rows.extend(keys().map(|key| REFUNDED.of_key(key)));
    let mut relay = Relay::new(SIZES, rows);
    relay.declined = Some(PAID.event_type);
    relay.send_next();
    while relay.plan().is_some() {
        assert_eq!(relay.claim(), None);
    }
    relay.outbox.rows.push(REFUNDED);
    assert_eq!(relay.claim().unwrap().runs, [[401]]);
}
