//! The record of what operators have done.

use serde::Serialize;
use shiponce_domain::{Tenant, Time};
use shiponce_store::{Database, operator::actions as rows};
use utoipa::ToSchema;

use crate::{Page, Paging, Result, convert};

#[derive(Debug, Serialize, ToSchema)]
pub struct Action {
    pub id: i64,
    #[schema(value_type = Option<String>)]
    pub tenant: Option<Tenant>,
    pub action: String,
    pub target: String,
    pub actor: String,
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
            note: row.note,
            at: row.at,
        }
    }
}

/// Newest first.
pub async fn list(
    database: &Database,
    tenant: Option<&str>,
    paging: Paging,
) -> Result<Page<Action>> {
    let found = rows::list(database, tenant, None, paging.window()).await?;
    Ok(paging.page(convert(found), |action: &Action| action.id))
}
