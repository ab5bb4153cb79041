//! What a message costs the shop's database: CPU to write it, and WAL until it has been published and vacuumed.

use shiponce_tests::shop::Shop;
use sqlx::{Connection, Executor, PgConnection};

use crate::{
    baselines::close,
    cpu,
    figures::{Run, percentile},
    relay,
};

const ROUNDS: usize = 20;
const IN_A_ROUND: usize = 500;
const PLAIN: &str = "insert into plain (aggregate, payload) values ($2, $3::jsonb)";
const ENQUEUE: &str = "select shiponce.enqueue('note', $1, $3::jsonb, $2)";
const BULK: &str = "insert into plain (aggregate, payload) select m ->> 'ordering_key', m -> 'payload' from jsonb_array_elements($1::jsonb) m";
const MANY: &str = "select shiponce.enqueue_many($1::jsonb)";

/// 400 bytes of JSON.
fn payload() -> String {
    format!("\"{}\"", "x".repeat(398))
}

struct Writer {
    connection: PgConnection,
    pid: String,
    written: usize,
}

impl Writer {
    async fn open(shop: &Shop) -> Self {
        let mut connection = PgConnection::connect(&shop.database_url).await.unwrap();
        // The flush is a wait, and costs each kind of write the same.
        connection
            .execute("set synchronous_commit = off")
            .await
            .unwrap();
        let pid = sqlx::query_scalar("select pg_backend_pid()::text")
            .fetch_one(&mut connection)
            .await
            .unwrap();
        Self {
            connection,
            pid,
            written: 0,
        }
    }

    /// The backend's microseconds for each message. Each has a transaction, unless the statement takes them all.
    async fn round(&mut self, statement: &'static str) -> f64 {
        let messages = (self.written..self.written + IN_A_ROUND)
            .map(|number| (number.to_string(), (number / 2).to_string()));
        self.written += IN_A_ROUND;
        let before = cpu::seconds(&self.pid);
        if [BULK, MANY].contains(&statement) {
            let object = |(id, key)| {
                format!(
                    r#"{{"event_type":"note","dedupe_key":"{id}","ordering_key":"{key}","payload":{}}}"#,
                    payload()
                )
            };
            let array = format!("[{}]", Vec::from_iter(messages.map(object)).join(","));
            sqlx::query(statement)
                .bind(array)
                .execute(&mut self.connection)
                .await
                .unwrap();
        } else {
            for (id, key) in messages {
                let query = sqlx::query(statement).bind(id).bind(key).bind(payload());
                query.execute(&mut self.connection).await.unwrap();
            }
        }
        (cpu::seconds(&self.pid) - before) * 1e6 / IN_A_ROUND as f64
    }
}

pub async fn measure(run: &mut Run) {
    let shop = Shop::open().await;
    shop.sql("create table plain (id bigserial primary key, aggregate text not null, payload jsonb not null)").await;
    let mut writer = Writer::open(&shop).await;
    for (base, ours, name) in [(PLAIN, ENQUEUE, "enqueue"), (BULK, MANY, "enqueue_many")] {
        let (mut bases, mut times) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            bases.push(writer.round(base).await);
            times.push(writer.round(ours).await);
        }
        let base = run.note(
            &format!("writing: the insert beside {name}, µs a row"),
            percentile(&mut bases, 50),
        );
        let time = run.note(
            &format!("writing: {name}, µs a message"),
            percentile(&mut times, 50),
        );
        run.note(&format!("writing: {name} / the insert"), time / base);
    }
    close(shop).await;
    wal(run).await;
}

async fn wal(run: &mut Run) {
    let shop = relay::open().await;
    let mut writer = Writer::open(&shop).await;
    shop.sql("checkpoint").await;
    let start = shop.sql("select pg_current_wal_insert_lsn()").await;
    for _ in 0..2 * ROUNDS {
        writer.round(ENQUEUE).await;
    }
    let mut relay = shop.relay().await;
    relay::finish(&shop, writer.written as u32).await;
    relay.terminate().await;
    shop.sql("vacuum shiponce.messages, shiponce.unsent_messages, shiponce.settled_messages, shiponce.ordering_keys").await;
    let bytes: f64 = shop
        .sql(&format!("select pg_current_wal_insert_lsn() - '{start}'"))
        .await
        .parse()
        .unwrap();
    run.note(
        "writing: WAL until published and vacuumed, bytes",
        bytes / writer.written as f64,
    );
    close(shop).await;
}
