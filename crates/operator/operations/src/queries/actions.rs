//! The record of every change that an operator makes.

use shiponce_domain::{Tenant, Time};
use shiponce_postgres::{Database, Result, columns::parse_optional};

use super::Window;

#[derive(Debug)]
pub struct Action {
    pub id: i64,
    pub tenant: Option<Tenant>,
    pub action: String,
    pub target: String,
    pub actor: String,
    pub login: String,
    pub note: Option<String>,
    pub at: Time,
}

/// Every field that is given must match.
#[derive(Debug, Default)]
pub struct ActionFilter<'a> {
    pub tenant: Option<&'a str>,
    pub targets: Option<&'a [String]>,
    /// What the action's name begins with.
    pub action: Option<&'a str>,
    /// With or without a prefix such as `console:`.
    pub actor: Option<&'a str>,
    pub since: Option<Time>,
    pub until: Option<Time>,
}

/// Newest first.
pub async fn list(
    database: &Database,
    filter: ActionFilter<'_>,
    window: Window,
) -> Result<Vec<Action>> {
    let actions = sqlx::query!(
        "select * from shiponce.operator_actions
         where ($1::text is null or tenant = $1) and ($2::text[] is null or target = any($2))
           and ($3::text is null or starts_with(action, $3))
           and ($4::text is null or actor in ($4, 'console:' || $4, 'api:' || $4, 'sql:' || $4))
           and ($5::timestamptz is null or at >= $5) and ($6::timestamptz is null or at < $6)
           and ($7::bigint is null or id < $7)
         order by id desc limit $8",
        filter.tenant,
        filter.targets,
        filter.action,
        filter.actor,
        filter.since,
        filter.until,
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
                login: row.login,
                note: row.note,
                at: row.at,
            })
        })
        .collect()
}
