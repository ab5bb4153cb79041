//! A TCP proxy that cuts, delays and swallows.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
    task::{JoinHandle, JoinSet},
};
use url::Url;

/// What shiponce sends to commit.
pub const COMMIT: &[u8] = b"commit\0";
/// What it sends in every message.
pub const PUBLISH: &[u8] = b"application/cloudevents+json";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Fault {
    #[default]
    None,
    /// Closes every connection, old and new.
    Cut,
    Delay(Duration),
    /// A connection that carries anything now goes silent for good.
    Swallow,
    /// Once: lets through the request that holds these bytes, and then goes silent or, if `cuts`, closes.
    LoseReplyTo {
        request: &'static [u8],
        cuts: bool,
    },
}

#[derive(Default)]
struct Shared {
    fault: Mutex<Fault>,
    target: Mutex<String>,
    lost_replies: AtomicUsize,
    connections: AtomicUsize,
}

pub struct Proxy {
    port: u16,
    shared: Arc<Shared>,
    task: JoinHandle<()>,
}

impl Proxy {
    pub async fn to(url: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let shared = Arc::<Shared>::default();
        let port = listener.local_addr().unwrap().port();
        let state = shared.clone();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                state.connections.fetch_add(1, SeqCst);
                connections.spawn(join(client, state.clone()));
            }
        });
        let proxy = Self { port, shared, task };
        proxy.aim(url);
        proxy
    }

    /// Where new connections go.
    pub fn aim(&self, url: &str) {
        *self.shared.target.lock().unwrap() =
            format!("127.0.0.1:{}", Url::parse(url).unwrap().port().unwrap());
    }

    /// The same URL, through the proxy.
    pub fn url(&self, direct: &str) -> String {
        let mut url = Url::parse(direct).unwrap();
        url.set_port(Some(self.port)).unwrap();
        url.into()
    }

    pub fn set(&self, fault: Fault) {
        *self.shared.fault.lock().unwrap() = fault;
    }

    pub fn lost_replies(&self) -> usize {
        self.shared.lost_replies.load(SeqCst)
    }

    pub fn connections(&self) -> usize {
        self.shared.connections.load(SeqCst)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// What has befallen one connection.
#[derive(Default)]
struct Harm {
    loses_requests: AtomicBool,
    loses_replies: AtomicBool,
    cuts_at_reply: AtomicBool,
}

#[derive(Clone, Copy)]
enum Direction {
    Requests,
    Replies,
}

async fn join(client: TcpStream, shared: Arc<Shared>) {
    let target = shared.target.lock().unwrap().clone();
    let Ok(server) = TcpStream::connect(target).await else {
        return;
    };
    let _ = client.set_nodelay(true);
    let _ = server.set_nodelay(true);
    let (from_client, to_client) = client.into_split();
    let (from_server, to_server) = server.into_split();
    let harm = Harm::default();
    let cut = async {
        while *shared.fault.lock().unwrap() != Fault::Cut {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::select! {
        biased;
        () = cut => {}
        () = pump(from_client, to_server, Direction::Requests, &shared, &harm) => {}
        () = pump(from_server, to_client, Direction::Replies, &shared, &harm) => {}
    }
}

/// Springs `LoseReplyTo` if these bytes hold its request.
fn spring_trap(bytes: &[u8], shared: &Shared, harm: &Harm) {
    let mut fault = shared.fault.lock().unwrap();
    if let Fault::LoseReplyTo { request, cuts } = *fault
        && bytes.windows(request.len()).any(|window| window == request)
    {
        *fault = Fault::None;
        shared.lost_replies.fetch_add(1, SeqCst);
        if cuts {
            harm.cuts_at_reply.store(true, SeqCst);
        } else {
            harm.loses_replies.store(true, SeqCst);
        }
    }
}

async fn pump(
    mut from: OwnedReadHalf,
    mut to: OwnedWriteHalf,
    direction: Direction,
    shared: &Shared,
    harm: &Harm,
) {
    let is_reply = matches!(direction, Direction::Replies);
    let is_lost = match direction {
        Direction::Requests => &harm.loses_requests,
        Direction::Replies => &harm.loses_replies,
    };
    let mut buffer = vec![0; 64 << 10];
    while let Ok(count @ 1..) = from.read(&mut buffer).await {
        let bytes = &buffer[..count];
        if !is_reply {
            spring_trap(bytes, shared, harm);
        }
        let fault = *shared.fault.lock().unwrap();
        match fault {
            Fault::Cut => return,
            Fault::Delay(delay) => tokio::time::sleep(delay).await,
            Fault::Swallow => {
                harm.loses_requests.store(true, SeqCst);
                harm.loses_replies.store(true, SeqCst);
            }
            Fault::None | Fault::LoseReplyTo { .. } => {}
        }
        if is_reply && harm.cuts_at_reply.load(SeqCst) {
            return;
        }
        if !is_lost.load(SeqCst) && to.write_all(bytes).await.is_err() {
            return;
        }
    }
    // A client that hears nothing does not hear the server hang up either.
    if is_reply && is_lost.load(SeqCst) {
        let _socket = to;
        std::future::pending::<()>().await;
    }
}
