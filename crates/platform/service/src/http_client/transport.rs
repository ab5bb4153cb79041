//! hyper's client over TCP and rustls, trusting the machine's root certificates.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use hyper_rustls::{ConfigBuilderExt, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::{
        legacy::{Client, connect::HttpConnector},
        proxy::matcher::Matcher,
    },
    rt::{TokioExecutor, TokioTimer},
};
use rustls::{ClientConfig, RootCertStore};

use super::{body::Frames, proxy::Connector};

/// Less than any common server keeps an idle connection for.
const IDLE_TIME: Duration = Duration::from_secs(1);

/// Shared, because the root certificates are large and each endpoint has clients of its own.
static TLS: LazyLock<ClientConfig> = LazyLock::new(tls);

pub(super) type Transport = Client<HttpsConnector<Connector>, Frames>;

pub(super) fn new(
    connect_deadline: Duration,
    keeps_connections: bool,
    proxies: Option<Arc<Matcher>>,
) -> Transport {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(connect_deadline));
    let connector = HttpsConnectorBuilder::new()
        .with_tls_config(TLS.clone())
        .https_or_http()
        .enable_http1()
        .wrap_connector(Connector { tcp, proxies });
    Client::builder(TokioExecutor::new())
        .pool_max_idle_per_host(if keeps_connections { usize::MAX } else { 0 })
        .pool_idle_timeout(IDLE_TIME)
        .pool_timer(TokioTimer::new())
        .build(connector)
}

fn tls() -> ClientConfig {
    #[allow(
        deprecated,
        reason = "sqlx and lapin link ring, and one provider is enough"
    )]
    let ring = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(ring)
        .with_safe_default_protocol_versions()
        .expect("ring has TLS 1.2 and 1.3");
    let with_roots = builder.clone().with_native_roots().unwrap_or_else(|error| {
        tracing::warn!(%error, "found no root certificates, so only http:// can be reached");
        builder.with_root_certificates(RootCertStore::empty())
    });
    with_roots.with_no_client_auth()
}
