//! One piece of asking: a window, or an order.
//!
//! A list's row is only a lead. Most say what is already stored, and cost no further request. For
//! any other the whole payment is fetched, with its refunds, and only that is ever recorded.

use std::collections::HashSet;

use bytes::Bytes;
use chrono::Utc;
use shiponce_domain::{Outcome, ReceiptSource, Reference};
use shiponce_ingest::Ingest;

use crate::{
    Account, AskError, Findings, Options, Recorder, Result, Window,
    api::{Api, Lead, takes_money_back, unlisted_refund},
    queries::{questions, questions::Clues},
    recorder::{Candidate, Standing},
    schedule,
};

/// After this many leads in a row have failed, the trouble is the gateway's and not a payment's.
const MAX_FAILURES_IN_A_ROW: u32 = 5;

pub struct Inquiry<'a> {
    pub findings: Findings,
    account: &'a Account,
    api: &'a Api,
    pub(crate) recorder: Recorder<'a>,
    /// The first lead that could not be followed.
    failure: Option<AskError>,
    failures_in_a_row: u32,
    /// The subjects of which a list has shown a refund.
    refunded: HashSet<String>,
}

impl<'a> Inquiry<'a> {
    pub async fn new(ingest: &'a Ingest, account: &'a Account, options: Options) -> Result<Self> {
        Ok(Self {
            findings: Findings::default(),
            account,
            api: &account.api,
            recorder: Recorder::new(ingest, account.source.clone(), options).await?,
            failure: None,
            failures_in_a_row: 0,
            refunded: HashSet::new(),
        })
    }

    pub(crate) fn urgent(mut self) -> Self {
        self.api = &self.account.urgent_api;
        self
    }

    /// Succeeds only if every payment in the window was dealt with. One that fails stops no other.
    pub async fn read(&mut self, window: Window, progress: impl Fn(&Findings)) -> Result<()> {
        let api = self.api;
        self.recorder.window = Some(window);
        let each_page = async |leads| {
            self.follow_all(leads).await?;
            progress(&self.findings);
            Ok(())
        };
        Box::pin(api.list(window, each_page)).await?;
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Asks about the order and, if that settles nothing, lists what has been paid since it was
    /// registered.
    pub async fn search_for(
        &mut self,
        reference: &Reference,
        progress: impl Fn(&Findings),
    ) -> Result<()> {
        let Some(clues) = self.clues(reference).await? else {
            return Ok(());
        };
        if !self.ask_about(reference, &clues).await? {
            self.read(
                schedule::since_registration(clues.registered_at, Utc::now()),
                progress,
            )
            .await?;
        }
        Ok(())
    }

    pub(crate) async fn clues(&self, reference: &Reference) -> Result<Option<Clues>> {
        let database = self.recorder.ingest.database();
        Ok(questions::clues(database, self.account.place(), reference).await?)
    }

    /// Returns false if the order is still open, and only a list can show its payment.
    pub(crate) async fn ask_about(&mut self, reference: &Reference, clues: &Clues) -> Result<bool> {
        let answer = Box::pin(self.api.ask_about(reference, clues)).await?;
        self.findings.looked_at += answer.evidence.len() as u64;
        self.record(answer.evidence).await?;
        if answer.is_conclusive {
            return Ok(true);
        }
        let afterwards = self.clues(reference).await?;
        Ok(afterwards.is_none_or(|clues| !clues.is_open))
    }

    async fn follow_all(&mut self, mut leads: Vec<Lead>) -> Result<()> {
        self.findings.looked_at += leads.len() as u64;
        let refunds = leads.iter().filter(|lead| lead.is_refund);
        self.refunded
            .extend(refunds.map(|lead| lead.subject.clone()));
        leads.retain(|lead| !self.account.has_followed(lead.fingerprint));
        let glimpses = leads
            .iter()
            .filter_map(|lead| lead.glimpse.clone())
            .map(Bytes::from);
        let mut candidates = self
            .recorder
            .sift(ReceiptSource::Api, glimpses.collect())
            .await?
            .into_iter();
        for lead in &leads {
            let candidate = lead.glimpse.as_ref().and_then(|_| candidates.next());
            match candidate {
                Some(known) if known.standing == Standing::Known => {}
                Some(old) if old.standing == Standing::History => self.hold_back(&old),
                Some(news) if news.standing == Standing::News => self.follow(lead, true).await?,
                Some(_) | None => self.follow(lead, false).await?,
            }
        }
        Ok(())
    }

    /// A lead that promises news and brings none is followed again in the next pass, because a list
    /// can be ahead of the rest of an API.
    async fn follow(&mut self, lead: &Lead, promises_news: bool) -> Result<()> {
        match Box::pin(self.fetch(lead)).await {
            Ok(evidence) => {
                // Only a row about a refund or a dispute has no glimpse.
                let is_lacking = lead.glimpse.is_none() && !takes_money_back(&evidence);
                let has_brought_news = self.record(evidence).await?;
                if !is_lacking && (has_brought_news || !promises_news) {
                    self.account.note_followed(lead.fingerprint);
                }
                self.failures_in_a_row = 0;
            }
            Err(error) => {
                self.failures_in_a_row += 1;
                if !error.may_concern_one_payment()
                    || self.failures_in_a_row >= MAX_FAILURES_IN_A_ROW
                {
                    return Err(error);
                }
                self.failure.get_or_insert(error);
            }
        }
        Ok(())
    }

    /// A capture that would be news waits for the refund that the list has shown.
    async fn fetch(&self, lead: &Lead) -> Result<Vec<String>> {
        let evidence = self.api.follow(lead).await?;
        if self.refunded.contains(&lead.subject) && !takes_money_back(&evidence) {
            let bodies = evidence.iter().cloned().map(Bytes::from).collect();
            let candidates = self.recorder.sift(ReceiptSource::Api, bodies).await?;
            let would_ship = |one: &Candidate| one.standing == Standing::News && one.has_capture();
            if candidates.iter().any(would_ship) {
                return Err(unlisted_refund(&lead.subject));
            }
        }
        Ok(evidence)
    }

    /// One after another, because an order's earlier payments bear on its later ones. Returns whether
    /// any was news.
    async fn record(&mut self, evidence: Vec<String>) -> Result<bool> {
        let mut has_news = false;
        let evidence = evidence.into_iter().map(Bytes::from).collect();
        for candidate in self.recorder.sift(ReceiptSource::Api, evidence).await? {
            match candidate.standing {
                Standing::Known | Standing::Unsettled => {}
                Standing::History | Standing::Undated => self.hold_back(&candidate),
                Standing::News => {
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

    fn hold_back(&mut self, candidate: &Candidate) {
        if candidate.has_capture() {
            self.findings.add_held_back(candidate.describe());
        }
    }
}
