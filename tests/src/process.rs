//! A child process with a log. It is killed when dropped.

use std::{
    fs::{self, File},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::Pid,
};
use tempfile::NamedTempFile;

use crate::{http, wait};

pub struct Process {
    command: Command,
    child: Child,
    log: NamedTempFile,
}

/// What a finished command said.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub async fn of(command: Command) -> Self {
        let mut command = tokio::process::Command::from(command);
        let output = command.stdin(Stdio::null()).kill_on_drop(true).output();
        let output = tokio::time::timeout(wait::DEADLINE * 2, output)
            .await
            .expect("the command hangs")
            .unwrap();
        let out = String::from_utf8_lossy(&output.stdout).into_owned();
        let err = String::from_utf8_lossy(&output.stderr).into_owned();
        Self {
            code: output.status.code(),
            out,
            err,
        }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}\n{}", self.out, self.err);
        self.out
    }

    #[track_caller]
    pub fn fails_saying(&self, words: &str) {
        assert!(
            matches!(self.code, Some(1 | 2)) && self.err.contains(words),
            "expected {words:?} in {self:#?}"
        );
    }
}

impl Process {
    pub fn spawn(mut command: Command) -> Self {
        let log = NamedTempFile::new_in(crate::from_runner("TEST_SCRATCH")).unwrap();
        let file = || File::options().append(true).open(log.path()).unwrap();
        let child = command
            .stdin(Stdio::null())
            .stdout(file())
            .stderr(file())
            .process_group(0)
            .spawn()
            .unwrap();
        Self {
            command,
            child,
            log,
        }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into_owned()
    }

    /// A line begins with its time, so the greatest is the latest.
    pub fn last_line_with(&self, words: &str) -> Option<String> {
        self.log()
            .lines()
            .rfind(|line| line.contains(words))
            .map(str::to_owned)
    }

    pub async fn says(&self, words: &str) {
        wait::until(&format!("the log says {words:?}"), async || {
            self.log().contains(words)
        })
        .await;
    }

    /// The `host:port` on which `what` last said that it listens.
    pub async fn address(&self, what: &str) -> String {
        let words = format!("{what} is listening address=");
        self.says(&words).await;
        let log = self.log();
        let (_, rest) = log.rsplit_once(&words).unwrap();
        rest.split_whitespace().next().unwrap().to_owned()
    }

    pub async fn ops(&self, path: &str) -> http::Answer {
        http::get(&format!("http://{}{path}", self.address("ops").await)).await
    }

    /// The value of one series, written as `/metrics` writes it.
    pub async fn metric(&self, series: &str) -> Option<f64> {
        self.ops("/metrics")
            .await
            .text
            .lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub async fn exit_code(&mut self) -> Option<i32> {
        wait::until("the process exits", async || !self.is_running()).await;
        self.child.wait().unwrap().code()
    }

    pub async fn terminate(&mut self) -> Option<i32> {
        self.signal(Signal::SIGTERM);
        self.exit_code().await
    }

    pub fn kill(&mut self) {
        if self.is_running() {
            let _ = killpg(self.pid(), Signal::SIGKILL);
            self.child.wait().unwrap();
        }
    }

    /// Kills it if need be, and runs the same command with an empty log.
    pub fn restart(&mut self) {
        self.kill();
        self.log.as_file().set_len(0).unwrap();
        self.child = self.command.spawn().unwrap();
    }

    pub fn peak_memory_mib(&self) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let kib = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))
            .unwrap();
        kib.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let last: Vec<&str> = log.lines().rev().take(12).collect();
            eprintln!(
                "--- {:?}",
                self.command.get_args().take(2).collect::<Vec<_>>()
            );
            for line in last.iter().rev() {
                eprintln!("{line}");
            }
        }
        self.kill();
    }
}
