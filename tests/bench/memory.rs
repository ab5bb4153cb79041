//! The receiver's peak memory under the costliest requests. Each load has a new process.

use futures_util::future::join_all;
use shiponce_tests::{
    gateway::{Gateway, Kind::Captured, Request, TOKEN},
    http,
    server::Server,
    shop::Shop,
};
use tokio::{io::AsyncWriteExt, net::TcpStream};

use crate::{baselines::close, figures::Run, load};

const MEBIBYTE: usize = 1 << 20;
const TENANTS: usize = 4;

fn endpoints(tenants: usize) -> String {
    let of_tenant = |number| Gateway::Stripe.endpoint(&format!("tenant = 't{number}'"));
    (0..tenants).map(of_tenant).collect::<String>() + &Gateway::Payu.endpoint("")
}

fn payment(number: usize, tenants: usize, bytes: usize) -> Request {
    let mut webhook = Gateway::Stripe.webhook(Captured, &format!("o{number}"));
    webhook.body.resize(bytes.max(webhook.body.len()), b' ');
    webhook
        .at(&format!("t{}/stripe", number % tenants))
        .signed()
}

async fn post_at_once(receiver: &Server, requests: impl Iterator<Item = Request>) {
    let requests: Vec<Request> = requests.collect();
    let answers = join_all(requests.iter().map(|request| receiver.post(request))).await;
    assert!(
        answers
            .iter()
            .any(|answer| matches!(answer.status, 200 | 401))
    );
}

/// Each has long headers, and stops in the middle of its body.
async fn stall(receiver: &Server, count: usize, body_bytes: usize) -> Vec<TcpStream> {
    let mut request = payment(0, 1, body_bytes);
    request.headers.push(("x-padding", "x".repeat(15 << 10)));
    let bytes = request.to_http();
    let mut streams = Vec::new();
    for _ in 0..count {
        let mut stream = load::connect(&receiver.address).await;
        // The receiver may have dropped it already.
        let _ = stream.write_all(&bytes[..bytes.len() - 1]).await;
        streams.push(stream);
    }
    streams
}

pub async fn measure(run: &mut Run) {
    http::allow_many_connections();
    let shop = Shop::open().await;
    shop.configure(&endpoints(TENANTS), &["#"]);
    let mut note = |load: &str, receiver: Server| {
        run.note(&format!("memory: {load}, MiB"), receiver.peak_memory_mib());
    };

    let receiver = shop.receiver().await;
    for (start, repeated) in [("", "a&"), ("{", "\"\":0,"), ("{\"a\":\"", "\0")] {
        let body = start.to_owned() + &repeated.repeat((MEBIBYTE - 8) / repeated.len());
        let request = Request {
            path: format!("/webhooks/payu?token={TOKEN}"),
            headers: Vec::new(),
            body: body.into(),
        };
        for _ in 0..10 {
            post_at_once(&receiver, std::iter::repeat_n(request.clone(), 8)).await;
        }
    }
    note("forms and JSON of 1 MiB, with only the token", receiver);

    let receiver = shop.receiver().await;
    let streams = stall(&receiver, 3000, 40 << 10).await;
    note("3,000 unfinished requests", receiver);
    drop(streams);

    let receiver = shop.receiver().await;
    post_at_once(
        &receiver,
        (0..512).map(|number| payment(number, TENANTS, MEBIBYTE)),
    )
    .await;
    note("512 signed bodies of 1 MiB", receiver);

    shop.sql(&format!(
        "select count(shiponce.register_order('o' || n, 50000, 'INR',
             jsonb_build_object('text', repeat('x', 250 * 1024)), 't' || n % {TENANTS}))
         from generate_series(1000, 1511) n"
    ))
    .await;
    let receiver = shop.receiver().await;
    post_at_once(
        &receiver,
        (1000..1512).map(|number| payment(number, TENANTS, 0)),
    )
    .await;
    note("512 orders with 250 KiB of metadata", receiver);

    shop.configure(&endpoints(5000), &["#"]);
    let receiver = shop.receiver().await;
    let requests: Vec<_> = (5000..10_000)
        .map(|number| payment(number, 5000, 0).to_http())
        .collect();
    load::send(&receiver.address, &requests, 32, None).await;
    let scrape = receiver.ops("/metrics").await.text;
    note("5,000 endpoints, each used, and a scrape", receiver);
    run.note("memory: that scrape, KiB", scrape.len() as f64 / 1024.0);
    close(shop).await;
}
