//! `shiponce reconciler`

use std::{convert::Infallible, sync::Arc};

use anyhow::Result;
use shiponce_endpoints::{Catalog, Entry, Keys, Name, follow, open};
use shiponce_gateways::Endpoint;
use shiponce_ingest::{Ingest, Source};
use shiponce_reconciler::{Access, Asked};
use tokio::sync::watch;

use crate::{
    context::Context,
    serve::{Ops, Service, needs_nothing_else},
    settings::{Live, Reader, Settings},
};

const CONNECTIONS: usize = 16;

#[derive(Clone)]
struct Known {
    endpoint: Arc<Endpoint>,
    /// Absent if it has no `api`.
    access: Option<Arc<Access>>,
}

#[derive(clap::Args)]
#[command(after_help = "\
It asks the gateway of each [[endpoint]] that has `api`. Of the webhooks' secrets it needs only
PayU's salt.

Example:
  shiponce reconciler --config shiponce.toml --ops-listen 127.0.0.1:9092")]
pub struct Reconciler {
    #[command(flatten)]
    ops: Ops,
}

impl Reconciler {
    pub async fn run(self, context: &Context) -> Result<()> {
        let settings = Live::read(context, in_file)?;
        let vault = context.vault()?;
        let database = context.database_for("shiponce reconciler", CONNECTIONS)?;
        let service = Service::start(self.ops, database).await?;
        let catalogs = follow(
            database.clone(),
            service.follow("reconciler", settings),
            move |row| {
                let reader = Reader::of_stored(open(&vault, row, Keys::All)?);
                reader
                    .and_then(Known::new)
                    .map_err(|error| error.to_string())
            },
        );
        let ingest = Ingest::start(database.clone(), Vec::new());
        let (asked, to_ask) = watch::channel(Asked::new());
        let stop = service.stop.clone();
        // It runs the duties too, so that what it finds is finished while no receiver is up.
        let work = async {
            tokio::select! {
                biased;
                () = stop.cancelled() => {}
                never = hand_over(catalogs, &ingest, asked) => match never {},
                () = ingest.run_duties() => {}
                never = Box::pin(shiponce_reconciler::run(&ingest, to_ask)) => match never {},
            }
        };
        service.run(needs_nothing_else(), Box::pin(work)).await
    }
}

impl Known {
    fn new(reader: Reader) -> Result<Self> {
        Ok(Self {
            access: reader.access()?.map(Arc::new),
            endpoint: reader.endpoint,
        })
    }
}

fn in_file(settings: Settings) -> Result<Vec<(Name, Known)>> {
    let named = |reader: Reader| Ok((reader.endpoint.to_string(), Known::new(reader)?));
    settings.readers()?.into_iter().map(named).collect()
}

/// Tells `ingest` of every endpoint, and the reconciler of those that have `api`, each time that they change.
async fn hand_over(
    mut catalogs: watch::Receiver<Arc<Catalog<Known>>>,
    ingest: &Ingest,
    asked: watch::Sender<Asked>,
) -> Infallible {
    loop {
        let catalog = catalogs.borrow_and_update().clone();
        let usable = || catalog.entries.values().filter_map(Entry::usable);
        metrics::gauge!("shiponce_unusable_endpoints")
            .set((catalog.entries.len() - usable().count()) as f64);
        ingest
            .sources()
            .replace(usable().map(|known| Source::of(&known.endpoint)).collect());
        let with_api = |known: &Known| {
            Some((
                known.endpoint.clone(),
                Access::clone(known.access.as_ref()?),
            ))
        };
        asked.send_replace(usable().filter_map(with_api).collect());
        if catalog.is_complete && asked.borrow().is_empty() {
            tracing::warn!("no [[endpoint]] has `api`, so there is no gateway to ask");
        }
        if catalogs.changed().await.is_err() {
            return std::future::pending().await;
        }
    }
}
