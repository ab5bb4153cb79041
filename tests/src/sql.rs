//! SQL in, text out: cells joined by `|`, rows by newlines, and null as nothing.

use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};

use crate::wait;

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
