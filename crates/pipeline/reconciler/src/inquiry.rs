//! Asking a gateway about one window of time, or about one order.
//!
//! Most rows of a list say what is already stored, and cost no further request. For
//! any other the whole payment is fetched, with its refunds, and only that is ever recorded.

use std::collections::HashSet;

use async_trait::async_trait;
use bytes::Bytes;
use chrono::Utc;
use shiponce_domain::{Outcome, ReceiptSource, Reference};
use shiponce_gateways::{
    Object,
    api::{Api, ApiError, ListItem, OrderHints, PageHandler, Window, takes_money_back},
};
use shiponce_ingest::Ingest;

use crate::{
    account::Account,
    error::{AskError, Result},
    findings::Findings,
    order_hints,
    recorder::{self, Candidate, Novelty, Options, Recorder},
    schedule,
    subscriptions::{self, Which},
};

/// After this many items in a row have failed, the trouble is the gateway's and not a payment's.
const MAX_FAILURES_IN_A_ROW: u32 = 5;

pub struct Inquiry<'a> {
    pub findings: Findings,
    account: &'a Account,
    api: &'a dyn Api,
    pub(crate) recorder: Recorder<'a>,
    /// The first item that could not be fetched.
    failure: Option<AskError>,
    failures_in_a_row: u32,
    /// The ids of which a list has shown a refund.
    refunded: HashSet<String>,
}

impl<'a> Inquiry<'a> {
    pub async fn new(ingest: &'a Ingest, account: &'a Account, options: Options) -> Result<Self> {
        Ok(Self {
            findings: Findings::default(),
            account,
            api: account.api.as_ref(),
            recorder: Recorder::new(ingest, &account.endpoint, options).await?,
            failure: None,
            failures_in_a_row: 0,
            refunded: HashSet::new(),
        })
    }

    pub(crate) fn urgent(mut self) -> Self {
        self.api = self.account.urgent_api.as_ref();
        self
    }

    /// Succeeds only if every payment in the window was dealt with. One that fails stops no other.
    pub async fn read(&mut self, window: Window, progress: impl Fn(&Findings)) -> Result<()> {
        let api = self.api;
        self.recorder.window = Some(window);
        let mut pages = Pages {
            inquiry: self,
            progress,
        };
        // Subscriptions come first, because each leads its invoices to their order.
        if window.is_thorough && pages.inquiry.account.endpoint.reads_subscriptions() {
            match api.list_subscriptions(&mut pages).await {
                // An account that sells none may have no such list.
                Err(ApiError::Failed { .. } | ApiError::Unexpected(_) | ApiError::BadKey(_)) => {
                    pages.inquiry.read_subscriptions(Which::NotEnded).await?;
                }
                result => result?,
            }
        }
        api.list(window, &mut pages).await?;
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Asks about each subscription whose state is unknown, in doubt or overdue.
    pub async fn read_unclear_subscriptions(&mut self) -> Result<()> {
        self.read_subscriptions(Which::Unclear).await?;
        self.failure.take().map_or(Ok(()), Err)
    }

    async fn read_subscriptions(&mut self, which: Which) -> Result<()> {
        let (database, endpoint) = (self.recorder.ingest.database(), &self.account.endpoint);
        let mut after = None;
        loop {
            let mut ids = subscriptions::page(database, endpoint, which, after.as_deref()).await?;
            for id in &ids {
                let result = self.look_up_subscriptions(std::slice::from_ref(id)).await;
                self.note_item(result)?;
            }
            after = ids.pop();
            if after.is_none() {
                return Ok(());
            }
        }
    }

    pub(crate) async fn look_up_subscriptions(&mut self, ids: &[String]) -> Result<()> {
        for id in ids {
            let evidence = self.api.fetch_subscription(id).await?;
            self.findings.looked_at += 1;
            self.record(Vec::from_iter(evidence)).await?;
        }
        Ok(())
    }

    /// Keeps an item's failure for the end, unless it is the gateway's.
    fn note_item(&mut self, result: Result<()>) -> Result<()> {
        let Err(error) = result else {
            self.failures_in_a_row = 0;
            return Ok(());
        };
        self.failures_in_a_row += 1;
        if !error.may_concern_one_payment() || self.failures_in_a_row >= MAX_FAILURES_IN_A_ROW {
            return Err(error);
        }
        self.failure.get_or_insert(error);
        Ok(())
    }

    /// Asks about the order and, if that settles nothing, lists what has been paid since it was
    /// registered.
    pub async fn search_for(
        &mut self,
        reference: &Reference,
        progress: impl Fn(&Findings),
    ) -> Result<()> {
        let Some(hints) = self.hints(reference).await? else {
            return Ok(());
        };
        self.recorder.order = Some(reference.clone());
        if !self.look_up(reference, &hints).await? {
            let mut since = hints.registered_at;
            if self.recorder.includes_history() {
                since = since.min(self.recorder.installed_at() - schedule::DEEP_LOOK);
            }
            self.read(schedule::since_registration(since, Utc::now()), progress)
                .await?;
        }
        Ok(())
    }

    pub(crate) async fn hints(&self, reference: &Reference) -> Result<Option<OrderHints>> {
        let database = self.recorder.ingest.database();
        Ok(order_hints::load(database, &self.account.endpoint, reference).await?)
    }

    /// Returns false if the order is still open, and only a list can show its payment.
    pub(crate) async fn look_up(
        &mut self,
        reference: &Reference,
        hints: &OrderHints,
    ) -> Result<bool> {
        self.look_up_subscriptions(&hints.subscription_ids).await?;
        let answer = self.api.look_up(reference, hints).await?;
        self.findings.looked_at += answer.evidence.len() as u64;
        self.record(answer.evidence).await?;
        if answer.is_conclusive {
            return Ok(true);
        }
        let afterwards = self.hints(reference).await?;
        Ok(afterwards.is_none_or(|hints| !hints.is_open))
    }

    async fn handle_page(&mut self, mut items: Vec<ListItem>) -> Result<()> {
        self.findings.looked_at += items.len() as u64;
        let refunds = items.iter().filter(|item| item.is_refund);
        self.refunded.extend(refunds.map(|item| item.id.clone()));
        items.retain(|item| !self.account.has_fetched(item.fingerprint));
        let summaries = items
            .iter()
            .filter_map(|item| item.summary.clone())
            .map(Bytes::from);
        let mut candidates = self
            .recorder
            .classify(ReceiptSource::Api, summaries.collect())
            .await?
            .into_iter();
        for item in &items {
            let candidate = item.summary.as_ref().and_then(|_| candidates.next());
            match candidate {
                Some(known) if known.novelty == Novelty::Known => {}
                Some(_) if item.is_whole => {
                    _ = self.record(Vec::from_iter(item.summary.clone())).await?
                }
                Some(old) if old.novelty == Novelty::History => self.hold_back(&old).await?,
                Some(news) if news.novelty == Novelty::New => {
                    self.fetch_and_record(item, true).await?
                }
                Some(_) | None => self.fetch_and_record(item, false).await?,
            }
        }
        Ok(())
    }

    /// An item that promises a change and brings none is fetched again in the next pass, because a list
    /// can be ahead of the rest of an API.
    async fn fetch_and_record(&mut self, item: &ListItem, promises_change: bool) -> Result<()> {
        let evidence = match Box::pin(self.fetch_evidence(item)).await {
            Ok(evidence) => evidence,
            Err(error) => return self.note_item(Err(error)),
        };
        // Only a row about a refund or a dispute has no summary.
        let is_lacking = item.summary.is_none() && !takes_money_back(&evidence);
        let has_brought_news = self.record(evidence).await?;
        if !is_lacking && (has_brought_news || !promises_change) {
            self.account.note_fetched(item.fingerprint);
        }
        self.note_item(Ok(()))
    }

    /// A capture that would be news waits for the refund that the list has shown.
    async fn fetch_evidence(&self, item: &ListItem) -> Result<Vec<String>> {
        let summary = Object::parse(item.summary.as_deref().unwrap_or("{}")).unwrap_or_default();
        let evidence = self.api.fetch(&item.id, &summary).await?;
        if self.refunded.contains(&item.id) && !takes_money_back(&evidence) {
            let bodies = evidence.iter().cloned().map(Bytes::from).collect();
            let candidates = self.recorder.classify(ReceiptSource::Api, bodies).await?;
            let would_ship = |one: &Candidate| one.novelty == Novelty::New && one.has_capture();
            if candidates.iter().any(would_ship) {
                return Err(ApiError::unlisted_refund(&item.id).into());
            }
        }
        Ok(evidence)
    }

    /// Records the payments one after another, because an order's earlier ones bear on its later
    /// ones. Returns whether any was new.
    async fn record(&mut self, evidence: Vec<String>) -> Result<bool> {
        let mut has_news = false;
        let evidence = evidence.into_iter().map(Bytes::from).collect();
        for candidate in self.recorder.classify(ReceiptSource::Api, evidence).await? {
            match candidate.novelty {
                Novelty::Known | Novelty::Unsettled => {}
                Novelty::History | Novelty::Undated => self.hold_back(&candidate).await?,
                Novelty::New => {
                    has_news = true;
                    let found = self.recorder.record(candidate).await?;
                    if !matches!(found.outcome, Outcome::Duplicate | Outcome::Conflict) {
                        self.findings.add_found(found);
                    }
                }
            }
        }
        Ok(has_news)
    }

    async fn hold_back(&mut self, candidate: &Candidate) -> Result<()> {
        if candidate.has_capture() {
            self.recorder.hold_back(candidate).await?;
            self.findings.add_held_back(candidate.describe());
        }
        Ok(())
    }

    pub(crate) fn log_findings(&self) {
        let findings = &self.findings;
        let endpoint = &self.account.endpoint;
        for found in &findings.found {
            tracing::info!(
                %endpoint,
                payment_id = found.payment_id.as_ref().map(|id| id.as_str()),
                outcome = %found.outcome,
                "found by asking the gateway"
            );
        }
        if findings.held_back_count > 0 {
            recorder::count(endpoint, "held_back", findings.held_back_count);
            tracing::info!(
                %endpoint,
                payments = findings.held_back_count,
                "held back what was paid before shiponce was installed; `shiponce reconcile --since` lists it"
            );
        }
    }
}

/// Hands each page of a list to the inquiry.
struct Pages<'i, 'a, Progress> {
    inquiry: &'i mut Inquiry<'a>,
    progress: Progress,
}

#[async_trait(?Send)]
impl<Progress: Fn(&Findings)> PageHandler for Pages<'_, '_, Progress> {
    async fn handle(&mut self, page: Vec<ListItem>) -> Result<(), ApiError> {
        self.inquiry.handle_page(page).await?;
        (self.progress)(&self.inquiry.findings);
        Ok(())
    }
}
