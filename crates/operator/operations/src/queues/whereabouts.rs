//! Where a published message is now, at each queue that takes it.

use serde::Serialize;
use shiponce_postgres::Database;
use utoipa::ToSchema;

use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[derive(strum::Display, sqlx::Decode)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
#[schema(as = QueuePlace)]
pub enum Place {
    #[strum(serialize = "done")]
    Acknowledged,
    #[strum(serialize = "refused by the consumer")]
    DeadLetter,
    #[strum(serialize = "on its way back to the queue")]
    Redriven,
    #[strum(serialize = "being posted")]
    Posting,
    #[strum(serialize = "discarded by an operator")]
    Discarded,
    #[strum(serialize = "not acknowledged in time")]
    Overdue,
    #[strum(serialize = "in the queue")]
    Queued,
    /// Nobody waits for this queue's acknowledgement, so nothing more will be known.
    #[strum(serialize = "sent; the consumer does not say when it is done")]
    Unwatched,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Whereabouts {
    pub message_id: String,
    pub queue: String,
    pub place: Place,
    /// Why the consumer refused it, or the endpoint's last answer.
    pub detail: Option<String>,
}

impl Place {
    pub fn is_under_way(self) -> bool {
        matches!(self, Self::Redriven | Self::Posting | Self::Queued)
    }
}

/// A queue that has been bound anew since a message was published is listed only if it has a trace of the message.
pub async fn of_messages(database: &Database, message_ids: &[String]) -> Result<Vec<Whereabouts>> {
    let query = sqlx::query_as!(
        Whereabouts,
        r#"select message_id as "message_id!", queue as "queue!", place as "place!: Place", detail from (
               select m.id, m.dedupe_key as message_id, q.name as queue, coalesce(d.reason, p.last_answer) as detail, case
                   when shiponce.is_finished(q.name, m.dedupe_key) then 'acknowledged'
                   when d.redrive_at is not null then 'redriven'
                   when d.id is not null then 'dead_letter'
                   when p.id is not null then 'posting'
                   when shiponce.has_left(q.name, m.dedupe_key) then 'discarded'
                   when exists (select from shiponce.watches w
                                where w.message_id = m.dedupe_key and w.queue || '' = q.name
                                  and w.due_at + interval '0' < now()) then 'overdue'
                   when m.state <> 'published' or m.published_at < q.bound_at
                        or shiponce.takes(q, m.tenant, m.event_type) is not true
                        or q.name not in (select name from shiponce.listed_queues()) then null
                   when shiponce.is_watched(q, m.tenant, m.event_type, m.published_at)
                        and m.published_at + q.acknowledge_within > now() - interval '1 minute' then 'queued'
                   else 'unwatched' end as place
               from shiponce.fulfilment_outbox m cross join shiponce.queues q
               left join shiponce.dead_letters d on d.message_id = m.dedupe_key and d.queue = q.name
               left join shiponce.posts p on p.message_id = m.dedupe_key and p.queue = q.name
               where m.dedupe_key = any($1)) found
           where place is not null order by id, queue"#,
        message_ids
    );
    Ok(query.fetch_all(database).await?)
}
