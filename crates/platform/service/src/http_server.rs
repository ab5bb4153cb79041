//! An HTTP server with the limits that `axum::serve` lacks.
//!
//! Each connection is a task, and notes when it was last heard from. When there are too many, the
//! quietest is closed to make room, so idle clients cannot keep a gateway out.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result};
use axum::Router;
use hyper::{server::conn::http1, service::Service};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    task::{AbortHandle, Id, JoinSet},
};
use tokio_util::sync::CancellationToken;

/// For a request's headers, and so also for an idle connection.
const HEADER_DEADLINE: Duration = Duration::from_secs(10);
/// Each connection can keep a buffer of this size, and strangers can open a thousand.
pub const PUBLIC_HEADER_BYTES: usize = 16 << 10;
/// Leaves room for a browser's cookies.
pub const PRIVATE_HEADER_BYTES: usize = 32 << 10;
/// Beyond this, a new connection displaces the one that has been quiet longest.
const MAX_CONNECTIONS: usize = 1024;
const BACKLOG: u32 = 2048;
/// How long a connection that was just accepted may take to send its request during a stop.
pub const LAST_CALL: Duration = Duration::from_millis(250);

/// Counts connections and requests, to tell which came last.
static TICKS: AtomicU64 = AtomicU64::new(0);

fn tick() -> u64 {
    TICKS.fetch_add(1, Ordering::Relaxed)
}

#[derive(Default)]
struct Connections {
    tasks: JoinSet<()>,
    open: HashMap<Id, Connection>,
}

struct Connection {
    task: AbortHandle,
    /// The tick of its latest request, or of its opening.
    last_heard: Arc<AtomicU64>,
}

impl Connections {
    fn start(
        &mut self,
        stream: TcpStream,
        router: Router,
        header_bytes: usize,
        stop: CancellationToken,
    ) {
        let last_heard = Arc::new(AtomicU64::new(tick()));
        let conversation = converse(stream, router, header_bytes, last_heard.clone(), stop);
        let task = self.tasks.spawn(conversation);
        self.open.insert(task.id(), Connection { task, last_heard });
    }

    fn forget_ended(&mut self) {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            let id = match ended {
                Ok((id, ())) => id,
                Err(error) => error.id(),
            };
            self.open.remove(&id);
        }
    }

    fn close_quietest(&mut self) {
        let quietest = self
            .open
            .values()
            .min_by_key(|connection| connection.last_heard.load(Ordering::Relaxed));
        if let Some(connection) = quietest {
            connection.task.abort();
            self.open.remove(&connection.task.id());
        }
    }
}

pub async fn listen(what: &str, address: &str) -> Result<TcpListener> {
    let bind = async {
        let address = tokio::net::lookup_host(address)
            .await?
            .next()
            .ok_or(std::io::ErrorKind::NotFound)?;
        let socket = if address.is_ipv4() {
            TcpSocket::new_v4()
        } else {
            TcpSocket::new_v6()
        }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    let listener = bind.await.with_context(|| {
        format!("cannot listen on {address}, which should be like 127.0.0.1:8080")
    })?;
    tracing::info!(address = %listener.local_addr()?, "{what} is listening");
    Ok(listener)
}

/// After `stop` it takes no new connection, and returns when the requests in flight are answered.
pub async fn serve(
    listener: TcpListener,
    router: Router,
    header_bytes: usize,
    stop: &CancellationToken,
) {
    let mut connections = Connections::default();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        connections.forget_ended();
        let Ok((stream, _)) = accepted else {
            // As a rule, the process is out of file descriptors.
            connections.close_quietest();
            tokio::time::sleep(Duration::from_millis(1)).await;
            continue;
        };
        if connections.open.len() >= MAX_CONNECTIONS {
            connections.close_quietest();
        }
        connections.start(stream, router.clone(), header_bytes, stop.clone());
    }
    drop(listener);
    while connections.tasks.join_next().await.is_some() {}
}

async fn converse(
    stream: TcpStream,
    router: Router,
    header_bytes: usize,
    last_heard: Arc<AtomicU64>,
    stop: CancellationToken,
) {
    let _ = stream.set_nodelay(true);
    let routes = TowerToHyperService::new(router);
    let service = hyper::service::service_fn(|request| {
        last_heard.store(tick(), Ordering::Relaxed);
        routes.call(request)
    });
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_DEADLINE)
        .max_buf_size(header_bytes)
        .half_close(true);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
    let ended_before_stop = stop.run_until_cancelled(&mut connection).await.is_some();
    if ended_before_stop {
        return;
    }
    let last_call = tokio::time::timeout(LAST_CALL, &mut connection).await;
    if last_call.is_err() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
