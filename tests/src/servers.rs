//! Servers that one test has to itself, so that it can break them.

use std::{
    fs::File,
    net::TcpListener,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use nix::sys::signal::Signal;
use tempfile::TempDir;

use crate::{
    from_runner,
    process::{Process, Ran},
    repository, scratch, wait,
};

const QUIT_DEADLINE: Duration = Duration::from_secs(10);

/// A port below the range that outgoing connections take, so it stays free while its server restarts.
/// A file reserves it against the other test programs of this run.
pub fn free_port() -> u16 {
    let first = 23_000 + (std::process::id() % 16) as u16 * 500;
    let reserve = |port: &u16| File::create_new(in_scratch(&format!("port-{port}"))).is_ok();
    (first..32_768)
        .filter(reserve)
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

fn in_scratch(name: &str) -> PathBuf {
    Path::new(&from_runner("TEST_SCRATCH")).join(name)
}

/// Runs `rabbitmqctl` on the broker that all tests share. It must touch only the test's own names.
pub async fn control_shared_broker(arguments: &[&str]) -> String {
    rabbitmqctl(&in_scratch("rabbitmq"), arguments).await
}

async fn rabbitmqctl(node_folder: &Path, arguments: &[&str]) -> String {
    let arguments = [&[node_folder.to_str().unwrap()], arguments].concat();
    Ran::of(servers("rabbitmqctl", &arguments)).await.ok()
}

pub fn servers(what: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(repository("deploy/servers"));
    command.arg(what).args(arguments);
    command
}

pub struct Postgres {
    pub port: u16,
    pub process: Process,
    _folder: TempDir,
}

impl Postgres {
    pub async fn start(settings: &[&str]) -> Self {
        Self::spawn("postgres", settings).await
    }

    pub async fn standby_of(primary: &Self, settings: &[&str]) -> Self {
        Self::spawn(
            "standby",
            &[&[&*primary.port.to_string()], settings].concat(),
        )
        .await
    }

    async fn spawn(what: &str, rest: &[&str]) -> Self {
        let folder = scratch();
        let port = free_port();
        let process = Process::spawn(servers(
            what,
            &[&[folder.path().to_str().unwrap(), &port.to_string()], rest].concat(),
        ));
        process.says("ready to accept").await;
        Self {
            port,
            process,
            _folder: folder,
        }
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    /// With no checkpoint, so that the next start has to recover.
    pub async fn crash(&mut self) {
        self.process.signal(Signal::SIGQUIT);
        self.process.exit_code().await;
    }

    pub async fn recover(&mut self) {
        self.process.restart();
        self.process.says("ready to accept").await;
    }
}

impl Drop for Postgres {
    /// SIGKILL would orphan its children and its shared memory.
    fn drop(&mut self) {
        if self.process.is_running() {
            self.process.signal(Signal::SIGQUIT);
        }
        let give_up_at = Instant::now() + QUIT_DEADLINE;
        while self.process.is_running() && Instant::now() < give_up_at {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

pub struct Node {
    pub port: u16,
    pub process: Process,
    folder: PathBuf,
}

/// One RabbitMQ node, or a cluster.
pub struct RabbitMq {
    pub nodes: Vec<Node>,
    _epmd: Process,
    _folder: TempDir,
}

impl RabbitMq {
    pub async fn start(count: usize, settings: &[&str]) -> Self {
        let root = scratch();
        let epmd = free_port().to_string();
        let _epmd = Process::spawn(servers("epmd", &[&epmd]));
        let mut nodes: Vec<Node> = Vec::new();
        for _ in 0..count {
            let port = free_port();
            let dist = free_port().to_string();
            let folder = root.path().join(port.to_string());
            let arguments = [folder.to_str().unwrap(), &port.to_string(), &dist, &epmd];
            let node = Node {
                port,
                process: Process::spawn(servers("rabbitmq", &[&arguments, settings].concat())),
                folder: folder.clone(),
            };
            node.await_start().await;
            if let Some(first) = nodes.first() {
                for step in [
                    &["stop_app"][..],
                    &["reset"],
                    &["join_cluster", &first.name()],
                    &["start_app"],
                ] {
                    node.control(step).await;
                }
            }
            nodes.push(node);
        }
        Self {
            nodes,
            _epmd,
            _folder: root,
        }
    }

    pub fn url(&self) -> String {
        self.nodes[0].url()
    }
}

impl Node {
    pub fn name(&self) -> String {
        format!("node{}@localhost", self.port)
    }

    pub fn url(&self) -> String {
        format!("amqp://guest:guest@127.0.0.1:{}", self.port)
    }

    pub async fn control(&self, arguments: &[&str]) -> String {
        rabbitmqctl(&self.folder, arguments).await
    }

    /// On RabbitMQ 3.10, a quorum queue whose node is killed seconds after declaring it may never
    /// confirm again. A clean stop puts it safely on disk. On 4.2 that stop does harm: a node that has
    /// just joined a cluster may come back without starting its queues.
    pub async fn save_queues(&self) {
        if !self.control(&["version"]).await.starts_with("3.") {
            return;
        }
        for step in ["stop_app", "start_app"] {
            self.control(&[step]).await;
        }
    }

    /// SIGKILL, and a new start.
    pub async fn restart(&mut self) {
        self.process.restart();
        self.await_start().await;
    }

    /// On busy cores, or with 100,000 messages to recover, it can take longer than any other wait.
    async fn await_start(&self) {
        let has_started = async || self.process.log().contains("completed with");
        wait::until_eq_within(wait::DEADLINE * 8, "the broker starts", true, has_started).await;
    }
}

/// Writes `ca.pem`, and `server.pem` with `server.key` for `localhost`.
pub async fn certificates(folder: &Path) {
    let script = "
        key='-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2'
        openssl req -x509 $key -subj /CN=test-ca -keyout ca.key -out ca.pem
        openssl req -x509 $key -subj /CN=localhost -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
            -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE
        chmod 644 ca.pem server.pem; [ $(id -u) != 0 ] || chown nobody server.key";
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(folder);
    Ran::of(command).await.ok();
}
