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
