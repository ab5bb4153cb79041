//! Relays that are far from both servers, where round trips and not cores set the pace.
//!
//! A `Line` hands every byte on half a round trip after it came, and reads on meanwhile, so it adds
//! latency and takes no bandwidth. The tests' proxy stops reading while it delays.

use std::time::Duration;

use shiponce_tests::{process::Process, wait};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
    sync::mpsc,
    task::{JoinHandle, JoinSet},
    time::{Instant, sleep, sleep_until},
};
use url::Url;

use crate::{
    baselines::{broker_alone_at, close},
    figures::Run,
    relay,
};

const ROUND_TRIP: Duration = Duration::from_millis(20);
const KEYS: u32 = 10_000;
const ROWS: u32 = 40_000;
const CHUNKS_IN_FLIGHT: usize = 4096;

struct Line {
    /// The server's URL, through the line.
    url: String,
    task: JoinHandle<()>,
}

struct Chunk {
    due_at: Instant,
    bytes: Vec<u8>,
}

impl Line {
    async fn to(direct: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut url = Url::parse(direct).unwrap();
        let server_port = url.port().unwrap();
        url.set_port(Some(listener.local_addr().unwrap().port()))
            .unwrap();
        let task = tokio::spawn(async move {
            let mut directions = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                let server = TcpStream::connect(("127.0.0.1", server_port))
                    .await
                    .unwrap();
                client.set_nodelay(true).unwrap();
                server.set_nodelay(true).unwrap();
                let (from_client, to_client) = client.into_split();
                let (from_server, to_server) = server.into_split();
                directions.spawn(carry(from_client, to_server));
                directions.spawn(carry(from_server, to_client));
            }
        });
        Self {
            url: url.into(),
            task,
        }
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn carry(mut from: OwnedReadHalf, mut to: OwnedWriteHalf) {
    let (sender, mut chunks) = mpsc::channel(CHUNKS_IN_FLIGHT);
    let read = async move {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(count @ 1..) = from.read(&mut buffer).await {
            let chunk = Chunk {
                due_at: Instant::now() + ROUND_TRIP / 2,
                bytes: buffer[..count].to_vec(),
            };
            if sender.send(chunk).await.is_err() {
                return;
            }
        }
    };
    let write = async move {
        while let Some(chunk) = chunks.recv().await {
            sleep_until(chunk.due_at).await;
            if to.write_all(&chunk.bytes).await.is_err() {
                return;
            }
        }
    };
    tokio::join!(read, write);
}

/// Rows a second. The clock starts at the first message, because connecting takes many round trips.
async fn drain(replicas: usize) -> f64 {
    let mut shop = relay::open().await;
    relay::enqueue(&shop, ROWS, &format!("(n % {KEYS})::text")).await;
    shop.sql("checkpoint").await;
    let to_postgres = Line::to(&shop.database_url).await;
    let to_broker = Line::to(&shop.amqp_url).await;
    shop.env = vec![
        ("DATABASE_URL", to_postgres.url.clone()),
        ("AMQP_URL", to_broker.url.clone()),
    ];
    let broker = shop.broker().await;
    let relays: Vec<Process> = (0..replicas)
        .map(|_| Process::spawn(shop.command(&["relay"])))
        .collect();
    let spawned_at = Instant::now();
    let mut last_empty_at = spawned_at;
    loop {
        let asked_at = Instant::now();
        match broker.depth(&shop.name).await.unwrap() {
            0 => last_empty_at = asked_at,
            ROWS.. => break,
            _ => {}
        }
        assert!(
            spawned_at.elapsed() < wait::DEADLINE * 3,
            "the drain has stalled"
        );
        sleep(Duration::from_millis(50)).await;
    }
    let rate = f64::from(ROWS) / last_empty_at.elapsed().as_secs_f64();
    relay::audit(&shop, ROWS).await;
    drop(relays);
    close(shop).await;
    rate
}

pub async fn measure(run: &mut Run) {
    let line = Line::to(&shiponce_tests::from_runner("AMQP_URL")).await;
    let broker = run.note(
        "distant: the broker alone at 20 ms, messages/s",
        broker_alone_at(&line.url, ROWS as usize, 2000).await,
    );
    let one = run.note("distant: one relay, rows/s", drain(1).await);
    let four = run.note("distant: four relays, rows/s", drain(4).await);
    run.note("distant: four relays / one", four / one);
    run.note("distant: four relays / the broker alone", four / broker);
}
