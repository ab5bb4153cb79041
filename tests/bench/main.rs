//! The benchmark. It drives the release binary with default settings, and audits what comes out.
#![allow(clippy::unwrap_used, reason = "a failure here should fail the run")]

mod backlog;
mod baselines;
mod console;
mod cpu;
mod deliver;
mod distance;
mod endpoints;
mod figures;
mod latency;
mod line;
mod load;
mod memory;
mod month_end;
mod neighbours;
mod one_process;
mod peers;
mod printing;
mod problems;
mod receiver;
mod relay;
mod routes;
mod writing;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

use crate::{figures::Run, peers::Peers};

#[derive(Parser)]
struct Flags {
    /// Every figure is the median of this many runs
    #[arg(long, default_value_t = 3)]
    runs: usize,
    /// Only these groups
    #[arg(long, value_delimiter = ',')]
    only: Vec<Group>,
    /// A program that measures the rivals on the same servers; see docs/performance.md
    #[arg(long)]
    peers: Option<PathBuf>,
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Group {
    Drain,
    Latency,
    Sustained,
    Writing,
    Routes,
    HotKey,
    Distant,
    BehindMails,
    BehindKeys,
    Receive,
    Idle,
    FlatDrain,
    Snapshot,
    FlatReceive,
    Overload,
    DistantReceive,
    Neighbours,
    Memory,
    Deliver,
    Endpoints,
    Printing,
    Console,
    Problems,
    Watching,
    MonthEnd,
    OneProcess,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let flags = Flags::parse();
    let peers = flags.peers.map(Peers);
    let mut runs = Vec::new();
    for number in 1..=flags.runs {
        let mut run = Run::default();
        for group in if flags.only.is_empty() {
            Group::value_variants()
        } else {
            &flags.only
        } {
            eprintln!("run {number} of {}: {group:?}", flags.runs);
            match group {
                Group::Drain => relay::drain(&mut run, peers.as_ref()).await,
                Group::Latency => latency::measure(&mut run, peers.as_ref()).await,
                Group::Sustained => latency::sustained(&mut run, peers.as_ref()).await,
                Group::Writing => writing::measure(&mut run).await,
                Group::Routes => routes::measure(&mut run).await,
                Group::HotKey => relay::hot_key(&mut run).await,
                Group::Distant => distance::measure(&mut run).await,
                Group::BehindMails => backlog::behind_mails(&mut run).await,
                Group::BehindKeys => backlog::behind_keys(&mut run).await,
                Group::Receive => receiver::receive(&mut run, peers.as_ref()).await,
                Group::Idle => relay::idle(&mut run).await,
                Group::FlatDrain => relay::flat(&mut run).await,
                Group::Snapshot => relay::snapshot(&mut run).await,
                Group::FlatReceive => receiver::flat(&mut run).await,
                Group::DistantReceive => receiver::distant(&mut run).await,
                Group::Neighbours => neighbours::measure(&mut run).await,
                Group::Memory => memory::measure(&mut run).await,
                Group::Deliver => deliver::measure(&mut run).await,
                Group::Endpoints => endpoints::measure(&mut run).await,
                Group::Printing => printing::measure(&mut run).await,
                Group::Console => console::measure(&mut run).await,
                Group::Problems => problems::measure(&mut run).await,
                Group::Watching => relay::watching(&mut run).await,
                Group::OneProcess => one_process::measure(&mut run).await,
                Group::MonthEnd => month_end::measure(&mut run).await,
                Group::Overload => receiver::overload(&mut run).await,
            }
        }
        runs.push(run);
    }
    figures::print(&runs, flags.json);
}
