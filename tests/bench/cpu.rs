//! Where the cores' time goes during a drain, by the counters in `/proc`.
//!
//! The broker and the machine are read before and after. The relay and its backends begin with the
//! drain, so all of their time counts.

use std::{fs, time::Duration};

use shiponce_tests::{
    from_runner,
    process::{Process, Ran},
    servers::servers,
    shop::Shop,
};

use crate::figures::Run;

/// `/proc` counts in hundredths of a second.
const MICROS_PER_TICK: f64 = 10_000.0;

pub struct Meter {
    broker_pid: String,
    broker_before: f64,
    machine_before: Machine,
}

/// Ticks of all cores.
struct Machine {
    busy: f64,
    idle: f64,
}

impl Meter {
    pub async fn start() -> Self {
        let folder = format!("{}/rabbitmq", from_runner("TEST_SCRATCH"));
        let ask = servers("rabbitmqctl", &[&folder, "eval", "os:getpid()."]);
        let broker_pid = Ran::of(ask).await.ok().trim().replace('"', "");
        Self {
            broker_before: ticks(&broker_pid),
            machine_before: Machine::read(),
            broker_pid,
        }
    }

    pub async fn note(self, run: &mut Run, shop: &Shop, relay: &Process, messages: u32) {
        let machine = Machine::read();
        let busy = machine.busy - self.machine_before.busy;
        let idle = machine.idle - self.machine_before.idle;
        let broker = ticks(&self.broker_pid) - self.broker_before;
        let relay = ticks(&relay.pid().to_string());
        let backends: f64 = relay_backends(shop).await.lines().map(ticks).sum();
        let mut note = |who: &str, ticks: f64| {
            let micros = ticks * MICROS_PER_TICK / f64::from(messages);
            run.note(&format!("drain: CPU of {who}, µs a message"), micros);
        };
        note("the relay", relay);
        note("its Postgres backends", backends);
        note("the broker", broker);
        note("everything else", busy - relay - backends - broker);
        run.note("drain: idle, % of all cores", 100.0 * idle / (busy + idle));
    }
}

impl Machine {
    fn read() -> Self {
        let stat = fs::read_to_string("/proc/stat").unwrap();
        let mut fields = stat.split_whitespace().skip(1);
        let [user, nice, system, idle, iowait, irq, softirq] =
            std::array::from_fn(|_| fields.next().unwrap().parse::<f64>().unwrap());
        Self {
            busy: user + nice + system + irq + softirq,
            idle: idle + iowait,
        }
    }
}

/// The user and system time of all of a process's threads.
pub fn ticks(pid: &str) -> f64 {
    const FIELDS_BETWEEN_NAME_AND_TIMES: usize = 11;
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let (_, after_name) = stat.rsplit_once(')').unwrap();
    after_name
        .split_whitespace()
        .skip(FIELDS_BETWEEN_NAME_AND_TIMES)
        .take(2)
        .map(|field| field.parse::<f64>().unwrap())
        .sum()
}

/// The time that a process's threads have run, to the nanosecond.
pub fn seconds(pid: &str) -> f64 {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let stats = threads
        .filter_map(|thread| fs::read_to_string(thread.unwrap().path().join("schedstat")).ok());
    stats
        .map(|stat| stat.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9)
        .sum()
}

/// What a relay and its backends use in the next ten seconds, in percent.
pub async fn share_of_a_core(shop: &Shop, relay: &Process) -> f64 {
    let pids = format!("{}\n{}", relay.pid(), relay_backends(shop).await);
    let used = || pids.lines().map(seconds).sum::<f64>();
    let before = used();
    tokio::time::sleep(Duration::from_secs(10)).await;
    (used() - before) * 10.0
}

/// Their process ids, one to a line.
async fn relay_backends(shop: &Shop) -> String {
    shop.sql(
        "select pid from pg_stat_activity
         where datname = current_database() and application_name = 'shiponce relay'",
    )
    .await
}
