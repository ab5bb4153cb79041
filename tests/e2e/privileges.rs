//! The roles of `deploy/roles.sql`: each process runs as its own, and is refused what it does not need.

use crate::prelude::*;

#[tokio::test]
async fn the_least_privilege_roles_suffice_and_allow_no_more() {
    let mut shop = Shop::unmigrated(&from_runner("DATABASE_URL"), &from_runner("AMQP_URL")).await;
    let name = shop.name.clone();
    let url = shop.database_url.clone();
    let url_of = |role: &str| url.replace("postgres@", &format!("{name}_{role}@"));
    let run_as =
        async |role: &str, sql: &str| shiponce_tests::sql::try_sql(&url_of(role), sql).await;
    shop.sql(&format!(
        "create role {name}_owner login createrole; grant create on database {name} to {name}_owner"
    ))
    .await;
    shop.env = vec![("DATABASE_URL", url_of("owner"))];
    shop.cli("migrate").await.ok();
    run_as(
        "owner",
        &std::fs::read_to_string(repository("deploy/roles.sql")).unwrap(),
    )
    .await
    .unwrap();
    for role in ["service", "relay", "shop"] {
        shop.sql(&format!(
            "create role {name}_{role} login in role shiponce_{role}"
        ))
        .await;
    }
    shop.env = vec![("DATABASE_URL", url_of("relay"))];
    let relay = shop.relay().await;
    shop.env = vec![("DATABASE_URL", url_of("service"))];
    let old = Mock::accepting().await;
    shop.configure(
        &Stripe.endpoint(&format!("forward_to = '{}'", old.url)),
        &["#"],
    );
    let receiver = shop.receiver().await;

    assert_eq!(receiver.send(Stripe, Captured, "a").await, "waiting");
    assert_eq!(receiver.send(Stripe, Refund, "unowned").await, "200");
    let calls = "set search_path = shiponce; select register_order(r, 1, 'INR') from unnest('{a,b,c}'::text[]) r;
        select amend_order('a', 50000), link_order('a', 'stripe', 'cs'), cancel_order('b'), mark_paid('c', 'cash'),
               import_order('d', 1, 'INR', 'stripe', 'pi', now()), enqueue('mail', '1', '{}', 'k'), \
                   enqueue('mail', '2', '{}', 'k')";
    run_as("shop", calls).await.unwrap();
    shop.expect_outbox("published 4").await;
    let in_parts =
        "set search_path = shiponce; select register_order('e', 5, 'INR'), allow_parts('e');
        select record_payment('e', 'payu', 'txn', 2, 'INR') from generate_series(1, 2)";
    run_as("shop", in_parts).await.unwrap();
    shop.expect_order("e", "partially_paid: payment.received")
        .await;
    assert_eq!(
        shop.sql("select distinct actor from shiponce.operator_actions")
            .await,
        format!("sql:{name}_shop")
    );
    assert_eq!(relay.metric("shiponce_database_up").await, Some(1.0));
    for command in [
        "status",
        "doctor",
        "orders show a",
        "orders list",
        "orders record-payment e --gateway cash --payment 1 --amount 1 --currency INR",
        "mode set stripe shadow",
        "outbox resend --type mail",
        "report shadow",
        "prune --older-than 0s --force --archive old",
    ] {
        shop.cli(command).await.ok();
    }
    for (role, sql) in [
        ("shop", "table shiponce.webhook_receipts"),
        ("shop", "select body from shiponce.webhook_receipts"),
        ("shop", "table shiponce.operator_actions"),
        ("shop", "delete from shiponce.announcements"),
        ("service", "delete from shiponce.announcements"),
        ("relay", "select body from shiponce.webhook_receipts"),
        ("relay", "update shiponce.fulfilment_outbox set body = ''"),
        ("service", "delete from shiponce.operator_actions"),
        ("service", "delete from shiponce.orders"),
    ] {
        assert!(
            run_as(role, sql)
                .await
                .unwrap_err()
                .to_string()
                .contains("permission denied"),
            "{role}: {sql}"
        );
    }
}

#[tokio::test]
async fn the_functions_of_0_1_0_need_no_grant_that_it_did_not_give() {
    let shop = Shop::open().await;
    let role = format!("{}_old_shop", shop.name);
    shop.sql(&format!(
        "create role {role} login; grant usage on schema shiponce to {role}; set search_path = shiponce;
         grant select on orders, payments, refunds, links, fulfilment_outbox, ordering_keys, sequence_counters to {role};
         grant insert on orders, payments, links, fulfilment_outbox, wakeups, orders_to_judge, ordering_keys,
             sequence_counters to {role};
         grant update on orders, payments, refunds, ordering_keys, sequence_counters to {role}"
    ))
    .await;
    let url = shop.database_url.replace("postgres@", &format!("{role}@"));
    let calls = "set search_path = shiponce; select register_order(r, 1, 'INR') from unnest('{a,b,c,d}'::text[]) r;
        select amend_order('a', 2), link_order('a', 'stripe', 'cs'), cancel_order('b'), mark_paid('c', 'free'),
               import_order('d', 1, 'INR', 'stripe', 'pi', now()), enqueue('mail', '1', '{}', 'k')";
    shiponce_tests::sql::sql(&url, calls).await;
    assert_eq!(
        shop.sql("select action, target, actor, note from shiponce.operator_actions order by id")
            .await,
        format!("orders.amend|a|sql:{role}|\norders.mark_paid|c|sql:{role}|free")
    );
    for (call, words) in [
        (
            "audit('outbox.discard', 'a', null, 'default')",
            "is not an action",
        ),
        (
            "audit('orders.amend', 'nobody', null, 'default')",
            "has no order",
        ),
    ] {
        let error = shop.sql_error(&format!("select shiponce.{call}")).await;
        assert!(error.contains(words), "{call}: {error}");
    }
}
