//! The record of what operators have done.

use serde::Serialize;
use shiponce_domain::{Tenant, Time};
use shiponce_postgres::Database;
use utoipa::ToSchema;

pub use crate::queries::actions::ActionFilter;
use crate::{Page, Paging, Result, convert, queries::actions as rows};

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Action {
    pub id: i64,
    #[schema(value_type = Option<String>)]
    pub tenant: Option<Tenant>,
    pub action: String,
    pub target: String,
    pub actor: String,
    /// The role that logged in to Postgres. Empty where that was not recorded.
    pub login: String,
    pub note: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
}

impl From<rows::Action> for Action {
    fn from(row: rows::Action) -> Self {
        Self {
            id: row.id,
            tenant: row.tenant,
            action: row.action,
            target: row.target,
            actor: row.actor,
            login: row.login,
            note: row.note,
            at: row.at,
        }
    }
}

/// Newest first.
pub async fn list(
    database: &Database,
    filter: ActionFilter<'_>,
    paging: Paging,
) -> Result<Page<Action>> {
    let found = rows::list(database, filter, paging.window()).await?;
    Ok(paging.page(convert(found), |action: &Action| action.id))
}

/// The last thing that was done to an order, a message, or an event as `gateway:id`.
pub async fn last_on(
    database: &Database,
    tenant: &Tenant,
    target: String,
) -> Result<Option<Action>> {
    let filter = ActionFilter {
        tenant: Some(tenant.as_str()),
        targets: Some(&[target]),
        ..ActionFilter::default()
    };
    Ok(list(database, filter, Paging::default())
        .await?
        .items
        .into_iter()
        .next())
}
