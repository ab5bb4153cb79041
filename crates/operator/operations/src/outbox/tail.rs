//! Following messages as they are published.
//!
//! It reads the outbox, because a queue of its own would make every message look routed. Batches do
//! not commit in the order of their times, so each pass starts a little before the last one ended and
//! skips the rows that it has already given.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use shiponce_domain::{Tenant, Time};
use shiponce_postgres::Database;

use super::bodies;
use crate::{Result, health::server};

const PAGE: i64 = 200;
const OVERLAP: TimeDelta = TimeDelta::seconds(3);

pub struct Published {
    pub published_at: Time,
    pub tenant: Tenant,
    pub event_type: String,
    /// JSON, which is `null` if the row has just been pruned.
    pub body: String,
}

pub struct Follower {
    tenant: Option<Tenant>,
    /// Where the next pass starts.
    from: Time,
    /// The rows from there on that have been given.
    seen: BTreeSet<Position>,
    pass: Option<Pass>,
}

/// One reading up to the newest row.
struct Pass {
    started_at: Time,
    after: Position,
}

/// A place in the order of publishing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    pub published_at: Time,
    pub id: i64,
}

struct PublishedRow {
    pub id: i64,
    pub published_at: Time,
    pub tenant: Tenant,
    pub event_type: String,
}

impl Follower {
    /// Starts following at `since`, or else now by the database's clock.
    pub async fn new(
        database: &Database,
        tenant: Option<Tenant>,
        since: Option<Time>,
    ) -> Result<Self> {
        let now = server::read(database).await?.now;
        Ok(Self {
            tenant,
            from: since.unwrap_or(now),
            seen: BTreeSet::new(),
            pass: None,
        })
    }

    /// The new messages of the next page, or `None` once it has caught up. It may be called again
    /// after that, or after an error.
    pub async fn next_page(&mut self, database: &Database) -> Result<Option<Vec<Published>>> {
        let mut pass = match self.pass.take() {
            Some(pass) => pass,
            None => Pass {
                started_at: server::read(database).await?.now,
                after: start_of(self.from),
            },
        };
        let mut page = published_after(database, pass.after, PAGE).await?;
        let Some(last) = page.last() else {
            self.advance_to(pass.started_at);
            return Ok(None);
        };
        pass.after = position(last);

        if let Some(tenant) = &self.tenant {
            page.retain(|row| row.tenant == *tenant);
        }
        page.retain(|row| !self.seen.contains(&position(row)));
        let ids: Vec<i64> = page.iter().map(|row| row.id).collect();
        let mut bodies = bodies(database, &ids).await?;

        self.seen.extend(page.iter().map(position));
        self.advance_to(pass.after.published_at.min(pass.started_at));
        self.pass = Some(pass);
        let published = page.into_iter().map(|row| Published {
            published_at: row.published_at,
            tenant: row.tenant,
            event_type: row.event_type,
            body: bodies.remove(&row.id).unwrap_or_else(|| "null".to_owned()),
        });
        Ok(Some(published.collect()))
    }

    fn advance_to(&mut self, read_until: Time) {
        self.from = self.from.max(read_until - OVERLAP);
        self.seen = self.seen.split_off(&start_of(self.from));
    }
}

fn position(row: &PublishedRow) -> Position {
    Position {
        published_at: row.published_at,
        id: row.id,
    }
}

/// The position ahead of every row that was published at this time.
fn start_of(published_at: Time) -> Position {
    Position {
        published_at,
        id: 0,
    }
}

/// Reads the rows after a position, in order of publishing.
async fn published_after(
    database: &Database,
    after: Position,
    limit: i64,
) -> Result<Vec<PublishedRow>> {
    let published = sqlx::query_as!(
        PublishedRow,
        r#"select id, published_at as "published_at!", tenant as "tenant: Tenant",
                  event_type
           from shiponce.settled_messages join shiponce.messages using (id)
           where published_at >= $1 and (published_at, id) > ($1, $2) order by published_at, id limit $3"#,
        after.published_at,
        after.id,
        limit
    );
    Ok(published.fetch_all(database).await?)
}
