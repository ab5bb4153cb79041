//! The record of every change that an operator makes.

use shiponce_domain::Tenant;

use crate::{Result, Tx};

/// Who is acting, and why.
#[derive(Clone, Debug)]
pub struct Actor {
    pub name: String,
    pub note: Option<String>,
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
        "insert into shiponce.operator_actions (tenant, action, target, actor, note, login)
         values ($1, $2, $3, $4, $5, session_user)",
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
