//! The checks of what an upgrade or a move can leave behind: unfinished parts of `migrate`, and
//! sequences that lag.

use shiponce_postgres::{Database, Result, indexes};

use super::finding::Finding;
use crate::backfill;

pub(super) async fn check(database: &Database, findings: &mut Vec<Finding>) -> Result<()> {
    let remedy = "run `shiponce migrate`; payments go on meanwhile";
    for index in indexes::unbuilt(database).await? {
        let finding = format!("the index {} is not built", index.name);
        findings.push(Finding::warn("schema", finding, remedy));
    }
    if !backfill::is_done(database).await? {
        let finding = "`migrate` has not been through all the stored orders";
        findings.push(Finding::warn("schema", finding, remedy));
    }
    findings.extend(sequences(database).await);
    Ok(())
}

async fn sequences(database: &Database) -> Vec<Finding> {
    match sequences_behind(database).await {
        Ok(behind) if behind.is_empty() => {
            vec![Finding::ok("sequences", "each is ahead of its table")]
        }
        Ok(behind) => behind.iter().map(lagging).collect(),
        Err(error) => vec![Finding::warn(
            "sequences",
            format!("could not be checked: {error}"),
            "run `shiponce doctor` as the schema's owner",
        )],
    }
}

fn lagging(sequence: &Sequence) -> Finding {
    let Sequence {
        name,
        table,
        column,
    } = sequence;
    let finding = format!("{name} is behind {table}, so new rows get ids that are taken");
    let remedy = format!(
        "as the schema's owner: select setval('{name}', (select max({column}) from {table}));"
    );
    Finding::fail("sequences", finding, &remedy)
}

/// The names are qualified and quoted, ready for SQL.
struct Sequence {
    pub name: String,
    pub table: String,
    pub column: String,
}

async fn sequences_behind(database: &Database) -> Result<Vec<Sequence>> {
    let behind = sqlx::query_as!(
        Sequence,
        r#"select sequence_name as "name!", table_name as "table!", column_name as "column!"
           from shiponce.sequences_behind()"#
    );
    Ok(behind.fetch_all(database).await?)
}
