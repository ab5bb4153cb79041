//! An HTTP server with the limits that `axum::serve` lacks.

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
const MAX_HEADER_BYTES: usize = 32 << 10;
/// Beyond this, a new connection displaces the one that has been quiet longest.
const MAX_CONNECTIONS: usize = 1024;
const BACKLOG: u32 = 2048;
/// How long a connection that was just accepted may take to send its request during a stop.
const LAST_CALL: Duration = Duration::from_millis(250);

/// Counts connections and requests, to tell which came last.
static TICKS: AtomicU64 = AtomicU64::new(0);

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
pub async fn serve(listener: TcpListener, router: Router, stop: &CancellationToken) {
    let (mut tasks, mut open) = (
        JoinSet::new(),
        HashMap::<Id, (AbortHandle, Arc<AtomicU64>)>::new(),
    );
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        while let Some(ended) = tasks.try_join_next_with_id() {
            open.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
        }
        // Out of file descriptors, as a rule, if it is an error.
        if open.len() >= MAX_CONNECTIONS || accepted.is_err() {
            let quietest = open
                .iter()
                .min_by_key(|(_, (_, heard))| heard.load(Ordering::Relaxed))
                .map(|(id, _)| *id);
            quietest
                .and_then(|id| open.remove(&id))
                .inspect(|(task, _)| task.abort());
        }
        let Ok((stream, _)) = accepted else {
            tokio::time::sleep(Duration::from_millis(1)).await;
            continue;
        };
        let heard = Arc::new(AtomicU64::new(TICKS.fetch_add(1, Ordering::Relaxed)));
        let task = tasks.spawn(converse(
            stream,
            router.clone(),
            heard.clone(),
            stop.clone(),
        ));
        open.insert(task.id(), (task, heard));
    }
    drop(listener);
    while tasks.join_next().await.is_some() {}
}

async fn converse(
    stream: TcpStream,
    router: Router,
    heard: Arc<AtomicU64>,
    stop: CancellationToken,
) {
    let _ = stream.set_nodelay(true);
    let routes = TowerToHyperService::new(router);
    let service = hyper::service::service_fn(|request| {
        heard.store(TICKS.fetch_add(1, Ordering::Relaxed), Ordering::Relaxed);
        routes.call(request)
    });
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_DEADLINE)
        .max_buf_size(MAX_HEADER_BYTES)
        .half_close(true);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
    if stop.run_until_cancelled(&mut connection).await.is_none()
        && tokio::time::timeout(LAST_CALL, &mut connection)
            .await
            .is_err()
    {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
