//! `shiponce.enqueue`, for a shop that has no SQL to call it with.

use serde::Deserialize;
use serde_json::value::RawValue;
use shiponce_domain::Tenant;
use shiponce_postgres::{Database, Limits, audit};
use sqlx::types::Json;
use utoipa::ToSchema;

use crate::{Actor, Result};

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OwnMessage {
    pub event_type: String,
    pub dedupe_key: String,
    #[schema(value_type = Object)]
    pub payload: Box<RawValue>,
    pub ordering_key: Option<String>,
}

/// Writes the shop's own message to the outbox. Returns false for a repeat.
pub async fn enqueue(
    database: &Database,
    tenant: &Tenant,
    message: &OwnMessage,
    actor: &Actor,
) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select shiponce.enqueue($1, $2, $3, $4, $5) as "is_new!""#,
        message.event_type,
        message.dedupe_key,
        Json(&message.payload) as _,
        message.ordering_key,
        tenant.as_str()
    );
    let mut tx = database.begin(Limits::PATIENT).await?;
    let is_new = query.fetch_one(&mut tx).await?;
    if is_new {
        let target = format!("{tenant}:{}:{}", message.event_type, message.dedupe_key);
        audit::record(&mut tx, actor, "outbox.enqueue", Some(tenant), &target).await?;
    }
    tx.commit().await?;
    Ok(is_new)
}
