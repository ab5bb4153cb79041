//! Postgres goes away, goes silent, fails over, or stands behind TLS or PgBouncer.

use shiponce_tests::{
    scratch,
    servers::{Postgres, certificates},
    sql::sql,
};

use crate::prelude::*;

#[tokio::test]
async fn with_postgres_down_webhooks_get_503_and_all_recovers_with_no_restart() {
    let mut postgres = Postgres::start(&[]).await;
    let shop = Shop::on(&postgres.url(), &from_runner("AMQP_URL")).await;
    let receiver = shop.receiver().await;
    let _relay = shop.relay().await;
    shop.register("o").await;
    postgres.crash().await;
    let latecomer = shop.serve("receiver", "127.0.0.1:0").await;
    for receiver in [&receiver, &latecomer] {
        let answer = receiver
            .post(&Razorpay.webhook(Captured, "o").signed())
            .await;
        assert_eq!(
            (answer.status, answer.headers.contains_key("retry-after")),
            (503, true)
        );
        assert_eq!(
            (
                receiver.ops("/healthz").await.status,
                receiver.ops("/readyz").await.status
            ),
            (200, 503)
        );
    }
    postgres.recover().await;
    receiver
        .deliver_until_taken(&Razorpay.webhook(Captured, "o"))
        .await;
    latecomer
        .deliver_until_taken(&Razorpay.webhook(Captured, "o"))
        .await;
    assert_eq!(shop.delivered_ids().await, ["default:order.paid:o"]);
}

#[tokio::test]
async fn connections_that_go_silent_are_replaced_and_do_not_delay_a_stop() {
    let mut shop = Shop::open().await;
    let proxy = use_database_proxy(&mut shop).await;
    let mut receiver = shop.receiver().await;
    let mut relay = shop.relay().await;
    shop.register("o").await;
    proxy.set(Fault::Swallow);
    assert_eq!(receiver.send(Razorpay, Captured, "o").await, "503");
    receiver.says("could not record a verified webhook").await;
    proxy.set(Fault::None);
    receiver
        .deliver_until_taken(&Razorpay.webhook(Captured, "o"))
        .await;
    assert_eq!(shop.delivered_ids().await, ["default:order.paid:o"]);
    proxy.set(Fault::Swallow);
    assert_eq!(
        tokio::join!(receiver.process.terminate(), relay.terminate()),
        (Some(0), Some(0))
    );
}

#[tokio::test]
async fn a_relay_whose_claim_is_never_answered_claims_again() {
    let mut shop = Shop::open().await;
    let proxy = use_database_proxy(&mut shop).await;
    let relay = shop.relay().await;
    proxy.set(Fault::LoseReplyTo {
        request: b"shiponce.claim_destination",
        cuts: false,
    });
    relay.says("cannot claim the destination").await;
    let claims = shop.sql("select claims from shiponce.destination").await;
    let has_claimed = format!("select claims > {claims} from shiponce.destination");
    shop.expect(&has_claimed, "t").await;
}

#[tokio::test]
async fn a_commit_whose_answer_is_lost_gets_503_and_its_retry_is_a_duplicate() {
    let mut shop = Shop::open().await;
    let proxy = use_database_proxy(&mut shop).await;
    let receiver = shop.receiver().await;
    shop.register("o").await;
    // A deferred trigger holds the commit open, so the cut is sure to fall inside it.
    shop.sql(
        "create function linger() returns trigger language plpgsql as $$ begin perform pg_sleep(1); return new;
             exception when query_canceled then perform pg_sleep(1); return new; end $$;
         create constraint trigger linger after update on shiponce.orders initially deferred \
             for each row execute function linger()",
    )
    .await;
    let event = Razorpay.webhook(Captured, "o");
    let (answer, ()) = tokio::join!(receiver.deliver(&event), async {
        shop.expect(
            "select count(*) from pg_stat_activity where datname = current_database() \
             and wait_event = 'PgSleep'",
            "1",
        )
        .await;
        proxy.set(Fault::Cut);
    });
    assert_eq!(answer, "503");
    shop.expect_order("o", "paid: order.paid").await;
    proxy.set(Fault::None);
    assert_eq!(receiver.deliver(&event).await, "duplicate");
}

#[tokio::test]
async fn after_a_failover_connections_to_a_standby_are_dropped() {
    let primary = Postgres::start(&[]).await;
    let mut shop = Shop::on(&primary.url(), &from_runner("AMQP_URL")).await;
    shop.register("o").await;
    shop.enqueue(1, 1, "null").await;
    let standby = Postgres::standby_of(&primary, &[]).await;
    // The name still leads to a server that is no longer the primary.
    let proxy = use_database_proxy(&mut shop).await;
    proxy.aim(&standby.url());
    let receiver = shop.receiver().await;
    let relay = shop.spawn_relay();
    assert_eq!(receiver.send(Razorpay, Captured, "o").await, "503");
    relay.says("read-only").await;
    proxy.aim(&primary.url());
    receiver
        .deliver_until_taken(&Razorpay.webhook(Captured, "o"))
        .await;
    assert_eq!(shop.delivered().await.len(), 2);
}

#[tokio::test]
async fn tls_works_and_checks_the_certificate() {
    let folder = scratch();
    certificates(folder.path()).await;
    let file = |name| folder.path().join(name).display().to_string();
    let postgres = Postgres::start(&[
        "ssl=on",
        &format!("ssl_cert_file={}", file("server.pem")),
        &format!("ssl_key_file={}", file("server.key")),
    ])
    .await;
    let mut shop = Shop::on(&postgres.url(), &from_runner("AMQP_URL")).await;
    let url = shop.database_url.replace("127.0.0.1", "localhost") + "?sslmode=verify-full";
    shop.env = vec![("DATABASE_URL", url.clone())];
    shop.cli("status").await.fails_saying("UnknownIssuer");
    shop.env = vec![(
        "DATABASE_URL",
        format!("{url}&sslrootcert={}", file("ca.pem")),
    )];
    let receiver = shop.receiver().await;
    let _relay = shop.relay().await;
    shop.register("o").await;
    assert_eq!(receiver.send(Stripe, Captured, "o").await, "applied");
    assert_eq!(shop.delivered().await.len(), 1);
    let encrypted = "select bool_and(ssl) from pg_stat_ssl natural join pg_stat_activity \
        where application_name like 'shiponce%'";
    assert_eq!(sql(&postgres.url(), encrypted).await, "t");
}

#[tokio::test]
async fn everything_works_through_pgbouncer_with_two_server_connections() {
    let mut shop = Shop::unmigrated(&from_runner("DATABASE_URL"), &from_runner("AMQP_URL")).await;
    let _pgbouncer = use_pgbouncer(&mut shop, 2).await;
    shop.cli("migrate").await.ok();
    shop.sql("select shiponce.register_order(n / 10 || '-' || n % 10, 50000, 'INR') from generate_series(0, 199) n").await;
    let receivers = [shop.receiver().await, shop.receiver().await];
    let _relays = [shop.relay().await, shop.relay().await];
    let client = async |client: usize| {
        for number in 0..10 {
            assert_eq!(
                receivers[client % 2]
                    .send(Stripe, Captured, &format!("{client}-{number}"))
                    .await,
                "applied"
            );
        }
    };
    join_all((0..20).map(client)).await;
    assert_eq!(shop.delivered().await.len(), 200);
    assert_eq!(shop.json("status").await["pending"], 0);
}

#[tokio::test]
async fn the_databases_own_defaults_do_not_matter() {
    let shop = Shop::open().await;
    for setting in [
        "default_transaction_isolation = serializable",
        "timezone = 'Asia/Kolkata'",
        "datestyle = 'German'",
        "search_path = nowhere",
    ] {
        shop.sql(&format!("alter database {} set {setting}", shop.name))
            .await;
    }
    let receiver = shop.receiver().await;
    let _relay = shop.relay().await;
    shop.register("o").await;
    let events = [Captured, Sibling].map(|kind| Stripe.webhook(kind, "o"));
    assert_eq!(
        tally(join_all((0..20).map(|copy| receiver.deliver_until_taken(&events[copy % 2]))).await),
        "applied 1, duplicate 18, no_change 1"
    );
    assert_eq!(receiver.send(Stripe, Refund, "o").await, "applied");
    assert_eq!(distinct_in_order(&shop.delivered().await), 3);
}

#[tokio::test]
async fn a_receiver_is_ready_only_while_it_can_commit_and_says_why_not() {
    let postgres = Postgres::start(&[]).await;
    let shop = Shop::on(&postgres.url(), &from_runner("AMQP_URL")).await;
    let receiver = shop.receiver().await;
    let expect = async |words: &str| {
        wait::until(words, async || {
            receiver.ops("/readyz").await.text.starts_with(words)
        })
        .await;
    };
    let set = async |setting: &str| {
        sql(&postgres.url(), &format!("alter system set {setting}")).await;
        sql(&postgres.url(), "select pg_reload_conf()").await;
    };
    expect("ready").await;
    set("default_transaction_read_only = on").await;
    expect("Postgres is read-only").await;
    set("default_transaction_read_only = off").await;
    expect("ready").await;

    set("synchronous_standby_names = 'absent'").await;
    expect("cannot commit a receipt").await;
    set("synchronous_standby_names = ''").await;
    expect("ready").await;

    // As on a full disk, there is room for a row in a page that exists, and for no more.
    let body = "if new.id <> -1 then raise disk_full using message = 'no space'; end if";
    add_trigger(&shop, "before insert on shiponce.webhook_receipts", body).await;
    assert_eq!(receiver.send(Stripe, Captured, "o").await, "503");
    expect("cannot commit a receipt: no space").await;
    shop.sql("drop trigger shop_trigger on shiponce.webhook_receipts")
        .await;
    expect("ready").await;
    assert_eq!(
        shop.sql("select count(*) from shiponce.webhook_receipts")
            .await,
        "0"
    );
}

#[tokio::test]
async fn a_payment_that_another_writer_stores_meanwhile_is_judged_afresh() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.register("o").await;
    // It takes no lock on the payment's id, as an import does not.
    let mut writer = shop.session().await;
    writer
        .sql(
            "begin; insert into shiponce.payments (tenant, gateway, payment_id, handled_by, updated_at)
             values ('default', 'stripe', 'pi_o', 'legacy', now())",
        )
        .await;
    let waits = "select count(*) > 0 from pg_stat_activity where datname = current_database() and wait_event = 'transactionid'";
    tokio::join!(receiver.send(Stripe, Captured, "o"), async {
        shop.expect(waits, "t").await;
        writer.sql("commit").await;
    });
    shop.expect_outbox("suppressed 1").await;
}
