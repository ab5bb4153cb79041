//! A long way to a server.
//!
//! A `Line` hands every byte on half a round trip after it came, and reads on meanwhile, so it adds
//! latency and takes no bandwidth. The tests' proxy stops reading while it delays.

use std::time::Duration;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
    sync::mpsc,
    task::{JoinHandle, JoinSet},
    time::{Instant, sleep_until},
};
use url::Url;

const CHUNKS_IN_FLIGHT: usize = 4096;

pub struct Line {
    /// The server's URL, through the line.
    pub url: String,
    task: JoinHandle<()>,
}

struct Chunk {
    due_at: Instant,
    bytes: Vec<u8>,
}

impl Line {
    pub async fn to(direct: &str, round_trip: Duration) -> Self {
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
                directions.spawn(carry(from_client, to_server, round_trip / 2));
                directions.spawn(carry(from_server, to_client, round_trip / 2));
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

async fn carry(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, delay: Duration) {
    let (sender, mut chunks) = mpsc::channel(CHUNKS_IN_FLIGHT);
    let read = async move {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(count @ 1..) = from.read(&mut buffer).await {
            let chunk = Chunk {
                due_at: Instant::now() + delay,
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
