//! PayPal signs only a checksum of the body, and names its certificate by a URL that is not signed.

use shiponce_tests::{
    gateway::{Request, certificate_file},
    process::Ran,
};

use super::assert_kept_nowhere;
use crate::prelude::*;

const CERTIFICATES: &str = "https://api.paypal.com/v1/notifications/certs";

/// A proxy that plays the far end of every tunnel itself. It logs each request.
const PROXY: &str = "
import http.server, ssl, sys
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain('tls.pem', 'key.pem')
class Handler(http.server.BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        Handler(tls.wrap_socket(self.connection, server_side=True), self.client_address, self.server)
    def do_GET(self):
        status = {'CERT-1': 200, 'MOVED': 302, 'DOWN': 500}.get(self.path.rsplit('/')[-1], 404)
        body = open(sys.argv[1], 'rb').read()
        self.send_response(status)
        self.send_header('location', 'CERT-1')
        self.send_header('content-length', len(body))
        self.end_headers()
        self.wfile.write(body)
server = http.server.ThreadingHTTPServer(('127.0.0.1', 0), Handler)
print('port', server.server_port, file=sys.stderr, flush=True)
server.serve_forever()";

/// Its endpoint has no certificate pinned, and reaches only the proxy.
async fn shop_that_fetches() -> (Shop, Process) {
    let mut shop = Shop::open().await;
    let mut openssl = shop.program("openssl".into());
    openssl.args("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out tls.pem -subj /CN=test".split(' '));
    openssl.args(
        "-addext subjectAltName=DNS:api.paypal.com -addext basicConstraints=CA:FALSE".split(' '),
    );
    Ran::of(openssl).await.ok();
    let mut python = shop.program(from_runner("TEST_PYTHON").into());
    python.args(["-c", PROXY]).arg(certificate_file());
    let proxy = Process::spawn(python);
    proxy.says("port").await;
    let url = proxy
        .last_line_with("port")
        .unwrap()
        .replace("port ", "http://127.0.0.1:");
    shop.env = vec![
        ("HTTPS_PROXY", url),
        ("SSL_CERT_FILE", "tls.pem".to_owned()),
    ];
    shop.configure(&Paypal.endpoint("").replace("certificate", "#"), &["#"]);
    (shop, proxy)
}

fn naming(url: &str) -> Request {
    let mut request = Paypal.webhook(Captured, "o").signed();
    request.headers.last_mut().unwrap().1 = url.to_owned();
    request
}

/// Appends spaces and tabs that give the body this CRC-32. The checksum is linear, so this is Gaussian elimination.
fn with_checksum(body: &[u8], wanted: u32) -> Vec<u8> {
    let padded = |tabs: u64| {
        [
            body.to_vec(),
            (0..64)
                .map(|bit| if tabs >> bit & 1 == 1 { b'\t' } else { b' ' })
                .collect(),
        ]
        .concat()
    };
    let change = |tabs: u64, from: u32| crc32fast::hash(&padded(tabs)) ^ from;
    let reduce = |basis: &[(u32, u64)], start: (u32, u64)| {
        basis.iter().fold(start, |row, known| {
            row.min((row.0 ^ known.0, row.1 ^ known.1))
        })
    };
    let mut basis = Vec::new();
    for bit in 0..64 {
        let row = reduce(&basis, (change(1 << bit, change(0, 0)), 1 << bit));
        basis.extend((row.0 != 0).then_some(row));
    }
    let forged = padded(reduce(&basis, (change(0, wanted), 0)).1);
    assert_eq!(crc32fast::hash(&forged), wanted);
    forged
}

#[tokio::test]
async fn leaked_headers_verify_no_other_body_at_any_receiver_and_are_kept_nowhere() {
    let mut shop = Shop::open().await;
    shop.register("dear").await;
    use_role(&mut shop, "service").await;
    shop.env.push(("RUST_LOG", "debug".to_owned()));
    let (first, second) = (shop.receiver().await, shop.receiver().await);
    let real = Paypal.webhook(Failed, "cheap").signed();
    let body = with_checksum(
        &Paypal.webhook(Captured, "dear").body,
        crc32fast::hash(&real.body),
    );
    let forged = Request {
        body,
        ..real.clone()
    };

    assert_eq!(first.post(&real).await.status, 200);
    for receiver in [&first, &second] {
        assert_eq!(receiver.post(&forged).await.status, 401);
        receiver.says("cause=replayed").await;
    }
    assert_eq!(second.post(&real).await.outcome(), "duplicate");
    shop.expect_order("dear", "payment_pending:").await;
    assert_kept_nowhere(&shop, &first, &[&real.headers[0].1, &real.headers[2].1]).await;
}

#[tokio::test]
async fn a_certificate_is_fetched_once_and_only_from_paypals_own_hosts() {
    let (shop, proxy) = shop_that_fetches().await;
    let receiver = shop.receiver().await;
    for url in [
        "http://api.paypal.com/v1/notifications/certs/CERT-1",
        "https://api.sandbox.paypal.com/v1/notifications/certs/CERT-1",
        "https://api.paypal.com.example.invalid/v1/notifications/certs/CERT-1",
        "https://api.paypal.com@example.invalid/v1/notifications/certs/CERT-1",
        "https://api.paypal.com/v1/notifications/certs/../../redirect",
        "https://api.paypal.com/v1/notifications/certs/CERT-1?to=elsewhere",
    ] {
        assert_eq!(receiver.post(&naming(url)).await.status, 401, "{url}");
    }
    assert_eq!(
        receiver
            .post(&Paypal.webhook(Captured, "o").signed_with(SECRET, 400))
            .await
            .status,
        401
    );
    assert!(!proxy.log().contains("CONNECT"), "{}", proxy.log());

    shop.register("o").await;
    let answers = join_all((0..20).map(|_| receiver.send(Paypal, Captured, "o"))).await;
    assert_eq!(tally(answers), "applied 1, no_change 19");
    assert_eq!(proxy.log().matches("GET").count(), 1);
    shop.expect_order("o", "paid: order.paid").await;
}

#[tokio::test]
async fn a_certificate_that_cannot_be_had_is_a_503_and_strangers_cause_few_fetches() {
    let (shop, proxy) = shop_that_fetches().await;
    let receiver = shop.receiver().await;
    assert_eq!(receiver.send(Paypal, Failed, "o").await, "waiting");
    let names = ["MOVED".to_owned(), "DOWN".to_owned()]
        .into_iter()
        .chain((0..50).map(|number| format!("X{number}")));
    for name in names {
        assert_eq!(
            receiver
                .post(&naming(&format!("{CERTIFICATES}/{name}")))
                .await
                .status,
            503,
            "{name}"
        );
    }
    let log = proxy.log();
    assert_eq!(
        (log.matches("GET").count(), log.matches("CERT-1").count()),
        (10, 1),
        "{log}"
    );

    shop.register("o").await;
    assert_eq!(receiver.send(Paypal, Captured, "o").await, "applied");
    shop.expect(
        "select count(*) from shiponce.reported_troubles('no_certificate')",
        "1",
    )
    .await;
}

#[tokio::test]
async fn a_reversal_and_its_dispute_take_the_money_once_in_either_order() {
    let (shop, receiver) = shop_with_receiver().await;
    for (order, turn) in [("a", 0), ("b", 1)] {
        shop.register(order).await;
        receiver.send(Paypal, Captured, order).await;
        let reversal = Paypal
            .event(Refund, order)
            .case("reversal")
            .of(20000)
            .webhook();
        let reversal = reversal
            .with("REFUNDED", "REVERSED")
            .with("200.00", "-200.00");
        let mut events = [
            reversal,
            Paypal.event(DisputeLost, order).of(20000).webhook(),
        ];
        events.rotate_left(turn);
        for event in &events {
            receiver.deliver(event).await;
            let gone = format!(
                "select refunded_minor, (select sum(amount_minor) from shiponce.ledger l where l.reference = o.reference)
                 from shiponce.orders o where reference = '{order}'"
            );
            shop.expect(&gone, "20000|30000").await;
        }
    }
}
