//! Passing requests to the old handler, as the domain's ownership rules say.
//!
//! Where it is to get one copy only, a delivery first takes a lease on the event in the database.
//! The old handler's answer is recorded in the commit that gives the lease up, so the next copy
//! finds either the lease or the answer.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use shiponce_domain::{Forwarding, Outcome, Owner, Reading, Routing, Tenant};
use shiponce_gateways::Endpoint;
use shiponce_ingest::{
    Recorded, forwards,
    forwards::{DeliveryId, Lease},
};
use shiponce_postgres::{Database, DatabaseError};
use shiponce_service::{Backoff, TenantSemaphore};
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, timeout},
};
use tokio_util::task::TaskTracker;

use crate::{
    answer::Answer,
    old_handler::{self, OldHandler, Unanswered},
    webhook::Webhook,
};

const LEASE: Duration = Duration::from_secs(30);
const WAIT_FOR_OTHER_COPY: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// How long the gateway's answer waits for the old handler's status to be recorded.
const WAIT_FOR_RECORD: Duration = Duration::from_secs(1);
/// For asking whose an event is that could not be recorded.
const OWNER_DEADLINE: Duration = Duration::from_millis(500);
const OWNER_CONNECTIONS: usize = 2;
/// Longer than one question, so that whoever gives up on the line knows how the last one went.
const WAIT_TO_ASK: Duration = Duration::from_millis(700);
const FORWARD_CONNECTIONS: usize = 4;
/// What is recorded for a handler that did not answer.
const BAD_GATEWAY: u16 = 502;

// A forward that is still alive must never be taken over by another copy.
const _: () =
    assert!(old_handler::DEADLINE.as_secs() + WAIT_FOR_RECORD.as_secs() < LEASE.as_secs());

pub(crate) struct Handover {
    database: Database,
    old_handler: OldHandler,
    /// For the leases and the old handler's answers.
    connections: Arc<TenantSemaphore>,
    /// Apart from the others, which are likely all busy when it is needed.
    owner_database: Database,
    owner_questions: Semaphore,
    /// Whether Postgres answered the last of them.
    was_answered: AtomicBool,
    tasks: TaskTracker,
}

impl Handover {
    pub fn new(database: Database, tasks: TaskTracker) -> Self {
        Self {
            connections: Arc::new(TenantSemaphore::new(FORWARD_CONNECTIONS)),
            owner_database: database.sibling(OWNER_CONNECTIONS),
            database,
            old_handler: OldHandler::default(),
            owner_questions: Semaphore::new(OWNER_CONNECTIONS),
            was_answered: AtomicBool::new(true),
            tasks,
        }
    }

    /// The answer to a request that has been recorded: shiponce's own, or the old handler's.
    pub async fn answer(&self, webhook: &Webhook, routing: Routing, recorded: Recorded) -> Answer {
        let outcome = recorded.outcome;
        let Some(delivery) = recorded.delivery else {
            return Answer::Committed(outcome);
        };
        match routing.forwarding(recorded.owner) {
            Forwarding::Nothing => Answer::Committed(outcome),
            Forwarding::EveryCopy => self.forward(webhook, delivery).await,
            Forwarding::OneCopy => self.forward_once(webhook, delivery, outcome).await,
            Forwarding::Undecided => Answer::NotCommitted,
        }
    }

    /// Whether an event that could not be recorded may go to the old handler. It may not if Postgres
    /// says that its payment is shiponce's. It may if Postgres is down, so that in shadow the old
    /// handler works on through an outage.
    pub async fn may_forward_unrecorded(&self, endpoint: &Endpoint, reading: &Reading) -> bool {
        let Some(event) = reading.payment_event() else {
            return true;
        };
        let Ok(_turn) = timeout(WAIT_TO_ASK, self.owner_questions.acquire()).await else {
            // Postgres may well be there, and only this line too long. Then the gateway sends it again.
            return !self.was_answered.load(Ordering::Relaxed);
        };
        let asking = forwards::ownership_of_event(
            &self.owner_database,
            &endpoint.tenant,
            &endpoint.gateway,
            event,
        );
        let answer = timeout(OWNER_DEADLINE, asking).await;
        self.was_answered
            .store(matches!(answer, Ok(Ok(_))), Ordering::Relaxed);
        match answer {
            Ok(Ok(ownership)) => ownership.owner() != Some(Owner::Shiponce),
            Ok(Err(DatabaseError::NewerSchema)) => false,
            Ok(Err(_)) | Err(_) => true,
        }
    }

    pub async fn forward_unrecorded(&self, webhook: &Webhook) -> Answer {
        let response = self.old_handler.forward(webhook).await;
        response.map_or(Answer::OldHandlerUnreachable, Answer::Forwarded)
    }

    async fn forward_once(
        &self,
        webhook: &Webhook,
        delivery: DeliveryId,
        outcome: Outcome,
    ) -> Answer {
        let give_up_at = Instant::now() + WAIT_FOR_OTHER_COPY;
        let mut backoff = Backoff::new(FIRST_PAUSE, LONGEST_PAUSE);
        loop {
            let endpoint = &webhook.route.endpoint;
            let asking = async {
                let _permit = self.connections.acquire(endpoint.tenant.as_str()).await;
                forwards::take_lease(&self.database, delivery, &endpoint.name, LEASE).await
            };
            let lease = match timeout(WAIT_FOR_OTHER_COPY, asking).await {
                Ok(Ok(lease)) => lease,
                Ok(Err(error)) => {
                    tracing::warn!(%error, "cannot tell whether the old handler has had this event");
                    return Answer::NotCommitted;
                }
                Err(_) => return Answer::NotCommitted,
            };
            match lease {
                Lease::Ours => return self.forward(webhook, delivery).await,
                Lease::AlreadyAccepted if outcome == Outcome::Conflict => {
                    return Answer::Committed(Outcome::Conflict);
                }
                Lease::AlreadyAccepted => return Answer::Committed(Outcome::Duplicate),
                Lease::Taken if Instant::now() < give_up_at => sleep(backoff.next_wait()).await,
                Lease::Taken => return Answer::BeingForwarded,
            }
        }
    }

    async fn forward(&self, webhook: &Webhook, delivery: DeliveryId) -> Answer {
        let response = self.old_handler.forward(webhook).await;
        let status = match &response {
            Ok(response) => response.status().as_u16(),
            Err(_) => BAD_GATEWAY,
        };
        let keeps_lease = matches!(response, Err(Unanswered::TimedOut));
        let answered = Answered {
            tenant: webhook.route.endpoint.tenant.clone(),
            delivery,
            status,
            keeps_lease,
        };
        let recording = answered.record(self.database.clone(), self.connections.clone());
        let recording = self.tasks.spawn(timeout(LEASE, recording));
        let _ = timeout(WAIT_FOR_RECORD, recording).await;
        response.map_or(Answer::OldHandlerUnreachable, Answer::Forwarded)
    }
}

/// How a forward ended.
struct Answered {
    tenant: Tenant,
    delivery: DeliveryId,
    status: u16,
    /// After a timeout the handler may still be at work, so no other copy may go to it yet.
    keeps_lease: bool,
}

impl Answered {
    /// An acceptance that goes unrecorded means a second forward, so this keeps trying.
    async fn record(self, database: Database, connections: Arc<TenantSemaphore>) {
        let mut backoff = Backoff::for_outage();
        loop {
            let permit = connections.acquire(self.tenant.as_str()).await;
            let Err(error) =
                forwards::finish(&database, self.delivery, self.status, self.keeps_lease).await
            else {
                return;
            };
            drop(permit);
            tracing::warn!(%error, status = self.status, "cannot record the old handler's answer");
            sleep(backoff.next_wait()).await;
        }
    }
}
