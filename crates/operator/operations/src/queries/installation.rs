//! What `doctor` asks about the installation's sequences.

use shiponce_postgres::{Database, Result};

/// The names are qualified and quoted, ready for SQL.
pub struct Sequence {
    pub name: String,
    pub table: String,
    pub column: String,
}

pub async fn sequences_behind(database: &Database) -> Result<Vec<Sequence>> {
    let behind = sqlx::query_as!(
        Sequence,
        r#"select sequence_name as "name!", table_name as "table!", column_name as "column!"
           from shiponce.sequences_behind()"#
    );
    Ok(behind.fetch_all(database).await?)
}
