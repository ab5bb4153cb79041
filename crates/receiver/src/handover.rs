//! Whether the old handler gets a request. The payment's owner decides, and not the mode, so a
//! switch in either direction neither doubles nor drops a payment.

use std::time::Duration;

use shiponce_domain::{Mode, Outcome, Owner};
use shiponce_store::{
    forwards::{self, DeliveryId, Turn},
    retry::Backoff,
};
use tokio::time::{Instant, sleep, timeout};

use crate::{
    Receiver, answer::Answer, ingest::Recorded, old_handler::Unanswered, webhook::Webhook,
};

/// Longer than the old handler's deadline, so that a live forward is never taken over.
const LEASE: Duration = Duration::from_secs(30);
const WAIT_FOR_OTHER_COPY: Duration = Duration::from_secs(2);
/// How long the gateway's answer waits for the old handler's status to be recorded.
const WAIT_FOR_RECORD: Duration = Duration::from_secs(1);

/// In shadow, what could not be verified or recorded passes all the same.
pub(crate) async fn unrecorded(receiver: &Receiver, webhook: &Webhook) -> Answer {
    receiver
        .old_handler
        .forward(webhook)
        .await
        .map_or(Answer::OldHandlerUnreachable, Answer::Forwarded)
}

pub(crate) async fn recorded(
    receiver: &Receiver,
    webhook: &Webhook,
    mode: Mode,
    recorded: Recorded,
) -> Answer {
    let Some(delivery) = recorded
        .delivery
        .filter(|_| webhook.endpoint.forward_to.is_some())
    else {
        return Answer::Committed(recorded.outcome);
    };
    match (recorded.owner, mode) {
        (Some(Owner::Shiponce), _) => Answer::Committed(recorded.outcome),
        (Some(Owner::Legacy) | None, Mode::Shadow) => forward(receiver, webhook, delivery).await,
        (Some(Owner::Legacy), Mode::Dedupe | Mode::Enforce) => {
            forward_once(receiver, webhook, delivery, recorded.outcome).await
        }
        // A 200 now could leave the old handler without an event that turns out to be its own.
        (None, Mode::Dedupe | Mode::Enforce) => Answer::NotCommitted,
    }
}

async fn forward_once(
    receiver: &Receiver,
    webhook: &Webhook,
    delivery: DeliveryId,
    outcome: Outcome,
) -> Answer {
    let give_up_at = Instant::now() + WAIT_FOR_OTHER_COPY;
    let mut backoff = Backoff::new(Duration::from_millis(20), Duration::from_millis(250));
    loop {
        let turn = forwards::take_turn(
            &receiver.database,
            delivery,
            webhook.endpoint.name.as_str(),
            LEASE,
        );
        match timeout(WAIT_FOR_OTHER_COPY, turn).await {
            Ok(Ok(Turn::Ours)) => return forward(receiver, webhook, delivery).await,
            Ok(Ok(Turn::AlreadyAccepted)) if outcome == Outcome::Conflict => {
                return Answer::Committed(outcome);
            }
            Ok(Ok(Turn::AlreadyAccepted)) => return Answer::Committed(Outcome::Duplicate),
            Ok(Ok(Turn::Taken)) if Instant::now() < give_up_at => sleep(backoff.next_wait()).await,
            Ok(Ok(Turn::Taken)) => return Answer::BeingForwarded,
            Ok(Err(_)) | Err(_) => return Answer::NotCommitted,
        }
    }
}

async fn forward(receiver: &Receiver, webhook: &Webhook, delivery: DeliveryId) -> Answer {
    let response = receiver.old_handler.forward(webhook).await;
    let status = response
        .as_ref()
        .map_or(502, |response| response.status().as_u16());
    let keeps_lease = matches!(response, Err(Unanswered::TimedOut));
    let database = receiver.database.clone();
    // An acceptance that goes unrecorded means a second forward, so keep trying while the lease lasts.
    let recording = receiver.tasks.spawn(timeout(LEASE, async move {
        let mut backoff = Backoff::for_outage();
        while let Err(error) = forwards::finish(&database, delivery, status, keeps_lease).await {
            tracing::warn!(%error, status, "cannot record the old handler's answer");
            sleep(backoff.next_wait()).await;
        }
    }));
    let _ = timeout(WAIT_FOR_RECORD, recording).await;
    response.map_or(Answer::OldHandlerUnreachable, Answer::Forwarded)
}
