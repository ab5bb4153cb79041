//! The rivals, through a runner that is kept outside this repository.

use std::{path::PathBuf, process::Command};

use serde_json::Value;
use shiponce_tests::{from_runner, gateway::SECRET, process::Process, servers::free_port};

pub struct Peers(pub PathBuf);

impl Peers {
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(&self.0);
        command
            .args(line.split(' '))
            .args(["--database-url", &from_runner("DATABASE_URL")]);
        command
    }

    /// Runs one of the relays, and returns a reader of its figures.
    pub fn relay(&self, line: &str) -> impl Fn(&str) -> f64 + use<> {
        let output = self
            .command(line)
            .args(["--amqp-url", &from_runner("AMQP_URL")])
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        assert!(Command::new("sync").status().unwrap().success());
        let figures: Value = serde_json::from_slice(&output.stdout).unwrap();
        move |name| figures[name].as_f64().unwrap()
    }

    /// The process, and its address.
    pub async fn stripe_sync(&self) -> (Process, String) {
        let port = free_port();
        let process =
            Process::spawn(self.command(&format!("stripe-sync --port {port} --secret {SECRET}")));
        process.says("listening on").await;
        (process, format!("127.0.0.1:{port}"))
    }
}

/// Stops stripe-sync-engine, and returns how many rows it stored and its peak memory.
pub async fn stop(mut process: Process) -> (u64, f64) {
    process.terminate().await;
    let figures: Value = serde_json::from_str(
        process
            .log()
            .lines()
            .rfind(|line| line.starts_with('{'))
            .unwrap(),
    )
    .unwrap();
    (
        figures["rows"].as_u64().unwrap(),
        figures["peak_rss_mib"].as_f64().unwrap(),
    )
}
