//! The record of every change that an operator makes.

use shiponce_domain::{Tenant, Time};

use super::{Window, parse_optional};
use crate::{Database, Result, Tx};

/// Who is acting, and why.
#[derive(Clone, Debug)]
pub struct Actor {
    pub name: String,
    pub note: Option<String>,
}

#[derive(Debug)]
pub struct Action {
    pub id: i64,
    pub tenant: Option<Tenant>,
    pub action: String,
    pub target: String,
    pub actor: String,
    pub note: Option<String>,
    pub at: Time,
}

/// Takes the change's own transaction, so that neither can exist without the other.
pub async fn record(
    tx: &mut Tx,
    actor: &Actor,
    action: &str,
    tenant: Option<&Tenant>,
    target: &str,
) -> Result<()> {
    sqlx::query!(
        "insert into shiponce.operator_actions (tenant, action, target, actor, note) values ($1, $2, $3, $4, $5)",
        tenant.map(Tenant::as_str),
        action,
        target,
        actor.name,
        actor.note
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// Names the actor to those of the shop's functions that record their own call, for the rest of
/// the transaction.
pub async fn act_as(tx: &mut Tx, actor: &Actor) -> Result<()> {
    sqlx::query!(
        "select from set_config('shiponce.actor', $1, true) actor, set_config('shiponce.note', $2, true) note",
        actor.name,
        actor.note.as_deref().unwrap_or_default()
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// Whether this is the last action that one of the shop's functions recorded in the transaction.
pub async fn is_recorded(tx: &mut Tx, action: &str, target: &str) -> Result<bool> {
    let last = sqlx::query_scalar!("select current_setting('shiponce.audited', true)");
    Ok(last.fetch_one(tx).await? == Some(format!("{action} {target}")))
}

/// Newest first. With `targets`, only the actions on those.
pub async fn list(
    database: &Database,
    tenant: Option<&str>,
    targets: Option<&[String]>,
    window: Window,
) -> Result<Vec<Action>> {
    let actions = sqlx::query!(
        "select * from shiponce.operator_actions
         where ($1::text is null or tenant = $1) and ($2::text[] is null or target = any($2))
           and ($3::bigint is null or id < $3)
         order by id desc limit $4",
        tenant,
        targets,
        window.past,
        window.limit
    );
    let rows = actions.fetch_all(database).await?;
    rows.into_iter()
        .map(|row| {
            Ok(Action {
                id: row.id,
                tenant: parse_optional(row.tenant)?,
                action: row.action,
                target: row.target,
                actor: row.actor,
                note: row.note,
                at: row.at,
            })
        })
        .collect()
}
