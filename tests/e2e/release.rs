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
                 and proname ~ '^((register|amend|link|cancel|import|revoke)_order|mark_paid|allow_parts|record_payment|enqueue|acknowledge)$' order by 1",
        )
        .await;
    let manual = std::fs::read_to_string(repository("docs/reference.md")).unwrap();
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
