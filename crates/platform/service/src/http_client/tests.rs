//! Each test has a server on loopback that reads one request's head and writes fixed bytes.

use http::StatusCode;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
    task::JoinHandle,
};

use super::*;

const LIMITS: Limits = Limits {
    connect_deadline: Duration::from_secs(30),
    deadline: Duration::from_secs(60),
    max_reply_bytes: 8,
};
const EMPTY_OK: &str = "HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n";

struct Server {
    address: String,
    head: JoinHandle<String>,
}

async fn server(reply: &'static str) -> Server {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let head = tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            head.push(stream.read_u8().await.unwrap().into());
        }
        stream.write_all(reply.as_bytes()).await.unwrap();
        head
    });
    Server { address, head }
}

async fn get(address: &str, limits: Limits) -> Result<Reply, Error> {
    let request = Request::get(format!("http://{address}/hook?token=it's%7e"));
    Client::new(limits)
        .send(request.body(Body::default()).unwrap())
        .await
}

#[tokio::test]
async fn a_request_gains_only_its_host_and_keeps_its_query() {
    let server = server(EMPTY_OK).await;
    get(&server.address, LIMITS).await.unwrap();
    let host = server.address;
    assert_eq!(
        server.head.await.unwrap(),
        format!("GET /hook?token=it's%7e HTTP/1.1\r\nhost: {host}\r\n\r\n")
    );
}

#[tokio::test]
async fn a_redirect_is_the_reply() {
    let server = server("HTTP/1.1 307 X\r\nlocation: /next\r\ncontent-length: 0\r\n\r\n").await;
    let reply = get(&server.address, LIMITS).await.unwrap();
    assert_eq!(reply.status(), StatusCode::TEMPORARY_REDIRECT);
}

#[tokio::test]
async fn the_status_survives_an_oversized_body() {
    let server = server("HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\n123456789").await;
    let reply = get(&server.address, LIMITS).await.unwrap();
    assert_eq!(reply.status(), StatusCode::OK);
    assert!(matches!(reply.body(), Err(Error::OversizedBody(8))));
}

#[tokio::test]
async fn the_status_survives_a_broken_body() {
    let server = server("HTTP/1.1 200 OK\r\ncontent-length: 8\r\n\r\n1234").await;
    let reply = get(&server.address, LIMITS).await.unwrap();
    assert_eq!(reply.status(), StatusCode::OK);
    assert!(matches!(reply.body(), Err(Error::BrokenBody(_))));
}

#[tokio::test]
async fn a_server_that_hangs_up_is_an_error_and_the_error_hides_the_url() {
    let server = server("").await;
    let error = get(&server.address, LIMITS).await.unwrap_err();
    assert!(matches!(error, Error::HungUp(_)));
    assert!(!format!("{error} {error:?}").contains("token"));
}

#[tokio::test]
async fn a_silent_server_is_a_timeout() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let limits = Limits {
        deadline: Duration::ZERO,
        ..LIMITS
    };
    let result = get(&silent.local_addr().unwrap().to_string(), limits).await;
    assert!(matches!(result, Err(Error::TimedOut(_))));
}

#[tokio::test]
async fn the_urls_user_becomes_basic_authentication() {
    let server = server(EMPTY_OK).await;
    let url = format!("http://me:p%40ss@{}/a?b#c", server.address);
    let client = Client::new(LIMITS);
    let request = request(Method::GET, &url.parse().unwrap());
    client.text(request.body(Body::default())).await.unwrap();
    let head = server.head.await.unwrap();
    assert!(head.starts_with("GET /a?b HTTP/1.1\r\n"), "{head}");
    assert!(head.contains("authorization: Basic bWU6cEBzcw==\r\n"));
}
