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
    assert_eq!(relay.metric("shiponce_database_up").await, Some(1.0));
    for command in [
        "status",
        "doctor",
        "orders show a",
        "mode set stripe shadow",
        "outbox resend --type mail",
        "report shadow",
        "prune --older-than 0s --force --archive old",
    ] {
        shop.cli(command).await.ok();
    }
    for (role, sql) in [
        ("shop", "table shiponce.webhook_receipts"),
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
