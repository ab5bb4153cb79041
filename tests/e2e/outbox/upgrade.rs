//! Getting today's outbox from a release's, and from a schema-only dump.

use shiponce_tests::process::Ran;

use crate::prelude::*;

const ROWS: &str = "select md5(string_agg((id, tenant, dedupe_key, event_type, ordering_key, sequence, state, attempts, last_error,
                        created_at, published_at, body)::text, '' order by id)) from shiponce.fulfilment_outbox";

async fn empty_shop() -> Shop {
    Shop::unmigrated(&from_runner("DATABASE_URL"), &from_runner("AMQP_URL")).await
}

async fn shop_of(release: &str) -> Shop {
    let shop = empty_shop().await;
    let dump =
        std::fs::read_to_string(repository(&format!("tests/releases/{release}.sql"))).unwrap();
    shop.session().await.sql(&dump).await;
    shop
}

#[tokio::test]
async fn a_large_outbox_is_copied_ahead_and_keeps_what_changes_meanwhile() {
    for release in ["0.1.0", "0.2.0"] {
        let shop = shop_of(release).await;
        shop.sql(
            "select count(shiponce.enqueue('note', 'n' || n, to_jsonb(repeat('x', 1000)), 'big' || n % 7)) from generate_series(1, 4000) n;
             update shiponce.fulfilment_outbox set state = 'published', published_at = now(), attempts = 1
             where ordering_key like 'app:big%' and sequence < 500",
        )
        .await;
        // A checkout that stays open keeps the migration itself from its locks.
        let mut checkout = shop.session().await;
        checkout
            .sql("begin; select from shiponce.orders limit 1")
            .await;
        shop.cli("migrate --wait 1s")
            .await
            .fails_saying("nothing was migrated");
        assert_eq!(
            shop.sql("select count(*) > 3000 from shiponce.settled_messages")
                .await,
            "t"
        );

        shop.sql(
            "update shiponce.fulfilment_outbox set state = 'pending' where dedupe_key = 'default:note:n1';
             update shiponce.fulfilment_outbox set state = 'discarded' where dedupe_key in ('default:note:n2', 'default:note:n4000');
             delete from shiponce.fulfilment_outbox where dedupe_key = 'default:note:n3';
             select shiponce.enqueue('note', 'meanwhile', '1', 'big0')",
        )
        .await;
        checkout.sql("commit").await;
        let before = shop.sql(ROWS).await;
        shop.cli("migrate").await.ok();
        assert_eq!(shop.sql(ROWS).await, before, "{release}");
        let states = "select (select count(*) from shiponce.unsent_messages) + (select count(*) from shiponce.settled_messages)
                           - (select count(*) from shiponce.messages), to_regclass('shiponce.changed_outbox_rows') is null";
        assert_eq!(shop.sql(states).await, "0|t");
        shop.enqueue(9, 9, "'big0'").await;
        assert_eq!(shop.sql("select max(sequence) from shiponce.fulfilment_outbox where ordering_key = 'app:big0'").await, "573");
    }
}

#[tokio::test]
async fn the_shops_views_and_readers_follow_the_outbox() {
    let shop = shop_of("0.2.0").await;
    let reader = format!("{}_reader", shop.name);
    shop.sql(&format!(
        "create view public.unsent with (security_barrier) as select * from shiponce.fulfilment_outbox where state = 'pending';
         create role {reader}; grant usage on schema shiponce to {reader}; grant select on shiponce.fulfilment_outbox to {reader}"
    ))
    .await;
    shop.cli("migrate").await.ok();
    shop.sql("select shiponce.enqueue('note', 'new', '1')")
        .await;
    assert_eq!(
        shop.sql("select count(*) from public.unsent where dedupe_key = 'default:note:new'")
            .await,
        "1"
    );
    let as_reader = format!(
        "set role {reader}; select body::jsonb -> 'data' from shiponce.fulfilment_outbox order by id desc limit 1"
    );
    assert_eq!(shop.session().await.sql(&as_reader).await, "1");
}

#[tokio::test]
async fn a_schema_only_dump_takes_calls_at_once_and_migrates() {
    let (source, shop) = (Shop::open().await, empty_shop().await);
    let mut copy = shop.program("/bin/sh".into());
    let script = r#"pg_dump --schema-only --no-owner --no-privileges "$0" | psql --quiet --set ON_ERROR_STOP=1 "$DATABASE_URL""#;
    copy.args(["-c", script, &source.database_url]);
    Ran::of(copy).await.ok();

    shop.enqueue(1, 2, "'k'").await;
    shop.register("o").await;
    shop.expect_outbox("pending 2").await;
    shop.cli("migrate").await.ok();
    assert_eq!(
        shop.receiver().await.send(Stripe, Captured, "o").await,
        "applied"
    );
    let _relay = shop.relay().await;
    assert_eq!(distinct_in_order(&shop.delivered().await), 3);
    let kinds = "select count(*) from shiponce.problem_kinds";
    assert_eq!(shop.sql(kinds).await, source.sql(kinds).await);
}
