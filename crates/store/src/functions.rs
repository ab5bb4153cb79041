//! The SQL functions in `migrations/functions`, and how `migrate` installs them.
//!
//! Each has one current body, which is edited in place. The set has a revision, which the database
//! keeps as a function of its own. `migrate` installs the set only over an older one, so an older
//! program never puts older bodies back. `create or replace` keeps a function's grants, and so a
//! function that has been released keeps its name, arguments and result for good.

use sqlx::{AssertSqlSafe, Executor, PgConnection};

/// Raise this with every change to a file. A test sees to that.
pub(crate) const REVISION: i32 = 1;

macro_rules! files {
    ($($name:literal),+ $(,)?) => {
        &[$(include_str!(concat!("../../../migrations/functions/", $name))),+]
    };
}

const FILES: &[&str] = files![
    "arguments.sql",
    "leads.sql",
    "audit.sql",
    "orders.sql",
    "record_payment.sql",
    "import_order.sql",
    "enqueue.sql",
    "ledger.sql",
    "receipts.sql",
    "relay.sql",
    "gauges.sql",
    "queues.sql",
    "consuming.sql",
    "processes.sql",
    "reconciling.sql",
    "erase.sql",
    "release_0_1.sql",
    "release_0_1_relay.sql",
    "search.sql",
];

/// The revision in the database. The functions that 0.1.0 installed are revision 0.
pub(crate) async fn installed_revision<'c, E>(executor: &'c mut E) -> sqlx::Result<i32>
where
    for<'e> &'e mut E: Executor<'e, Database = sqlx::Postgres>,
{
    let has_revision = sqlx::query_scalar!(
        r#"select to_regprocedure('shiponce.functions_revision()') is not null as "exists!""#
    );
    if !has_revision.fetch_one(&mut *executor).await? {
        return Ok(0);
    }
    sqlx::query_scalar("select shiponce.functions_revision()")
        .fetch_one(executor)
        .await
}

/// The caller holds the migration's lock.
pub(crate) async fn install(connection: &mut PgConnection) -> sqlx::Result<()> {
    if installed_revision(connection).await? >= REVISION {
        return Ok(());
    }
    for file in FILES {
        connection.execute(*file).await?;
    }
    let mark = format!(
        "create or replace function shiponce.functions_revision() returns integer
         language sql stable as 'select {REVISION}'"
    );
    connection.execute(AssertSqlSafe(mark)).await?;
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
            (1, "74682a94bcb7966d"),
            "raise REVISION, and then put the new pair here"
        );
    }

    #[test]
    fn every_file_is_installed() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../migrations/functions");
        assert_eq!(std::fs::read_dir(folder).unwrap().count(), FILES.len());
    }
}
