//! The inbox crate, beside a consumer in Python.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use shiponce_inbox::{Consumer, Failure};
use shiponce_tests::built;

use crate::prelude::*;

fn rust_example(shop: &Shop) -> Process {
    Process::spawn(shop.program(built("examples/enrol")))
}

fn python_example(shop: &Shop) -> Process {
    let mut command = shop.program(from_runner("TEST_PYTHON").into());
    command.arg(repository("crates/inbox/examples/enrol.py"));
    Process::spawn(command)
}

#[tokio::test]
async fn each_example_enrols_once_and_they_share_an_inbox() {
    for [first, second] in [
        [rust_example, python_example],
        [python_example, rust_example],
    ] {
        let shop = Shop::open().await;
        let receiver = shop.receiver().await;
        let _relay = shop.relay().await;
        let consumer = first(&shop);
        consumer.says("consuming").await;
        let pay = async |order: &str, metadata: Value| {
            shop.sql(&format!(
                "select shiponce.register_order('{order}', 50000, 'INR', '{metadata}')"
            ))
            .await;
            receiver.send(Razorpay, Captured, order).await;
        };
        pay("a", json!({ "user": "asha", "course": "rust" })).await;
        // Different orders' messages may overtake each other.
        shop.expect("table enrolments", "asha|rust|a").await;
        pay("poison", json!({})).await;
        pay("bought-twice", json!({ "user": "asha", "course": "rust" })).await;
        shop.expect("select count(*) from shiponce.acknowledgements", "2")
            .await;
        assert_eq!(shop.sql("table enrolments").await, "asha|rust|a");
        expect_dead_letters(&shop, 1).await;
        drop(consumer);

        // With the second defence out of the way, only the inbox can stop a resend.
        shop.sql("truncate enrolments").await;
        let _consumer = second(&shop);
        shop.cli("outbox resend default:order.paid:a").await.ok();
        shop.expect_outbox("published 3").await;
        pay("b", json!({ "user": "ben", "course": "rust" })).await;
        shop.expect("table enrolments", "ben|rust|b").await;
    }
}

#[tokio::test]
async fn a_failing_handler_is_retried_in_place_and_then_dead_lettered_leaving_nothing() {
    let shop = Shop::open().await;
    let _relay = shop.relay().await;
    shop.sql(&format!(
        "create table effects (place serial, n int); {}
         insert into shiponce_inbox values ('test', 'old', now() - interval '401 days'), \
             ('test', 'recent', now() - interval '399 days'),
                                           ('another', 'old', now() - interval '401 days')",
        shiponce_inbox::CREATE_TABLE
    ))
    .await;
    shop.broker()
        .await
        .publish(&shop.name, b"not a message")
        .await;
    shop.enqueue(1, 7, "'k'").await;
    let pool = sqlx::PgPool::connect(&shop.database_url).await.unwrap();
    let failures = AtomicU32::new(0);
    let consumer = Consumer::new("test", pool, &shop.amqp_url, &shop.name)
        .unwrap()
        .max_attempts(2)
        .handler_deadline(Duration::from_secs(2));
    let done = shop.expect(
        "select string_agg(n::text, ' ' order by place) from effects",
        "1 2 7",
    );
    let handler = async |tx: &mut sqlx::PgConnection, message: &shiponce_inbox::Message| {
        let number: i32 = message.data()?;
        sqlx::query("insert into effects (n) values ($1)")
            .bind(number)
            .execute(&mut *tx)
            .await?;
        match number {
            1 if failures.fetch_add(1, SeqCst) == 0 => return Err(Failure::retry("not yet")),
            // More often than `max_attempts`, but an outage is not the message's fault.
            2 if failures.fetch_add(1, SeqCst) < 5 => {
                _ = sqlx::query("select pg_terminate_backend(pg_backend_pid())")
                    .execute(tx)
                    .await?
            }
            3 => return Err(Failure::poison("never")),
            4 => drop(sqlx::query("select 1 / 0").execute(tx).await),
            5 => std::panic::resume_unwind(Box::new("a bug")),
            6 => std::future::pending().await,
            _ => {}
        }
        Ok(())
    };
    consumer.run(done, handler).await;
    expect_dead_letters(&shop, 5).await;
    let remembered = shop
        .sql("select string_agg(message_id, ' ' order by consumer, message_id) from shiponce_inbox")
        .await;
    assert_eq!(
        remembered,
        "old default:note:1 default:note:2 default:note:7 recent"
    );
}
