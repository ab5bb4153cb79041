//! The checks of what an upgrade or a move can leave behind: unfinished parts of `migrate`, sequences
//! that lag, and processes of 0.1.0.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use shiponce_store::{
    Database, Result, backfill, indexes,
    operator::installation::{self, Connection, Release, Sequence},
};

use super::Finding;

/// A connection shows its release only between transactions, so a busy one is looked at again.
const LOOKS: u32 = 10;
const BETWEEN_LOOKS: Duration = Duration::from_millis(30);

pub(super) async fn check(database: &Database, findings: &mut Vec<Finding>) -> Result<()> {
    let remedy = "run `shiponce migrate`; payments go on meanwhile";
    for index in indexes::unbuilt(database).await? {
        let finding = format!("the index {} is not built", index.name);
        findings.push(Finding::warn("schema", finding, remedy));
    }
    if !backfill::is_done(database).await? {
        let finding = "some orders from 0.1.0 have no paid_minor yet";
        findings.push(Finding::warn("schema", finding, remedy));
    }
    findings.extend(sequences(database).await);
    findings.push(processes(&connections(database).await?));
    Ok(())
}

async fn sequences(database: &Database) -> Vec<Finding> {
    match installation::sequences_behind(database).await {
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

async fn connections(database: &Database) -> Result<Vec<Connection>> {
    let is_busy = |connection: &Connection| connection.release == Release::Busy;
    let mut seen = BTreeMap::new();
    for _ in 0..LOOKS {
        for connection in installation::connections(database).await? {
            if seen.get(&connection.pid).is_none_or(is_busy) {
                seen.insert(connection.pid, connection);
            }
        }
        if !seen.values().any(is_busy) {
            break;
        }
        tokio::time::sleep(BETWEEN_LOOKS).await;
    }
    Ok(seen.into_values().collect())
}

fn processes(connections: &[Connection]) -> Finding {
    let with = |release| connections.iter().filter(move |one| one.release == release);
    let mut unchecked = String::new();
    let busy = with(Release::Busy).count();
    if busy > 0 {
        unchecked += &format!("; not checked, because they were in a transaction: {busy}");
    }
    let hidden = with(Release::Hidden).count();
    if hidden > 0 {
        unchecked += &format!("; not checked, because this role lacks pg_read_all_stats: {hidden}");
    }

    let old: BTreeSet<&str> = with(Release::Old)
        .map(|connection| connection.application.as_str())
        .collect();
    if old.is_empty() {
        let current = with(Release::Current).count();
        let finding = format!("connections that are up to date: {current}{unchecked}");
        return Finding::ok("processes", finding);
    }
    let names = Vec::from_iter(old).join(", ");
    Finding::warn(
        "processes",
        format!("a process of 0.1.0 is connected: {names}{unchecked}"),
        "replace it; until then it judges plain payments by the old rules, and leaves the rest to new processes",
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::doctor::Level;

    #[test]
    fn what_could_not_be_seen_is_not_called_up_to_date() {
        let connection = |release| Connection {
            pid: 1,
            application: "shiponce relay".to_owned(),
            release,
        };
        let found = processes(&[Release::Current, Release::Hidden].map(connection));
        assert_eq!(found.level, Level::Ok);
        assert_eq!(
            found.finding,
            "connections that are up to date: 1; not checked, because this role lacks pg_read_all_stats: 1"
        );
    }
}
