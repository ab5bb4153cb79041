//! The endpoints that are kept in the database, and what is known of every endpoint's secrets.

use serde_json::Value;
use shiponce_domain::Time;
use shiponce_postgres::{Database, Limits, Result, Tx, columns::column};

/// A removed one keeps its row, so that every process hears of the removal.
#[derive(Clone, Debug, Default)]
pub struct Stored {
    pub tenant: String,
    pub name: String,
    pub version: i64,
    pub settings: Option<String>,
    pub sealed_secrets: Option<Vec<u8>>,
    pub sealed_api: Option<Vec<u8>>,
}

pub struct SecretUse {
    pub tenant: String,
    pub name: String,
    pub fingerprint: String,
    pub expires_at: Option<Time>,
    pub last_matched_at: Option<Time>,
}

/// As a process or a change last listed it.
pub struct Listed {
    pub tenant: String,
    pub name: String,
    pub settings: Option<Value>,
    /// Absent unless it is stored now.
    pub stored_settings: Option<Value>,
}

/// Makes changes take turns, so that their versions commit in order.
pub async fn lock(tx: &mut Tx) -> Result<()> {
    sqlx::query!("select from pg_advisory_xact_lock(hashtext('shiponce.endpoints'))")
        .execute(tx)
        .await?;
    Ok(())
}

/// The version comes from the clock, so that none is used again after a restore.
pub async fn put(tx: &mut Tx, endpoint: &Stored) -> Result<()> {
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

pub async fn get(tx: &mut Tx, tenant: &str, name: &str) -> Result<Option<Stored>> {
    let query = sqlx::query_as!(
        Stored,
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
pub async fn changed_since(tx: &mut Tx, version: i64, limit: i64) -> Result<Vec<Stored>> {
    let query = sqlx::query_as!(
        Stored,
        "select * from shiponce.stored_endpoints where version > $1 order by version limit $2",
        version,
        limit
    );
    Ok(query.fetch_all(tx).await?)
}

/// Those that were removed long ago are among them.
pub async fn listed(tx: &mut Tx, tenant: Option<&str>, name: Option<&str>) -> Result<Vec<Listed>> {
    let query = sqlx::query_as!(
        Listed,
        r#"select e.tenant, e.name, e.settings, s.settings::jsonb as stored_settings
           from shiponce.endpoints e left join shiponce.stored_endpoints s using (tenant, name)
           where ($1::text is null or e.tenant = $1) and ($2::text is null or e.name = $2) order by 1, 2"#,
        tenant,
        name
    );
    Ok(query.fetch_all(tx).await?)
}

pub struct Namesake {
    pub name: String,
    pub format: String,
}

/// For each wire format, one of the tenant's endpoints that has had this name or this id space.
pub async fn sharing_ids(
    tx: &mut Tx,
    tenant: &str,
    name: &str,
    gateway: &str,
) -> Result<Vec<Namesake>> {
    let query = sqlx::query_as!(
        Namesake,
        r#"select min(name) as "name!", settings ->> 'gateway' as "format!" from shiponce.endpoints
           where tenant = $1 and (name = $2 or gateway = $3) and settings is not null group by 2"#,
        tenant,
        name,
        gateway
    );
    Ok(query.fetch_all(tx).await?)
}

/// The settings that it had when it was last listed at this gateway, whether or not it is still there.
pub async fn last_settings(
    database: &Database,
    tenant: &str,
    name: &str,
    gateway: &str,
) -> Result<Option<Value>> {
    let query = sqlx::query_scalar!(
        "select coalesce(
             (select settings from shiponce.endpoints where tenant = $1 and name = $2 and gateway = $3),
             (select settings from shiponce.replaced_endpoints where tenant = $1 and name = $2 and gateway = $3))",
        tenant,
        name,
        gateway
    );
    Ok(query.fetch_one(database).await?)
}

/// Forgets a removed endpoint's modes and secrets.
pub async fn forget(tx: &mut Tx, tenant: &str, name: &str) -> Result<()> {
    sqlx::query!(
        "with modes as (delete from shiponce.mode_overrides where tenant = $1 and name = $2)
         delete from shiponce.endpoint_secrets where tenant = $1 and name = $2",
        tenant,
        name
    )
    .execute(tx)
    .await?;
    Ok(())
}

pub async fn secrets(
    tx: &mut Tx,
    tenant: Option<&str>,
    name: Option<&str>,
) -> Result<Vec<SecretUse>> {
    let query = sqlx::query_as!(
        SecretUse,
        "select * from shiponce.endpoint_secrets where ($1::text is null or tenant = $1) and ($2::text is null or name = $2)
         order by expires_at desc, fingerprint",
        tenant,
        name
    );
    Ok(query.fetch_all(tx).await?)
}

/// These become the only secrets of their endpoints. One that was there keeps its last match.
pub async fn set_secrets(tx: &mut Tx, secrets: &[SecretUse]) -> Result<()> {
    sqlx::query!(
        "with given as (
             select distinct on (1, 2, 3) * from unnest($1::text[], $2::text[], $3::text[], $4::timestamptz[])
                 g(tenant, name, fingerprint, expires_at) order by 1, 2, 3, 4 desc
         ), dropped as (
             delete from shiponce.endpoint_secrets
             where (tenant, name) in (select tenant, name from given)
               and (tenant, name, fingerprint) not in (select tenant, name, fingerprint from given)
         )
         insert into shiponce.endpoint_secrets as known (tenant, name, fingerprint, expires_at) table given
         on conflict (tenant, name, fingerprint) do update set expires_at = excluded.expires_at
         where known.expires_at is distinct from excluded.expires_at",
        column(secrets, |one| one.tenant.as_str()) as _,
        column(secrets, |one| one.name.as_str()) as _,
        column(secrets, |one| one.fingerprint.as_str()) as _,
        column(secrets, |one| one.expires_at) as _,
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// Passes over a row that another receiver is writing.
pub async fn note_matches(database: &Database, secrets: &[SecretUse]) -> Result<()> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    sqlx::query!(
        "with matches as (
             select * from unnest($1::text[], $2::text[], $3::text[], $4::timestamptz[]) m(tenant, name, fingerprint, at)
         ), endpoints as (
             update shiponce.endpoints e set last_webhook_at = greatest(e.last_webhook_at, m.at)
             from (select tenant, name, max(at) as at from matches group by 1, 2) m
             where e.ctid = (select k.ctid from shiponce.endpoints k where k.tenant = m.tenant and k.name = m.name
                             for no key update skip locked)
         )
         update shiponce.endpoint_secrets s set last_matched_at = greatest(s.last_matched_at, m.at) from matches m
         where s.ctid = (select k.ctid from shiponce.endpoint_secrets k
                         where k.tenant = m.tenant and k.name = m.name and k.fingerprint = m.fingerprint
                         for no key update skip locked)",
        column(secrets, |one| one.tenant.as_str()) as _,
        column(secrets, |one| one.name.as_str()) as _,
        column(secrets, |one| one.fingerprint.as_str()) as _,
        column(secrets, |one| one.last_matched_at) as _,
    )
    .execute(&mut tx)
    .await?;
    tx.commit().await
}
