//! An endpoint whose gateway can be asked.

use std::{
    cell::{Cell, RefCell},
    collections::HashSet,
    fmt,
    sync::Arc,
    time::Duration,
};

use chrono::TimeDelta;
use shiponce_domain::Time;
use shiponce_gateways::{
    Endpoint,
    api::{Access, Api, ApiSpec},
};
use shiponce_postgres::Database;

use crate::{
    error::Result,
    transport::{self, Pacing},
};

/// Beyond this many fetched rows they are all forgotten, which costs only some requests.
const MAX_FETCHED: usize = 100_000;

pub struct Account {
    pub endpoint: Arc<Endpoint>,
    pub(crate) spec: &'static ApiSpec,
    pub(crate) every: Duration,
    pub(crate) api: Box<dyn Api>,
    /// The API for a buyer who is waiting. It may use the part of each rate limit that `api` leaves.
    pub(crate) urgent_api: Box<dyn Api>,
    /// The list rows whose payments have been fetched, so that overlapping windows do not ask again.
    fetched: RefCell<HashSet<u64>>,
    read_until: Cell<Option<Time>>,
    /// Set while the passes catch up on more than one list can hold.
    pub(crate) longest_window: Cell<Option<TimeDelta>>,
}

impl Account {
    pub fn new(endpoint: Arc<Endpoint>, access: &Access, database: &Database) -> Self {
        let api = |is_urgent| {
            let pacing = Pacing {
                database: database.clone(),
                is_urgent,
            };
            transport::api(&endpoint, access, Some(pacing))
        };
        Self {
            api: api(false),
            urgent_api: api(true),
            endpoint,
            spec: access.spec,
            every: access.every,
            fetched: RefCell::default(),
            read_until: Cell::new(None),
            longest_window: Cell::new(None),
        }
    }

    /// Makes the smallest request of each kind that the key must allow. It needs no database.
    pub async fn try_key(endpoint: &Arc<Endpoint>, access: &Access) -> Result<()> {
        Ok(transport::api(endpoint, access, None).try_key().await?)
    }

    pub(crate) fn has_fetched(&self, fingerprint: u64) -> bool {
        self.fetched.borrow().contains(&fingerprint)
    }

    pub(crate) fn note_fetched(&self, fingerprint: u64) {
        let mut fetched = self.fetched.borrow_mut();
        if fetched.len() >= MAX_FETCHED {
            fetched.clear();
        }
        fetched.insert(fingerprint);
    }

    /// A cursor that has gone back means a restore, which may have undone what was recorded.
    pub(crate) fn note_cursor(&self, read_until: Option<Time>) {
        if read_until < self.read_until.replace(read_until) {
            self.fetched.borrow_mut().clear();
        }
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.endpoint.fmt(f)
    }
}
