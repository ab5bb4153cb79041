//! Reading a turn and locking its rows, in the round trip that begins their transaction.

use std::collections::HashMap;

use shiponce_postgres::{Database, Result, Tx};
use sqlx::{Row as _, postgres::PgRow};

use super::{LIMITS, Row, array_literal};
use crate::scheduler::{Front, Route, Scan, Stop, Turn, Unfinished};

#[derive(Clone, Copy, Debug, Default)]
pub struct Peek {
    /// For each [`crate::scheduler::Class`], a number that changes when a message is written.
    pub fingerprints: [i32; 2],
    /// A message's `not_before` has come.
    pub has_due: bool,
}

pub async fn peek(database: &Database) -> Result<Peek> {
    let rows = database
        .read("select * from shiponce.peek_outbox()".to_owned())
        .await?;
    let row = rows.first().ok_or(sqlx::Error::RowNotFound)?;
    Ok(Peek {
        fingerprints: [row.try_get(0)?, row.try_get(1)?],
        has_due: row.try_get(2)?,
    })
}

/// Returns the locked rows too, by id. It fails if the destination's version has changed.
pub async fn claim(
    database: &Database,
    turn: &Turn,
    destination: i64,
) -> Result<(Tx, Scan, HashMap<i64, Row>)> {
    let ranges = turn.spans.iter().map(|span| {
        let ends = [Route::at(*span.start()), Route::at(*span.end())];
        array_literal(ends.into_iter().flat_map(|(route, id)| [route.0, id]))
    });
    let query = format!(
        "select * from shiponce.claim_messages({destination}, '{{{}}}', {}, {}, {}, {}, '{}')",
        Vec::from_iter(ranges).join(","),
        turn.max_rows,
        turn.max_bytes,
        turn.max_depth,
        turn.is_probe,
        array_literal(turn.confirmed.iter().copied())
    );
    let (tx, results) = database.begin_with(LIMITS, &query).await?;

    let mut scan = Scan::default();
    let mut rows = HashMap::with_capacity(results.len());
    let mut last_met_at = None;
    // The columns are read by place, which is much cheaper than by name.
    for result in results {
        let Some(met_at) = result.try_get::<Option<i64>, _>(0)? else {
            scan.stop = Some(stop(&result)?);
            continue;
        };
        if last_met_at.replace(met_at) != Some(met_at) {
            scan.fronts.push(Front {
                parked_with: result.try_get::<Option<i64>, _>(1)?.map(Route),
                rows: Vec::new(),
                met_ids: result.try_get::<Option<_>, _>(6)?.unwrap_or_default(),
            });
        }
        let dedupe_key: Option<String> = result.try_get(7)?;
        let unfinished = Unfinished {
            id: result.try_get(2)?,
            route: Route(result.try_get(3)?),
            state: result.try_get::<&str, _>(4)?.parse()?,
            is_blocked: result.try_get(5)?,
            is_locked: dedupe_key.is_some(),
        };
        if let Some(dedupe_key) = dedupe_key {
            rows.insert(unfinished.id, row(unfinished, dedupe_key, &result)?);
        }
        if let Some(front) = scan.fronts.last_mut() {
            front.rows.push(unfinished);
        }
    }
    Ok((tx, scan, rows))
}

fn row(unfinished: Unfinished, dedupe_key: String, result: &PgRow) -> sqlx::Result<Row> {
    let options: Option<&str> = result.try_get(13)?;
    let body: Option<String> = result.try_get(14)?;
    Ok(Row {
        id: unfinished.id,
        route: unfinished.route,
        dedupe_key,
        route_name: result.try_get(8)?,
        ordering_key: result.try_get(9)?,
        attempts: result.try_get(10)?,
        queued_micros: result.try_get(11)?,
        traceparent: result.try_get(12)?,
        options: options
            .map(serde_json::from_str)
            .transpose()
            .map_err(|error| error.to_string()),
        body: body.map_or_else(|| result.try_get(15), |text| Ok(text.into_bytes()))?,
    })
}

fn stop(result: &PgRow) -> sqlx::Result<Stop> {
    let [route, id, middle, last_id]: [i64; 4] = result.try_get(16)?;
    Ok(Stop {
        last_read: Route(route).position(id),
        middle: Route(middle),
        last_id,
    })
}
