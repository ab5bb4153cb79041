//! What a simulated gateway knows: objects of several kinds, each with its creation time and its parent.

use std::collections::HashMap;

use chrono::{DateTime, FixedOffset};
use serde_json::Value;

pub const INDIA_OFFSET_SECONDS: i32 = 19_800;

/// A status only ever moves along this list, so that events may be noted in any order.
const PROGRESS: [&str; 20] = [
    "pending",
    "in progress",
    "processing",
    "confirmed",
    "open",
    "needs_response",
    "chargeback_created",
    "declined",
    "failed",
    "authorized",
    "auth",
    "requires_capture",
    "cancelled",
    "captured",
    "success",
    "succeeded",
    "completed",
    "processed",
    "won",
    "refunded",
];

#[derive(Default)]
pub struct Books {
    kinds: HashMap<&'static str, Shelf>,
}

#[derive(Default)]
struct Shelf {
    /// In the order in which they were first noted.
    entries: Vec<Entry>,
    by_id: HashMap<String, usize>,
    by_parent: HashMap<String, Vec<usize>>,
}

pub struct Entry {
    pub id: String,
    pub parent: String,
    pub created: i64,
    pub status: String,
    pub object: Value,
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub fn in_india(seconds: i64) -> DateTime<FixedOffset> {
    let zone = FixedOffset::east_opt(INDIA_OFFSET_SECONDS).unwrap();
    DateTime::from_timestamp(seconds, 0)
        .unwrap()
        .with_timezone(&zone)
}

pub fn in_utc(seconds: i64) -> String {
    DateTime::from_timestamp(seconds, 0)
        .unwrap()
        .format("%FT%TZ")
        .to_string()
}

fn progress(status: &str) -> Option<usize> {
    PROGRESS
        .iter()
        .position(|known| known.eq_ignore_ascii_case(status))
}

impl Books {
    /// An object that is known keeps its creation time, and changes only if its status has moved on.
    pub fn put(&mut self, kind: &'static str, entry: Entry) {
        let shelf = self.kinds.entry(kind).or_default();
        if let Some(place) = shelf.by_id.get(&entry.id) {
            let known = &mut shelf.entries[*place];
            if progress(&entry.status) >= progress(&known.status) {
                known.status = entry.status;
                known.object = entry.object;
            }
            return;
        }
        let place = shelf.entries.len();
        shelf.by_id.insert(entry.id.clone(), place);
        shelf
            .by_parent
            .entry(entry.parent.clone())
            .or_default()
            .push(place);
        shelf.entries.push(entry);
    }

    pub fn get(&self, kind: &str, id: &str) -> Option<&Entry> {
        let shelf = self.kinds.get(kind)?;
        Some(&shelf.entries[*shelf.by_id.get(id)?])
    }

    pub fn of(&self, kind: &str, parent: &str) -> Vec<&Entry> {
        let Some(shelf) = self.kinds.get(kind) else {
            return Vec::new();
        };
        let places = shelf.by_parent.get(parent).into_iter().flatten();
        places.map(|place| &shelf.entries[*place]).collect()
    }

    /// Newest first, and with both ends.
    pub fn created(&self, kind: &str, from: i64, to: i64) -> impl Iterator<Item = &Entry> {
        let entries = self
            .kinds
            .get(kind)
            .into_iter()
            .flat_map(|shelf| shelf.entries.iter().rev());
        entries.filter(move |entry| (from..=to).contains(&entry.created))
    }
}
