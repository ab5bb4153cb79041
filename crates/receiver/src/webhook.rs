//! One request, from its bytes to its answer.

use std::sync::Arc;

use axum::extract::{Request, State};
use bytes::Bytes;
use chrono::Utc;
use http::{HeaderMap, Method, request::Parts};
use metrics::{Counter, counter, histogram};
use shiponce_domain::{Class, Mode, Outcome, Owner};
use shiponce_gateways::{Endpoint, Rejection, Verified};
use shiponce_store::trace;
use tokio::time::Instant;
use tracing::{Instrument, Span};

use crate::{
    Receiver,
    answer::Answer,
    handover,
    ingest::{Job, Origin, Patience, Recorded},
};

/// A request, kept whole so that it can be passed on.
pub(crate) struct Webhook {
    pub endpoint: Arc<Endpoint>,
    pub head: Parts,
    pub body: Bytes,
}

pub(crate) async fn receive(State(receiver): State<Arc<Receiver>>, request: Request) -> Answer {
    let (head, body) = request.into_parts();
    let Some(endpoint) = receiver.endpoints.at(head.uri.path()).cloned() else {
        return Answer::NotFound;
    };
    let (body, share) = match receiver.body_budget.read(body).await {
        Ok(read) => read,
        Err(refusal) => return refuse(&endpoint, refusal),
    };
    let span = tracing::info_span!("webhook", %endpoint);
    trace::adopt(&span, traceparent(&head.headers));
    let (started, tasks) = (Instant::now(), receiver.tasks.clone());
    // A task of its own: a client that hangs up must not cut short a commit or a forward.
    let handling = async move {
        let webhook = Webhook {
            endpoint,
            head,
            body,
        };
        let answer = handle(&receiver, &webhook).await;
        histogram!(
            "shiponce_webhook_answer_seconds",
            &labels(&webhook.endpoint)
        )
        .record(started.elapsed());
        drop(share);
        answer
    };
    tasks
        .spawn(handling.instrument(span))
        .await
        .unwrap_or(Answer::NotCommitted)
}

async fn handle(receiver: &Receiver, webhook: &Webhook) -> Answer {
    let endpoint = &webhook.endpoint;
    let may_shadow = |class| {
        endpoint.forward_to.is_some() && receiver.endpoints.mode(endpoint, class) == Mode::Shadow
    };
    let verified = match verify(webhook) {
        Ok(verified) => verified,
        Err(refusal) => {
            let refusal = refuse(endpoint, refusal);
            // Its class cannot be trusted, so it passes while any class is in shadow.
            let passes = Class::ALL.iter().copied().any(may_shadow);
            return if passes {
                handover::unrecorded(receiver, webhook).await
            } else {
                refusal
            };
        }
    };
    let reading = endpoint.read(&verified);
    let class = reading.class();
    let patience = if may_shadow(class) {
        Patience::shadow()
    } else {
        Patience::gateway()
    };
    let knows_modes = receiver.endpoints.known_within(patience.left()).await;
    let mode = receiver.endpoints.mode(endpoint, class);
    let job = Job {
        endpoint: endpoint.clone(),
        body: webhook.body.clone(),
        reading,
        mode,
        origin: Origin::Delivery,
        traceparent: trace::traceparent(&Span::current(), traceparent(&webhook.head.headers)),
        patience,
    };
    match if knows_modes {
        record(receiver, job).await
    } else {
        Err(Answer::NotCommitted)
    } {
        Ok(recorded) => handover::recorded(receiver, webhook, mode, recorded).await,
        Err(refusal) => {
            let refusal = refuse(endpoint, refusal);
            if may_shadow(class) {
                handover::unrecorded(receiver, webhook).await
            } else {
                refusal
            }
        }
    }
}

fn verify(
    Webhook {
        endpoint,
        head,
        body,
    }: &Webhook,
) -> Result<Verified, Answer> {
    if head.method != Method::POST {
        return Err(Answer::NotPost);
    }
    endpoint
        .verify(
            &head.headers,
            head.uri.query().unwrap_or_default(),
            body,
            Utc::now(),
        )
        .map_err(|cause| {
            tracing::warn!(%cause, "refused a request that failed verification");
            signature_failures(endpoint, cause).increment(1);
            Answer::Unauthentic
        })
}

async fn record(receiver: &Receiver, job: Job) -> Result<Recorded, Answer> {
    let job = Arc::new(job);
    let recorded = receiver.ingest.submit(job.clone()).await?;
    let (event_id, outcome, reason) = (
        job.reading.event_id.as_str(),
        recorded.outcome.as_str(),
        &recorded.reason,
    );
    match recorded.outcome {
        Outcome::Error | Outcome::Conflict => {
            tracing::error!(event_id, outcome, reason, "needs an operator")
        }
        Outcome::Review => tracing::warn!(event_id, outcome, "needs an operator"),
        _ => tracing::debug!(event_id, outcome, reason, "recorded"),
    }
    let is_orphaned = job.mode == Mode::Enforce
        && job.endpoint.forward_to.is_none()
        && job.reading.class() != Class::Other;
    if is_orphaned && recorded.owner == Some(Owner::Legacy) {
        tracing::error!(
            event_id,
            "this payment is the old handler's, and the endpoint has no `forward_to`"
        );
    }
    webhooks(&job.endpoint, outcome).increment(1);
    if recorded.is_due {
        receiver.receipt_due.notify_one();
    }
    Ok(recorded)
}

fn refuse(endpoint: &Endpoint, refusal: Answer) -> Answer {
    webhooks(endpoint, refusal.refusal()).increment(1);
    refusal
}

fn traceparent(headers: &HeaderMap) -> Option<&str> {
    headers.get("traceparent")?.to_str().ok()
}

pub(crate) fn labels(endpoint: &Endpoint) -> Vec<(&'static str, String)> {
    vec![
        ("tenant", endpoint.tenant.to_string()),
        ("endpoint", endpoint.name.to_string()),
    ]
}

fn webhooks(endpoint: &Endpoint, outcome: &'static str) -> Counter {
    let (tenant, endpoint) = (endpoint.tenant.to_string(), endpoint.name.to_string());
    counter!("shiponce_webhooks_total", "tenant" => tenant, "endpoint" => endpoint, "outcome" => outcome)
}

fn signature_failures(endpoint: &Endpoint, cause: Rejection) -> Counter {
    let (tenant, endpoint) = (endpoint.tenant.to_string(), endpoint.name.to_string());
    counter!("shiponce_signature_failures_total", "tenant" => tenant, "endpoint" => endpoint, "cause" => cause.as_str())
}

/// Starts the counters at zero, because Prometheus sees no increase in a series that is born at one.
pub(crate) fn register_metrics(endpoint: &Endpoint) {
    let outcomes = Outcome::ALL
        .iter()
        .filter(|outcome| **outcome != Outcome::Unmatched)
        .map(|outcome| outcome.as_str());
    let refusals = [Answer::Overloaded, Answer::NotCommitted].map(|refusal| refusal.refusal());
    outcomes
        .chain(refusals)
        .for_each(|outcome| webhooks(endpoint, outcome).increment(0));
    Rejection::ALL
        .iter()
        .for_each(|cause| signature_failures(endpoint, *cause).increment(0));
}
