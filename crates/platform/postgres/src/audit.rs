//! The record of every change that an operator makes.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use shiponce_domain::Tenant;
use sqlx::types::Json;

use crate::{Result, Tx};

/// Who is acting, and why.
#[derive(Clone, Debug)]
pub struct Actor {
    pub name: String,
    pub note: Option<String>,
}

/// One thing that an action changed. It holds no secret, and nothing about the buyer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub what: String,
    /// Null where there was none. So for `to`.
    pub from: Value,
    pub to: Value,
    /// If present, the two values are in minor units of this currency.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
}

impl Change {
    pub fn new(what: impl Into<String>, from: impl Into<Value>, to: impl Into<Value>) -> Self {
        Self {
            what: what.into(),
            from: from.into(),
            to: to.into(),
            currency: None,
        }
    }
}

/// Takes the change's own transaction, so that neither can exist without the other.
pub async fn record(
    tx: &mut Tx,
    actor: &Actor,
    action: &str,
    tenant: Option<&Tenant>,
    target: &str,
) -> Result<()> {
    record_changes(tx, actor, action, tenant, target, &[]).await
}

/// As [`record`], for an action whose name and target do not say what it changed.
pub async fn record_changes(
    tx: &mut Tx,
    actor: &Actor,
    action: &str,
    tenant: Option<&Tenant>,
    target: &str,
    changes: &[Change],
) -> Result<()> {
    sqlx::query!(
        "insert into shiponce.operator_actions (tenant, action, target, actor, note, login, changes)
         values ($1, $2, $3, $4, $5, session_user, $6)",
        tenant.map(Tenant::as_str),
        action,
        target,
        actor.name,
        actor.note,
        Json(changes) as _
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
