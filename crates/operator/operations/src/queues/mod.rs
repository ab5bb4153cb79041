//! What the broker holds, and mending it.
//!
//! Looking at dead letters takes each without removing it, and the broker puts them back afterwards.

mod broker;

use serde::Serialize;
use shiponce_broker::{
    BrokerUrls, DeadLetters, Declarer, Envelope, Letter, QueueSettings, Topology, open_any,
};
use shiponce_domain::{Tenant, Time};
use shiponce_postgres::{Database, Limits, audit};

pub use self::broker::{Broker, Reachable};
use crate::{
    Actor, Changed, OperationError, Page, Paging, Result, convert,
    queries::{posts, watches},
    shipments, status,
};

pub struct Queues<'a> {
    pub database: &'a Database,
    pub urls: &'a BrokerUrls,
    pub topology: &'a Topology,
    /// Other tenants' messages are passed over.
    pub tenant: Option<&'a str>,
}

#[derive(Debug, Serialize)]
pub struct Queue {
    pub name: String,
    /// Absent, like the next two, where there is no such queue.
    pub messages: Option<u32>,
    pub consumers: Option<u32>,
    pub dead_letters: Option<u32>,
    pub unacknowledged: i64,
    pub undelivered: i64,
}

#[derive(Debug, Serialize)]
pub struct DeadLetterList {
    /// Of all tenants, listed or not.
    pub total: u32,
    pub items: Vec<DeadLetter>,
}

#[derive(Debug, Serialize)]
pub struct DeadLetter {
    /// Absent if it is not a message of shiponce's.
    pub message_id: Option<String>,
    pub event_type: Option<String>,
    pub reason: Option<String>,
    pub bytes: usize,
}

#[derive(Debug, Serialize)]
pub struct FailingPost {
    #[serde(skip)]
    position: i64,
    pub message_id: String,
    pub tries: i32,
    pub last_answer: Option<String>,
    pub retry_at: Option<Time>,
    pub is_dead_lettered: bool,
    /// How many later messages of its key wait for it.
    pub holds_back: i64,
}

impl From<posts::StuckPost> for FailingPost {
    fn from(row: posts::StuckPost) -> Self {
        Self {
            position: row.id,
            message_id: row.message_id,
            tries: row.tries,
            last_answer: row.last_answer,
            retry_at: row.due_at,
            is_dead_lettered: row.is_given_up,
            holds_back: row.holds_back,
        }
    }
}

/// Which dead letters to send back.
pub struct Redrive<'a> {
    pub queue: &'a str,
    /// With none, all.
    pub message_id: Option<&'a str>,
    pub dry_run: bool,
}

impl Queues<'_> {
    pub async fn list(&self) -> Result<Vec<Queue>> {
        let recorded = status::queues(self.database, self.tenant).await?;
        let (connection, _socket) = open_any(self.urls).await?;
        let mut declarer = Declarer::new(&connection, self.topology);
        let mut queues = Vec::new();
        for queue in &self.topology.queues {
            let counts = declarer.counts(&queue.name).await?;
            let record = recorded.iter().find(|record| record.name == queue.name);
            queues.push(Queue {
                name: queue.name.clone(),
                messages: counts.map(|counts| counts.messages),
                consumers: counts.map(|counts| counts.consumers),
                dead_letters: declarer.depth(&queue.dead_letter_name()).await?,
                unacknowledged: record.map_or(0, |record| record.unacknowledged),
                undelivered: record.map_or(0, |record| record.undelivered),
            });
        }
        shiponce_broker::within(connection.close(200, "done".into())).await?;
        Ok(queues)
    }

    /// Oldest first.
    pub async fn dead(&self, queue: &str, limit: usize) -> Result<DeadLetterList> {
        let mut letters = self.open(queue).await?;
        let total = letters.left();
        let mut items = Vec::new();
        while items.len() < limit
            && let Some((letter, envelope)) = self.next(&mut letters, None).await?
        {
            items.push(DeadLetter {
                message_id: envelope.as_ref().map(|envelope| envelope.id.clone()),
                event_type: envelope.map(|envelope| envelope.event_type),
                reason: letter.why_dead(),
                bytes: letter.body.len(),
            });
        }
        letters.close().await?;
        Ok(DeadLetterList { total, items })
    }

    /// Each is removed only once its queue has confirmed the copy. The `order.paid` of an order that
    /// has since been revoked stays where it is.
    pub async fn redrive(
        &self,
        redrive: Redrive<'_>,
        actor: &Actor,
        progress: impl Fn(u64),
    ) -> Result<Changed> {
        let mut changed = Changed::new(0, redrive.dry_run);
        let mut letters = self.open(redrive.queue).await?;
        while let Some((letter, envelope)) = self.next(&mut letters, redrive.message_id).await? {
            let id = envelope.as_ref().map_or("", |envelope| &envelope.id);
            if shipments::is_revoked(self.database, id).await? {
                changed.skip(vec![id.to_owned()]);
                continue;
            }
            if !redrive.dry_run {
                self.record("queues.redrive", redrive.queue, envelope.as_ref(), actor)
                    .await?;
                letters.send_back(&letter).await?;
                letters.remove().await?;
            }
            changed.changed += 1;
            progress(changed.changed);
        }
        letters.close().await?;
        match redrive.message_id {
            Some(id) if changed.changed == 0 && changed.skipped.is_empty() => {
                Err(OperationError::NotFound(format!(
                    "no dead letter of {} has the id {id:?}",
                    redrive.queue
                )))
            }
            Some(_) | None => Ok(changed),
        }
    }

    /// Gives up on one message for this queue: as a dead letter, as a post, and as unacknowledged.
    pub async fn discard(&self, queue: &str, message_id: &str, actor: &Actor) -> Result<Changed> {
        let unknown =
            || OperationError::NotFound(format!("nothing is open for {message_id:?} at {queue}"));
        let tenant = tenant_of(message_id).ok_or_else(unknown)?;
        if self.tenant.is_some_and(|own| own != tenant.as_str()) {
            return Err(unknown());
        }
        let mut letters = self.open(queue).await?;
        let is_dead_letter = self.next(&mut letters, Some(message_id)).await?.is_some();

        let mut tx = self.database.begin(Limits::PATIENT).await?;
        let was_post = posts::discard(&mut tx, queue, message_id).await?;
        let was_watched = watches::end(&mut tx, queue, None, Some(message_id)).await? > 0;
        if !(is_dead_letter || was_post || was_watched) {
            return Err(unknown());
        }
        audit::record(
            &mut tx,
            &at_queue(actor, queue),
            "queues.discard",
            Some(&tenant),
            message_id,
        )
        .await?;
        tx.commit().await?;

        letters.remove().await?;
        while self.next(&mut letters, Some(message_id)).await?.is_some() {
            letters.remove().await?;
        }
        letters.close().await?;
        Ok(Changed::new(1, false))
    }

    /// Removes the dead letters that are not messages of shiponce's, and so have no id.
    pub async fn discard_unreadable(&self, queue: &str, actor: &Actor) -> Result<Changed> {
        let mut changed = Changed::new(0, false);
        let mut letters = self.open(queue).await?;
        while let Some((_, envelope)) = self.next(&mut letters, None).await? {
            if envelope.is_none() {
                self.record("queues.discard", queue, None, actor).await?;
                letters.remove().await?;
                changed.changed += 1;
            }
        }
        letters.close().await?;
        Ok(changed)
    }

    async fn open(&self, name: &str) -> Result<DeadLetters<'_>> {
        Ok(DeadLetters::open(self.urls, self.topology, self.settings(name)?).await?)
    }

    fn settings(&self, name: &str) -> Result<&QueueSettings> {
        let queue = self.topology.queues.iter().find(|queue| queue.name == name);
        queue.ok_or_else(|| {
            OperationError::NotFound(format!("the settings have no [[queue]] named {name:?}"))
        })
    }

    /// The next that is this tenant's and, if one is given, has this id.
    async fn next(
        &self,
        letters: &mut DeadLetters<'_>,
        id: Option<&str>,
    ) -> Result<Option<(Letter, Option<Envelope>)>> {
        while let Some(letter) = letters.take().await? {
            let envelope = letter.envelope();
            let has_id =
                id.is_none() || id == envelope.as_ref().map(|envelope| envelope.id.as_str());
            let has_tenant =
                self.tenant.is_none() || self.tenant == envelope.as_ref().map(Envelope::tenant);
            if has_id && has_tenant {
                return Ok(Some((letter, envelope)));
            }
        }
        Ok(None)
    }

    async fn record(
        &self,
        action: &str,
        queue: &str,
        envelope: Option<&Envelope>,
        actor: &Actor,
    ) -> Result<()> {
        let target = envelope.map_or("an unreadable message", |envelope| &envelope.id);
        let mut tx = self.database.begin(Limits::BRIEF).await?;
        audit::record(
            &mut tx,
            &at_queue(actor, queue),
            action,
            tenant_of(target).as_ref(),
            target,
        )
        .await?;
        Ok(tx.commit().await?)
    }
}

/// The posts of `deliver` that have failed, oldest first.
pub async fn failing(
    database: &Database,
    queue: &str,
    tenant: Option<&str>,
    paging: Paging,
) -> Result<Page<FailingPost>> {
    let found = posts::stuck(database, queue, tenant, paging.after, paging.window().limit).await?;
    Ok(paging.page(convert(found), |post: &FailingPost| post.position))
}

/// Stops waiting for all that the queue has not acknowledged in time.
pub async fn unwatch(
    database: &Database,
    queue: &str,
    tenant: Option<&Tenant>,
    actor: &Actor,
) -> Result<Changed> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    let count = watches::end(&mut tx, queue, tenant.map(Tenant::as_str), None).await?;
    audit::record(
        &mut tx,
        actor,
        "queues.unwatch",
        tenant,
        &format!("{count} messages of {queue}"),
    )
    .await?;
    tx.commit().await?;
    Ok(Changed::new(count, false))
}

/// Gives up on all that `deliver` has taken from the queue, for an endpoint that is gone for good.
pub async fn abandon(
    database: &Database,
    queue: &str,
    tenant: Option<&Tenant>,
    actor: &Actor,
) -> Result<Changed> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    let count = posts::discard_all(
        &mut tx,
        queue,
        tenant.map(Tenant::as_str),
        &at_queue(actor, queue),
    )
    .await?;
    audit::record(
        &mut tx,
        actor,
        "queues.abandon",
        tenant,
        &format!("{count} posts of {queue}"),
    )
    .await?;
    tx.commit().await?;
    Ok(Changed::new(count, false))
}

fn tenant_of(message_id: &str) -> Option<Tenant> {
    message_id.split_once(':')?.0.parse().ok()
}

/// An action's target is the message, so its note names the queue.
fn at_queue(actor: &Actor, queue: &str) -> Actor {
    Actor {
        name: actor.name.clone(),
        note: Some(
            actor
                .note
                .as_ref()
                .map_or_else(|| queue.to_owned(), |note| format!("{queue}: {note}")),
        ),
    }
}
