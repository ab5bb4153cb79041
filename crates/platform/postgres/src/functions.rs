//! The SQL functions in `migrations/functions`, and how `migrate` installs them.
//!
//! Each has one current body, which is edited in place. The set has a revision, which the database
//! keeps as a function of its own. `migrate` installs the set only over an older one. To change a
//! function's arguments or result, drop it in a migration.

use sqlx::{AssertSqlSafe, Executor, PgConnection};

/// Raise this with every change to a file. A test sees to that.
pub(crate) const REVISION: i32 = 3;

macro_rules! files {
    ($($name:literal),+ $(,)?) => {
        &[$(include_str!(concat!("../../../../migrations/functions/", $name))),+]
    };
}

const FILES: &[&str] = files![
    "schema.sql",
    "arguments.sql",
    "leads.sql",
    "audit.sql",
    "orders.sql",
    "revoking.sql",
    "record_payment.sql",
    "import_order.sql",
    "outbox.sql",
    "sequences.sql",
    "message_arguments.sql",
    "enqueue.sql",
    "publish.sql",
    "subscriptions.sql",
    "ledger.sql",
    "receipts.sql",
    "relay.sql",
    "restores.sql",
    "processes.sql",
    "reconciling.sql",
    "gauges.sql",
    "queues.sql",
    "consuming.sql",
    "dead_letters.sql",
    "posts.sql",
    "destination.sql",
    "clock.sql",
    "erase.sql",
    "search.sql",
    "backstop.sql",
    "month_end.sql",
    "problems/define.sql",
    "problems/money.sql",
    "problems/subscriptions.sql",
    "problems/messages.sql",
    "problems/queues.sql",
    "problems/processes.sql",
    "problems/reconciling.sql",
    "privileges.sql",
];

/// The revision in the database, or 0 if it has none.
pub(crate) async fn installed_revision(connection: &mut PgConnection) -> sqlx::Result<i32> {
    let has_revision = "select to_regprocedure('shiponce.installed_revision()') is not null";
    let has_revision: bool = sqlx::query_scalar(has_revision)
        .fetch_one(&mut *connection)
        .await?;
    if !has_revision {
        return Ok(0);
    }
    sqlx::query_scalar("select shiponce.installed_revision()")
        .fetch_one(connection)
        .await
}

/// The caller holds the migration's lock.
pub(crate) async fn install(connection: &mut PgConnection) -> sqlx::Result<()> {
    let mark = format!(
        "create or replace function shiponce.installed_revision() returns integer
         language sql stable as 'select {REVISION}'"
    );
    connection.execute(AssertSqlSafe(mark)).await?;
    for file in FILES {
        connection.execute(*file).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use sha2::{Digest, Sha256};

    use super::*;

    #[test]
    fn a_change_to_a_function_raises_the_revision() {
        let digest = hex::encode(Sha256::digest(FILES.concat()));
        assert_eq!(
            (REVISION, &digest[..16]),
            (3, "3c56decce5e58e4a"),
            "raise REVISION, and then put the new pair here"
        );
    }

    #[test]
    fn every_file_is_installed() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../migrations/functions");
        let files_in = |folder: &str| {
            let entries = std::fs::read_dir(folder).unwrap();
            entries
                .filter(|entry| entry.as_ref().unwrap().path().is_file())
                .count()
        };
        assert_eq!(
            files_in(folder) + files_in(&format!("{folder}/problems")),
            FILES.len()
        );
    }
}
