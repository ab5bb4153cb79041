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

use futures_util::{StreamExt, stream};
use shiponce_domain::Outcome;
use shiponce_endpoints::Catalogs;
use shiponce_gateways::api::Access;
use shiponce_ingest::Ingest;
use shiponce_postgres::{Database, DatabaseError};
use shiponce_service::{Poller, Remaining, retry};
use tokio::{sync::mpsc, time::sleep};

use crate::{account::Account, lookups, passes, recorder, schedule};

const POLL: Duration = Duration::from_millis(200);
/// The most passes and batches of lookups that run at once. Urgent lookups come on top.
const MAX_AT_ONCE: usize = 16;
/// How long a gateway that has failed an urgent lookup is left before the next.
const REST_AFTER_URGENT_FAILURE: Duration = Duration::from_secs(1);

/// With more endpoints than this, a metric's series appears only once it counts something.
const MAX_COUNTED_FROM_ZERO: usize = 200;

/// The accounts by `tenant/name`.
type Accounts = RefCell<HashMap<String, Rc<Account>>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Work {
    UrgentLookups,
    Pass,
    Lookups,
}

/// The work that is under way, with its endpoint's `tenant/name`.
type Running = HashSet<(String, Work)>;

/// Which kinds of work an endpoint has that are due.
struct Due {
    tenant: String,
    endpoint: String,
    pass: bool,
    lookups: bool,
    urgent_lookups: bool,
}

/// Runs until it is dropped, which is safe at any point.
pub async fn run(ingest: &Ingest, catalogs: Catalogs) -> Infallible {
    let accounts = RefCell::default();
    tokio::select! {
        never = follow(ingest, catalogs, &accounts) => never,
        never = work(ingest, &accounts) => never,
    }
}

/// Work that is under way goes on with the account that it has.
async fn follow(ingest: &Ingest, mut catalogs: Catalogs, accounts: &Accounts) -> Infallible {
    loop {
        let mut before = accounts.take();
        let mut new = Vec::new();
        let catalog = catalogs.borrow_and_update().clone();
        for endpoint in catalog.usable() {
            // The catalogue has refused any endpoint whose `api` is wrong.
            let Ok(Some(access)) = Access::of(endpoint) else {
                continue;
            };
            let name = endpoint.to_string();
            let kept = before
                .remove(&name)
                .filter(|account| Arc::ptr_eq(&account.endpoint, endpoint));
            let account = kept.unwrap_or_else(|| {
                let account = Rc::new(Account::new(endpoint.clone(), &access, ingest.database()));
                new.push(account.clone());
                account
            });
            accounts.borrow_mut().insert(name, account);
        }
        if catalog.is_complete && accounts.borrow().is_empty() {
            tracing::warn!("lost webhooks are not looked for, because no [[endpoint]] has `api`");
        }
        let counts_from_zero = accounts.borrow().len() <= MAX_COUNTED_FROM_ZERO;
        for account in new {
            enrol(ingest, &account, counts_from_zero).await;
        }
        if catalogs.changed().await.is_err() {
            return std::future::pending().await;
        }
    }
}

async fn work(ingest: &Ingest, accounts: &Accounts) -> Infallible {
    let running = RefCell::new(Running::new());
    let (start, mut started) = mpsc::unbounded_channel();
    let polling = Poller::new("see what is due", POLL).run(|| async {
        if accounts.borrow().is_empty() {
            return Ok(Remaining::Nothing);
        }
        for due in due(ingest.database()).await? {
            let name = format!("{}/{}", due.tenant, due.endpoint);
            let Some(account) = accounts.borrow().get(&name).cloned() else {
                continue;
            };
            for work in due.works() {
                if admit(&mut running.borrow_mut(), &name, work) {
                    let _ = start.send((account.clone(), work));
                }
            }
        }
        Ok::<_, DatabaseError>(Remaining::Nothing)
    });
    // `admit` bounds both the channel and how much runs at once.
    let started = stream::poll_fn(|context| started.poll_recv(context));
    let working = started.for_each_concurrent(None, async |(account, work)| {
        Box::pin(perform(ingest, &account, work)).await;
        running.borrow_mut().remove(&(account.to_string(), work));
    });
    tokio::join!(polling, working).0
}

impl Due {
    fn works(&self) -> impl Iterator<Item = Work> {
        let works = [
            self.urgent_lookups.then_some(Work::UrgentLookups),
            self.pass.then_some(Work::Pass),
            self.lookups.then_some(Work::Lookups),
        ];
        works.into_iter().flatten()
    }
}

/// Counts the work as running, unless it already is or there is no room for it.
fn admit(running: &mut Running, name: &str, work: Work) -> bool {
    let limited = running
        .iter()
        .filter(|(_, work)| *work != Work::UrgentLookups);
    let has_room = work == Work::UrgentLookups || limited.count() < MAX_AT_ONCE;
    has_room && running.insert((name.to_owned(), work))
}

async fn perform(ingest: &Ingest, account: &Account, work: Work) {
    let result = match work {
        Work::Pass => passes::run(ingest, account).await,
        Work::UrgentLookups => lookups::run(ingest, account, true).await,
        Work::Lookups => lookups::run(ingest, account, false).await,
    };
    if let Err(error) = result {
        tracing::warn!(endpoint = %account, %error, "cannot reconcile; will try again");
        match work {
            // The database says when the next pass is due.
            Work::Pass => {}
            Work::UrgentLookups => sleep(REST_AFTER_URGENT_FAILURE).await,
            Work::Lookups => sleep(schedule::wait_after_failure(account.every)).await,
        }
    }
}

async fn enrol(ingest: &Ingest, account: &Account, counts_from_zero: bool) {
    if counts_from_zero {
        for outcome in [
            Outcome::Applied,
            Outcome::Review,
            Outcome::Waiting,
            Outcome::Error,
        ] {
            recorder::count(&account.endpoint, outcome.into_str(), 0);
        }
    }
    let enrol = || passes::enrol(ingest.database(), &account.endpoint, account.every);
    retry(&format!("enrol {account}"), enrol).await;
    tracing::info!(endpoint = %account, every = ?account.every, "will ask the gateway");
}

async fn due(database: &Database) -> Result<Vec<Due>, DatabaseError> {
    let due = sqlx::query_as!(
        Due,
        r#"select tenant as "tenant!", endpoint as "endpoint!", bool_or(is_urgent is null) as "pass!",
                  bool_or(is_urgent is false) as "lookups!", bool_or(is_urgent is true) as "urgent_lookups!"
           from (select tenant, endpoint, null::boolean as is_urgent, due_at
                 from shiponce.reconciliations where due_at <= now()
                 union all
                 select tenant, endpoint, is_urgent, due_at from shiponce.questions where due_at <= now()) due
           group by 1, 2 order by min(due_at)"#
    );
    Ok(due.fetch_all(database).await?)
}
