//! One test's own shop: a database, an exchange, a queue and a settings file.

use std::{path::PathBuf, process::Command, sync::Mutex};

use serde_json::Value;
use tempfile::TempDir;
use tokio::sync::OnceCell;
use url::Url;

use crate::{
    broker::{Broker, Message},
    built, from_runner,
    gateway::Gateway,
    http,
    process::{Process, Ran},
    scratch,
    server::Server,
    sql::{self, Pool, Session, quoted},
    wait,
};

pub const ADMIN_TOKEN: &str = "the-admin-token-of-the-tests";
pub const ANY_PORT: &str = "127.0.0.1:0";

/// The databases of passed tests on the shared Postgres. Each new shop drops one, before its files reach the disk.
static ENDED: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// What a failed test prints of its database.
const SUMMARY: &str = "
    select outcome, fact, left(reason, 60) as reason, last_try_failed, count(*), max(tries) as tries, min(retry_at) - now() as due_in
    from shiponce.webhook_receipts group by 1, 2, 3, 4 order by 1, 2 limit 15;
    select state, left(last_error, 60) as error, count(*), max(attempts) as attempts
    from shiponce.fulfilment_outbox group by 1, 2 order by 1 limit 5";

pub struct Shop {
    /// Of its database, its exchange and its queue.
    pub name: String,
    pub database_url: String,
    pub amqp_url: String,
    /// For the processes that are started from now on.
    pub env: Vec<(&'static str, String)>,
    folder: TempDir,
    /// Absent on a private server, which its test may stop.
    pool: Option<Pool>,
}

fn is_shared(postgres_url: &str) -> bool {
    std::env::var("DATABASE_URL").is_ok_and(|shared| shared == postgres_url)
}

impl Shop {
    /// On the servers that all tests share.
    pub async fn open() -> Self {
        Self::on(&from_runner("DATABASE_URL"), &from_runner("AMQP_URL")).await
    }

    /// On the shared Postgres its database is a copy of a migrated one, which costs a tenth of `migrate`.
    pub async fn on(postgres_url: &str, amqp_url: &str) -> Self {
        static TEMPLATE: OnceCell<Shop> = OnceCell::const_new();
        if !is_shared(postgres_url) {
            return Self::migrated(postgres_url, amqp_url).await;
        }
        let template = TEMPLATE.get_or_init(|| Self::migrated(postgres_url, amqp_url));
        let shop = Self::copy_of(&template.await.name, postgres_url, amqp_url).await;
        shop.sql("update shiponce.migrations set installed_on = now()")
            .await;
        shop
    }

    async fn migrated(postgres_url: &str, amqp_url: &str) -> Self {
        let shop = Self::unmigrated(postgres_url, amqp_url).await;
        shop.run(&["migrate"]).await.ok();
        shop
    }

    pub async fn unmigrated(postgres_url: &str, amqp_url: &str) -> Self {
        Self::copy_of("template0", postgres_url, amqp_url).await
    }

    async fn copy_of(template: &str, postgres_url: &str, amqp_url: &str) -> Self {
        let name = format!("shop_{:012x}", rand::random::<u64>() >> 16);
        let create = format!("create database {name} template {template} strategy file_copy");
        let mut server = Session::open(postgres_url).await.unwrap();
        let ended = is_shared(postgres_url).then(|| ENDED.lock().unwrap().pop());
        if let Some(ended) = ended.flatten() {
            // One that is left costs only its room.
            let drop = format!("drop database {ended} with (force)");
            let _ = server.try_sql(&drop).await;
        }
        server.sql(&create).await;
        server.close().await;
        let mut url = Url::parse(postgres_url).unwrap();
        url.set_path(&name);
        let shop = Self {
            name,
            database_url: url.into(),
            amqp_url: amqp_url.to_owned(),
            env: Vec::new(),
            folder: scratch(),
            pool: is_shared(postgres_url).then(Pool::default),
        };
        shop.configure(
            &Gateway::ALL.map(|gateway| gateway.endpoint("")).concat(),
            &["#"],
        );
        shop
    }

    pub fn configure(&self, endpoints: &str, bind: &[&str]) {
        self.configure_queue(endpoints, bind, "");
    }

    /// With `more` settings for its queue.
    pub fn configure_queue(&self, endpoints: &str, bind: &[&str], more: &str) {
        let name = &self.name;
        self.write(
            "shiponce.toml",
            format!(
                "{endpoints}\n[[queue]]\nname = '{name}'\nbind = {bind:?}\n{more}\n[broker]\nexchange = '{name}'\n"
            ),
        );
    }

    /// For the processes that are started from now on: one key for each of these hex digits.
    pub fn use_keys(&mut self, digits: &[&str]) {
        let keys: Vec<String> = digits.iter().map(|digit| digit.repeat(64)).collect();
        self.env.push(("SHIPONCE_SECRETS_KEY", keys.join(",")));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn program(&self, program: PathBuf) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.folder.path())
            .env_clear()
            .env("PATH", std::env::var("PATH").unwrap());
        command.envs([
            ("DATABASE_URL", &self.database_url),
            ("AMQP_URL", &self.amqp_url),
            ("QUEUE", &self.name),
        ]);
        command.envs([
            ("SHIPONCE_CONFIG", "shiponce.toml"),
            ("SHIPONCE_ADMIN_TOKEN", ADMIN_TOKEN),
            ("USER", "tester"),
        ]);
        command.envs(self.env.iter().cloned());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(built("shiponce"));
        command.args(arguments);
        command
    }

    pub async fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.command(arguments)).await
    }

    /// Runs a command line whose words hold no spaces.
    pub async fn cli(&self, line: &str) -> Ran {
        self.run(&line.split(' ').collect::<Vec<_>>()).await
    }

    pub async fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.cli(&format!("{line} --json")).await.ok()).unwrap()
    }

    pub async fn serve(&self, what: &str, address: &str) -> Server {
        let process =
            Process::spawn(self.command(&[what, "--listen", address, "--ops-listen", ANY_PORT]));
        Server {
            address: process.address(what).await,
            process,
            client: http::client(),
        }
    }

    pub async fn receiver(&self) -> Server {
        let receiver = self.serve("receiver", ANY_PORT).await;
        receiver.says("connected to the database").await;
        receiver
    }

    pub async fn admin(&self) -> Server {
        self.serve("admin", ANY_PORT).await
    }

    /// `shiponce run`, whose address is its receiver's.
    pub async fn everything(&self, address: &str) -> Server {
        let flags = [
            "run",
            "--listen",
            address,
            "--admin-listen",
            ANY_PORT,
            "--ops-listen",
            ANY_PORT,
        ];
        let process = Process::spawn(self.command(&flags));
        process.says("running: ").await;
        Server {
            address: process.address("receiver").await,
            process,
            client: http::client(),
        }
    }

    /// For the processes that are started from now on.
    pub fn use_no_broker(&mut self) {
        self.env.push(("AMQP_URL", String::new()));
    }

    fn spawn_worker(&self, what: &str) -> Process {
        Process::spawn(self.command(&[what, "--ops-listen", ANY_PORT]))
    }

    pub fn spawn_relay(&self) -> Process {
        self.spawn_worker("relay")
    }

    pub async fn relay(&self) -> Process {
        let relay = self.spawn_relay();
        relay.says("connected to the broker").await;
        relay
    }

    pub fn spawn_deliver(&self) -> Process {
        self.spawn_worker("deliver")
    }

    pub async fn reconciler(&self) -> Process {
        let reconciler = self.spawn_worker("reconciler");
        reconciler.says("will ask the gateway").await;
        reconciler
    }

    pub async fn session(&self) -> Session {
        Session::open(&self.database_url).await.unwrap()
    }

    async fn try_sql(&self, text: &str) -> sqlx::Result<String> {
        match &self.pool {
            Some(pool) => pool.try_sql(&self.database_url, text).await,
            None => sql::try_sql(&self.database_url, text).await,
        }
    }

    pub async fn sql(&self, text: &str) -> String {
        let result = self.try_sql(text).await;
        result.unwrap_or_else(|error| panic!("{text}: {error}"))
    }

    pub async fn sql_error(&self, text: &str) -> String {
        self.try_sql(text).await.expect_err(text).to_string()
    }

    /// Waits until the query gives this.
    pub async fn expect(&self, query: &str, expected: &str) {
        wait::until_eq(query, expected, async || self.sql(query).await).await;
    }

    /// For 50000 paise.
    pub async fn register(&self, reference: &str) {
        self.sql(&format!(
            "select shiponce.register_order({}, 50000, 'INR')",
            quoted(reference)
        ))
        .await;
    }

    /// Messages `from..=to` of type `note`, where `key` is SQL over their number `n`.
    pub async fn enqueue(&self, from: u32, to: u32, key: &str) {
        self.sql(&format!(
            "select count(shiponce.enqueue('note', n::text, to_jsonb(n), {key})) \
             from generate_series({from}, {to}) n"
        ))
        .await;
    }

    /// Waits until the order's status, and the types of its messages in sequence, are these.
    pub async fn expect_order(&self, reference: &str, expected: &str) {
        let query = format!(
            "select status || ':' || coalesce((select string_agg(' ' || event_type, '' order by sequence)
                 from shiponce.fulfilment_outbox m where ordering_key = 'order:' || reference and m.tenant = o.tenant), '')
             from shiponce.orders o where tenant = 'default' and reference = {}",
            quoted(reference)
        );
        self.expect(&query, expected).await;
    }

    /// Waits until the outbox is, say, `dead 1, published 9`.
    pub async fn expect_outbox(&self, expected: &str) {
        let query = "select string_agg(state || ' ' || n, ', ' order by state)
                     from (select state, count(*) as n from shiponce.fulfilment_outbox group by 1) states";
        self.expect(query, expected).await;
    }

    /// Writes the database to a file of the shop's folder.
    pub async fn back_up(&self) {
        let mut dump = self.program("pg_dump".into());
        dump.args([&self.database_url, "--format=custom", "--file=backup"]);
        Ran::of(dump).await.ok();
    }

    /// Takes the database back to [`Self::back_up`], under whatever is running.
    pub async fn restore(&self) {
        let mut server = Url::parse(&self.database_url).unwrap();
        server.set_path("postgres");
        let copy = format!("{}_copy", self.name);
        sql::sql(
            server.as_str(),
            &format!("create database {copy} template template0"),
        )
        .await;
        let mut restore = self.program("pg_restore".into());
        restore.args([
            "--dbname",
            server.join(&copy).unwrap().as_str(),
            "--exit-on-error",
            "backup",
        ]);
        Ran::of(restore).await.ok();
        sql::sql(
            server.as_str(),
            &format!("drop database {} with (force)", self.name),
        )
        .await;
        sql::sql(
            server.as_str(),
            &format!("alter database {copy} rename to {}", self.name),
        )
        .await;
        if let Some(pool) = &self.pool {
            pool.clear();
        }
    }

    /// Pastes a problem's remedy into a shell, and returns what it prints.
    pub async fn run_remedy(&self, problem: &Value) -> String {
        let path = format!(
            "{}:{}",
            from_runner("TEST_BUILD"),
            std::env::var("PATH").unwrap()
        );
        let mut shell = self.program("/bin/sh".into());
        shell
            .env("PATH", path)
            .args(["-c", problem["remedy"].as_str().unwrap()]);
        Ran::of(shell).await.ok()
    }

    pub async fn broker(&self) -> Broker {
        Broker::connect(&self.amqp_url).await
    }

    /// Waits until nothing is pending, and empties the queue.
    pub async fn delivered(&self) -> Vec<Message> {
        self.expect(
            "select count(*) from shiponce.fulfilment_outbox where state = 'pending'",
            "0",
        )
        .await;
        self.broker().await.take_all(&self.name).await
    }

    pub async fn delivered_ids(&self) -> Vec<String> {
        self.delivered()
            .await
            .into_iter()
            .map(|message| message.id)
            .collect()
    }
}

impl Drop for Shop {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let mut psql = Command::new("psql");
            psql.env("PGCONNECT_TIMEOUT", "5")
                .env("PGOPTIONS", "-c statement_timeout=5s")
                .args([&self.database_url, "--no-psqlrc", "--command", SUMMARY]);
            if let Ok(output) = psql.output() {
                eprint!("{}", String::from_utf8_lossy(&output.stdout));
            }
        } else if self.pool.is_some() {
            ENDED.lock().unwrap().push(self.name.clone());
        }
    }
}
