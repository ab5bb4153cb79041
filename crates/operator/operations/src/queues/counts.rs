//! What each queue holds, and what it has not finished.

use serde::Serialize;
use shiponce_broker::{BrokerUrls, Counts, Declarer, Topology, open_any, within};
use shiponce_domain::{MessageType, Time};
use shiponce_postgres::Database;
use strum::VariantArray;
use utoipa::ToSchema;

use super::dead_letters;
use crate::{OperationError, Result, problems};

/// The broker's counts are as a relay last saw them, and 0 where one tenant is asked for.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Queue {
    pub name: String,
    pub messages: i64,
    pub consumers: i64,
    /// When a relay took those two counts. Null if none has.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub counted_at: Option<Time>,
    pub dead_letters: i64,
    pub unacknowledged: i64,
    pub undelivered: i64,
    pub oldest_undelivered_seconds: f64,
}

/// A queue of the settings, as the broker has it now.
#[derive(Debug, Serialize)]
pub struct LiveQueue {
    pub name: String,
    /// Absent, like the next, where there is no such queue.
    pub messages: Option<u32>,
    pub consumers: Option<u32>,
    pub dead_letters: i64,
    pub unacknowledged: i64,
    pub undelivered: i64,
}

impl Queue {
    pub fn has_unfinished_messages(&self) -> bool {
        self.dead_letters + self.unacknowledged + self.undelivered > 0
    }

    pub fn lacks_consumer(&self) -> bool {
        self.messages > 0 && self.consumers == 0
    }
}

/// Every queue, with only this tenant's messages counted.
pub(crate) async fn recorded(database: &Database, tenant: Option<&str>) -> Result<Vec<Queue>> {
    let queues = sqlx::query_as!(
        Queue,
        r#"select name as "name!", messages as "messages!", consumers as "consumers!", counted_at,
                  dead_letters as "dead_letters!", unacknowledged as "unacknowledged!", undelivered as "undelivered!",
                  oldest_undelivered_seconds as "oldest_undelivered_seconds!"
           from shiponce.count_queues($1, $2)"#,
        tenant,
        problems::MAX_COUNT + 1
    );
    Ok(queues.fetch_all(database).await?)
}

/// The queues that a tenant may know of: those that take its messages about orders, or have some unfinished.
pub async fn visible(database: &Database, tenant: Option<&str>) -> Result<Vec<Queue>> {
    let mut queues = recorded(database, tenant).await?;
    if let Some(tenant) = tenant {
        let types: Vec<&str> = MessageType::VARIANTS
            .iter()
            .map(|kind| kind.into_str())
            .collect();
        let own = sqlx::query_scalar!(
            "select name from shiponce.queues q
             where exists (select from unnest($2::text[]) event_type where shiponce.takes(q, $1, event_type))",
            tenant,
            &types as _
        );
        let own = own.fetch_all(database).await?;
        queues.retain(|queue| own.contains(&queue.name) || queue.has_unfinished_messages());
    }
    Ok(queues)
}

pub async fn named(database: &Database, name: &str, tenant: Option<&str>) -> Result<Queue> {
    let found = visible(database, tenant)
        .await?
        .into_iter()
        .find(|queue| queue.name == name);
    found.ok_or_else(|| {
        OperationError::NotFound(format!(
            "the relays' settings have no [[queue]] named {name:?}"
        ))
    })
}

pub async fn live(
    database: &Database,
    urls: Option<&BrokerUrls>,
    topology: &Topology,
    tenant: Option<&str>,
) -> Result<Vec<LiveQueue>> {
    let recorded = recorded(database, tenant).await?;
    let opened = match urls {
        Some(urls) => Some(open_any(urls).await?),
        None => None,
    };
    let mut declarer = opened
        .as_ref()
        .map(|(connection, _)| Declarer::new(connection, topology));
    let mut queues = Vec::new();
    for queue in &topology.queues {
        let (counts, at_broker) = match declarer.as_mut().filter(|_| !queue.is_delivered()) {
            Some(declarer) => (
                declarer.counts(&queue.name).await?,
                declarer.depth(&queue.dead_letter_name()).await?,
            ),
            None => (Some(Counts::default()), None),
        };
        let record = recorded.iter().find(|record| record.name == queue.name);
        queues.push(LiveQueue {
            name: queue.name.clone(),
            messages: counts.map(|counts| counts.messages),
            consumers: counts.map(|counts| counts.consumers),
            dead_letters: dead_letters::count(database, &queue.name, tenant).await?
                + i64::from(at_broker.unwrap_or(0)),
            unacknowledged: record.map_or(0, |record| record.unacknowledged),
            undelivered: record.map_or(0, |record| record.undelivered),
        });
    }
    if let Some((connection, _)) = &opened {
        within(connection.close(200, "done".into())).await?;
    }
    Ok(queues)
}
