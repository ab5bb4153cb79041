//! One request, from its bytes to its answer: read, verify, admit, record, and then answer or forward.

use std::{sync::Arc, time::Duration};

use axum::extract::{Request, State};
use chrono::Utc;
use http::Method;
use shiponce_domain::{Class, Outcome, ReceiptSource, Routing};
use shiponce_gateways::{Certificate, Rejection, Verified};
use shiponce_ingest::{Deadlines, Observation, Recorded, Source};
use shiponce_service::{trace, troubles::Trouble};
use strum::VariantArray;
use tokio::time::{Instant, timeout};
use tracing::{Instrument, Span};

use crate::{
    Receiver,
    answer::Answer,
    body::overhead_bytes,
    certificates::NoCertificate,
    memory_budget::Permit,
    routes::{Destination, Route},
    transmissions,
    webhook::Webhook,
};

/// Less than the grace of the problem `webhooks_refused`, so that one 503 is never listed.
const REFUSAL_LASTS: Duration = Duration::from_secs(20);
/// A gateway may wait a long while between its tries.
const CERTIFICATE_TROUBLE_LASTS: Duration = Duration::from_secs(15 * 60);
const WAIT_FOR_STORED_ENDPOINTS: Duration = Duration::from_secs(2);

/// What is known of a request before anything is waited for.
enum Arrival {
    Admitted(Verified, Permit),
    /// It is authentic, and its tenant has used up its share of memory.
    Overloaded(Verified, Permit),
    /// With the answer that it gets unless it passes to the old handler.
    Unverified(Answer, Permit),
}

pub(crate) async fn receive(State(receiver): State<Arc<Receiver>>, request: Request) -> Answer {
    let (head, body) = request.into_parts();
    let route = match receiver.destination(head.uri.path()).await {
        Destination::Route(route) => route,
        Destination::Unusable => return Answer::Unusable,
        Destination::Unknown => return receiver.unknown_paths.answer(&head),
    };
    let (head, body) = match receiver.uploads.read(head, body).await {
        Ok(read) => read,
        Err(refusal) => return counted(&route, refusal),
    };
    let started = Instant::now();
    let webhook = Webhook { route, head, body };
    let span = tracing::info_span!("webhook", endpoint = %webhook.route.endpoint);
    trace::adopt(&span, webhook.traceparent());
    let certificate = receiver.certificate_for(&webhook).await;
    let arrival = match span.in_scope(|| receiver.admit(&webhook, certificate)) {
        Ok(arrival) => arrival,
        Err(refusal) => {
            webhook.route.meter.note_answer(started.elapsed());
            return refusal;
        }
    };

    // A task of its own: a client that hangs up must not cut short a commit or a forward.
    let tasks = receiver.tasks.clone();
    let handling = async move {
        let answer = receiver.handle(&webhook, arrival).await;
        webhook.route.meter.note_answer(started.elapsed());
        answer
    };
    let handled = tasks.spawn(handling.instrument(span)).await;
    handled.unwrap_or(Answer::NotCommitted)
}

impl Receiver {
    async fn destination(&self, path: &str) -> Destination {
        let found = Destination::of(path, &self.catalogs.borrow(), &self.metrics);
        if !(matches!(found, Destination::Unknown) && self.expects_stored) {
            return found;
        }
        let mut catalogs = self.catalogs.clone();
        let complete = catalogs.wait_for(|catalog| catalog.is_complete);
        match timeout(WAIT_FOR_STORED_ENDPOINTS, complete).await {
            Ok(Ok(catalog)) => Destination::of(path, &catalog, &self.metrics),
            Ok(Err(_)) | Err(_) => Destination::Unusable,
        }
    }

    /// Returns nothing if the request needs none.
    async fn certificate_for(&self, webhook: &Webhook) -> Result<Option<Arc<Certificate>>, Answer> {
        let Webhook { route, head, body } = webhook;
        let Some(url) = route.endpoint.certificate_wanted(&head.headers, Utc::now()) else {
            return Ok(None);
        };
        if let Some(certificate) = self.certificates.fresh(&url) {
            return Ok(Some(certificate));
        }
        let permit = self
            .budgets
            .unverified
            .admit(&route.endpoint.tenant, overhead_bytes(head) + body.len());
        let _permit = permit.ok_or_else(|| counted(route, Answer::Overloaded))?;
        match Box::pin(self.certificates.get(&url)).await {
            Ok(certificate) => Ok(Some(certificate)),
            Err(NoCertificate::Unknown) => Err(counted(route, Answer::NoCertificate)),
            Err(NoCertificate::Unavailable(cause)) => {
                let detail = format!("the gateway's certificate cannot be fetched: {cause}");
                let trouble = Trouble::new("no_certificate", &route.endpoint, detail);
                trouble
                    .of_tenant(&route.endpoint.tenant)
                    .raise_for(CERTIFICATE_TROUBLE_LASTS);
                Err(counted(route, Answer::NoCertificate))
            }
        }
    }

    /// In shadow, what cannot be verified or admitted passes to the old handler all the same. Each of
    /// the three kinds has a budget of its own.
    fn admit(
        &self,
        webhook: &Webhook,
        certificate: Result<Option<Arc<Certificate>>, Answer>,
    ) -> Result<Arrival, Answer> {
        let Webhook { route, head, body } = webhook;
        let bytes = overhead_bytes(head) + body.len();
        let tenant = &route.endpoint.tenant;
        let verified = match certificate
            .and_then(|certificate| self.verify(webhook, certificate.as_deref()))
        {
            Ok(verified) => verified,
            // Its class cannot be trusted, so it passes while any class is in shadow.
            Err(refusal) if self.is_any_class_in_shadow(route) => {
                let permit = self.budgets.unverified.admit(tenant, bytes);
                return Ok(Arrival::Unverified(
                    refusal,
                    permit.ok_or(Answer::Overloaded)?,
                ));
            }
            Err(refusal) => return Err(refusal),
        };
        if let Some(permit) = self.budgets.verified.admit(tenant, bytes) {
            return Ok(Arrival::Admitted(verified, permit));
        }
        let refusal = self.refused(route, Answer::Overloaded);
        if !self.is_any_class_in_shadow(route) {
            return Err(refusal);
        }
        let permit = self.budgets.overflow.admit(tenant, bytes).ok_or(refusal)?;
        Ok(Arrival::Overloaded(verified, permit))
    }

    fn verify(
        &self,
        webhook: &Webhook,
        certificate: Option<&Certificate>,
    ) -> Result<Verified, Answer> {
        let Webhook { route, head, body } = webhook;
        match head.method {
            Method::POST => {}
            Method::GET | Method::HEAD => return Err(Answer::Probed),
            _ => return Err(counted(route, Answer::NotPost)),
        }
        let query = head.uri.query().unwrap_or_default();
        let verified = route
            .endpoint
            .verify(&head.headers, query, body, certificate, Utc::now());
        let verified = verified.map_err(|cause| self.reject(route, cause))?;
        route.meter.note_verified();
        if let Some(fingerprint) = &verified.fingerprint {
            self.secret_uses.note_match(&route.endpoint, fingerprint);
        }
        Ok(verified)
    }

    fn reject(&self, route: &Route, cause: Rejection) -> Answer {
        if self.rejection_logs[cause as usize].allows() {
            tracing::warn!(%cause, "refused a request that failed verification");
        }
        route.meter.note_rejected(cause);
        self.refusals.note(&route.endpoint, cause);
        counted(route, Answer::Unauthentic)
    }

    /// Counts a 503 to a verified webhook. It becomes a problem if more keep coming.
    fn refused(&self, route: &Route, refusal: Answer) -> Answer {
        let cause = refusal.refusal();
        if self.refusal_log.allows() {
            tracing::warn!(cause, "could not record a verified webhook");
        }
        Trouble::new("webhooks_refused", &route.endpoint, cause)
            .of_tenant(&route.endpoint.tenant)
            .raise_for(REFUSAL_LASTS);
        counted(route, refusal)
    }

    /// Makes an admitted request an unverified one if its headers have come before with another body, or if that is unknown.
    async fn check_transmission(&self, route: &Route, arrival: Arrival) -> Arrival {
        let Arrival::Admitted(verified, permit) = arrival else {
            return arrival;
        };
        let Some(transmission) = &verified.transmission else {
            return Arrival::Admitted(verified, permit);
        };
        match transmissions::is_with_its_first_body(self.ingest.database(), transmission).await {
            Ok(true) => Arrival::Admitted(verified, permit),
            Ok(false) => Arrival::Unverified(self.reject(route, Rejection::Replayed), permit),
            Err(_) => Arrival::Unverified(self.refused(route, Answer::NotCommitted), permit),
        }
    }

    async fn handle(&self, webhook: &Webhook, arrival: Arrival) -> Answer {
        let arrival = Box::pin(self.check_transmission(&webhook.route, arrival)).await;
        match arrival {
            Arrival::Unverified(refusal, _permit) => {
                let modes = self.ingest.modes();
                if !modes
                    .are_known_within(Deadlines::for_shadow().time_left())
                    .await
                {
                    Answer::NotCommitted
                } else if self.is_any_class_in_shadow(&webhook.route) {
                    self.handover.forward_unrecorded(webhook).await
                } else {
                    refusal
                }
            }
            Arrival::Overloaded(verified, _permit) => {
                self.refuse(webhook, &verified, Answer::Overloaded).await
            }
            Arrival::Admitted(verified, _permit) => match self.record(webhook, &verified).await {
                Some((routing, recorded)) => self.handover.answer(webhook, routing, recorded).await,
                None => {
                    let refusal = self.refused(&webhook.route, Answer::NotCommitted);
                    self.refuse(webhook, &verified, refusal).await
                }
            },
        }
    }

    /// Returns the routing under which it was recorded, too.
    async fn record(&self, webhook: &Webhook, verified: &Verified) -> Option<(Routing, Recorded)> {
        let route = &webhook.route;
        let reading = route.endpoint.read(verified);
        let class = reading.class();
        let deadlines = if self.routing(route, class).forwards_unrecorded() {
            Deadlines::for_shadow()
        } else {
            Deadlines::for_gateway()
        };
        let modes = self.ingest.modes();
        if !modes.are_known_within(deadlines.time_left()).await {
            return None;
        }
        let routing = self.routing(route, class);
        let event_id = reading.event_id.clone();
        let observation = Observation {
            source: Source::Endpoint(route.endpoint.clone()),
            told_by: ReceiptSource::Webhook,
            reading,
            evidence: webhook.body.clone(),
            mode: routing.mode,
            traceparent: trace::traceparent(&Span::current(), webhook.traceparent()),
            sent_by: verified.sent_by.clone(),
        };
        let recorded = self.ingest.submit(observation, deadlines).await.ok()?;

        route
            .meter
            .webhooks(recorded.outcome.into_str())
            .increment(1);
        log(event_id.as_str(), &recorded);
        // An event that still waits for its payment has no owner of its own yet.
        if routing.strands(class, recorded.owner) && recorded.outcome != Outcome::Waiting {
            tracing::error!(
                event_id = event_id.as_str(),
                "this payment is the old handler's, and the endpoint has no `forward_to`"
            );
        }
        Some((routing, recorded))
    }

    /// In shadow, an authentic event that was not recorded goes to the old handler, unless Postgres
    /// says that its payment is shiponce's. The file's mode alone is not enough: an operator may have
    /// overridden it.
    async fn refuse(&self, webhook: &Webhook, verified: &Verified, refusal: Answer) -> Answer {
        let route = &webhook.route;
        let reading = route.endpoint.read(verified);
        if !self.ingest.modes().are_known()
            || !self.routing(route, reading.class()).forwards_unrecorded()
        {
            return refusal;
        }
        let handover = &self.handover;
        if handover
            .may_forward_unrecorded(&route.endpoint, &reading)
            .await
        {
            handover.forward_unrecorded(webhook).await
        } else {
            refusal
        }
    }

    fn is_any_class_in_shadow(&self, route: &Route) -> bool {
        let passes = |class: &Class| self.routing(route, *class).forwards_unrecorded();
        Class::VARIANTS.iter().any(passes)
    }

    fn routing(&self, route: &Route, class: Class) -> Routing {
        self.ingest.modes().routing(&route.endpoint, class)
    }
}

fn counted(route: &Route, refusal: Answer) -> Answer {
    route.meter.webhooks(refusal.refusal()).increment(1);
    refusal
}

fn log(event_id: &str, recorded: &Recorded) {
    let outcome = recorded.outcome.into_str();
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
