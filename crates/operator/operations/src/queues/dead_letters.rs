//! Counting what queues hold, and listing, redriving and discarding their dead letters.
//!
//! Looking at dead letters takes each without removing it, and the broker puts them back afterwards.

use serde::Serialize;
use shiponce_broker::{
    BrokerUrls, DeadLetters, Declarer, Envelope, Letter, QueueSettings, Topology, open_any,
};
use shiponce_postgres::{Database, Limits, audit};

use super::{acknowledgements, at_queue, posts};
use crate::{
    Actor, Changed, OperationError, Result, health::status, orders::shipments, outbox::tenant_of,
};

pub struct Queues<'a> {
    pub database: &'a Database,
    pub urls: &'a BrokerUrls,
    pub topology: &'a Topology,
    /// Other tenants' messages are passed over.
    pub tenant: Option<&'a str>,
}

#[derive(Debug, Serialize)]
pub struct QueueCounts {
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

/// Which dead letters to send back.
pub struct Redrive<'a> {
    pub queue: &'a str,
    /// With none, all.
    pub message_id: Option<&'a str>,
    pub dry_run: bool,
}

impl Queues<'_> {
    pub async fn list(&self) -> Result<Vec<QueueCounts>> {
        let recorded = status::queues(self.database, self.tenant).await?;
        let (connection, _socket) = open_any(self.urls).await?;
        let mut declarer = Declarer::new(&connection, self.topology);
        let mut queues = Vec::new();
        for queue in &self.topology.queues {
            let counts = declarer.counts(&queue.name).await?;
            let record = recorded.iter().find(|record| record.name == queue.name);
            queues.push(QueueCounts {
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

    /// Lists a queue's dead letters, oldest first.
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

    /// Sends dead letters back to their queue. A letter is removed only once the queue has confirmed
    /// its copy. The `order.paid` of an order that has since been revoked stays where it is.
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
        let was_watched =
            acknowledgements::end_watches(&mut tx, queue, None, Some(message_id)).await? > 0;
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

    /// Takes the next dead letter that is this tenant's and, if an id is given, has that id.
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
