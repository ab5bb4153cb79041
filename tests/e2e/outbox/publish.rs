//! `publish`: a body as it is, to an exchange of the shop's own.

use shiponce_tests::broker::table;

use super::{assert_refused, headers, shop_publishing_to};
use crate::prelude::*;

const ERRORS: &str =
    "select last_error from shiponce.fulfilment_outbox where state = 'pending' order by id";

fn exchange(shop: &Shop) -> String {
    format!("{}-orders", shop.name)
}

/// Its exchange has a queue of the same name.
async fn shop_with_exchange(pattern: &str) -> (Shop, String) {
    let shop = shop_publishing_to(|shop| {
        vec![
            exchange(shop),
            String::new(),
            format!("{}-missing", shop.name),
        ]
    })
    .await;
    let name = exchange(&shop);
    shop.broker()
        .await
        .declare(&name, &name, pattern, table(&[]))
        .await;
    (shop, name)
}

#[tokio::test]
async fn the_body_and_the_properties_arrive_as_they_were_given() {
    let (shop, name) = shop_with_exchange("#").await;
    let properties = json!({"content_type": "a/b", "content_encoding": "binary", "correlation_id": "c", "reply_to": "r",
        "type": "order.paid", "priority": 3, "expiration": 600_000, "headers": {"h": "v"}});
    let calls = format!(
        "select shiponce.publish('{name}', 'order.paid', '\\x00ff0a'::bytea, 'id', '{properties}', 'k'),
                shiponce.publish('{name}', 'order.paid', 'a repeat', 'id'),
                shiponce.publish('{name}', 'a:b/%', E'é\\n', 'id', ordering_key => 'k'),
                shiponce.publish('', '{name}', '', 'id', ordering_key => 'k')"
    );
    assert_eq!(shop.sql(&calls).await, "t|f|t|t");
    let _relay = shop.relay().await;
    shop.expect_outbox("published 3").await;

    let messages = shop.broker().await.take_all(&name).await;
    let sent: Vec<_> = messages
        .iter()
        .map(|it| (it.id.as_str(), it.routing_key.as_str(), &it.bytes[..]))
        .collect();
    assert_eq!(
        sent,
        [
            ("id", "order.paid", &[0, 255, 10][..]),
            ("id", "a:b/%", "é\n".as_bytes()),
            ("id", &name, b"")
        ]
    );
    let given = &messages[0].properties;
    let texts = [
        given.content_type(),
        given.content_encoding(),
        given.correlation_id(),
        given.reply_to(),
        given.kind(),
        given.expiration(),
    ];
    assert_eq!(
        texts.map(|text| text.as_ref().unwrap().as_str()),
        ["a/b", "binary", "c", "r", "order.paid", "600000"]
    );
    assert_eq!(
        (*given.priority(), *given.delivery_mode()),
        (Some(3), Some(2))
    );
    assert_eq!(headers(&messages[0]), ["h=v", "partitionkey=k"]);
    assert_eq!(
        (
            messages[1].properties.content_type(),
            messages[1].properties.kind()
        ),
        (&None, &None)
    );
    assert_eq!(shop.broker().await.depth(&shop.name).await, Some(0));

    // An operator's commands take them as any other message.
    let second = format!("default:publish/{name}/a%3Ab/%25:id");
    assert_eq!(
        shop.json(&format!("outbox show {second}")).await["body"],
        "é\n"
    );
    shop.cli("outbox resend --since 1h").await.ok();
    shop.expect(
        "select sum(attempts) from shiponce.fulfilment_outbox where state = 'published'",
        "6",
    )
    .await;
    assert_eq!(
        shop.broker().await.take_all(&name).await[0].bytes,
        [0, 255, 10]
    );
    assert!(
        shop.cli("doctor")
            .await
            .out
            .lines()
            .all(|line| !line.contains("publish/"))
    );
    shop.sql("update shiponce.fulfilment_outbox set published_at = now() - interval '1 year'")
        .await;
    assert_eq!(shop.json("prune --archive old").await["messages"], 3);
    assert!(
        shop.cli(&format!("archive search --archive old {second}"))
            .await
            .ok()
            .contains(&second)
    );
}

#[tokio::test]
async fn what_may_not_or_cannot_go_stays_pending_as_a_problem_and_stops_nothing_else() {
    let (shop, name) = shop_with_exchange("bound").await;
    let own = &shop.name;
    shop.sql(&format!(
        "select shiponce.publish(exchange, key, 'forged', 'default:order.paid:o') from (values
             ('{own}', 'default.order.paid'), ('', '{own}'), ('', '{own}.dead'), ('{own}-missing', 'a'), ('{name}', 'unbound'),
             ('{name}', 'bound')) calls(exchange, key)"
    ))
    .await;
    let _relay = shop.relay().await;
    let errors = [
        format!("[broker] `publish_to` does not list the exchange \"{own}\""),
        format!("`publish` may not reach \"{own}\", which is a queue of shiponce's"),
        format!("`publish` may not reach \"{own}.dead\", which is a queue of shiponce's"),
        format!("the broker has no exchange \"{own}-missing\""),
        format!("no queue is bound for \"unbound\" at the exchange \"{name}\""),
    ];
    shop.expect(ERRORS, &errors.join("\n")).await;
    let broker = shop.broker().await;
    assert_eq!(
        (broker.depth(own).await, broker.depth(&name).await),
        (Some(0), Some(1))
    );
    shop.sql("update shiponce.unsent_messages set queued_at = now() - interval '2 minutes'")
        .await;
    let problems = shop.json("problems --kind late_messages").await;
    assert_eq!(problems["items"].as_array().unwrap().len(), 5);
    assert!(
        shop.run_remedy(&problems["items"][0])
            .await
            .contains("publish/")
    );

    broker.declare(&name, &name, "unbound", table(&[])).await;
    broker
        .declare(&format!("{own}-missing"), &name, "#", table(&[]))
        .await;
    shop.expect(ERRORS, &errors[..3].join("\n")).await;
    assert_eq!(broker.depth(&name).await, Some(3));
}

#[tokio::test]
async fn the_settings_cannot_open_shiponces_own_exchanges() {
    for suffix in ["", ".dead"] {
        let shop = shop_publishing_to(|shop| vec![format!("{}{suffix}", shop.name)]).await;
        shop.cli("relay")
            .await
            .fails_saying("`publish_to` must not name an exchange of shiponce's own");
    }
}

#[tokio::test]
async fn bad_arguments_are_refused_by_name_with_nothing_written() {
    let shop = Shop::open().await;
    let with = |properties: &str| format!("publish('x', 'k', 'b', '1', '{properties}', 'key')");
    assert_refused(
        &shop,
        &[
            ("publish(null, 'k', 'b', '1')", "exchange"),
            ("publish('x', repeat('é', 128), 'b', '1')", "routing_key"),
            ("publish(E'x\\n', 'k', 'b', '1')", "control character"),
            (
                "publish('x', 'k', null::text, '1')",
                "body must not be null",
            ),
            (
                "publish('x', 'k', repeat('x', 262145)::bytea, '1')",
                "256 KiB",
            ),
            ("publish('x', 'k', 'b', '')", "dedupe_key"),
            (
                "publish('x', 'k', 'b', '1', ordering_key => '')",
                "ordering_key",
            ),
            ("publish('x', 'k', 'b', '1', tenant => 'A')", "tenant"),
            (
                "publish('x', 'k', 'b', '1', null, 'key', now())",
                "no ordering_key",
            ),
            (&with("[]"), "properties must be a JSON object"),
            (&with(r#"{"user_id": "guest"}"#), "not 'user_id'"),
            (&with(r#"{"priority": 256}"#), "priority"),
            (&with(r#"{"expiration": "1h"}"#), "expiration"),
            (&with(r#"{"content_type": {}}"#), "content_type"),
            (
                &with(r#"{"headers": {"CC": ["shiponce.fulfilment"]}}"#),
                "CC",
            ),
        ],
    )
    .await;
}

#[tokio::test]
async fn the_publishers_role_can_call_the_three_functions_and_nothing_else() {
    let mut shop = Shop::open().await;
    use_role(&mut shop, "publisher").await;
    let mut session = shiponce_tests::sql::Session::open(&shop.env[0].1)
        .await
        .unwrap();
    let calls = r#"select shiponce.enqueue('a', '1', '1', 'k'), shiponce.publish('x', 'k', 'b', '1'), shiponce.publish('x', 'k', 'b'::bytea, '2'),
                          shiponce.enqueue_many('[{"event_type": "a", "dedupe_key": "2", "payload": 1, "ordering_key": "k"}]')"#;
    assert_eq!(session.sql(calls).await, "t|t|t|1");
    for statement in [
        "select from shiponce.fulfilment_outbox",
        "insert into shiponce.messages default values",
        "select shiponce.register_order('o', 1, 'INR')",
        "select shiponce.write_message('default', 'order.paid', 'o', null, '1', null, null, null, null, 1)",
    ] {
        let error = session.try_sql(statement).await.unwrap_err().to_string();
        assert!(error.contains("permission denied"), "{statement}: {error}");
    }
}

/// The statement is the manual's, and the worker knows nothing of shiponce.
#[tokio::test]
async fn an_unchanged_celery_worker_runs_a_task_that_was_sent_from_sql() {
    let shop = shop_publishing_to(|_| vec![String::new()]).await;
    let queue = format!("{}-tasks", shop.name);
    shop.write(
        "tasks.py",
        "import os, celery\napp = celery.Celery(broker=os.environ['AMQP_URL'])\n\
         @app.task\ndef send_receipt(order, copies):\n    return f'{copies} receipts for {order}'\n",
    );
    let manual = std::fs::read_to_string(repository("docs/outbox.md")).unwrap();
    let statement = manual
        .split("```")
        .find(|block| block.contains("tasks.send_receipt"))
        .unwrap();
    shop.sql(
        &statement
            .trim_start_matches("sql")
            .replace("'celery'", &format!("'{queue}'")),
    )
    .await;
    let line = format!(
        "-m celery --app tasks worker --pool solo --without-mingle --without-gossip --loglevel info --queues {queue}"
    );
    let mut worker = python(&shop, "", &line);
    worker.current_dir(shop.path(""));
    let worker = Process::spawn(worker);
    worker.says("ready").await;
    let _relay = shop.relay().await;
    worker.says("'2 receipts for ord_1'").await;
}
