//! What the Postgres server says of itself.

use shiponce_domain::Time;
use shiponce_postgres::{Database, Result};

pub struct Server {
    pub now: Time,
    pub version: String,
    pub is_standby: bool,
    pub fsync: String,
    pub synchronous_commit: String,
}

pub async fn read(database: &Database) -> Result<Server> {
    let server = sqlx::query_as!(
        Server,
        r#"select clock_timestamp() as "now!", current_setting('server_version') as "version!",
                  pg_is_in_recovery() as "is_standby!", current_setting('fsync') as "fsync!",
                  current_setting('synchronous_commit') as "synchronous_commit!""#
    );
    Ok(server.fetch_one(database).await?)
}
