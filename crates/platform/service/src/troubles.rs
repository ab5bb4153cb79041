//! What only this process knows to be wrong, such as a broker that it cannot reach.
//!
//! Any code may raise a trouble, as it may count a metric. The heartbeat carries the current ones to the
//! database, where each is a problem of its `kind`.

use std::{collections::BTreeMap, time::Duration};

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::time::Instant;

/// Further troubles of one kind are dropped, which bounds a heartbeat's size.
const MAX_OF_ONE_KIND: usize = 200;
const MAX_DETAIL_CHARS: usize = 300;

/// The kind of trouble for a process whose writes Postgres refuses. It is then not ready.
pub const CANNOT_WRITE: &str = "cannot_write";

/// By kind, and then by subject.
static CURRENT: Mutex<BTreeMap<&str, BTreeMap<String, Raised>>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Debug, Serialize)]
pub struct Trouble {
    pub kind: &'static str,
    pub tenant: Option<String>,
    pub subject: String,
    /// The cause, as a clause. It must hold no secret.
    pub detail: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Raised {
    #[serde(flatten)]
    trouble: Trouble,
    since: DateTime<Utc>,
    #[serde(skip)]
    expires_at: Option<Instant>,
}

impl Trouble {
    pub fn new(kind: &'static str, subject: impl ToString, detail: impl ToString) -> Self {
        Self {
            kind,
            tenant: None,
            subject: subject.to_string(),
            detail: detail.to_string().chars().take(MAX_DETAIL_CHARS).collect(),
        }
    }

    pub fn of_tenant(self, tenant: impl ToString) -> Self {
        Self {
            tenant: Some(tenant.to_string()),
            ..self
        }
    }

    /// The trouble lasts until it is cleared. Raising it again changes only its detail.
    pub fn raise(self) {
        self.insert(None);
    }

    /// The trouble ends by itself after this long, unless it is raised again.
    pub fn raise_for(self, time: Duration) {
        self.insert(Some(Instant::now() + time));
    }

    fn insert(self, expires_at: Option<Instant>) {
        let mut current = CURRENT.lock();
        let of_kind = current.entry(self.kind).or_default();
        let earlier = of_kind.remove(&self.subject).filter(Raised::is_current);
        if of_kind.len() < MAX_OF_ONE_KIND {
            let since = earlier.map_or_else(Utc::now, |earlier| earlier.since);
            of_kind.insert(
                self.subject.clone(),
                Raised {
                    trouble: self,
                    since,
                    expires_at,
                },
            );
        }
    }
}

impl Raised {
    fn is_current(&self) -> bool {
        self.expires_at.is_none_or(|at| Instant::now() < at)
    }
}

pub fn clear(kind: &str, subject: &str) {
    if let Some(of_kind) = CURRENT.lock().get_mut(kind) {
        of_kind.remove(subject);
    }
}

pub fn is_raised(kind: &str) -> bool {
    CURRENT
        .lock()
        .get(kind)
        .is_some_and(|of_kind| of_kind.values().any(Raised::is_current))
}

pub fn clear_all(kind: &str) {
    CURRENT.lock().remove(kind);
}

pub fn current() -> Vec<Raised> {
    let mut current = CURRENT.lock();
    for of_kind in current.values_mut() {
        of_kind.retain(|_, raised| raised.is_current());
    }
    current
        .values()
        .flat_map(BTreeMap::values)
        .cloned()
        .collect()
}
