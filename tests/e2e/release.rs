//! What must not break between releases. A snapshot may gain lines; to lose or change one is a break.

use crate::prelude::*;

#[tokio::test]
async fn the_commands_and_their_flags_stand() {
    let shop = Shop::unmigrated(&from_runner("DATABASE_URL"), "").await;
    let mut left = vec![String::new()];
    let mut all = String::new();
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
                 and proname ~ '^((register|amend|link|cancel|import)_order|mark_paid|allow_parts|record_payment|enqueue)$' order by 1",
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

/// A receiver of 0.1.0 renews the lease on work that it cannot finish, so that work is never due.
#[tokio::test]
async fn work_that_an_old_receiver_keeps_leasing_is_finished() {
    let (shop, receiver) = shop_with_receiver().await;
    assert_eq!(receiver.send(Razorpay, Captured, "late").await, "waiting");
    drop(receiver);
    shop.register("late").await;
    shop.register("marked").await;
    shop.sql(
        "select shiponce.mark_paid('marked', 'free');
         delete from shiponce.wakeups;
         delete from shiponce.waits;
         update shiponce.webhook_receipts set retry_at = now() + interval '3 s';
         update shiponce.orders_to_judge set due_at = now() + interval '3 s'",
    )
    .await;
    let renew = "update shiponce.webhook_receipts set retry_at = now() + interval '3 s'
                 where retry_at < now() + interval '200 ms';
                 update shiponce.orders_to_judge set due_at = now() + interval '3 s'
                 where due_at < now() + interval '200 ms'";
    let mut old_receiver = shop.session().await;
    let renewing = async {
        let mut ticks = tokio::time::interval(std::time::Duration::from_millis(20));
        loop {
            ticks.tick().await;
            old_receiver.sql(renew).await;
        }
    };
    let finishing = async {
        let _receiver = shop.receiver().await;
        shop.expect_order("late", "paid: order.paid").await;
        shop.expect_order("marked", "paid: order.paid").await;
    };
    tokio::select! {
        () = finishing => {}
        () = renewing => {}
    }
}
