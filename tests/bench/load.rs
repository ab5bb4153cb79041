//! A load generator that costs little, because it shares the cores with what it measures.

use std::{
    cell::{Cell, RefCell},
    ops::Range,
    time::Duration,
};

use futures_util::future::join_all;
use serde_json::json;
use shiponce_tests::{gateway::Gateway, wait};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::{Instant, sleep_until, timeout},
};

/// Each answer's time in milliseconds.
#[derive(Default)]
pub struct Answers {
    pub accepted: Vec<f64>,
    pub shed: Vec<f64>,
    pub seconds: f64,
}

impl Answers {
    pub fn rate(&self) -> f64 {
        self.accepted.len() as f64 / self.seconds
    }
}

/// Ids that fall all over an index, as real ones do.
pub fn scattered(number: usize) -> String {
    format!(
        "{:016x}",
        (number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    )
}

/// Signed Stripe events of about 500 bytes, each paying the order `o{number}`.
pub fn payments(numbers: Range<usize>) -> Vec<Vec<u8>> {
    let now = chrono::Utc::now().timestamp();
    let request = |number| {
        let intent = json!({ "id": format!("pi_{}", scattered(number)), "object": "payment_intent", "status": "succeeded",
            "amount": 50000, "amount_received": 50000, "currency": "inr", "created": now, "livemode": true,
            "metadata": { "order_ref": format!("o{number}") }, "description": "x".repeat(200) });
        let event = json!({ "id": format!("evt_{}", scattered(number)), "object": "event",
            "type": "payment_intent.succeeded",
            "created": now, "livemode": true, "data": { "object": intent } });
        Gateway::Stripe
            .raw("", event.to_string())
            .signed()
            .to_http()
    };
    numbers.map(request).collect()
}

pub async fn connect(address: &str) -> TcpStream {
    let stream = TcpStream::connect(address).await.unwrap();
    stream.set_nodelay(true).unwrap();
    stream
}

/// Returns the status.
pub async fn exchange(stream: &mut TcpStream, request: &[u8]) -> u16 {
    stream.write_all(request).await.unwrap();
    let mut answer = Vec::with_capacity(512);
    loop {
        assert_ne!(
            timeout(wait::DEADLINE, stream.read_buf(&mut answer))
                .await
                .unwrap()
                .unwrap(),
            0,
            "the server hung up"
        );
        let text = str::from_utf8(&answer).unwrap().to_ascii_lowercase();
        let Some((head, body)) = text.split_once("\r\n\r\n") else {
            continue;
        };
        let length = head
            .lines()
            .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        if length.map_or(body.ends_with("0\r\n\r\n"), |length: usize| {
            body.len() >= length
        }) {
            return head[9..12].parse().unwrap();
        }
    }
}

/// Sends each request once: as fast as the connections allow, or at no more than `rate` a second.
pub async fn send(
    address: &str,
    requests: &[Vec<u8>],
    connections: usize,
    rate: Option<f64>,
) -> Answers {
    let streams = join_all((0..connections).map(|_| connect(address))).await;
    let next = Cell::new(0);
    let answers = RefCell::new(Answers::default());
    let started = Instant::now();
    let client = async |mut stream| {
        while let Some(request) = requests.get(next.replace(next.get() + 1)) {
            if let Some(rate) = rate {
                sleep_until(started + Duration::from_secs_f64(next.get() as f64 / rate)).await;
            }
            let sent_at = Instant::now();
            let status = exchange(&mut stream, request).await;
            let mut answers = answers.borrow_mut();
            let millis = sent_at.elapsed().as_secs_f64() * 1000.0;
            match status {
                200 => answers.accepted.push(millis),
                503 if rate.is_some() => answers.shed.push(millis),
                _ => panic!("the answer was {status}"),
            }
        }
    };
    join_all(streams.into_iter().map(client)).await;
    Answers {
        seconds: started.elapsed().as_secs_f64(),
        ..answers.take()
    }
}
