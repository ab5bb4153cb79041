//! The modes that operators have set, which override those in the settings.
//!
//! A process reads them twice a second. While Postgres is away, the overrides that were last read stand.

use std::time::Duration;

use shiponce_domain::{Class, Mode, Modes, Routing};
use shiponce_gateways::Endpoint;
use shiponce_postgres::{Database, DatabaseError, Limits, Result, Tx};
use shiponce_service::{Poller, Remaining};
use tokio::{sync::watch, time::timeout};

use crate::Catalogs;

const POLL: Duration = Duration::from_millis(500);

/// As much of an endpoint's listing as bears on its mode.
#[derive(Clone, Debug)]
pub struct Listing {
    pub tenant: String,
    pub name: String,
    pub mode: Mode,
    pub has_old_handler: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Override {
    pub tenant: String,
    pub name: String,
    pub class: Class,
    pub mode: Mode,
}

/// The modes that are in force, as one process knows them.
pub struct LiveModes {
    catalogs: Catalogs,
    /// `None` until the database has been heard from, and once its schema is too new to read.
    overrides: watch::Sender<Option<Vec<Override>>>,
}

impl LiveModes {
    pub fn new(catalogs: Catalogs) -> Self {
        Self {
            catalogs,
            overrides: watch::Sender::new(None),
        }
    }

    /// Runs until it is dropped. It does not back off, since the first webhook after an outage waits for it.
    pub async fn follow(&self, database: &Database) {
        let step = || async { self.read(database).await.map(|()| Remaining::Nothing) };
        Poller::new("read the modes", POLL)
            .without_backoff()
            .run(step)
            .await;
    }

    pub async fn read(&self, database: &Database) -> Result<()> {
        let reading = async {
            let mut tx = database.begin(Limits::BRIEF).await?;
            let found = overrides(&mut tx).await?;
            tx.commit().await.map(|()| found)
        };
        match reading.await {
            Ok(found) => self.replace(found),
            Err(DatabaseError::NewerSchema) => {
                self.overrides.send_replace(None);
                return Err(DatabaseError::NewerSchema);
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn replace(&self, overrides: Vec<Override>) {
        if self.overrides.borrow().as_ref() == Some(&overrides) {
            return;
        }
        self.overrides.send_replace(Some(overrides));
        let catalog = self.catalogs.borrow().clone();
        for endpoint in catalog
            .usable()
            .filter(|endpoint| self.of(endpoint).has_refused_override)
        {
            tracing::error!(
                "{endpoint} has a `dedupe` override and no `forward_to`, so the file's mode holds; \
                 run `shiponce mode unset {endpoint}`"
            );
        }
    }

    pub fn are_known(&self) -> bool {
        self.overrides.borrow().is_some()
    }

    /// Waits until the overrides are known. Recording a payment before then could give it to the wrong side.
    pub async fn are_known_within(&self, deadline: Duration) -> bool {
        let mut overrides = self.overrides.subscribe();
        timeout(deadline, overrides.wait_for(Option::is_some))
            .await
            .is_ok()
    }

    pub fn of(&self, endpoint: &Endpoint) -> Modes {
        let all = self.overrides.borrow();
        let own = of_endpoint(
            endpoint.tenant.as_str(),
            endpoint.name.as_str(),
            all.as_deref().unwrap_or_default(),
        );
        Modes::new(
            endpoint.settings.mode_or_default(),
            endpoint.forward_to.is_some(),
            own,
        )
    }

    pub fn routing(&self, endpoint: &Endpoint, class: Class) -> Routing {
        Routing {
            mode: self.of(endpoint).of(class),
            has_old_handler: endpoint.forward_to.is_some(),
        }
    }
}

pub(crate) async fn note_modes(tx: &mut Tx) -> Result<()> {
    sqlx::query!("select from shiponce.note_modes()")
        .execute(tx)
        .await?;
    Ok(())
}

pub async fn endpoints(tx: &mut Tx) -> Result<Vec<Listing>> {
    let query = sqlx::query_as!(
        Listing,
        r#"select tenant, name, mode as "mode: Mode", has_old_handler from shiponce.endpoints order by tenant, name"#
    );
    Ok(query.fetch_all(tx).await?)
}

pub async fn overrides(tx: &mut Tx) -> Result<Vec<Override>> {
    let query = sqlx::query_as!(
        Override,
        r#"select tenant, name, class as "class: Class", mode as "mode: Mode" from shiponce.mode_overrides order by 1, 2, 3"#
    );
    Ok(query.fetch_all(tx).await?)
}

/// Those of `overrides` that are the endpoint's own.
pub fn of_endpoint<'a>(
    tenant: &'a str,
    name: &'a str,
    overrides: &'a [Override],
) -> impl Iterator<Item = (Class, Mode)> + 'a {
    overrides
        .iter()
        .filter(move |found| found.tenant == tenant && found.name == name)
        .map(|found| (found.class, found.mode))
}

/// Makes operators take turns, so that two changes that are each allowed cannot add up to one that is not.
pub async fn lock(tx: &mut Tx) -> Result<()> {
    sqlx::query!("lock table shiponce.mode_overrides in share row exclusive mode")
        .execute(tx)
        .await?;
    Ok(())
}

/// With no mode, these classes go back to the file's.
pub async fn set(
    tx: &mut Tx,
    tenant: &str,
    name: &str,
    classes: &[Class],
    mode: Option<Mode>,
) -> Result<()> {
    let classes: Vec<&str> = classes.iter().map(|class| class.into_str()).collect();
    sqlx::query!(
        "delete from shiponce.mode_overrides where tenant = $1 and name = $2 and class = any($3)",
        tenant,
        name,
        &classes as _
    )
    .execute(&mut *tx)
    .await?;
    sqlx::query!(
        "insert into shiponce.mode_overrides (tenant, name, class, mode)
         select $1, $2, unnest($3::text[]), $4 where $4::text is not null",
        tenant,
        name,
        &classes as _,
        mode.map(<&str>::from)
    )
    .execute(&mut *tx)
    .await?;
    note_modes(tx).await
}
