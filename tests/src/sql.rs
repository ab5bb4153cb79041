//! SQL in, text out: cells joined by `|`, rows by newlines, and null as nothing.

use std::sync::Mutex;

use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};

use crate::wait;

const MAX_IDLE_SESSIONS: usize = 12;

/// A connection of its own, for holding a transaction open.
pub struct Session(PgConnection);

impl Session {
    pub async fn open(url: &str) -> sqlx::Result<Self> {
        let connecting = tokio::time::timeout(wait::DEADLINE, Box::pin(PgConnection::connect(url)));
        Ok(Self(connecting.await.expect("Postgres hangs")?))
    }

    pub async fn try_sql(&mut self, sql: &str) -> sqlx::Result<String> {
        let rows = sqlx::raw_sql(AssertSqlSafe(sql.to_owned()))
            .fetch_all(&mut self.0)
            .await?;
        let line = |row: &sqlx::postgres::PgRow| {
            let cells = (0..row.len()).map(|place| {
                row.get_unchecked::<Option<&str>, _>(place)
                    .unwrap_or_default()
            });
            cells.collect::<Vec<_>>().join("|")
        };
        Ok(rows.iter().map(line).collect::<Vec<_>>().join("\n"))
    }

    pub async fn sql(&mut self, sql: &str) -> String {
        self.try_sql(sql)
            .await
            .unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    pub async fn close(self) {
        let _ = self.0.close().await;
    }
}

/// Runs each text as if on a new connection, but reuses connections, since a new one costs Postgres
/// ten times as much as a query. It does not reconnect, so it is for a server that stays up.
#[derive(Default)]
pub struct Pool {
    idle: Mutex<Vec<Session>>,
}

impl Pool {
    pub fn clear(&self) {
        self.idle.lock().unwrap().clear();
    }

    pub async fn try_sql(&self, url: &str, sql: &str) -> sqlx::Result<String> {
        let idle = self.idle.lock().unwrap().pop();
        let mut session = match idle {
            Some(session) => session,
            None => Session::open(url).await?,
        };
        let result = session.try_sql(sql).await;
        // This fails if the text left a transaction open.
        let is_reset = session.try_sql("discard all").await.is_ok();
        let mut idle = self.idle.lock().unwrap();
        if sql.contains("alter database") {
            // Only new connections get the database's new defaults.
            idle.clear();
        } else if is_reset && idle.len() < MAX_IDLE_SESSIONS {
            idle.push(session);
        }
        result
    }
}

pub async fn try_sql(url: &str, sql: &str) -> sqlx::Result<String> {
    let mut session = Session::open(url).await?;
    let result = session.try_sql(sql).await;
    session.close().await;
    result
}

pub async fn sql(url: &str, sql: &str) -> String {
    try_sql(url, sql)
        .await
        .unwrap_or_else(|error| panic!("{sql}: {error}"))
}

pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
