//! The long-running reconciler. Any number may run at once.
//!
//! It polls for the endpoints that have work due, and runs at most one [`Work`] of each kind for
//! each. So a gateway that is down or slow holds up only itself, and a long pass holds up no buyer.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    convert::Infallible,
    rc::Rc,
    sync::Arc,
    time::Duration,
};

use chrono::Utc;
use futures_util::{StreamExt, future::join_all, stream::FuturesUnordered};
use shiponce_domain::{Outcome, Time};
use shiponce_gateways::Endpoint;
use shiponce_ingest::Ingest;
use shiponce_service::Backoff;
use tokio::{sync::watch, time::sleep};

use crate::{
    Access, Account, Findings, Inquiry, Options, Result,
    queries::{
        budgets, passes,
        passes::Cursor,
        questions,
        questions::{Question, Sequel},
    },
    recorder, schedule,
};

const POLL: Duration = Duration::from_millis(200);
const PASS_LEASE: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(3);
const _: () = assert!(RENEW_EVERY.as_secs() * 3 < PASS_LEASE.as_secs());
/// One that takes longer may be asked twice.
const QUESTION_LEASE: Duration = Duration::from_secs(30);
const QUESTIONS_AT_ONCE: i64 = 8;
const CHECKS_AT_ONCE: i64 = 16;
/// Of passes and questions together. Checks come on top.
const MAX_AT_ONCE: usize = 16;
/// Until a gateway that has failed a buyer is tried for the next.
const REST_AFTER_FAILED_CHECK: Duration = Duration::from_secs(1);

/// With more endpoints, a series appears only once it counts something.
const MAX_COUNTED_FROM_ZERO: usize = 200;

/// By `tenant/name`.
type Accounts = RefCell<HashMap<String, Rc<Account>>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Work {
    /// Questions that a buyer is waiting on.
    Checks,
    /// Listing the next window.
    Pass,
    /// Asking again about open orders and pending refunds.
    Questions,
}

struct Worker<'a> {
    ingest: &'a Ingest,
    account: &'a Account,
}

/// The endpoints whose gateways are asked, each with its keys.
pub type Asked = Vec<(Arc<Endpoint>, Access)>;

/// Runs until it is dropped, which is safe at any point.
pub async fn run(ingest: &Ingest, asked: watch::Receiver<Asked>) -> Infallible {
    let accounts = RefCell::default();
    tokio::select! {
        never = follow(ingest, asked, &accounts) => never,
        never = work(ingest, &accounts) => never,
    }
}

/// Work that is under way goes on with the account that it has.
async fn follow(
    ingest: &Ingest,
    mut asked: watch::Receiver<Asked>,
    accounts: &Accounts,
) -> Infallible {
    loop {
        let mut before = accounts.take();
        let mut new = Vec::new();
        for (endpoint, access) in asked.borrow_and_update().iter() {
            let name = endpoint.to_string();
            let kept = before
                .remove(&name)
                .filter(|account| Arc::ptr_eq(&account.endpoint, endpoint));
            let account = kept.unwrap_or_else(|| {
                let account = Rc::new(Account::new(endpoint.clone(), access, ingest.database()));
                new.push(account.clone());
                account
            });
            accounts.borrow_mut().insert(name, account);
        }
        let counts_from_zero = accounts.borrow().len() <= MAX_COUNTED_FROM_ZERO;
        for account in new {
            enrol(ingest, &account, counts_from_zero).await;
        }
        if asked.changed().await.is_err() {
            return std::future::pending().await;
        }
    }
}

async fn work(ingest: &Ingest, accounts: &Accounts) -> Infallible {
    let mut running = HashSet::new();
    let mut works = FuturesUnordered::new();
    let mut is_failing = false;
    loop {
        // The works go on while this waits for Postgres.
        let mut polling = std::pin::pin!(async {
            sleep(POLL).await;
            passes::due(ingest.database()).await
        });
        let due = loop {
            tokio::select! {
                due = &mut polling => break due,
                Some(ended) = works.next() => { running.remove(&ended); }
            }
        };
        if let Err(error) = &due
            && !is_failing
        {
            tracing::warn!(%error, "cannot see what is due; will keep trying");
        }
        is_failing = due.is_err();
        for due in due.unwrap_or_default() {
            let name = format!("{}/{}", due.tenant, due.endpoint);
            let Some(account) = accounts.borrow().get(&name).cloned() else {
                continue;
            };
            for (work, is_due) in [
                (Work::Checks, due.checks),
                (Work::Pass, due.pass),
                (Work::Questions, due.questions),
            ] {
                let key = (name.clone(), work);
                let may_start = work == Work::Checks || has_room(&running);
                if is_due && may_start && running.insert(key.clone()) {
                    let account = account.clone();
                    works.push(Box::pin(async move {
                        Worker {
                            ingest,
                            account: &account,
                        }
                        .run(work)
                        .await;
                        key
                    }));
                }
            }
        }
    }
}

fn has_room(running: &HashSet<(String, Work)>) -> bool {
    let limited = running.iter().filter(|(_, work)| *work != Work::Checks);
    limited.count() < MAX_AT_ONCE
}

async fn enrol(ingest: &Ingest, account: &Account, counts_from_zero: bool) {
    if counts_from_zero {
        for outcome in [
            Outcome::Applied,
            Outcome::Review,
            Outcome::Waiting,
            Outcome::Error,
        ] {
            recorder::count(&account.source, outcome.into_str(), 0);
        }
    }
    let mut backoff = Backoff::for_outage();
    while let Err(error) = passes::enrol(ingest.database(), account.place(), account.every).await {
        tracing::warn!(endpoint = %account, %error, "cannot enrol the endpoint; will keep trying");
        sleep(backoff.next_wait()).await;
    }
    tracing::info!(endpoint = %account, every = ?account.every, "will ask the gateway");
}

impl Worker<'_> {
    async fn run(&self, work: Work) {
        let result = match work {
            Work::Pass => self.pass().await,
            Work::Checks => self.ask(true, CHECKS_AT_ONCE).await,
            Work::Questions => self.ask(false, QUESTIONS_AT_ONCE).await,
        };
        if let Err(error) = result {
            tracing::warn!(endpoint = %self.account, %error, "cannot reconcile; will try again");
            match work {
                // When the next is due is in the database.
                Work::Pass => {}
                Work::Checks => sleep(REST_AFTER_FAILED_CHECK).await,
                Work::Questions => sleep(schedule::wait_after_failure(self.account.every)).await,
            }
        }
    }

    async fn inquiry(&self) -> Result<Inquiry<'_>> {
        Inquiry::new(self.ingest, self.account, Options::default()).await
    }

    /// The cursor moves only after the whole window.
    async fn pass(&self) -> Result<()> {
        let database = self.ingest.database();
        let place = self.account.place();
        let Some(cursor) = passes::lease(database, place, PASS_LEASE).await? else {
            return Ok(());
        };
        self.account.note_cursor(cursor.read_until);
        let renewing = async {
            loop {
                sleep(RENEW_EVERY).await;
                let _ = passes::renew(database, place, PASS_LEASE).await;
            }
        };
        let result = tokio::select! {
            result = Box::pin(self.read_next_window(&cursor)) => result,
            never = renewing => never,
        };
        let next_in = match &result {
            Ok(_) => self.every().await?,
            Err(_) => schedule::wait_after_failure(self.account.every),
        };
        let recorded = result.as_ref().copied().map_err(ToString::to_string);
        passes::finish(database, place, recorded, next_in).await?;
        self.account
            .note_cursor(result.as_ref().ok().copied().or(cursor.read_until));
        result.map(drop)
    }

    /// Returns the window's end.
    async fn read_next_window(&self, cursor: &Cursor) -> Result<Time> {
        let lists_changes = self.account.api.lists_changes();
        let mut inquiry = self.inquiry().await?;
        let window = schedule::next_window(
            cursor,
            inquiry.recorder.installed_at(),
            lists_changes,
            Utc::now(),
        );
        let result = inquiry.read(window, |_| ()).await;
        self.log(&inquiry.findings);
        // Afterwards, so that an order which this pass has paid costs no question.
        let open_since = if lists_changes {
            None
        } else {
            Some(window.since)
        };
        questions::enrol(self.ingest.database(), self.account.place(), open_since).await?;
        result.map(|()| window.until)
    }

    /// Only Stripe has a monthly allowance.
    async fn every(&self) -> Result<Duration> {
        let every = self.account.every;
        if !self.account.api.lists_changes() {
            return Ok(every);
        }
        let database = self.ingest.database();
        let place = self.account.place();
        let reads = budgets::requests_this_month(database, place).await?;
        if !schedule::may_strain_allowance(reads) {
            return Ok(every);
        }
        // With this many payments the reads are under half of the allowance, so counting stops there.
        let enough = 2 * reads / schedule::STRIPE_READS_FOR_A_PAYMENT + 1;
        let payments = budgets::recent_payments(database, place, enough).await?;
        Ok(schedule::every_within_allowance(every, reads, payments))
    }

    async fn ask(&self, is_urgent: bool, limit: i64) -> Result<()> {
        let database = self.ingest.database();
        let due = questions::lease(
            database,
            self.account.place(),
            is_urgent,
            limit,
            QUESTION_LEASE,
        )
        .await?;
        let answers = join_all(due.iter().map(|question| self.ask_one(question, is_urgent))).await;
        let mut unfound_since: Option<Time> = None;
        let mut result = Ok(());
        for answer in answers {
            match answer {
                Ok(registered_at) => {
                    unfound_since = unfound_since.into_iter().chain(registered_at).min()
                }
                Err(error) => result = Err(error),
            }
        }
        // One look at the latest payments serves every buyer whose order could not be looked up.
        if is_urgent && let Some(registered_at) = unfound_since {
            let mut inquiry = self.inquiry().await?.urgent();
            result = inquiry
                .read(schedule::just_now(registered_at, Utc::now()), |_| ())
                .await
                .and(result);
            self.log(&inquiry.findings);
        }
        result
    }

    /// Returns when the order was registered, if only a list can show its payment.
    async fn ask_one(&self, question: &Question, is_urgent: bool) -> Result<Option<Time>> {
        let reference = &question.reference;
        let lists_changes = self.account.api.lists_changes();
        let mut inquiry = self.inquiry().await?;
        if is_urgent {
            inquiry = inquiry.urgent();
        }
        let mut result: Result<Option<Time>> = Ok(None);
        if let Some(clues) = inquiry.clues(reference).await?
            && (clues.has_pending_refund || (clues.is_open && (is_urgent || !lists_changes)))
        {
            let is_conclusive = inquiry.ask_about(reference, &clues).await;
            result =
                is_conclusive.map(|is_conclusive| (!is_conclusive).then_some(clues.registered_at));
            self.log(&inquiry.findings);
        }

        let every = self.account.every;
        let again_in = inquiry.clues(reference).await?.and_then(|clues| {
            schedule::next_question_in(
                &clues,
                lists_changes,
                every,
                question.times_asked,
                Utc::now(),
            )
        });
        // A question that a gateway's outage has cost does not widen the wait for the next.
        let is_spent = match &result {
            Ok(_) => true,
            Err(error) => error.may_concern_one_payment(),
        };
        let sequel = Sequel {
            was_urgent: is_urgent,
            again_in: if is_spent { again_in } else { Some(every) },
            times_asked: question.times_asked + i32::from(is_spent && !is_urgent),
        };
        questions::finish(
            self.ingest.database(),
            self.account.place(),
            reference,
            sequel,
        )
        .await?;
        result
    }

    fn log(&self, findings: &Findings) {
        let endpoint = self.account;
        for found in &findings.found {
            tracing::info!(
                %endpoint,
                payment_id = found.payment_id.as_ref().map(|id| id.as_str()),
                outcome = %found.outcome,
                "found by asking the gateway"
            );
        }
        if findings.held_back_count > 0 {
            recorder::count(&endpoint.source, "held_back", findings.held_back_count);
            tracing::info!(
                %endpoint,
                payments = findings.held_back_count,
                "held back what was paid before shiponce was installed; `shiponce reconcile --since` lists it"
            );
        }
    }
}
