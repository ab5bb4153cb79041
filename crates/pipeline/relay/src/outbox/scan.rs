//! What the scheduler needs to know, each in one round trip and with no lock.

use shiponce_domain::OutboxState;
use shiponce_postgres::{Database, Result};
use sqlx::{Row as _, postgres::PgRow};

use crate::scheduler::{IdRange, KeyHead, PendingRoute, Route, ScanResult, Unfinished};

/// The most rows of one key in a batch. Each waits for the confirm of the one before it.
const MAX_DEPTH: usize = 256;

/// In falling order, from below the route of the row `below_id`.
pub async fn pending_routes(
    database: &Database,
    below_id: Option<i64>,
    max_routes: usize,
) -> Result<Vec<PendingRoute>> {
    let below_id = below_id.map_or("null".to_owned(), |id| id.to_string());
    let query = format!("select * from shiponce.pending_routes({below_id}, {max_routes})");
    let mut routes = Vec::new();
    for row in database.read(query).await? {
        routes.push(PendingRoute {
            route: Route {
                tenant: row.try_get("tenant")?,
                event_type: row.try_get("event_type")?,
            },
            last_id: row.try_get("last_id")?,
        });
    }
    Ok(routes)
}

/// One for each range.
pub async fn scans(database: &Database, ranges: &[IdRange]) -> Result<Vec<ScanResult>> {
    let mut query = String::new();
    for (place, range) in ranges.iter().enumerate() {
        query += &format!(
            "select {place}, * from shiponce.key_fronts({}, {}, {}, {}, {MAX_DEPTH});",
            range.sample_id,
            range.ids.start(),
            range.ids.end(),
            range.max_rows
        );
    }
    let rows = database.read(query).await?;
    let mut rows_of = vec![Vec::new(); ranges.len()];
    for row in &rows {
        let place: i32 = row.try_get(0)?;
        rows_of[place.unsigned_abs() as usize].push(row);
    }
    let ranges = ranges.iter().zip(rows_of);
    ranges.map(|(range, rows)| scan(range, &rows)).collect()
}

/// The columns are read by place, which is much cheaper than by name. After the range's own place
/// come those of `key_fronts`: `met_at`, `id`, `other_type`, `other_state` and `bytes`.
fn scan(range: &IdRange, rows: &[&PgRow]) -> Result<ScanResult> {
    let mut key_heads: Vec<KeyHead> = Vec::new();
    for row in rows {
        let met_at = row.try_get(1)?;
        let other_state: Option<&str> = row.try_get(4)?;
        let bytes: i32 = row.try_get(5)?;
        let unfinished = Unfinished {
            id: row.try_get(2)?,
            other_type: row.try_get(3)?,
            state: other_state.map_or(Ok(OutboxState::Pending), str::parse)?,
            bytes: bytes.unsigned_abs() as usize,
        };
        match key_heads.last_mut() {
            Some(head) if head.met_at == met_at => head.rows.push(unfinished),
            Some(_) | None => key_heads.push(KeyHead {
                met_at,
                rows: vec![unfinished],
            }),
        }
    }
    let is_cut_short = rows.len() == range.max_rows + MAX_DEPTH;
    let read_to: Option<i64> = match rows.last() {
        Some(last) if is_cut_short => last.try_get("met_at")?,
        Some(last) => last.try_get("read_to")?,
        None => None,
    };
    Ok(ScanResult {
        key_heads,
        next_id: read_to.map(|id| id + 1),
    })
}
