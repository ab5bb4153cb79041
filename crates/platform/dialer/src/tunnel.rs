//! Gives sqlx a stream of ours, which it has no way to take.
//!
//! sqlx connects to a Unix socket with a random name, and a task copies between that and the stream.
//! The socket takes one connection, from this process alone, and is then closed.

use std::{io, time::Duration};

use sqlx::{ConnectOptions, PgConnection, postgres::PgConnectOptions};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy, split},
    net::{UnixListener, UnixStream},
    time::timeout,
};

const BUFFER_BYTES: usize = 8 << 10;
const WRITE_DEADLINE: Duration = Duration::from_secs(60);

pub(crate) async fn connect_through(
    stream: impl AsyncRead + AsyncWrite + Send + 'static,
    options: PgConnectOptions,
) -> sqlx::Result<PgConnection> {
    let folder = Folder::new()?;
    let listener = UnixListener::bind(format!("{}/.s.PGSQL.{}", folder.0, options.get_port()))?;
    let options = options.socket(&folder.0);
    let carrying = async { Ok(tokio::spawn(carry(accept_own(&listener).await?, stream))) };
    let (connection, _task) = tokio::try_join!(options.connect(), carrying)?;
    Ok(connection)
}

async fn accept_own(listener: &UnixListener) -> io::Result<UnixStream> {
    loop {
        let (socket, _) = listener.accept().await?;
        if socket.peer_cred()?.pid() == Some(std::process::id().cast_signed()) {
            return Ok(socket);
        }
    }
}

/// Ends as soon as either side does, so that a silent server cannot keep it.
async fn carry(mut near: UnixStream, far: impl AsyncRead + AsyncWrite) {
    let (mut from_near, mut to_near) = near.split();
    let (mut from_far, mut to_far) = split(far);
    let ended = tokio::select! {
        sent = send(&mut from_near, &mut to_far) => sent,
        received = copy(&mut from_far, &mut to_near) => received.map(drop),
    };
    // sqlx sees only that the connection has closed.
    if let Err(error) = ended
        && error.kind() == io::ErrorKind::InvalidData
    {
        tracing::warn!(%error, "TLS to Postgres failed; if you give `sslcert`, the server may not trust it");
    }
}

/// While a write is stuck, sqlx's hanging up cannot be seen. So each has a deadline.
async fn send(
    from: &mut (impl AsyncRead + Unpin),
    to: &mut (impl AsyncWrite + Unpin),
) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(BUFFER_BYTES);
    while from.read_buf(&mut buffer).await? > 0 {
        timeout(WRITE_DEADLINE, to.write_all(&buffer)).await??;
        timeout(WRITE_DEADLINE, to.flush()).await??;
        buffer.clear();
    }
    Ok(())
}

/// Where the socket is. On Linux it is no real folder, so a read-only file system will do.
struct Folder(String);

impl Folder {
    fn new() -> io::Result<Self> {
        let name = format!("shiponce-{:016x}", rand::random::<u64>());
        if cfg!(target_os = "linux") {
            return Ok(Self(format!("\0{name}")));
        }
        let path = std::env::temp_dir().join(name);
        std::fs::create_dir(&path)?;
        Ok(Self(path.display().to_string()))
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if !cfg!(target_os = "linux") {
            let _ = std::fs::remove_dir_all(&self.0);
        }
    }
}
