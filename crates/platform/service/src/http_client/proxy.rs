//! Connecting straight to a server, or through the proxy that the environment names, as `curl` does.

use std::{
    io,
    pin::Pin,
    sync::{Arc, LazyLock},
    task::{Context, Poll},
};

use futures_util::future::BoxFuture;
use http::{HeaderValue, Uri, uri::Scheme};
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::{
    client::{
        legacy::connect::{Connected, Connection, HttpConnector, proxy::Tunnel},
        proxy::matcher::Matcher,
    },
    rt::TokioIo,
};
use tokio::net::TcpStream;
use tower_service::Service;

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// From `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`, in either case.
pub(super) static FROM_ENVIRONMENT: LazyLock<Arc<Matcher>> =
    LazyLock::new(|| Arc::new(Matcher::from_env()));

#[derive(Clone)]
pub(super) struct Connector {
    pub tcp: HttpConnector,
    pub proxies: Option<Arc<Matcher>>,
}

pub(super) struct Stream {
    tcp: TokioIo<TcpStream>,
    /// It ends at a proxy that takes requests, and so needs each one's whole URL.
    is_to_proxy: bool,
}

/// The login that a plain HTTP request must carry for its proxy. A tunnel has its own.
pub(super) fn authorization(proxies: &Matcher, url: &Uri) -> Option<HeaderValue> {
    let proxy = proxies
        .intercept(url)
        .filter(|_| url.scheme() == Some(&Scheme::HTTP))?;
    proxy.basic_auth().cloned()
}

impl Connector {
    async fn connect(mut self, url: Uri) -> Result<Stream, BoxError> {
        let Some(proxy) = self.proxies.and_then(|proxies| proxies.intercept(&url)) else {
            return Ok(Stream {
                tcp: self.tcp.call(url).await?,
                is_to_proxy: false,
            });
        };
        let address = proxy.uri().clone();
        let failed = |error: &(dyn std::error::Error + 'static)| {
            format!(
                "the proxy {address} failed: {}",
                super::error::in_words(error)
            )
        };
        if address.scheme() != Some(&Scheme::HTTP) {
            return Err(format!("the proxy {address} cannot be used; name an http:// proxy, or list the host in NO_PROXY").into());
        }
        let is_to_proxy = url.scheme() == Some(&Scheme::HTTP);
        let tcp = if is_to_proxy {
            self.tcp
                .call(address.clone())
                .await
                .map_err(|error| failed(&error))?
        } else {
            let mut tunnel = Tunnel::new(address.clone(), self.tcp);
            if let Some(login) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(login.clone());
            }
            tunnel.call(url).await.map_err(|error| failed(&error))?
        };
        Ok(Stream { tcp, is_to_proxy })
    }
}

impl Service<Uri> for Connector {
    type Response = Stream;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Stream, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, url: Uri) -> Self::Future {
        Box::pin(self.clone().connect(url))
    }
}

impl Connection for Stream {
    fn connected(&self) -> Connected {
        self.tcp.connected().proxy(self.is_to_proxy)
    }
}

impl Read for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_read(task, buffer)
    }
}

impl Write for Stream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.tcp).poll_write(task, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_shutdown(task)
    }
}
