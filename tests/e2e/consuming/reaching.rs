//! Reaching an endpoint through a proxy, behind a login, and over TLS.

use shiponce_tests::process::Ran;

use super::{delivering::expect_delivered, shop_with};
use crate::prelude::*;

const LAST_ANSWER: &str = "select last_answer from shiponce.posts";

async fn posting_one(url: &str, more: &str, env: &[(&'static str, &str)]) -> (Shop, [Process; 2]) {
    let mut shop = shop_with(
        "#",
        &format!("deliver_to = '{url}'\nsecrets = ['{SECRET}']\n{more}"),
    )
    .await;
    shop.use_no_broker();
    shop.env
        .extend(env.iter().map(|(name, value)| (*name, (*value).to_owned())));
    shop.enqueue(1, 1, "null").await;
    let processes = [shop.spawn_relay(), shop.spawn_deliver()];
    (shop, processes)
}

#[tokio::test]
async fn a_proxy_is_used_as_curl_uses_it() {
    let (proxy, endpoint) = (Mock::accepting().await, Mock::accepting().await);
    let proxy_url = proxy.url.replace("//", "//me:pw@").replace("/hook", "");
    let (shop, _running) = posting_one(&endpoint.url, "", &[("http_proxy", &proxy_url)]).await;
    expect_delivered(&shop, 1).await;
    assert_eq!(proxy.seen()[0].target, endpoint.url);
    assert_eq!(
        proxy.seen()[0].headers["proxy-authorization"],
        "Basic bWU6cHc="
    );

    let (shop, _running) = posting_one(
        &endpoint.url,
        "",
        &[("http_proxy", &proxy_url), ("NO_PROXY", "127.0.0.1")],
    )
    .await;
    expect_delivered(&shop, 1).await;
    assert_eq!((proxy.seen().len(), endpoint.seen().len()), (1, 1));
    assert!(
        !endpoint.seen()[0]
            .headers
            .contains_key("proxy-authorization")
    );

    let refusing = Mock::start(|_| async { axum::http::StatusCode::FORBIDDEN }).await;
    let proxy_url = refusing.url.replace("//", "//me:pw@").replace("/hook", "");
    let (shop, _running) = posting_one(
        "https://localhost:1/hook",
        "",
        &[("HTTPS_PROXY", &proxy_url)],
    )
    .await;
    shop.expect(
        "select last_answer ~ 'the proxy .* failed' and last_answer !~ 'pw' from shiponce.posts",
        "t",
    )
    .await;
    assert_eq!(refusing.seen()[0].target, "localhost:1");
}

#[tokio::test]
async fn a_login_goes_in_the_url_or_in_a_header() {
    let endpoint = Mock::accepting().await;
    let url = endpoint.url.replace("//", "//me:p%40ss@");
    let (shop, _running) = posting_one(
        &url,
        "headers = { x-key = 'env:KEY' }",
        &[("KEY", "open sesame")],
    )
    .await;
    expect_delivered(&shop, 1).await;
    let headers = &endpoint.seen()[0].headers;
    assert_eq!(
        [&headers["authorization"], &headers["x-key"]],
        ["Basic bWU6cEBzcw==", "open sesame"]
    );
    let shop = shop_with(
        "#",
        &format!("deliver_to = '{url}'\nsecrets = ['{SECRET}']\nheaders = {{ webhook-id = 'x' }}"),
    )
    .await;
    shop.cli("deliver")
        .await
        .fails_saying("`headers` cannot set");
}

#[tokio::test]
async fn a_certificate_is_trusted_through_ssl_cert_file_or_the_error_says_what_to_change() {
    const SERVER: &str = "
import http.server, ssl, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers['content-length']))
        self.send_response(204)
        self.end_headers()
server = http.server.HTTPServer(('127.0.0.1', 0), Handler)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain('cert.pem', 'key.pem')
server.socket = tls.wrap_socket(server.socket, server_side=True)
print('port', server.server_port, file=sys.stderr, flush=True)
server.serve_forever()";
    let cases = [
        ("IP:127.0.0.1", "FALSE", ""),
        ("IP:127.0.0.1", "TRUE", "CA:FALSE"),
        ("DNS:other.invalid", "FALSE", "subjectAltName"),
    ];
    join_all(cases.map(async |(name, is_authority, advice)| {
        let host = Shop::open().await;
        let mut openssl = host.program("openssl".into());
        openssl.args("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=127.0.0.1".split(' '));
        openssl.args(["-addext", &format!("subjectAltName={name}"), "-addext", &format!("basicConstraints=CA:{is_authority}")]);
        Ran::of(openssl).await.ok();
        let mut python = host.program(from_runner("TEST_PYTHON").into());
        python.args(["-c", SERVER]);
        let server = Process::spawn(python);
        server.says("port").await;
        let url = format!("https://127.0.0.1:{}/", server.last_line_with("port").unwrap().trim_start_matches("port ").trim());
        let (shop, _running) = posting_one(&url, "", &[("SSL_CERT_FILE", host.path("cert.pem").to_str().unwrap())]).await;
        if advice.is_empty() {
            expect_delivered(&shop, 1).await;
        } else {
            wait::until(advice, async || shop.sql(LAST_ANSWER).await.contains(advice)).await;
        }
    }))
    .await;
}
