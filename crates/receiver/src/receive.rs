//! One request, from its bytes to its answer: read, verify, record, and then answer or forward.

use std::sync::Arc;

use axum::extract::{Request, State};
use chrono::Utc;
use http::Method;
use shiponce_domain::{Class, Outcome, ReceiptSource, Routing};
use shiponce_gateways::{Endpoint, Reading, Verified};
use shiponce_ingest::{Deadlines, Observation, Recorded, Source};
use shiponce_store::trace;
use tokio::time::Instant;
use tracing::{Instrument, Span};

use crate::{Receiver, answer::Answer, metrics, webhook::Webhook};

pub(crate) async fn receive(State(receiver): State<Arc<Receiver>>, request: Request) -> Answer {
    let (head, body) = request.into_parts();
    let Some(route) = receiver.routes.at(head.uri.path()).cloned() else {
        return Answer::NotFound;
    };
    let (body, memory) = match receiver.body_budget.read(body).await {
        Ok(read) => read,
        Err(refusal) => return counted(&route.endpoint, refusal),
    };
    let webhook = Webhook {
        endpoint: route.endpoint,
        head,
        body,
    };
    let span = tracing::info_span!("webhook", endpoint = %webhook.endpoint);
    trace::adopt(&span, webhook.traceparent());

    // A task of its own: a client that hangs up must not cut short a commit or a forward.
    let started = Instant::now();
    let tasks = receiver.tasks.clone();
    let handling = async move {
        let answer = receiver.handle(&route.source, &webhook).await;
        metrics::record_answer_time(&webhook.endpoint, started.elapsed());
        drop(memory);
        answer
    };
    let handled = tasks.spawn(handling.instrument(span)).await;
    handled.unwrap_or(Answer::NotCommitted)
}

impl Receiver {
    async fn handle(&self, source: &Arc<Source>, webhook: &Webhook) -> Answer {
        let reading = match verify(webhook) {
            Ok(verified) => webhook.endpoint.read(&verified),
            // Its class cannot be trusted, so it passes while any class is in shadow.
            Err(refusal) => return self.refuse(source, webhook, Class::ALL, refusal).await,
        };
        let class = reading.class();
        match self.record(source, webhook, reading).await {
            Ok((routing, recorded)) => self.handover.answer(webhook, routing, recorded).await,
            Err(refusal) => self.refuse(source, webhook, &[class], refusal).await,
        }
    }

    /// Returns the routing under which it was recorded, too.
    async fn record(
        &self,
        source: &Arc<Source>,
        webhook: &Webhook,
        reading: Reading,
    ) -> Result<(Routing, Recorded), Answer> {
        let class = reading.class();
        let deadlines = if self.routing(source, class).forwards_unrecorded() {
            Deadlines::for_shadow()
        } else {
            Deadlines::for_gateway()
        };
        let sources = self.ingest.sources();
        if !sources.are_modes_known_within(deadlines.time_left()).await {
            return Err(Answer::NotCommitted);
        }
        let routing = self.routing(source, class);
        let event_id = reading.event_id.clone();
        let observation = Observation {
            source: source.clone(),
            told_by: ReceiptSource::Webhook,
            reading,
            evidence: webhook.body.clone(),
            mode: routing.mode,
            traceparent: trace::traceparent(&Span::current(), webhook.traceparent()),
        };
        let recorded = self.ingest.submit(observation, deadlines).await?;

        metrics::webhooks(&webhook.endpoint, recorded.outcome.as_str()).increment(1);
        log(event_id.as_str(), &recorded);
        if routing.strands(class, recorded.owner) {
            tracing::error!(
                event_id = event_id.as_str(),
                "this payment is the old handler's, and the endpoint has no `forward_to`"
            );
        }
        Ok((routing, recorded))
    }

    /// In shadow, what could not be verified or recorded passes to the old handler all the same.
    async fn refuse(
        &self,
        source: &Source,
        webhook: &Webhook,
        possible_classes: &[Class],
        refusal: Answer,
    ) -> Answer {
        let refusal = counted(&webhook.endpoint, refusal);
        let passes = |class: &Class| self.routing(source, *class).forwards_unrecorded();
        if possible_classes.iter().any(passes) {
            self.handover.forward_unrecorded(webhook).await
        } else {
            refusal
        }
    }

    fn routing(&self, source: &Source, class: Class) -> Routing {
        source.routing(self.ingest.sources().modes(source).of(class))
    }
}

fn verify(webhook: &Webhook) -> Result<Verified, Answer> {
    let Webhook {
        endpoint,
        head,
        body,
    } = webhook;
    if head.method != Method::POST {
        return Err(Answer::NotPost);
    }
    let query = head.uri.query().unwrap_or_default();
    endpoint
        .verify(&head.headers, query, body, Utc::now())
        .map_err(|cause| {
            tracing::warn!(%cause, "refused a request that failed verification");
            metrics::signature_failures(endpoint, cause).increment(1);
            Answer::Unauthentic
        })
}

fn counted(endpoint: &Endpoint, refusal: Answer) -> Answer {
    metrics::webhooks(endpoint, refusal.refusal()).increment(1);
    refusal
}

fn log(event_id: &str, recorded: &Recorded) {
    let outcome = recorded.outcome.as_str();
    let reason = &recorded.reason;
    match recorded.outcome {
        Outcome::Error | Outcome::Conflict => {
            tracing::error!(event_id, outcome, reason, "needs an operator");
        }
        Outcome::Review => tracing::warn!(event_id, outcome, "needs an operator"),
        Outcome::Applied
        | Outcome::NoChange
        | Outcome::Waiting
        | Outcome::Unmatched
        | Outcome::Ignored
        | Outcome::Duplicate => tracing::debug!(event_id, outcome, reason, "recorded"),
    }
}
