//! Telling the log, and the address in `[alerts] notify`, when problems begin and end.
//!
//! Every process runs this, and the one that holds a channel's lease does the telling. What has been told,
//! and what the address has yet to take, is kept in Postgres. So each thing is told once, and later if need be.

use std::{convert::Infallible, time::Duration};

use chrono::Utc;
use http::{Method, header};
use serde::{Deserialize, Serialize};
use serde_json::json;
use shiponce_postgres::{Database, DatabaseError, Limits};
use shiponce_service::{
    http_client::{self, Client, USER_AGENT},
    troubles::{self, Trouble},
};
use sqlx::types::Json;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use url::Url;

use super::news::{Listed, Listing, Told};
use crate::Result;

const EVERY: Duration = Duration::from_secs(10);
/// How soon another process takes over. It outlasts a pause and a post.
const LEASE: Duration = Duration::from_secs(25);
const POST_LIMITS: http_client::Limits = http_client::Limits {
    connect_deadline: Duration::from_secs(5),
    deadline: Duration::from_secs(10),
    max_reply_bytes: 64 << 10,
};
const _: () = assert!(EVERY.as_secs() + POST_LIMITS.deadline.as_secs() < LEASE.as_secs());
const SUBJECTS_OF_EACH_KIND: i64 = 200;
/// While the address is down, older lines than these are dropped.
const MAX_UNSENT_LINES: usize = 40;
/// How long the database may be unreadable before that is told.
const OUTAGE_GRACE: Duration = Duration::from_secs(60);
/// The kind of problem.
const FAILS: &str = "notify_fails";

/// A channel's state in Postgres.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
struct State {
    told: Told,
    unsent: Vec<String>,
}

struct Notifier<'a> {
    database: &'a Database,
    channel: &'static str,
    process_id: String,
    client: Client,
    /// When this process last read the list as the lease's holder.
    read_at: Option<Instant>,
    has_told_of_outage: bool,
}

pub async fn run(database: &Database, address: watch::Receiver<Option<Url>>) -> Infallible {
    let logging = async {
        let mut notifier = Notifier::new(database, "log");
        loop {
            notifier.step(None).await;
            sleep(EVERY).await;
        }
    };
    let posting = async {
        let mut notifier = Notifier::new(database, "notify");
        loop {
            let url = address.borrow().clone();
            match url {
                Some(url) => notifier.step(Some(&url)).await,
                None => troubles::clear_all(FAILS),
            }
            sleep(EVERY).await;
        }
    };
    tokio::select! {
        never = Box::pin(logging) => never,
        never = Box::pin(posting) => never,
    }
}

impl<'a> Notifier<'a> {
    fn new(database: &'a Database, channel: &'static str) -> Self {
        Self {
            database,
            channel,
            process_id: format!("{:016x}", rand::random::<u64>()),
            client: Client::new(POST_LIMITS),
            read_at: None,
            has_told_of_outage: false,
        }
    }

    /// With no URL, it tells the log.
    async fn step(&mut self, url: Option<&Url>) {
        let is_outage = match self.tell_news(url).await {
            Ok(()) => false,
            Err(_) => self.read_at.is_some_and(|at| at.elapsed() > OUTAGE_GRACE),
        };
        if is_outage && !self.has_told_of_outage {
            let line = "[urgent] The database cannot be read, so no problem can be looked for: `shiponce doctor`";
            self.has_told_of_outage = self.tell(url, &[line.to_owned()]).await;
        }
    }

    async fn tell_news(&mut self, url: Option<&Url>) -> Result<()> {
        let Some(mut state) = self.lease(None).await? else {
            self.read_at = None;
            if url.is_some() {
                troubles::clear_all(FAILS);
            }
            return Ok(());
        };
        let before = state.clone();
        let listing = listing(self.database, &state.told.listing).await?;
        self.read_at = Some(Instant::now());
        if std::mem::take(&mut self.has_told_of_outage) {
            state
                .unsent
                .push("Ended: the database can be read again.".to_owned());
        }
        state.unsent.extend(state.told.update(listing, Utc::now()));
        if state.unsent.len() > MAX_UNSENT_LINES {
            let dropped = state.unsent.len() - MAX_UNSENT_LINES + 1;
            state.unsent.splice(
                ..dropped,
                ["Earlier news could not be sent: `shiponce status`".to_owned()],
            );
        }
        let is_quiet = state.unsent.is_empty() && state.told.listing == before.told.listing;
        if is_quiet || self.lease(Some(&state)).await?.is_none() {
            return Ok(());
        }
        if self.tell(url, &state.unsent).await {
            state.unsent.clear();
            self.lease(Some(&state)).await?;
        }
        Ok(())
    }

    /// Takes or renews the lease, and saves the state if one is given. Returns nothing if another process has it.
    async fn lease(&self, state: Option<&State>) -> Result<Option<State>> {
        let query = sqlx::query_scalar!(
            r#"select shiponce.lease_notifier($1, $2, $3, $4) as "state: Json<State>""#,
            self.channel,
            self.process_id,
            LEASE.as_secs_f64(),
            state.map(Json) as _
        );
        Ok(query.fetch_one(self.database).await?.map(|state| state.0))
    }

    /// Returns whether the lines were taken.
    async fn tell(&self, url: Option<&Url>, lines: &[String]) -> bool {
        let Some(url) = url.filter(|_| !lines.is_empty()) else {
            for line in lines {
                tracing::warn!("problems: {line}");
            }
            return true;
        };
        let body = json!({ "text": format!("shiponce:\n{}", lines.join("\n")) }).to_string();
        let request = http_client::request(Method::POST, url)
            .header(header::CONTENT_TYPE, "application/json")
            .header(header::USER_AGENT, USER_AGENT)
            .body(body.into_bytes().into());
        let failure = match self.client.text(request).await {
            Ok(reply) if reply.status().is_success() => {
                troubles::clear_all(FAILS);
                return true;
            }
            Ok(reply) => format!("it answered {}", reply.status().as_u16()),
            Err(error) => error.to_string(),
        };
        if !troubles::is_raised(FAILS) {
            tracing::warn!(failure, "cannot post to [alerts] notify; will keep trying");
        }
        Trouble::new(FAILS, "notify", failure).raise();
        false
    }
}

/// A kind that cannot be counted stays as it was told.
async fn listing(database: &Database, told: &Listing) -> Result<Listing> {
    let mut listing = Listing::new();
    for kind in super::count(database, None).await?.0 {
        let listed = match kind.count {
            None => told.get(&kind.kind).cloned(),
            Some(0) => None,
            Some(count) => Some(Listed {
                subjects: subjects(database, &kind.kind).await?.into_iter().collect(),
                title: kind.title,
                severity: kind.severity,
                count,
            }),
        };
        listing.extend(listed.map(|listed| (kind.kind, listed)));
    }
    Ok(listing)
}

async fn subjects(
    database: &Database,
    kind: &str,
) -> std::result::Result<Vec<String>, DatabaseError> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let query = sqlx::query_scalar!(
        r#"select shiponce.name_problems($1, $2) as "subject!""#,
        kind,
        SUBJECTS_OF_EACH_KIND
    );
    let subjects = query.fetch_all(&mut tx).await?;
    tx.commit().await?;
    Ok(subjects)
}
