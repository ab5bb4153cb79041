//! What must not break between releases. A snapshot may gain lines; to lose or change one is a break.

use std::process::Command;

use shiponce_tests::process::Ran;

use crate::prelude::*;

#[tokio::test]
async fn the_commands_and_their_flags_stand() {
    let shop = Shop::unmigrated(&from_runner("DATABASE_URL"), "").await;
    let (mut left, mut all) = (vec![String::new()], String::new());
    while let Some(command) = left.pop() {
        let help = shop.cli(&format!("{command}--help")).await.ok();
        let listed = help
            .split("Commands:\n")
            .nth(1)
            .unwrap_or_default()
            .lines()
            .take_while(|line| !line.is_empty());
        let names: Vec<&str> = listed
            .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
            .collect();
        left.extend(
            names
                .iter()
                .rev()
                .filter(|name| !["", "help"].contains(name))
                .map(|name| format!("{command}{name} ")),
        );
        // The common options are the same everywhere.
        let own = help
            .split("\n\n")
            .filter(|part| command.is_empty() || !part.starts_with("Common options"));
        all += &format!(
            "$ shiponce {command}--help\n{}\n",
            own.collect::<Vec<_>>().join("\n\n")
        );
    }
    insta::assert_snapshot!("help", all);
}

#[tokio::test]
async fn the_sql_functions_and_the_stable_columns_stand() {
    let shop = Shop::open().await;
    let mut surface = shop
        .sql(
            "select proname || '(' || pg_get_function_arguments(oid) || ') ' || pg_get_function_result(oid) from pg_proc
             where pronamespace = 'shiponce'::regnamespace \
                 and proname ~ '^((register|amend|link|cancel|import)_order|mark_paid|enqueue)$' order by 1",
        )
        .await;
    let manual = std::fs::read_to_string(repository("docs/orders.md")).unwrap();
    for row in manual
        .split("## Tables that you may read")
        .nth(1)
        .unwrap()
        .lines()
        .filter(|line| line.starts_with("| `"))
    {
        let names: Vec<&str> = row.split('`').skip(1).step_by(2).collect();
        let query = format!(
            "select '{0}.' || name || ' ' || (select format_type(atttypid, null) from pg_attribute \
             where attrelid = 'shiponce.{0}'::regclass and attname = name)
             from unnest('{{tenant,{1}}}'::text[]) name",
            names[0],
            names[1..].join(",")
        );
        surface += &format!("\n{}", shop.sql(&query).await);
    }
    insta::assert_snapshot!("sql", surface);
}

/// Gives a shop rows in every state.
async fn fill(shop: &Shop) {
    shop.configure(
        &(Razorpay.endpoint("") + &Stripe.endpoint("mode = 'shadow'") + &Payu.endpoint("")),
        &["*.order.paid", "*.note"],
    );
    let (receiver, relay) = (shop.receiver().await, shop.relay().await);
    for (order, kinds) in [
        ("open", &[Failed][..]),
        ("held", &[Authorized]),
        ("paid", &[Captured, Sibling, DisputeOpened]),
        ("back", &[Captured, Refund, RefundFailed]),
        ("gone", &[Captured, Refund]),
    ] {
        shop.register(order).await;
        for kind in kinds {
            receiver
                .deliver(
                    &Event {
                        id: format!("{order}-{kind:?}"),
                        ..Razorpay.event(*kind, order)
                    }
                    .webhook(),
                )
                .await;
        }
    }
    shop.sql(
        "select shiponce.register_order(r, 50000, 'INR') from unnest('{cancelled,short,legacy,free}'::text[]) r;
         select shiponce.cancel_order('cancelled'),
                shiponce.import_order('old', 50000, 'INR', 'razorpay', 'pi_old', now(), 100)",
    )
    .await;
    let short = Razorpay.event(Captured, "short");
    for event in [
        short.clone().of(1).webhook(),
        short.clone().of(1).webhook(),
        short.webhook(),
        Stripe.webhook(Captured, "legacy"),
        Payu.webhook(Captured, "waits"),
        Razorpay.webhook(Captured, "unmatched"),
        Razorpay.raw("unknown", r#"{"event":"settlement.processed"}"#),
        Razorpay.raw("broken", "{"),
    ] {
        receiver.deliver(&event).await;
    }
    shop.sql(
        "update shiponce.webhook_receipts set received_at = now() - interval '2 days' \
         where payment_id = 'pi_unmatched'",
    )
    .await;
    shop.expect(
        "select count(*) from shiponce.webhook_receipts where outcome = 'unmatched'",
        "1",
    )
    .await;
    shop.sql(
        "begin; select shiponce.enqueue('note', 'dead', '0', 'k'); update shiponce.fulfilment_outbox \
         set state = 'dead' where ordering_key = 'app:k'; commit",
    )
    .await;
    shop.enqueue(1, 1, "'k'").await;
    shop.expect(
        "select count(*) from shiponce.fulfilment_outbox where state = 'pending' \
         and event_type <> 'payment.needs_review'",
        "0",
    )
    .await;
    drop((receiver, relay));
    shop.enqueue(2, 3, "null").await;
    shop.cli("outbox discard default:note:3").await.ok();
    shop.cli("mode set default/stripe shadow").await.ok();
    shop.sql("select shiponce.mark_paid('free', 'voucher')")
        .await;
}

fn postgres_tool(name: &str) -> Command {
    Command::new(
        std::env::var("POSTGRES_BIN").map_or(name.to_owned(), |bin| format!("{bin}/{name}")),
    )
}

/// A version that has no dump yet writes its own, to be committed.
#[tokio::test]
async fn what_each_release_stored_migrates_and_carries_on() {
    let own = repository(&format!("tests/releases/{}.sql", env!("CARGO_PKG_VERSION")));
    if !own.exists() {
        let (shop, mut dump) = (Shop::open().await, postgres_tool("pg_dump"));
        fill(&shop).await;
        dump.args([
            "--schema=shiponce",
            "--no-owner",
            "--inserts",
            &shop.database_url,
        ]);
        let dump = Ran::of(dump).await.ok();
        let lines = dump
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with(['-', '\\']));
        std::fs::write(
            own,
            lines.map(|line| format!("{line}\n")).collect::<String>(),
        )
        .unwrap();
    }
    for dump in std::fs::read_dir(repository("tests/releases")).unwrap() {
        let shop = Shop::unmigrated(&from_runner("DATABASE_URL"), &from_runner("AMQP_URL")).await;
        shop.sql(&std::fs::read_to_string(dump.unwrap().path()).unwrap())
            .await;
        // This fails if a released migration has been edited.
        shop.cli("migrate").await.ok();
        for (column, count) in [
            ("status from shiponce.orders", "6"),
            ("outcome from shiponce.webhook_receipts", "7"),
            ("state from shiponce.fulfilment_outbox", "7"),
        ] {
            assert_eq!(
                shop.sql(&format!(
                    "select count(*) from (select distinct {column}) kinds"
                ))
                .await,
                count,
                "{column}"
            );
        }
        for order in shop
            .sql("select reference from shiponce.orders")
            .await
            .lines()
        {
            shop.cli(&format!("orders show {order}")).await.ok();
        }
        // The dump's waiting receipt would be long expired by now.
        shop.sql(
            "update shiponce.webhook_receipts set received_at = now() where outcome = 'waiting'",
        )
        .await;
        let (receiver, _relay) = (shop.receiver().await, shop.relay().await);
        assert_eq!(
            receiver
                .deliver(
                    &Event {
                        id: "paid-Captured".to_owned(),
                        ..Razorpay.event(Captured, "paid")
                    }
                    .webhook()
                )
                .await,
            "duplicate"
        );
        let again = |kind, order| {
            Event {
                id: format!("new-{order}"),
                ..Razorpay.event(kind, order)
            }
            .webhook()
        };
        for event in [
            again(Captured, "old"),
            again(Captured, "held"),
            again(Refund, "paid"),
        ] {
            receiver.deliver(&event).await;
        }
        shop.register("waits").await;
        shop.cli("orders accept short").await.ok();
        shop.cli("outbox retry").await.ok();
        shop.expect_order(
            "paid",
            "refunded: order.paid dispute.opened refund.succeeded order.refunded",
        )
        .await;
        for order in ["waits", "free"] {
            shop.expect_order(order, "paid: order.paid").await;
        }
        shop.expect(
            "select count(*) from shiponce.fulfilment_outbox where state = 'held'",
            "0",
        )
        .await;
        let messages = shop.delivered().await;
        distinct_in_order(&messages);
        let shipped: BTreeSet<&str> = messages
            .iter()
            .filter_map(|message| message.id.strip_prefix("default:order.paid:"))
            .collect();
        assert_eq!(shipped, ["free", "held", "short", "waits"].into());
    }
}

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

#[tokio::test]
async fn every_metric_in_the_alerts_and_the_dashboard_is_exported_and_every_alert_has_its_remedy() {
    let exported = crate::telemetry::exported(&Shop::open().await).await;
    let read = |path| std::fs::read_to_string(repository(path)).unwrap();
    let (alerts, manual) = (
        read("deploy/prometheus/alerts.yaml"),
        read("docs/operating.md"),
    );
    let queries = alerts.clone() + &read("deploy/grafana/dashboard.json").replace("\\\"", "\"");
    assert!(queries.matches("shiponce_").count() > 30);
    for rest in queries.split("shiponce_").skip(1) {
        let (name, rest) = rest.split_at(
            rest.find(|c: char| !c.is_ascii_lowercase() && c != '_')
                .unwrap(),
        );
        let label = rest
            .strip_prefix('{')
            .and_then(|labels| labels.split('}').next())
            .filter(|label| !label.contains('~'));
        let is_it = |line: &str| {
            line.split(['{', ' ']).next() == Some(&format!("shiponce_{name}"))
                && line.contains(label.unwrap_or_default())
        };
        assert!(exported.lines().any(is_it), "shiponce_{name} {label:?}");
    }
    let anchors: Vec<String> = manual
        .lines()
        .filter_map(|line| Some(line.strip_prefix("### ")?.to_lowercase().replace(' ', "-")))
        .collect();
    let runbooks: Vec<&str> = alerts
        .lines()
        .filter_map(|line| line.trim().strip_prefix("runbook: docs/operating.md#"))
        .collect();
    assert_eq!(runbooks.len(), alerts.matches("- alert:").count());
    assert!(
        runbooks
            .iter()
            .all(|runbook| anchors.iter().any(|anchor| anchor == runbook)),
        "{runbooks:?}"
    );
}
