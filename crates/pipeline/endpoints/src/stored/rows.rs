//! The rows of `stored_endpoints`.

use shiponce_postgres::{Database, Result, Tx};

/// A removed endpoint keeps its row, so that every process hears of the removal.
#[derive(Clone, Debug, Default)]
pub struct Row {
    pub tenant: String,
    pub name: String,
    pub version: i64,
    pub settings: Option<String>,
    pub sealed_secrets: Option<Vec<u8>>,
    pub sealed_api: Option<Vec<u8>>,
}

/// Makes changes take turns, so that their versions commit in order.
pub async fn lock(tx: &mut Tx) -> Result<()> {
    sqlx::query!("select from pg_advisory_xact_lock(hashtext('shiponce.endpoints'))")
        .execute(tx)
        .await?;
    Ok(())
}

/// The version comes from the clock, so that none is used again after a restore.
pub async fn put(tx: &mut Tx, endpoint: &Row) -> Result<()> {
    sqlx::query!(
        "insert into shiponce.stored_endpoints (tenant, name, settings, sealed_secrets, sealed_api, version)
         values ($1, $2, $3, $4, $5, greatest(
             (select max(version) + 1 from shiponce.stored_endpoints), extract(epoch from clock_timestamp()) * 1000000))
         on conflict (tenant, name) do update
         set settings = excluded.settings, sealed_secrets = excluded.sealed_secrets, sealed_api = excluded.sealed_api,
             version = excluded.version",
        endpoint.tenant,
        endpoint.name,
        endpoint.settings,
        endpoint.sealed_secrets,
        endpoint.sealed_api
    )
    .execute(tx)
    .await?;
    Ok(())
}

pub async fn get(tx: &mut Tx, tenant: &str, name: &str) -> Result<Option<Row>> {
    let query = sqlx::query_as!(
        Row,
        "select * from shiponce.stored_endpoints where tenant = $1 and name = $2 and settings is not null",
        tenant,
        name
    );
    Ok(query.fetch_optional(tx).await?)
}

pub async fn latest_version(database: &Database) -> Result<i64> {
    let rows = database
        .read("select coalesce(max(version), 0) from shiponce.stored_endpoints".to_owned())
        .await?;
    let version = rows
        .first()
        .map(|row| sqlx::Row::try_get(row, 0))
        .transpose()?;
    Ok(version.unwrap_or(0))
}

/// In the order of their versions.
pub async fn changed_since(tx: &mut Tx, version: i64, limit: i64) -> Result<Vec<Row>> {
    let query = sqlx::query_as!(
        Row,
        "select * from shiponce.stored_endpoints where version > $1 order by version limit $2",
        version,
        limit
    );
    Ok(query.fetch_all(tx).await?)
}
