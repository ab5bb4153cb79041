//! An endpoint whose gateway can be asked.

use std::{
    cell::{Cell, RefCell},
    collections::HashSet,
    fmt,
    sync::Arc,
    time::Duration,
};

use shiponce_domain::Time;
use shiponce_gateways::Endpoint;
use shiponce_ingest::Source;
use shiponce_postgres::Database;

use crate::{
    Access, Result,
    api::Api,
    client::{Client, Pacing},
    queries::Place,
};

/// Beyond this many they are all forgotten, which costs only some requests.
const MAX_FOLLOWED: usize = 100_000;

pub struct Account {
    pub endpoint: Arc<Endpoint>,
    pub(crate) source: Arc<Source>,
    pub(crate) every: Duration,
    pub(crate) api: Api,
    /// For a buyer who is waiting. It may use the part of each rate limit that `api` leaves.
    pub(crate) urgent_api: Api,
    /// The list rows that have been followed up, so that overlapping windows do not ask again.
    followed: RefCell<HashSet<u64>>,
    read_until: Cell<Option<Time>>,
}

pub(crate) fn place_of(source: &Source) -> Place<'_> {
    Place {
        tenant: &source.tenant,
        endpoint: &source.endpoint,
        gateway: &source.gateway,
    }
}

impl Account {
    pub fn new(endpoint: Arc<Endpoint>, access: &Access, database: &Database) -> Self {
        let source = Source::of(&endpoint);
        let api = |is_urgent| {
            let pacing = Pacing {
                database: database.clone(),
                is_urgent,
            };
            Api::new(
                &endpoint,
                access,
                Client::new(&source, access, Some(pacing)),
            )
        };
        Self {
            api: api(false),
            urgent_api: api(true),
            endpoint,
            source,
            every: access.every,
            followed: RefCell::default(),
            read_until: Cell::new(None),
        }
    }

    /// Makes the smallest request of each kind that the key must allow. It needs no database.
    pub async fn try_key(endpoint: &Arc<Endpoint>, access: &Access) -> Result<()> {
        let client = Client::new(&Source::of(endpoint), access, None);
        Api::new(endpoint, access, client).try_key().await
    }

    pub(crate) fn place(&self) -> Place<'_> {
        place_of(&self.source)
    }

    pub(crate) fn has_followed(&self, fingerprint: u64) -> bool {
        self.followed.borrow().contains(&fingerprint)
    }

    pub(crate) fn note_followed(&self, fingerprint: u64) {
        let mut followed = self.followed.borrow_mut();
        if followed.len() >= MAX_FOLLOWED {
            followed.clear();
        }
        followed.insert(fingerprint);
    }

    /// A cursor that has gone back means a restore, which may have undone what was followed up.
    pub(crate) fn note_cursor(&self, read_until: Option<Time>) {
        if read_until < self.read_until.replace(read_until) {
            self.followed.borrow_mut().clear();
        }
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.endpoint.fmt(f)
    }
}
