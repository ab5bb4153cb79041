//! A consumer's word that it has finished a message.

use serde::Serialize;
use shiponce_domain::Time;
use shiponce_postgres::{Database, Limits, audit};
use utoipa::ToSchema;

use crate::{Actor, Result, queries::watches as rows};

#[derive(Debug, Serialize, ToSchema)]
pub struct Acknowledgement {
    pub queue: String,
    pub message_id: String,
    /// `deliver` for an endpoint's 2xx, and otherwise who called `acknowledge`.
    pub actor: String,
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
}

impl From<rows::Acknowledgement> for Acknowledgement {
    fn from(row: rows::Acknowledgement) -> Self {
        Self {
            queue: row.queue,
            message_id: row.message_id,
            actor: row.actor,
            at: row.at,
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Acknowledged {
    /// False if this queue had acknowledged the message before.
    pub is_first: bool,
}

pub async fn acknowledge(
    database: &Database,
    queue: &str,
    message_id: &str,
    actor: &Actor,
) -> Result<Acknowledged> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    audit::act_as(&mut tx, actor).await?;
    let is_first = rows::acknowledge(&mut tx, queue, message_id).await?;
    tx.commit().await?;
    Ok(Acknowledged { is_first })
}
