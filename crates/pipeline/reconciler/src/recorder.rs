//! From evidence to a receipt, if it is news and is not history.
//!
//! A webhook's arrival says whose its payment is. For one that is found later, the time at which it
//! was made says so instead:
//!
//! | Made                                                    | Is                                     |
//! |---------------------------------------------------------|----------------------------------------|
//! | Before shiponce was installed, or at an unknown time    | held back, unless it is already known  |
//! | With `forward_to`, before the last switch to `enforce`  | the old handler's                      |
//! | Otherwise                                               | as a webhook would be now              |

use std::sync::Arc;

use bytes::Bytes;
use metrics::counter;
use shiponce_domain::{EventId, Meaning, Mode, Outcome, Preview, ReceiptSource, Reference, Time};
use shiponce_gateways::{Endpoint, api::Window};
use shiponce_ingest::{Deadlines, Ingest, Observation, Source};
use shiponce_postgres::{Database, DatabaseError};

use crate::{
    error::{AskError, Result},
    findings::Found,
};

/// How many observations are loaded together.
const PREVIEWED_AT_ONCE: usize = 50;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub is_dry_run: bool,
    pub includes_history: bool,
}

pub struct Recorder<'a> {
    pub(crate) ingest: &'a Ingest,
    pub(crate) endpoint: Arc<Endpoint>,
    milestones: Milestones,
    options: Options,
    /// The window that is being listed. A refund or a dispute in it can lead to a far older payment.
    pub(crate) window: Option<Window>,
    /// The order that is being searched for. Other orders' history is not let in with its own.
    pub(crate) order: Option<Reference>,
}

/// An observation, and what would come of it.
pub(crate) struct Candidate {
    observation: Observation,
    preview: Option<Preview>,
    pub novelty: Novelty,
}

/// What a piece of evidence adds to what is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Novelty {
    /// The evidence says nothing of a payment, or nothing new.
    Known,
    /// The evidence says nothing new of a capture whose purpose is still open.
    Unsettled,
    New,
    /// The payment was made before shiponce was installed.
    History,
    /// The payment is new but has no time, so it may be history.
    Undated,
}

impl<'a> Recorder<'a> {
    /// Reads the modes afresh, so make one for each piece of work.
    pub async fn new(
        ingest: &'a Ingest,
        endpoint: &Arc<Endpoint>,
        options: Options,
    ) -> Result<Self> {
        ingest.read_modes().await?;
        Ok(Self {
            milestones: milestones(ingest.database(), endpoint).await?,
            ingest,
            endpoint: endpoint.clone(),
            options,
            window: None,
            order: None,
        })
    }

    pub(crate) fn is_dry_run(&self) -> bool {
        self.options.is_dry_run
    }

    pub(crate) fn includes_history(&self) -> bool {
        self.options.includes_history
    }

    pub(crate) fn installed_at(&self) -> Time {
        self.milestones.installed_at
    }

    /// Says of each piece of evidence whether it is new, without recording it.
    pub(crate) async fn classify(
        &self,
        told_by: ReceiptSource,
        evidence: Vec<Bytes>,
    ) -> Result<Vec<Candidate>> {
        let observations: Vec<Observation> = evidence
            .into_iter()
            .map(|one| self.observe(told_by, one))
            .collect();
        let mut previews = Vec::new();
        for some in observations.chunks(PREVIEWED_AT_ONCE) {
            previews.extend(self.ingest.preview(some).await?);
        }
        let candidate = |(observation, preview): (Observation, Option<Preview>)| Candidate {
            novelty: self.novelty(&observation, preview.as_ref()),
            observation,
            preview,
        };
        Ok(observations
            .into_iter()
            .zip(previews)
            .map(candidate)
            .collect())
    }

    fn observe(&self, told_by: ReceiptSource, evidence: Bytes) -> Observation {
        let source = Source::Endpoint(self.endpoint.clone());
        let reading = source.read(told_by, EventId::digest(&evidence), evidence.clone());
        let mode_now = self.ingest.modes().of(&self.endpoint).of(reading.class());
        let was_enforced = self
            .milestones
            .enforced_since
            .is_some_and(|since| reading.gateway_time >= Some(since));
        let mode = match mode_now {
            Mode::Enforce if source.has_old_handler() && !was_enforced => Mode::Dedupe,
            Mode::Enforce | Mode::Dedupe | Mode::Shadow => mode_now,
        };
        Observation {
            source,
            told_by,
            reading,
            evidence,
            mode,
            traceparent: None,
            sent_by: None,
        }
    }

    fn novelty(&self, observation: &Observation, preview: Option<&Preview>) -> Novelty {
        match (&observation.reading.meaning, preview) {
            (Ok(Meaning::Ignored { .. } | Meaning::Foreign { .. }), _) => return Novelty::Known,
            (_, Some(seen)) if !seen.is_news && seen.is_unsettled => return Novelty::Unsettled,
            (_, Some(seen)) if !seen.is_news => return Novelty::Known,
            (_, Some(seen)) if seen.was_known => return Novelty::New,
            (Ok(Meaning::Payment(_)) | Err(_), _) => {}
        }
        let made_at = observation.reading.gateway_time;
        // History is let in only as far as it was asked for, and not by way of a later refund.
        let is_outside_window = match (self.window, made_at) {
            (Some(window), Some(made_at)) => made_at < window.since || made_at > window.until,
            (None, _) | (_, None) => false,
        };
        let is_of_another = self.order.is_some()
            && preview.and_then(|seen| seen.reference.as_ref()) != self.order.as_ref();
        if self.options.includes_history && !is_outside_window && !is_of_another {
            return Novelty::New;
        }
        match made_at {
            Some(made_at) if made_at >= self.milestones.installed_at => Novelty::New,
            Some(_) => Novelty::History,
            None => Novelty::Undated,
        }
    }

    /// Notes a capture that is history, if it is for a registered order. While that is unpaid, it is a problem.
    pub(crate) async fn hold_back(&self, candidate: &Candidate) -> Result<()> {
        let order = candidate
            .preview
            .as_ref()
            .and_then(|seen| seen.reference.as_ref());
        let (Some(reference), Some(payment_id), false) = (
            order,
            candidate.describe().payment_id,
            self.options.is_dry_run,
        ) else {
            return Ok(());
        };
        let query = sqlx::query!(
            "insert into shiponce.held_back_payments (tenant, gateway, payment_id, endpoint, reference)
             select $1, $2, $3, $4, $5 from shiponce.orders where reference = $5 and tenant = $1 and not is_shipped
             on conflict do nothing",
            self.endpoint.tenant.as_str(),
            self.endpoint.gateway.as_str(),
            payment_id.as_str(),
            self.endpoint.name.as_str(),
            reference.as_str()
        );
        query
            .execute(self.ingest.database())
            .await
            .map_err(DatabaseError::from)?;
        Ok(())
    }

    pub(crate) async fn record(&self, candidate: Candidate) -> Result<Found> {
        let mut found = candidate.describe();
        if self.options.is_dry_run {
            return Ok(found);
        }
        let submitting = self
            .ingest
            .submit(candidate.observation, Deadlines::for_gateway());
        found.outcome = submitting.await.map_err(|_| AskError::NotRecorded)?.outcome;
        count(&self.endpoint, found.outcome.into_str(), 1);
        Ok(found)
    }
}

impl Candidate {
    pub fn has_capture(&self) -> bool {
        let event = self.observation.reading.payment_event();
        event.is_some_and(|event| event.capture().is_some())
    }

    pub fn describe(&self) -> Found {
        let reading = &self.observation.reading;
        let event = reading.payment_event();
        let charged = event
            .and_then(|event| event.capture())
            .map(|capture| &capture.charged);
        let preview = self.preview.as_ref();
        let matched = preview.and_then(|seen| seen.reference.as_ref());
        Found {
            payment_id: match &reading.meaning {
                Ok(_) => event.and_then(|event| event.subject_id()),
                Err(unreadable) => unreadable.payment_id.clone(),
            },
            reference: matched
                .or(event.and_then(|event| event.likeliest_reference()))
                .cloned(),
            facts: event.map(|event| event.labels()).unwrap_or_default(),
            amount_minor: charged.map(|charged| charged.minor.get()),
            currency: charged.map(|charged| charged.currency.to_string()),
            made_at: reading.gateway_time,
            outcome: preview.map_or(Outcome::Error, |seen| seen.outcome),
            handled_by: preview.and_then(|seen| seen.owner),
        }
    }
}

pub(crate) fn count(endpoint: &Endpoint, outcome: &'static str, amount: u64) {
    counter!(
        "shiponce_reconciled_total",
        "tenant" => endpoint.tenant.to_string(),
        "endpoint" => endpoint.name.to_string(),
        "outcome" => outcome,
    )
    .increment(amount);
}

/// The times that say whose a payment is, if no webhook has said so.
#[derive(Clone, Copy, Debug)]
struct Milestones {
    /// When shiponce was installed, in whole seconds, as gateways give times.
    installed_at: Time,
    /// `None` unless the endpoint is known to be in `enforce`.
    enforced_since: Option<Time>,
}

async fn milestones(database: &Database, endpoint: &Endpoint) -> Result<Milestones, DatabaseError> {
    let query = sqlx::query_as!(
        Milestones,
        r#"select (select date_trunc('second', min(installed_on)) from shiponce.migrations) as "installed_at!",
                  (select enforced_since from shiponce.endpoints where tenant = $1 and name = $2)"#,
        endpoint.tenant.as_str(),
        endpoint.name.as_str()
    );
    Ok(query.fetch_one(database).await?)
}
