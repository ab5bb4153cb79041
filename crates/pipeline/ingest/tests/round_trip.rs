//! Every field that the ledger saves comes back from Postgres as it went in.
//!
//! Each struct here is written out whole, with no `None` and no default. So a new field does not
//! compile until it is added, and one that the SQL drops fails the comparison.
#![allow(clippy::unwrap_used, reason = "a failure here should fail the test")]

use std::{collections::BTreeSet, fmt::Debug, str::FromStr};

use shiponce_domain::*;
use shiponce_ingest::{
    ledger,
    ledger::{Load, Locks},
};
use shiponce_postgres::{Database, Limits, schema};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

fn id<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

fn money(major: &str, currency: &str) -> Money {
    Money::parse_major(major, id(currency)).unwrap()
}

fn time(second: i64) -> Time {
    Time::from_timestamp(second, 0).unwrap()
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
        captured_at: Some(Time::UNIX_EPOCH),
        tenant: id("shop"),
        key: id("stripe:pi:1"),
        reference: Some(id("ord_1")),
        handled_by: Some(Owner::Legacy),
        status: PaymentStatus::Captured,
        charged: Some(money("6", "USD")),
        figures: vec![money("500", "INR")],
        has_failed: true,
        matching: Matching {
            rank: Some(Rank::Field),
            claim: Some(Claim::new(Rank::Key, id("ord_2"))),
            has_moved: true,
        },
        invoice: Some(Invoice {
            id: id("in_1"),
            is_described: true,
            subscription: Some(id("sub_1")),
            is_first: true,
            number: Some(2),
            issued_at: Some(time(1)),
            is_stand_in: true,
            period: Period::between(Some(time(1)), Some(time(2))),
            is_proration: true,
            settlement: Some(Settlement {
                total: money("13", "USD"),
                charged_minor: money("14", "USD").minor,
            }),
        }),
        is_renewal: true,
        details: Details {
            held: Some(money("7", "USD")),
            awaits_price: true,
            is_charge_assumed: true,
            prices: vec![Price {
                charge: money("8", "USD"),
                price: money("9", "USD"),
            }],
            purchases: [id("order_1")].into(),
            closing: Some(Closing {
                price: money("10", "USD"),
                is_in_parts: true,
            }),
            captured_attempts: [id("try_1")].into(),
            failed_attempts: [id("try_2")].into(),
            vouch: Some(Vouch {
                amount: money("11", "USD"),
                is_confirmed: true,
            }),
            folded_minor: money("12", "USD").minor,
            has_folded: true,
            refund_total: Some(RefundTotal {
                amount: money("15", "USD"),
                at: Some(time(7)),
            }),
            is_mandate: true,
            heard_at: Some(time(2)),
        },
        // Only `import_order` writes it, and the end-to-end tests read that back.
        import: None,
        refunds: vec![Refund {
            refund_id: id("re_1"),
            status: RefundStatus::Succeeded,
            amount_minor: money("1", "USD").minor,
            merchant_ref: Some(id("mine")),
            gateway_time: Some(time(3)),
            failed_at: Some(time(8)),
            currency: Some(id("USD")),
            attempt: Some(id("try_1")),
            releases: Releases::AsRefunds,
            has_shared_id: true,
            is_folded: true,
        }],
        disputes: Disputes {
            stages: vec![Dispute {
                is_paid_as_refund: true,
                dispute_id: id("du_1"),
                stage: id("inquiry"),
                amount_minor: Some(money("2", "USD").minor),
                currency: Some(id("USD")),
                result: Some(DisputeResult::Won),
                decided_at: Some(time(9)),
                is_revised: true,
                // Only a report has it.
                appealable_at: None,
            }],
            appeals: vec![Appeal {
                dispute_id: id("du_1"),
                opened_at: Some(time(4)),
                lost_at: Some(time(5)),
                won_at: Some(time(6)),
            }],
        },
    }
}

fn order() -> Order {
    Order {
        tenant: id("shop"),
        reference: id("ord_1"),
        amount: money("500", "INR"),
        metadata: serde_json::from_str(r#"{"a": 1}"#).unwrap(),
        // These three are the shop's to write.
        parts: None,
        is_cancelled: false,
        is_marked_paid: false,
        status: OrderStatus::PartiallyRefunded,
        refunded_minor: money("3", "INR").minor,
        handled_by: Some(Owner::Legacy),
        is_shipped: true,
        shipped_by: Some(id("stripe:pi:1")),
        covered_by: [id("stripe:pi:1")].into(),
        paid_minor: money("4", "INR").minor,
        holds_unshipped_parts: true,
        is_revoked: true,
        is_revoked_by_hand: true,
        withheld: [id("stripe:pi:1")].into(),
        last_sequence: 7,
        plans: serde_json::from_str(r#"[{
            "gateway": "stripe", "subscription_id": "sub_1", "is_unclear": true,
            "news_due_at": "2026-01-02T00:00:00Z", "ends_at": "2026-01-03T00:00:00Z",
            "entitlement": { "state": "past_due", "plan": "pro", "quantity": 2, "cancel_at_period_end": true,
                "has_access": true, "paid_through": "2026-01-04T00:00:00Z" },
            "periods": [{ "invoice_id": "in_1", "end": "2026-01-05T00:00:00Z", "is_charged_back": true,
                "position": { "is_later": true, "is_undated": true, "issued_at": null, "is_unnumbered": false, "number": 3 } }]
        }]"#).unwrap(),
        reviews: vec![Review {
            payment: id("stripe:pi:1"),
            reason: ReviewReason::AlreadyPaid,
            resolution: Some(Resolution::Dismissed),
        }],
    }
}

fn announcement(key: &str, topic: Topic) -> Announcement {
    Announcement {
        id: MessageId::new(&id("shop"), "type", key),
        order: order().key(),
        topic,
    }
}

fn gateway_key<Id: FromStr<Err: Debug>>(gateway_ref: &str) -> GatewayKey<Id> {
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
        announcements: vec![
            announcement("a", Topic::Order),
            announcement("b", Topic::Payment(payment().key)),
            announcement("c", Topic::Refund(payment().key, id("re_1"))),
        ],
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
    let mut event = PaymentEvent::new(id("pi:1"), Fact::Refund(payment().refunds.remove(0)));
    event.links.push(id("cs_1"));
    let mut load = Load::new(Locks::All);
    load.wanted.event(tenant, gateway, &event);
    let loaded = ledger::load(&mut tx, &load).await.unwrap();
    assert_eq!(loaded.payments, [payment()]);
    let announced: BTreeSet<_> = loaded.announced.iter().map(MessageId::as_str).collect();
    assert_eq!(
        announced,
        ["shop:type:a", "shop:type:b", "shop:type:c"].into()
    );
    assert_eq!(loaded.taken_refund_ids, [gateway_key("re_1")]);
    assert_eq!(format!("{:?}", loaded.orders), format!("{:?}", [order()]));
    assert_eq!(loaded.links, std::slice::from_ref(&link));
    let aliased = ledger::resolve_alias(&mut tx, tenant, gateway, &id("ch_1")).await;
    assert_eq!(aliased.unwrap(), Some(id("pi:1")));
}

#[tokio::test]
async fn a_message_a_wake_up_and_a_reminder_are_written_whole() {
    let database = database("message").await;
    let changes = Changes {
        reminders: vec![Reminder {
            order: order().key(),
            wait_ms: 3_600_000,
        }],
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
                          (select lead from shiponce.wakeups order by id desc limit 1),
                          (select tenant || '/' || reference from shiponce.orders_to_judge
                           where due_at > now() + interval '59 minutes'))
         from shiponce.fulfilment_outbox",
    );
    assert_eq!(
        stored.fetch_one(&mut tx).await.unwrap(),
        "shop shop:order.paid:ord_1 order.paid order:ord_1 3 suppressed {} 00-a shop:stripe:pi_1 shop/ord_1"
    );
}
