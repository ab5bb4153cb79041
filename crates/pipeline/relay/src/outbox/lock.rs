//! Locking a plan's rows, in the round trip that begins their transaction.
//!
//! The `SKIP LOCKED` is in `lock_messages`, in `migrations/functions/relay.sql`.

use std::collections::HashMap;

use shiponce_domain::Time;
use shiponce_postgres::{Database, Result, Tx};
use sqlx::Row as _;

use super::{LIMITS, array_literal};
use crate::scheduler::{Plan, Route};

#[derive(Clone, Debug)]
pub struct Row {
    pub id: i64,
    pub route: Route,
    pub dedupe_key: String,
    pub queued_at: Time,
    pub traceparent: Option<String>,
    pub body: String,
}

/// The rows that were still pending and free, by id. It fails if the destination's version has changed.
pub async fn lock(
    database: &Database,
    plan: &Plan,
    destination: i64,
) -> Result<(Tx, HashMap<i64, Row>)> {
    // A follower is locked only with its head, which stands at the same place of `their_heads`.
    let mut heads = Vec::new();
    let mut followers = Vec::new();
    let mut their_heads = Vec::new();
    for (head, rest) in plan.runs().filter_map(<[i64]>::split_first) {
        heads.push(*head);
        followers.extend(rest);
        their_heads.resize(followers.len(), *head);
    }
    let query = format!(
        "select where not shiponce.require_destination({destination});
         select * from shiponce.lock_messages({}, {}, {})",
        array_literal(heads),
        array_literal(followers),
        array_literal(their_heads)
    );
    let (tx, locked) = database.begin_with(LIMITS, &query).await?;
    let mut rows = HashMap::with_capacity(locked.len());
    for row in locked {
        let row = Row {
            id: row.try_get(0)?,
            route: Route {
                tenant: row.try_get(1)?,
                event_type: row.try_get(2)?,
            },
            dedupe_key: row.try_get(3)?,
            queued_at: row.try_get(4)?,
            traceparent: row.try_get(5)?,
            body: row.try_get(6)?,
        };
        rows.insert(row.id, row);
    }
    Ok((tx, rows))
}
