//! The endpoints that receivers serve, and the modes that operators have set for them.

use shiponce_domain::{Class, GatewayName, Mode};
use shiponce_postgres::{Result, Tx, columns::column};

/// An endpoint as its receiver's file has it.
#[derive(Clone, Debug)]
pub struct Listing {
    pub tenant: String,
    pub name: String,
    pub mode: Mode,
    pub has_old_handler: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Override {
    pub tenant: String,
    pub name: String,
    pub class: Class,
    pub mode: Mode,
}

/// An endpoint that a receiver serves.
pub struct Served<'a> {
    pub listing: Listing,
    pub gateway: &'a GatewayName,
    pub is_shared_account: bool,
    /// As JSON with no secret.
    pub settings: String,
}

pub async fn list_endpoints(tx: &mut Tx, served: &[Served<'_>]) -> Result<()> {
    sqlx::query!(
        "insert into shiponce.replaced_endpoints (tenant, name, gateway, settings)
         select tenant, name, e.gateway, e.settings
         from unnest($1::text[], $2::text[], $3::text[]) new(tenant, name, gateway)
         join shiponce.endpoints e using (tenant, name)
         where e.gateway <> new.gateway and e.settings is not null order by 1, 2
         on conflict (tenant, name, gateway) do update set settings = excluded.settings",
        column(served, |one| one.listing.tenant.as_str()) as _,
        column(served, |one| one.listing.name.as_str()) as _,
        column(served, |one| one.gateway.as_str()) as _,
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
        column(served, |one| one.listing.tenant.as_str()) as _,
        column(served, |one| one.listing.name.as_str()) as _,
        column(served, |one| one.listing.mode.into_str()) as _,
        column(served, |one| one.listing.has_old_handler) as _,
        column(served, |one| one.gateway.as_str()) as _,
        column(served, |one| one.is_shared_account) as _,
        column(served, |one| one.settings.as_str()) as _,
    )
    .execute(&mut *tx)
    .await?;
    note_modes(tx).await
}

async fn note_modes(tx: &mut Tx) -> Result<()> {
    sqlx::query!("select from shiponce.note_modes()")
        .execute(tx)
        .await?;
    Ok(())
}

pub async fn endpoints(tx: &mut Tx) -> Result<Vec<Listing>> {
    let rows = sqlx::query!(
        "select tenant, name, mode, has_old_handler from shiponce.endpoints order by tenant, name"
    )
    .fetch_all(tx)
    .await?;
    rows.into_iter()
        .map(|row| {
            Ok(Listing {
                mode: row.mode.parse()?,
                tenant: row.tenant,
                name: row.name,
                has_old_handler: row.has_old_handler,
            })
        })
        .collect()
}

pub async fn overrides(tx: &mut Tx) -> Result<Vec<Override>> {
    let rows = sqlx::query!("select * from shiponce.mode_overrides order by tenant, name, class")
        .fetch_all(tx)
        .await?;
    rows.into_iter()
        .map(|row| {
            Ok(Override {
                class: row.class.parse()?,
                mode: row.mode.parse()?,
                tenant: row.tenant,
                name: row.name,
            })
        })
        .collect()
}

/// Those of `overrides` that are the endpoint's own.
pub fn of_endpoint<'a>(
    tenant: &'a str,
    name: &'a str,
    overrides: &'a [Override],
) -> impl Iterator<Item = (Class, Mode)> + 'a {
    overrides
        .iter()
        .filter(move |found| found.tenant == tenant && found.name == name)
        .map(|found| (found.class, found.mode))
}

/// Makes operators take turns, so that two changes that are each allowed cannot add up to one that is not.
pub async fn lock(tx: &mut Tx) -> Result<()> {
    sqlx::query!("lock table shiponce.mode_overrides in share row exclusive mode")
        .execute(tx)
        .await?;
    Ok(())
}

/// With no mode, these classes go back to the file's.
pub async fn set(
    tx: &mut Tx,
    tenant: &str,
    name: &str,
    classes: &[Class],
    mode: Option<Mode>,
) -> Result<()> {
    let classes: Vec<&str> = classes.iter().map(|class| class.into_str()).collect();
    sqlx::query!(
        "delete from shiponce.mode_overrides where tenant = $1 and name = $2 and class = any($3)",
        tenant,
        name,
        &classes as _
    )
    .execute(&mut *tx)
    .await?;
    sqlx::query!(
        "insert into shiponce.mode_overrides (tenant, name, class, mode)
         select $1, $2, unnest($3::text[]), $4 where $4::text is not null",
        tenant,
        name,
        &classes as _,
        mode.map(<&str>::from)
    )
    .execute(&mut *tx)
    .await?;
    note_modes(tx).await
}
