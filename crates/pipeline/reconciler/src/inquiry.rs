//! Asking a gateway about one window of time, or about one order.
//!
//! Most rows of a list say what is already stored, and cost no further request. For
//! any other the whole payment is fetched, with its refunds, and only that is ever recorded. What cannot
//! be fetched is set aside, and stops nothing else.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use bytes::Bytes;
use chrono::Utc;
use shiponce_domain::{Outcome, ReceiptSource, Reference};
use shiponce_gateways::{
    Object,
    api::{Api, ApiError, ListItem, OrderHints, Window, takes_money_back},
};
use shiponce_ingest::Ingest;

use crate::{
    account::Account,
    error::{AskError, Result},
    findings::Findings,
    order_hints,
    pages::Pages,
    recorder::{self, Candidate, Novelty, Options, Recorder},
    schedule,
    set_aside::{self, Item, Kind, Retry},
    subscriptions::{self, Which},
};

/// After this many items in a row have met a refused key or no answer, the trouble is the gateway's.
const MAX_FAILURES_IN_A_ROW: u32 = 5;

pub struct Inquiry<'a> {
    pub findings: Findings,
    pub(crate) account: &'a Account,
    api: &'a dyn Api,
    pub(crate) recorder: Recorder<'a>,
    /// What has been set aside, by this inquiry or an earlier one.
    retries: HashMap<Item, Retry>,
    is_pass: bool,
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
            retries: HashMap::new(),
            is_pass: false,
            failures_in_a_row: 0,
            refunded: HashSet::new(),
        })
    }

    pub(crate) fn for_a_pass(mut self) -> Self {
        self.is_pass = true;
        self
    }

    pub(crate) fn urgent(mut self) -> Self {
        self.api = self.account.urgent_api.as_ref();
        self
    }

    /// Succeeds if every item in the window was dealt with, or set aside.
    pub async fn read(&mut self, window: Window, progress: impl Fn(&Findings)) -> Result<()> {
        let api = self.api;
        self.recorder.window = Some(window);
        self.load_retries().await?;
        let mut pages = Pages::new(self, progress);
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
        // Disputes come next: one that is already lost must be known when its capture is judged.
        let mut disputes = Ok(());
        if window.is_thorough {
            disputes = api.list_disputes(&mut pages).await;
        }
        api.list(window, &mut pages).await?;
        if window.is_thorough {
            let list = Item::new(Kind::List, "disputes");
            self.note_item(list, disputes.map_err(AskError::from))
                .await?;
        }
        Ok(())
    }

    /// A person who asks has everything tried again, and a pass only what is due.
    async fn load_retries(&mut self) -> Result<()> {
        let account = self.account;
        let every = if self.is_pass {
            account.every
        } else {
            Duration::ZERO
        };
        self.retries =
            set_aside::load(self.recorder.ingest.database(), &account.endpoint, every).await?;
        let refunded = self.retries.iter().filter(|(_, retry)| retry.has_refund);
        self.refunded
            .extend(refunded.map(|(item, _)| item.id.clone()));
        Ok(())
    }

    /// Tries again what was set aside earlier, and was not in the window that has just been read.
    pub async fn retry_set_aside(&mut self) -> Result<()> {
        let due = self.retries.iter().filter(|(_, retry)| retry.is_due);
        let due: Vec<Item> = due.map(|(item, _)| item.clone()).collect();
        for item in due {
            let result = match item.kind {
                Kind::Payment => match self.fetch_evidence(&item.id, None).await {
                    Ok(evidence) => self.record(evidence).await.map(drop),
                    Err(error) => Err(error),
                },
                Kind::Subscription => {
                    self.look_up_subscriptions(std::slice::from_ref(&item.id))
                        .await
                }
                Kind::List => continue,
            };
            self.note_item(item, result).await?;
        }
        Ok(())
    }

    /// At a gateway that lists nothing, a person's request for a window is for each order that was open in it.
    pub async fn ask_about_open_orders(
        &mut self,
        window: Window,
        progress: impl Fn(&Findings),
    ) -> Result<()> {
        if self.account.spec.has_lists {
            return Ok(());
        }
        let (database, endpoint) = (self.recorder.ingest.database(), &self.account.endpoint);
        let window = schedule::registrations_for(window);
        let mut after = None;
        loop {
            let mut references =
                order_hints::open_orders(database, endpoint, window, after.as_ref()).await?;
            for reference in &references {
                if let Some(hints) = self.hints(reference).await?
                    && !self.look_up(reference, &hints).await?
                {
                    self.findings.unlinked_count += 1;
                }
                progress(&self.findings);
            }
            after = references.pop();
            if after.is_none() {
                return Ok(());
            }
        }
    }

    /// Asks about each subscription whose state is unknown, in doubt or overdue.
    pub async fn read_unclear_subscriptions(&mut self) -> Result<()> {
        self.read_subscriptions(Which::Unclear).await
    }

    async fn read_subscriptions(&mut self, which: Which) -> Result<()> {
        let (database, endpoint) = (self.recorder.ingest.database(), &self.account.endpoint);
        let mut after = None;
        loop {
            let mut ids = subscriptions::page(database, endpoint, which, after.as_deref()).await?;
            for id in &ids {
                let result = self.look_up_subscriptions(std::slice::from_ref(id)).await;
                self.note_item(Item::new(Kind::Subscription, id), result)
                    .await?;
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

    /// Sets the item aside if the gateway failed for it. Fails only if nothing else can be read either.
    async fn note_item(&mut self, item: Item, result: Result<()>) -> Result<()> {
        let (database, endpoint) = (self.recorder.ingest.database(), &self.account.endpoint);
        let may_write = !self.recorder.is_dry_run();
        let error = match result {
            Ok(()) => {
                self.failures_in_a_row = 0;
                if self.retries.remove(&item).is_some() && may_write {
                    set_aside::remove(database, endpoint, &item).await?;
                }
                return Ok(());
            }
            Err(error) if error.may_concern_one_payment() => error,
            Err(error @ AskError::Api(ApiError::BadKey(_) | ApiError::Unreachable(_))) => {
                self.failures_in_a_row += 1;
                error
            }
            Err(error) => return Err(error),
        };
        let has_refund = self.refunded.contains(&item.id);
        if may_write {
            set_aside::add(database, endpoint, &item, has_refund, &error.to_string()).await?;
        }
        self.findings.add_set_aside(&item.id, &error);
        self.retries.insert(
            item,
            Retry {
                is_due: false,
                has_refund,
            },
        );
        if self.failures_in_a_row >= MAX_FAILURES_IN_A_ROW {
            Err(error)
        } else {
            Ok(())
        }
    }

    /// Asks about the order and, unless that tells all, lists what has happened since it was registered.
    pub async fn search_for(
        &mut self,
        reference: &Reference,
        progress: impl Fn(&Findings),
    ) -> Result<()> {
        let Some(hints) = self.hints(reference).await? else {
            return Ok(());
        };
        self.recorder.order = Some(reference.clone());
        let is_answered = self.look_up(reference, &hints).await?;
        if !is_answered && !self.account.spec.has_lists {
            return Err(ApiError::Unfindable.into());
        }
        // Only a list shows a second payment that nothing ties to the first.
        if !is_answered || !hints.is_open {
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

    pub(crate) async fn handle_page(&mut self, mut items: Vec<ListItem>) -> Result<()> {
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
        let key = Item::new(Kind::Payment, &item.id);
        if self.retries.get(&key).is_some_and(|retry| !retry.is_due) {
            return Ok(());
        }
        let evidence = match Box::pin(self.fetch_evidence(&item.id, item.summary.as_deref())).await
        {
            Ok(evidence) => evidence,
            Err(error) => return self.note_item(key, Err(error)).await,
        };
        // Only a row about a refund or a dispute has no summary.
        let is_lacking = item.summary.is_none() && !takes_money_back(&evidence);
        let has_brought_news = self.record(evidence).await?;
        if !is_lacking && (has_brought_news || !promises_change) {
            self.account.note_fetched(item.fingerprint);
        }
        self.note_item(key, Ok(())).await
    }

    /// A capture that would be news waits for the refund that the list has shown.
    async fn fetch_evidence(&self, id: &str, summary: Option<&str>) -> Result<Vec<String>> {
        let summary = Object::parse(summary.unwrap_or("{}")).unwrap_or_default();
        let evidence = self.api.fetch(id, &summary).await?;
        if self.refunded.contains(id) && !takes_money_back(&evidence) {
            let bodies = evidence.iter().cloned().map(Bytes::from).collect();
            let candidates = self.recorder.classify(ReceiptSource::Api, bodies).await?;
            let would_ship = |one: &Candidate| one.novelty == Novelty::New && one.has_capture();
            if candidates.iter().any(would_ship) {
                return Err(ApiError::unlisted_refund(id).into());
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
        for item in &findings.set_aside {
            tracing::warn!(%endpoint, id = item.id, error = item.error, "cannot be fetched; will try again");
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
