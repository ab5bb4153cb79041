//! Connections to Postgres, with a deadline on every wait.
//!
//! sqlx's own pool pings a returned connection with no timeout, so a silent peer would drain it.
//! No setting outlives its transaction, and statements are prepared only on a direct connection.
//! That is what PgBouncer needs.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use deadpool::managed::{
    Manager, Metrics, Object, Pool, PoolError, QueueMode, RecycleError, RecycleResult, WeakPool,
};
use shiponce_dialer::{CONNECT_DEADLINE, Dialer, Statements, within};
use sqlx::{Connection, Executor, PgConnection, Row, postgres::PgRow};

use crate::{DatabaseError, Limits, Result, Tx, error::calls_for_new_connection, schema};

/// For a free connection, beyond the time that a new one may take.
const POOL_DEADLINE: Duration = Duration::from_secs(5);
/// How long a connection that has lain idle may take to answer before a new one is tried.
const FIRST_ANSWER_DEADLINE: Duration = Duration::from_millis(1500);
/// Lets a changed password, address or certificate take effect.
const MAX_CONNECTION_AGE: Duration = Duration::from_secs(30 * 60);
const GOODBYE_DEADLINE: Duration = Duration::from_millis(500);

#[derive(Clone, Debug)]
pub struct Database {
    pool: Pool<Connector>,
    /// Its own pool and those of its siblings.
    family: Arc<Mutex<Vec<WeakPool<Connector>>>>,
    /// For a statement that is run with no transaction of the caller's.
    pub(crate) limits: Limits,
    max_lock_wait: Duration,
    requires_schema: bool,
    /// The token on whose behalf it is used, for the record of actions.
    token_id: Option<i64>,
}

pub(crate) type Pooled = Object<Connector>;

#[derive(Debug)]
pub(crate) struct Connector {
    dialer: Arc<Dialer>,
    is_rehearsal: bool,
}

#[derive(Debug)]
pub(crate) struct Link {
    pub postgres: PgConnection,
    /// No pooler is in between, so the server's session is this connection's alone.
    pub is_direct: bool,
    /// It is inside one transaction for its whole life, and that is never committed.
    pub is_rehearsal: bool,
}

impl Connector {
    async fn connect(&self) -> sqlx::Result<Link> {
        let mut postgres = self.dialer.connect(Statements::Cached).await?;
        // A pooler opens the session under no name or its own, and sets the client's afterwards.
        let query =
            "select setting from pg_settings where name = 'application_name' and source = 'client'";
        let opened_as: Option<String> =
            match within(CONNECT_DEADLINE, postgres.fetch_optional(query)).await? {
                Some(row) => row.try_get(0)?,
                None => None,
            };
        if self.is_rehearsal {
            let begin = postgres.execute("begin isolation level read committed");
            within(CONNECT_DEADLINE, begin).await?;
        }
        Ok(Link {
            is_rehearsal: self.is_rehearsal,
            is_direct: opened_as.as_deref() == Some(self.dialer.application()),
            postgres,
        })
    }
}

impl Manager for Connector {
    type Type = Link;
    type Error = sqlx::Error;

    async fn create(&self) -> sqlx::Result<Link> {
        // Boxed, or every future that can reach the database would have to hold a whole handshake.
        Box::pin(self.connect()).await
    }

    async fn recycle(&self, _: &mut Link, metrics: &Metrics) -> RecycleResult<sqlx::Error> {
        if metrics.age() >= MAX_CONNECTION_AGE {
            return Err(RecycleError::message("old"));
        }
        Ok(())
    }
}

impl Database {
    /// Connects only when first used, so that a process can start while Postgres is down.
    pub fn new(url: &str, application: &str, max_connections: usize) -> Result<Self> {
        let dialer = Dialer::new(url, application).map_err(DatabaseError::InvalidUrl)?;
        let connector = Connector {
            dialer: Arc::new(dialer),
            is_rehearsal: false,
        };
        Ok(Self::of(connector, Arc::default(), max_connections))
    }

    /// The same database, with connections that the work on this one cannot use up.
    pub fn sibling(&self, max_connections: usize) -> Self {
        let connector = Connector {
            dialer: self.pool.manager().dialer.clone(),
            is_rehearsal: false,
        };
        Self::of(connector, self.family.clone(), max_connections).with_limits(self.limits)
    }

    /// The same database on one new connection, where each transaction is only a savepoint.
    pub(crate) fn for_rehearsal(&self) -> Self {
        let connector = Connector {
            dialer: self.pool.manager().dialer.clone(),
            is_rehearsal: true,
        };
        Self::of(connector, Arc::default(), 1).with_max_lock_wait(self.max_lock_wait)
    }

    /// Every action that is recorded through the result names this token.
    pub fn with_token(self, token_id: Option<i64>) -> Self {
        Self { token_id, ..self }
    }

    /// Replaces [`Limits::PATIENT`] for statements that are run on the result itself.
    ///
    /// A lost answer looks like a slow statement, so a loop stands still for as long as its limits allow.
    pub fn with_limits(&self, limits: Limits) -> Self {
        Self {
            limits,
            ..self.clone()
        }
    }

    /// No transaction waits longer than this for a lock, whatever its own limits say.
    pub fn with_max_lock_wait(self, max_lock_wait: Duration) -> Self {
        Self {
            max_lock_wait,
            ..self
        }
    }

    /// For asking about the server itself, whatever schema it has.
    pub fn with_any_schema(self) -> Self {
        Self {
            requires_schema: false,
            ..self
        }
    }

    fn of(
        connector: Connector,
        family: Arc<Mutex<Vec<WeakPool<Connector>>>>,
        max_connections: usize,
    ) -> Self {
        let pool = Pool::builder(connector)
            .max_size(max_connections)
            .queue_mode(QueueMode::Lifo)
            .build();
        let pool = pool.expect("a pool with no timeouts of its own needs no runtime");
        family
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(pool.weak());
        Self {
            pool,
            family,
            limits: Limits::PATIENT,
            max_lock_wait: Duration::MAX,
            requires_schema: true,
            token_id: None,
        }
    }

    pub async fn begin(&self, limits: Limits) -> Result<Tx> {
        Ok(Box::pin(self.try_begin(limits)).await?)
    }

    pub(crate) async fn try_begin(&self, limits: Limits) -> sqlx::Result<Tx> {
        Ok(self.begin_with(limits, "").await?.0)
    }

    /// Runs `first` in the same round trip. It must be safe to run twice, and hold no text from outside.
    pub async fn begin_with(&self, limits: Limits, first: &str) -> sqlx::Result<(Tx, Vec<PgRow>)> {
        let limits = Limits {
            lock: limits.lock.min(self.max_lock_wait),
            ..limits
        };
        let mut first = first.to_owned();
        if self.requires_schema {
            first = format!("{}; {first}", *schema::REQUIRE);
        }
        if let Some(id) = self.token_id {
            first = format!("set local shiponce.token_id = {id}; {first}");
        }
        let first = &first;
        let connection = self.connection().await?;
        let has_lain_idle = Object::metrics(&connection).recycled.is_some();
        let deadline = if has_lain_idle {
            FIRST_ANSWER_DEADLINE
        } else {
            limits.answer()
        };
        match Tx::begin(connection, limits, first, deadline).await {
            // The failure emptied the pool, so this one is new.
            Err(error) if has_lain_idle && calls_for_new_connection(&error) => {
                Tx::begin(self.connection().await?, limits, first, limits.answer()).await
            }
            begun => begun,
        }
    }

    pub(crate) async fn connection(&self) -> sqlx::Result<Pooled> {
        within(
            POOL_DEADLINE + self.pool.manager().dialer.deadline(),
            async {
                self.pool.get().await.map_err(|error| match error {
                    PoolError::Backend(error) => error,
                    _ => sqlx::Error::PoolClosed,
                })
            },
        )
        .await
    }

    /// A connection that is the caller's to keep, and on which nothing stays prepared.
    pub(crate) async fn unpooled(&self) -> sqlx::Result<PgConnection> {
        Box::pin(self.pool.manager().dialer.connect(Statements::Uncached)).await
    }

    /// Says goodbye on idle connections, which spares the server's log a complaint about each.
    pub async fn close(&self) {
        self.close_idle(Duration::ZERO).await;
    }

    /// Closes the connections, its siblings' too, that were last taken this long ago.
    pub async fn close_idle(&self, idle_time: Duration) {
        let mut idle = Vec::new();
        for pool in self
            .family
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .filter_map(WeakPool::upgrade)
        {
            idle.extend(
                pool.retain(|_, metrics| metrics.last_used() < idle_time)
                    .removed,
            );
        }
        let goodbyes = idle.into_iter().map(|link| link.postgres.close());
        let _ = within(
            GOODBYE_DEADLINE,
            futures_util::future::try_join_all(goodbyes),
        )
        .await;
    }
}
