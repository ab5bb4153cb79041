//! What `doctor` asks about the installation itself: its sequences, and the processes that are connected.

use crate::{Database, Result};

/// The names are qualified and quoted, ready for SQL.
pub struct Sequence {
    pub name: String,
    pub table: String,
    pub column: String,
}

pub struct Connection {
    pub pid: i32,
    pub application: String,
    pub release: Release,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    Old,
    Current,
    /// It is inside a transaction, so another look may tell.
    Busy,
    /// Postgres does not show its statements to this role.
    Hidden,
}

pub async fn sequences_behind(database: &Database) -> Result<Vec<Sequence>> {
    let behind = sqlx::query_as!(
        Sequence,
        r#"select sequence_name as "name!", table_name as "table!", column_name as "column!"
           from shiponce.sequences_behind()"#
    );
    Ok(behind.fetch_all(database).await?)
}

/// The other connections that have one of shiponce's application names, or this process's own.
///
/// Between transactions Postgres shows a connection's last statement. 0.1.0 ends each transaction
/// with a bare `commit` or `rollback`, and later releases put a comment first.
pub async fn connections(database: &Database) -> Result<Vec<Connection>> {
    let rows = sqlx::query!(
        r#"select pid as "pid!", application_name as "application!", state, query as "query!"
           from pg_stat_activity
           where datname = current_database() and pid <> pg_backend_pid() and query is not null
             and (starts_with(application_name, 'shiponce') or application_name = current_setting('application_name'))
           order by pid limit 10000"#
    );
    let mut connections = Vec::new();
    for row in rows.fetch_all(database).await? {
        let release = match (row.state.as_deref(), row.query.as_str()) {
            (None | Some("disabled"), _) => Release::Hidden,
            (_, "commit" | "rollback") => Release::Old,
            (_, query) if query.starts_with(crate::transaction::MARK) => Release::Current,
            _ => Release::Busy,
        };
        connections.push(Connection {
            pid: row.pid,
            application: row.application,
            release,
        });
    }
    Ok(connections)
}
