//! What the database is told of every endpoint, from a file or stored: its settings, and its secrets' fingerprints.
//!
//! A listing outlives its endpoint, so a receipt can always be read by the settings that it came under.

use std::sync::Arc;

use serde_json::Value;
use shiponce_domain::{EndpointName, GatewayName, Tenant, Time};
use shiponce_gateways::{Endpoint, EndpointSettings};
use shiponce_postgres::{Database, Limits, Result, Tx, columns::column};

use crate::{Secrets, modes};

/// As a process or a change last listed it.
pub struct Listed {
    pub tenant: String,
    pub name: String,
    pub settings: Option<Value>,
    /// Absent unless it is stored now.
    pub stored_settings: Option<Value>,
}

pub struct SecretUse {
    pub tenant: String,
    pub name: String,
    pub fingerprint: String,
    pub expires_at: Option<Time>,
    pub last_matched_at: Option<Time>,
}

/// Lists these endpoints with their secrets' fingerprints. The settings of an endpoint whose name now goes
/// to another gateway are kept, so that its receipts can still be read.
pub async fn put(tx: &mut Tx, endpoints: &[Arc<Endpoint>]) -> Result<()> {
    sqlx::query!(
        "insert into shiponce.replaced_endpoints (tenant, name, gateway, settings)
         select tenant, name, e.gateway, e.settings
         from unnest($1::text[], $2::text[], $3::text[]) new(tenant, name, gateway)
         join shiponce.endpoints e using (tenant, name)
         where e.gateway <> new.gateway and e.settings is not null order by 1, 2
         on conflict (tenant, name, gateway) do update set settings = excluded.settings",
        column(endpoints, |one| one.tenant.as_str()) as _,
        column(endpoints, |one| one.name.as_str()) as _,
        column(endpoints, |one| one.gateway.as_str()) as _,
    )
    .execute(&mut *tx)
    .await?;
    sqlx::query!(
        "insert into shiponce.endpoints (tenant, name, mode, has_old_handler, gateway, is_shared_account, settings)
         select * from unnest($1::text[], $2::text[], $3::text[], $4::boolean[], $5::text[], $6::boolean[],
             $7::text[]::jsonb[])
         order by 1, 2
         on conflict (tenant, name) do update
         set mode = excluded.mode, has_old_handler = excluded.has_old_handler, gateway = excluded.gateway,
             is_shared_account = excluded.is_shared_account, settings = excluded.settings",
        column(endpoints, |one| one.tenant.as_str()) as _,
        column(endpoints, |one| one.name.as_str()) as _,
        column(endpoints, |one| one.settings.mode_or_default().into_str()) as _,
        column(endpoints, |one| one.forward_to.is_some()) as _,
        column(endpoints, |one| one.gateway.as_str()) as _,
        column(endpoints, |one| one.settings.shared_account) as _,
        column(endpoints, |one| one.settings.public().to_string()) as _,
    )
    .execute(&mut *tx)
    .await?;
    set_secrets(tx, endpoints).await?;
    modes::note_modes(tx).await
}

/// Drops the secrets that these endpoints no longer have. A secret that stays keeps its last match.
async fn set_secrets(tx: &mut Tx, endpoints: &[Arc<Endpoint>]) -> Result<()> {
    let mut secrets = Vec::new();
    for endpoint in endpoints {
        secrets.extend(endpoint.secret_marks().map(|mark| (endpoint, mark)));
    }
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
        column(&secrets, |(endpoint, _)| endpoint.tenant.as_str()) as _,
        column(&secrets, |(endpoint, _)| endpoint.name.as_str()) as _,
        column(&secrets, |(_, mark)| mark.fingerprint.as_str()) as _,
        column(&secrets, |(_, mark)| mark.expires_at) as _,
    )
    .execute(tx)
    .await?;
    Ok(())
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

/// The endpoint as it was last listed at this gateway, whether or not it is still there. It has no secrets,
/// so it can only read.
pub async fn last_listed(
    database: &Database,
    tenant: &Tenant,
    name: &EndpointName,
    gateway: &GatewayName,
) -> Result<Option<Arc<Endpoint>>> {
    let query = sqlx::query_scalar!(
        "select coalesce(
             (select settings from shiponce.endpoints where tenant = $1 and name = $2 and gateway = $3),
             (select settings from shiponce.replaced_endpoints where tenant = $1 and name = $2 and gateway = $3))",
tenant.as_str(), name.as_str(), gateway.as_str()    );
    let listed: Option<Value> = query.fetch_one(database).await?;
    let settings = listed.and_then(|listed| EndpointSettings::from_public(listed).ok());
    Ok(settings.and_then(|settings| Secrets::None.build(settings).ok()))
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
