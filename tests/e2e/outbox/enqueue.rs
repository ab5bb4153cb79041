//! Headers, `not_before`, `enqueue_many`, and the sequence of a key.

use super::{assert_refused, headers};
use crate::prelude::*;

const SEQUENCES: &str = "select string_agg(split_part(dedupe_key, ':', 3) || '=' || sequence, ' ' order by ordering_key, sequence)
                         from shiponce.fulfilment_outbox";

/// A call of `enqueue_many` for notes with these `id/key`.
fn many(notes: &str) -> String {
    let note = |note: &str| {
        let (id, key) = note.split_once('/').unwrap();
        json!({"event_type": "note", "dedupe_key": id, "payload": [id], "ordering_key": key})
    };
    format!(
        "select shiponce.enqueue_many('{}')",
        Value::from_iter(notes.split(' ').map(note))
    )
}

#[tokio::test]
async fn headers_arrive_with_their_types_beside_the_ordering_key() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.sql(r#"select shiponce.enqueue('note', '1', '1', 'k', headers => '{"a": "é", "b": -2, "c": 5000000000, "d": 1.5, "e": true, "f": null}')"#).await;
    shop.enqueue(2, 2, "null").await;
    shop.register("o").await;
    receiver.send(Stripe, Captured, "o").await;
    let _relay = shop.relay().await;
    let messages = shop.delivered().await;
    let by_id: BTreeMap<_, _> = messages
        .iter()
        .map(|message| (message.id.as_str(), headers(message).join(" ")))
        .collect();
    assert_eq!(
        by_id["default:note:1"],
        "a=é b=LongInt(-2) c=LongLongInt(5000000000) d=Double(1.5) e=Boolean(true) f=Void partitionkey=app:k"
    );
    assert_eq!(by_id["default:note:2"], "");
    assert_eq!(by_id["default:order.paid:o"], "partitionkey=order:o");
}

#[tokio::test]
async fn a_message_waits_for_not_before_and_is_not_late_until_then() {
    let shop = Shop::open().await;
    shop.sql(
        "select shiponce.enqueue('note', id, '1', not_before => now() + wait::interval)
         from (values ('past', '-1 day'), ('soon', '2 seconds'), ('later', '1 day')) waits(id, wait);
         update shiponce.messages set created_at = created_at - interval '1 hour'",
    )
    .await;
    let _relay = shop.relay().await;
    shop.expect_outbox("pending 1, published 2").await;
    let early = "select count(*) from shiponce.fulfilment_outbox where published_at < (options ->> 'not_before')::timestamptz";
    assert_eq!(shop.sql(early).await, "0");
    assert_eq!(shop.json("status").await["oldest_pending_seconds"], 0.0);
    expect_problems(&shop, "late_messages", &[]).await;

    // Sending it again does not bring it forward.
    shop.cli("outbox discard default:note:later").await.ok();
    shop.cli("outbox resend default:note:later").await.ok();
    shop.enqueue(1, 1, "null").await;
    shop.expect_outbox("pending 1, published 3").await;
    assert_eq!(
        shop.sql("select place is null from shiponce.unsent_messages")
            .await,
        "t"
    );
}

#[tokio::test]
async fn enqueue_many_keeps_the_arrays_order_and_leaves_no_gap_for_a_repeat() {
    let shop = Shop::open().await;
    assert_eq!(shop.sql(&many("z/a y/b x/a z/a w/a")).await, "4");
    assert_eq!(shop.sql(&many("x/a v/a y/b")).await, "1");
    assert_eq!(
        shop.sql("select shiponce.enqueue('note', 'v', '1', 'a')")
            .await,
        "f"
    );
    assert_eq!(
        shop.sql("select shiponce.enqueue('note', 'u', '[\"u\"]', 'a')")
            .await,
        "t"
    );
    assert_eq!(shop.sql("select shiponce.enqueue_many('[]')").await, "0");
    assert_eq!(shop.sql(SEQUENCES).await, "z=1 x=2 w=3 v=4 u=5 y=1");

    let others = r#"[{"event_type": "note", "dedupe_key": 7, "payload": ["7"], "headers": {"a": "b"}, "tenant": "acme"},
                     {"event_type": "note", "dedupe_key": "8", "payload": 1, "not_before": "2100-01-01T00:00:00Z"}]"#;
    assert_eq!(
        shop.sql(&format!(
            "select shiponce.enqueue_many('{others}', 'other')"
        ))
        .await,
        "2"
    );
    let _relay = shop.relay().await;
    shop.expect(
        "select dedupe_key from shiponce.fulfilment_outbox where state = 'pending'",
        "other:note:8",
    )
    .await;
    let messages = shop.broker().await.take_all(&shop.name).await;
    assert_eq!(distinct_in_order(&messages), 7);
    for event in messages.iter().map(Message::json) {
        assert_eq!(event["data"], json!([event["subject"]]));
    }
    assert_eq!(
        headers(
            messages
                .iter()
                .find(|message| message.id == "acme:note:7")
                .unwrap()
        ),
        ["a=b"]
    );
}

#[tokio::test]
async fn calls_that_share_keys_and_ids_in_any_order_never_deadlock() {
    let shop = Shop::open().await;
    let writers = (0..6).map(async |writer| {
        let mut session = shop.session().await;
        let mut written = 0;
        for round in 0..10 {
            let call = format!(
                "select shiponce.enqueue_many(jsonb_agg(jsonb_build_object('event_type', 'note', 'dedupe_key', '{round}-' || n,
                     'payload', n, 'ordering_key', case when {round} % 2 = 0 then (n % 10)::text end) order by md5(n || '{writer}')))
                 from generate_series({writer} * 50, {writer} * 50 + 299) n"
            );
            written += session.sql(&call).await.parse::<u32>().unwrap();
        }
        written
    });
    assert_eq!(join_all(writers).await.iter().sum::<u32>(), 5500);
    let keys = "select distinct count(distinct sequence), max(sequence) from shiponce.messages where sequence > 0 group by ordering_key";
    assert_eq!(shop.sql(keys).await, "275|275");
}

#[tokio::test]
async fn bad_arguments_are_refused_by_name_with_nothing_written() {
    let shop = Shop::open().await;
    let second = |object: &str| {
        format!(
            r#"enqueue_many('[{{"event_type": "a", "dedupe_key": "1", "payload": 1, "ordering_key": "k"}}, {object}]')"#
        )
    };
    let with = |more: &str| {
        second(&format!(
            r#"{{"event_type": "a", "dedupe_key": "2", "payload": 1, {more}}}"#
        ))
    };
    let headers = |headers: &str| format!("enqueue('a', '1', '1', 'k', headers => {headers})");
    assert_refused(
        &shop,
        &[
            (&headers("'[]'"), "headers must be a JSON object"),
            (&headers(r#"'{"BCC": ["default.order.paid"]}'"#), "BCC"),
            (&headers(r#"'{"partitionkey": "x"}'"#), "partitionkey"),
            (&headers(r#"'{"a": 1e30}'"#), "64 bits"),
            (&headers(r#"'{"a": [[[[[[[[[1]]]]]]]]]}'"#), "nested"),
            (
                &headers("jsonb_build_object('a', jsonb_build_object(repeat('n', 300), 1))"),
                "a name in headers",
            ),
            (
                &headers("jsonb_build_object('a', repeat('x', 20000))"),
                "16 KiB",
            ),
            (
                "enqueue('a', '1', '1', 'k', not_before => now())",
                "no ordering_key",
            ),
            (
                "enqueue('a', '1', '1', not_before => 'infinity')",
                "not_before",
            ),
            (
                "enqueue('a', '1', '[1e131071, 1e131071, 1e131071]')",
                "256 KiB",
            ),
            ("enqueue_many(null)", "JSON array"),
            ("enqueue_many('{}')", "JSON array"),
            ("enqueue_many('[]', 'No Tenant')", "tenant"),
            (
                "enqueue_many(to_jsonb(array_fill(1, '{100001}')))",
                "100,000",
            ),
            (&second("1"), "messages[1]: it must be a JSON object"),
            (
                &second(r#"{"event_type": "a", "dedupe_key": "2"}"#),
                "messages[1]: payload",
            ),
            (
                &with(r#""event_type": "order.paid""#),
                "messages[1]: event_type 'order.paid' is reserved",
            ),
            (&with(r#""dedupe_key": {}"#), "messages[1]: dedupe_key"),
            (&with(r#""ordering_key": """#), "messages[1]: ordering_key"),
            (
                &with(r#""orderingKey": "k""#),
                "'orderingKey' is not an argument",
            ),
            (&with(r#""not_before": "soon""#), "messages[1]: not_before"),
            (&with(r#""tenant": "A""#), "messages[1]: tenant"),
            (
                &with(r#""payload": [1e131071, 1e131071, 1e131071]"#),
                "256 KiB",
            ),
        ],
    )
    .await;
}

#[tokio::test]
async fn a_key_counts_on_when_it_is_busy_and_after_prune_has_retired_it() {
    let shop = Shop::open().await;
    shop.enqueue(1, 150, "'busy'").await;
    shop.enqueue(150, 152, "'busy'").await;
    shop.enqueue(201, 2700, "'quiet' || n / 2").await;
    shop.sql("update shiponce.fulfilment_outbox set state = 'published', published_at = now() - interval '1 year'").await;
    shop.enqueue(3000, 3000, "'quiet101'").await;
    assert_eq!(shop.json("prune --archive old").await["messages"], 2652);
    let kept = "select ordering_key from shiponce.ordering_keys union all select ordering_key from shiponce.sequence_counters";
    assert_eq!(shop.sql(kept).await, "app:quiet101");

    shop.enqueue(1, 1, "'busy'").await;
    shop.sql(&many("2/quiet102 3/new")).await;
    assert_eq!(shop.sql(SEQUENCES).await, "1=153 3=1 3000=3 2=3");
}
