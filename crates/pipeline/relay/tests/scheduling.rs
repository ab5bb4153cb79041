//! What the scheduler sends, and when, from an outbox in memory and with a clock that the test turns.

mod outbox;

use std::time::Duration;

use outbox::{MAIL, Outbox, PAID, REFUNDED, Row, lock};
use shiponce_domain::OutboxState;
use shiponce_relay::scheduler::{Answers, Batch, Route, Scheduler, Sizes};

const SIZES: Sizes = Sizes {
    first_window: 12,
    batch_rows: 12,
    batch_bytes: 1 << 20,
    run_rows: 12,
    probes: 4,
    batches: 3,
};
const TICK: Duration = Duration::from_millis(50);
const MAX_TICKS: u32 = 400;

struct Relay {
    scheduler: Scheduler,
    outbox: Outbox,
    /// Rows that this relay or another holds.
    locked: Vec<i64>,
    /// Whether the broker turns a route away.
    declines: fn(Route) -> bool,
    random: u16,
    turns: usize,
}

impl Relay {
    fn new(sizes: Sizes, rows: Vec<Row>) -> Self {
        Self {
            scheduler: Scheduler::new(sizes),
            outbox: Outbox { rows },
            locked: Vec::new(),
            declines: |_| false,
            random: 0,
            turns: 0,
        }
    }

    /// Takes turns until one makes a batch, with no time passing.
    fn claim(&mut self) -> Option<Batch> {
        self.scheduler.look_again(|_| true);
        loop {
            let turn = self.scheduler.next_turn()?;
            self.turns += 1;
            let mut scan = self.outbox.read(&turn);
            let is_free = |id| !self.locked.contains(&id);
            lock(&mut scan, |id| self.outbox.is_pending(id) && is_free(id));
            let claim = self.scheduler.claimed(&turn, &scan, self.random);
            for wanted in claim.set_aside {
                self.outbox.set_aside(wanted, is_free);
            }
            if let Some(batch) = claim.batch {
                self.locked.extend(batch.runs.concat());
                return Some(batch);
            }
        }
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
            self.locked.retain(|id| !run.contains(id));
            for &id in run {
                let route = self.outbox.row(id).route;
                if (self.declines)(route) {
                    answers.turned_away.insert(route);
                    self.outbox.turn_away(id);
                    break;
                }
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

    /// Returns the rows that it sends in this time.
    fn run_for(&mut self, time: Duration) -> Vec<i64> {
        let mut sent = Vec::new();
        for _ in 0..time.as_millis() / TICK.as_millis() {
            while let Some(batch) = self.claim() {
                self.send(&batch);
                sent.extend(batch.runs.concat());
            }
            self.scheduler.elapse(TICK);
        }
        sent
    }

    fn drain(&mut self) -> Vec<i64> {
        let mut sent = Vec::new();
        while self.outbox.ids().any(|id| self.outbox.is_pending(id)) {
            sent.extend(self.send_next());
            assert!(sent.len() <= self.outbox.rows.len(), "a row went twice");
        }
        sent
    }

    fn count(&self, batch: &Batch, like: Row) -> usize {
        let ids = batch.runs.iter().flatten();
        ids.filter(|id| self.outbox.row(**id).route == like.route)
            .count()
    }
}

fn of_tenant(tenant: i64, row: Row) -> Row {
    Row {
        route: Route(row.route.0 + (tenant << 48)),
        ..row
    }
}

/// One row on each of this many other routes of its tenant.
fn on_routes(count: i64, row: Row) -> Vec<Row> {
    (10..10 + count)
        .map(|number| Row {
            route: Route(row.route.0 + number),
            ..row
        })
        .collect()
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
fn tenants_take_equal_turns_however_many_routes_they_have() {
    let other = of_tenant(1, PAID);
    let mut relay = Relay::new(
        SIZES,
        [
            vec![PAID; 200],
            vec![REFUNDED; 200],
            on_routes(200, PAID),
            vec![other; 400],
        ]
        .concat(),
    );
    let batches = [(); 20].map(|()| relay.send_next());
    let others = batches
        .iter()
        .filter(|ids| relay.outbox.row(ids[0]).route == other.route)
        .count();
    assert!((9..=11).contains(&others), "{others} of 20");
}

#[test]
fn a_new_row_waits_for_no_backlog_of_another_tenant_or_route() {
    let backlogs = (0..5).map(|tenant| vec![of_tenant(tenant, PAID); 200]);
    let mut relay = Relay::new(
        SIZES,
        backlogs
            .chain([on_routes(200, of_tenant(5, PAID))])
            .flatten()
            .collect(),
    );
    for _ in 0..20 {
        relay.send_next();
    }
    for row in [REFUNDED, of_tenant(9, PAID)] {
        relay.outbox.rows.push(row);
        let sent = [(); 2].map(|()| relay.send_next()).concat();
        assert!(sent.contains(&(relay.outbox.rows.len() as i64)));
    }
}

#[test]
fn many_routes_take_no_more_turns_than_one() {
    let turns = [vec![MAIL; 600], on_routes(600, MAIL)].map(|rows| {
        let mut relay = Relay::new(SIZES, rows);
        assert_eq!(relay.drain().len(), 600);
        relay.turns
    });
    assert!(turns[1] <= turns[0], "{turns:?}");
}

#[test]
fn parked_routes_are_probed_at_a_steady_pace_and_delay_no_new_row() {
    let mut relay = Relay::new(
        Sizes {
            probes: 20,
            ..SIZES
        },
        on_routes(600, PAID),
    );
    relay.declines = |route| route != PAID.route;
    relay.run_for(Duration::from_secs(15));

    let mut probed = relay.run_for(Duration::from_secs(12));
    assert!(probed.len() <= 1200, "{} probes", probed.len());
    probed.sort_unstable();
    probed.dedup();
    assert_eq!(probed.len(), 600);

    relay.outbox.rows.push(PAID);
    assert!(relay.run_for(TICK).contains(&601));

    relay.declines = |_| false;
    relay.run_for(Duration::from_secs(6));
    assert_eq!(relay.drain(), [0; 0]);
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
        ..Answers::default()
    };
    relay.scheduler.answered(&first, &answers);
    assert_eq!(relay.next_batch().runs, [[2]]);
}

#[test]
fn a_parked_route_probes_one_row_ever_more_rarely_and_flows_after_its_cure() {
    let mut relay = Relay::new(SIZES, vec![PAID; 30]);
    relay.declines = |route| route == PAID.route;
    assert_eq!(relay.send_next().len(), 12);

    for millis in [100, 200, 400, 800, 1600, 3200, 6400] {
        // A new row does not cut the wait short.
        relay.outbox.rows.push(PAID);
        let (probe, waited) = relay.wait_for_batch();
        assert_eq!(probe.runs, [[1]]);
        assert_eq!(waited, Duration::from_millis(millis));
        relay.send(&probe);
    }

    relay.declines = |_| false;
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
    relay.declines = |route| route == MAIL.route;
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

    assert_eq!(relay.claim(), None);
    assert_eq!(relay.outbox.rows[2..], [row.in_state(OutboxState::Held); 2]);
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
    for random in [12_000, 28_000, 46_000] {
        let mut relay = Relay::new(SIZES, vec![PAID; 300]);
        relay.random = random;
        relay.locked = Vec::from_iter(1..=24);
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
    relay.declines = |route| route == PAID.route;
    relay.send_next();
    assert_eq!(relay.claim(), None);
    assert!(
        relay
            .outbox
            .rows
            .iter()
            .all(|row| row.parked_with == Some(PAID.route.parked()))
    );
    relay.outbox.rows.push(REFUNDED);
    assert_eq!(relay.send_next(), [401]);

    relay.declines = |_| false;
    assert_eq!(relay.drain(), Vec::from_iter(1..=400));
}

#[test]
fn a_new_row_does_not_wait_for_the_backlog_of_one_key_on_its_route() {
    let mut relay = Relay::new(SIZES, vec![MAIL.of_key(1); 300]);
    assert!(relay.claim().is_some());
    assert_eq!(relay.claim(), None);
    relay.outbox.rows.push(MAIL);
    assert_eq!(relay.claim().unwrap().runs, [[301]]);
}
