//! The roles of `deploy/roles.sql`: each process runs as its own, and is refused what it does not need.

use shiponce_tests::sql::try_sql;

use crate::prelude::*;

#[tokio::test]
async fn the_least_privilege_roles_suffice_and_allow_no_more() {
    let mut shop = Shop::unmigrated(&from_runner("DATABASE_URL"), &from_runner("AMQP_URL")).await;
    let name = shop.name.clone();
    let url = shop.database_url.clone();
    let url_of = |role: &str| url.replace("postgres@", &format!("{name}_{role}@"));
    let run_as = async |role: &str, sql: &str| try_sql(&url_of(role), sql).await;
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
    // `migrate` gives the roles what a new release's functions need, before `roles.sql` is run again.
    let as_before = "revoke execute on all functions in schema shiponce from shiponce_service, shiponce_relay, shiponce_shop;
        drop function shiponce.installed_revision";
    run_as("owner", as_before).await.unwrap();
    shop.cli("migrate").await.ok();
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
               import_order('d', 1, 'INR', 'stripe', 'pi', now()), revoke_order('d', 'fraud'), enqueue('mail', '1', '{}', 'k'), \
                   enqueue('mail', '2', '{}', 'k')";
    run_as("shop", calls).await.unwrap();
    shop.expect_outbox("published 5").await;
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
async fn each_role_may_call_and_read_just_what_is_listed() {
    let mut shop = Shop::open().await;
    use_role(&mut shop, "service").await;
    let mut all = String::new();
    for kind in ["public", "consumer", "shop", "relay", "service"] {
        let role = match kind {
            "public" => kind.to_owned(),
            _ => format!("{}_{kind}", shop.name),
        };
        let rights = format!(
            "select 'call ' || proname from pg_proc
             where pronamespace = 'shiponce'::regnamespace and has_function_privilege('{role}', oid, 'execute')
             union all
             select verb || ' ' || relname || case when has_table_privilege('{role}', c.oid, verb) then '' else (
                 select ' (' || string_agg(attname, ', ' order by attname) || ')' from pg_attribute
                 where attrelid = c.oid and attnum > 0 and not attisdropped
                   and has_column_privilege('{role}', c.oid, attnum, verb)) end
             from pg_class c, unnest('{{select,insert,update}}'::text[]) verb
             where relnamespace = 'shiponce'::regnamespace and relkind in ('r', 'v')
               and has_any_column_privilege('{role}', c.oid, verb)
             union all
             select 'delete ' || relname from pg_class
             where relnamespace = 'shiponce'::regnamespace and relkind in ('r', 'v')
               and has_table_privilege('{role}', oid, 'delete')
             order by 1"
        );
        all += &format!("# {kind}\n{}\n", shop.sql(&rights).await);
    }
    insta::assert_snapshot!("roles", all);
}

#[tokio::test]
async fn the_audit_log_cannot_be_forged_and_names_the_login_role() {
    let mut shop = Shop::open().await;
    shop.register("o").await;
    use_role(&mut shop, "consumer").await;
    for call in [
        "audit('orders.amend', 'o', null, 'default')",
        "advance_refill('q', null, null)",
        "note_process('1', 'relay', null, '{}', '[]', 0)",
    ] {
        let refused = try_sql(&shop.env[0].1, &format!("select shiponce.{call}")).await;
        assert!(
            refused
                .unwrap_err()
                .to_string()
                .contains("permission denied"),
            "{call}"
        );
    }

    use_role(&mut shop, "shop").await;
    for (call, words) in [
        (
            "audit('outbox.discard', 'o', null, 'default')",
            "is not an action",
        ),
        (
            "audit('orders.amend', 'nobody', null, 'default')",
            "has no order",
        ),
    ] {
        let refused = try_sql(&shop.env[0].1, &format!("select shiponce.{call}")).await;
        assert!(refused.unwrap_err().to_string().contains(words), "{call}");
    }
    let as_asha =
        "begin; set local shiponce.actor = 'asha'; select shiponce.mark_paid('o', 'gift'); commit";
    try_sql(&shop.env[0].1, as_asha).await.unwrap();
    let record = shop
        .sql("select actor, login from shiponce.operator_actions")
        .await;
    assert_eq!(record, format!("asha|{}_shop", shop.name));
}
