//! Every field that the ledger saves comes back from Postgres as it went in.
//!
//! Each struct here is written out whole, with no `None` and no default. So a new field does not
//! compile until it is added, and one that the SQL drops fails the comparison.
#![allow(clippy::unwrap_used, reason = "a failure here should fail the test")]

use std::{fmt::Debug, str::FromStr};

use shiponce_domain::*;
use shiponce_store::{
    Database, Limits,
    ledger::{self, OrderLocks, Wanted},
    schema,
};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

fn id<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

fn money(major: &str, currency: &str) -> Money {
    Money::parse_major(major, id(currency)).unwrap()
}

/// A migrated database of the test's own, with the order `ord_1` of the tenant `shop`.
async fn database(name: &str) -> Database {
    let url = std::env::var("DATABASE_URL").expect("use ./tests/run, which starts Postgres");
    let name = format!("round_trip_{name}_{}", std::process::id());
    let mut server = PgConnection::connect(&url).await.unwrap();
    let create = AssertSqlSafe(format!("create database {name}"));
    server.execute(create).await.unwrap();
    let (host, _) = url.rsplit_once('/').unwrap();
    let database = Database::new(&format!("{host}/{name}"), "test", 2).unwrap();
    schema::migrate(&database).await.unwrap();
    let register = r#"select shiponce.register_order('ord_1', 50000, 'INR', '{"a": 1}', 'shop')"#;
    database.execute(register).await.unwrap();
    database
}

fn payment() -> Payment {
    Payment {
        tenant: id("shop"),
        key: id("stripe:pi:1"),
        reference: Some(id("ord_1")),
        handled_by: Some(Owner::Legacy),
        status: PaymentStatus::Captured,
        charged: Some(money("6", "USD")),
        figures: vec![money("500", "INR")],
        has_failed: true,
        // Only `import_order` writes it, and the end-to-end tests read that back.
        import: None,
        refunds: vec![Refund {
            refund_id: id("re_1"),
            status: RefundStatus::Succeeded,
            amount_minor: money("1", "USD").minor,
            merchant_ref: Some(id("mine")),
            gateway_time: Some(id("2026-01-05T10:00:00Z")),
        }],
        disputes: vec![Dispute {
            dispute_id: id("du_1"),
            stage: id("inquiry"),
            amount_minor: Some(money("2", "USD").minor),
            result: Some(DisputeResult::Won),
        }],
    }
}

fn order() -> Order {
    Order {
        tenant: id("shop"),
        reference: id("ord_1"),
        amount: money("500", "INR"),
        metadata: serde_json::from_str(r#"{"a": 1}"#).unwrap(),
        // These two are the shop's to write.
        is_cancelled: false,
        is_marked_paid: false,
        status: OrderStatus::PartiallyRefunded,
        refunded_minor: money("3", "INR").minor,
        handled_by: Some(Owner::Legacy),
        is_shipped: true,
        shipped_by: Some(id("stripe:pi:1")),
        covered_by: [id("stripe:pi:1")].into(),
        announced: [MessageId::new(&id("shop"), "order.paid", "ord_1")].into(),
        last_sequence: 7,
        reviews: vec![Review {
            payment: id("stripe:pi:1"),
            reason: ReviewReason::AlreadyPaid,
            resolution: Some(Resolution::Dismissed),
        }],
    }
}

fn gateway_key(gateway_ref: &str) -> GatewayKey {
    GatewayKey {
        tenant: id("shop"),
        gateway: id("stripe"),
        id: id(gateway_ref),
    }
}

#[tokio::test]
async fn an_order_its_payment_and_its_links_come_back_whole() {
    let database = database("ledger").await;
    let link = Link {
        key: gateway_key("cs_1"),
        reference: id("ord_1"),
    };
    let changes = Changes {
        payments: vec![payment()],
        orders: vec![order()],
        links: vec![link.clone()],
        aliases: vec![Alias {
            key: gateway_key("ch_1"),
            payment_id: id("pi:1"),
        }],
        ..Changes::default()
    };
    let mut tx = database.begin(Limits::BRIEF).await.unwrap();
    ledger::save(&mut tx, &changes).await.unwrap();

    let GatewayKey {
        tenant, gateway, ..
    } = &link.key;
    let mut event = PaymentEvent::new(id("pi_other"), Fact::Failed);
    event.links.push(id("cs_1"));
    let mut wanted = Wanted::default();
    wanted.event(tenant, gateway, &event);
    let loaded = ledger::load(&mut tx, &wanted, OrderLocks::Take)
        .await
        .unwrap();
    assert_eq!(loaded.payments, [payment()]);
    assert_eq!(format!("{:?}", loaded.orders), format!("{:?}", [order()]));
    assert_eq!(loaded.links, std::slice::from_ref(&link));
    let aliased = ledger::resolve_alias(&mut tx, tenant, gateway, &id("ch_1")).await;
    assert_eq!(aliased.unwrap(), Some(id("pi:1")));
}

#[tokio::test]
async fn a_message_and_a_wake_up_are_written_whole() {
    let database = database("message").await;
    let changes = Changes {
        matched: vec![gateway_key("pi_1")],
        messages: vec![Message {
            tenant: id("shop"),
            id: MessageId::new(&id("shop"), "order.paid", "ord_1"),
            event_type: "order.paid".to_owned(),
            ordering_key: Some("order:ord_1".to_owned()),
            sequence: Some(3),
            state: OutboxState::Suppressed,
            body: "{}".to_owned(),
            traceparent: Some("00-a".to_owned()),
        }],
        ..Changes::default()
    };
    let mut tx = database.begin(Limits::BRIEF).await.unwrap();
    ledger::save(&mut tx, &changes).await.unwrap();
    let stored = sqlx::query_scalar::<_, String>(
        "select concat_ws(' ', tenant, dedupe_key, event_type, ordering_key, sequence, state, body, traceparent,
                          (select lead from shiponce.wakeups order by id desc limit 1))
         from shiponce.fulfilment_outbox",
    );
    assert_eq!(
        stored.fetch_one(&mut tx).await.unwrap(),
        "shop shop:order.paid:ord_1 order.paid order:ord_1 3 suppressed {} 00-a shop:stripe:pi_1"
    );
}
