//! Signing in, and requests that go wrong.

use std::sync::Arc;

use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use shiponce_tests::{browser::Browser, scratch, servers::certificates};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::{Desk, underpay, visitor};
use crate::prelude::*;

/// Ends TLS and adds no header. It returns its port, and stops with the test.
async fn tls_proxy(upstream: String) -> u16 {
    let folder = scratch();
    certificates(folder.path()).await;
    let chain = vec![CertificateDer::from_pem_file(folder.path().join("server.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(folder.path().join("server.key")).unwrap();
    let config = rustls::ServerConfig::builder_with_provider(http::crypto())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key);
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let acceptor = acceptor.clone();
            let upstream = upstream.clone();
            tokio::spawn(async move {
                let mut client = acceptor.accept(client).await?;
                tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(upstream).await?)
                    .await
            });
        }
    });
    port
}

#[tokio::test]
async fn behind_tls_a_link_survives_signing_in_and_a_lapsed_session_does_nothing() {
    let (shop, receiver) = shop_with_receiver().await;
    let admin = shop.admin().await;
    underpay(&shop, &receiver, "o").await;
    let desk = Desk {
        browser: Browser::open().await,
        site: format!(
            "https://127.0.0.1:{}",
            tls_proxy(admin.address.clone()).await
        ),
    };
    desk.visit_order("o").await;
    desk.sign_in().await;
    desk.shows("Order o").await;
    let cookie = &desk.cookies().await[0];
    assert_eq!(
        json!([cookie["secure"], cookie["httpOnly"], cookie["sameSite"]]),
        json!([true, true, "Lax"])
    );

    desk.press("Accept").await;
    shop.sql("update shiponce.sessions set expires_at = now()")
        .await;
    desk.confirm().await;
    desk.shows("nothing was done").await;
    shop.expect_order("o", "payment_pending: payment.needs_review")
        .await;
    desk.sign_in().await;
    desk.shows("Accept this payment?").await;
    desk.click("button.plain").await;
    desk.shows("Your name").await;
}

#[tokio::test]
async fn nothing_is_shown_without_a_session_or_done_without_its_csrf_token() {
    let shop = Shop::open().await;
    let admin = shop.admin().await;
    enqueue_oversized(&shop, "1", "null").await;
    shop.sql("update shiponce.fulfilment_outbox set state = 'dead'")
        .await;
    let own = visitor(&admin).await;
    let mut other = visitor(&admin).await;
    assert_eq!(own.post("/login", "token=wrong").await.status, 401);
    let policy = &own.get("/").await.headers["content-security-policy"];
    assert!(policy.to_str().unwrap().starts_with("default-src 'none'"));
    let sign_in = visitor(&admin).await.request(
        "/login?next=//elsewhere.test",
        &format!("token={}", super::ADMIN_TOKEN),
    );
    let answer = http::send(sign_in.header("x-forwarded-proto", "https")).await;
    assert_eq!(answer.headers["location"], "/");
    assert!(
        answer.headers["set-cookie"]
            .to_str()
            .unwrap()
            .contains("; Secure")
    );

    let discard = "/act/message?act=discard&id=default:note:1";
    let form = own.form(discard).await;
    for request in [
        own.request(discard, form.split_once('&').unwrap().1),
        own.request(discard, &other.form(discard).await),
        own.request(discard, &form)
            .header("sec-fetch-site", "cross-site"),
    ] {
        assert_eq!(http::send(request).await.status, 403);
    }
    other.cookie = other.cookie.replacen('=', "=9", 1);
    for path in [
        "/",
        "/attention",
        "/search?q=x",
        "/message?id=default:note:1",
        discard,
    ] {
        assert!(
            other.get(path).await.headers["location"]
                .to_str()
                .unwrap()
                .starts_with("/login"),
            "{path}"
        );
    }
    shop.expect_outbox("dead 1").await;
    assert_eq!(own.post(discard, &form).await.status, 303);
    shop.expect_outbox("discarded 1").await;
}

#[tokio::test]
async fn a_wrong_address_gets_a_page_that_helps() {
    let shop = Shop::open().await;
    let admin = shop.admin().await;
    let visitor = visitor(&admin).await;
    for (path, status, words) in [
        ("/nowhere", 404, "no page at this address"),
        ("/logout", 405, "Nothing was done"),
        ("/order?tenant=default", 400, "The reference is missing"),
        (
            "/order?tenant=default&reference=o",
            404,
            "Search for its id",
        ),
        ("/receipt?id=x", 400, "must be a whole number"),
        ("/orders?status=happy", 400, "payment_pending"),
        ("/orders?after=x", 400, "`after`"),
        ("/messages?since=soon", 400, "must be a time"),
        ("/search?q=%00", 400, "NUL"),
    ] {
        let answer = visitor.get(path).await;
        let helps = answer.text.contains(words) && answer.text.contains("role=\"search\"");
        assert!(answer.status == status && helps, "{path}: {answer:?}");
    }
    assert!(admin.api("GET /v1/nowhere", Value::Null).await.json()["error"].is_string());
}
