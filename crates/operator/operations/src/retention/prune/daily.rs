//! Pruning once a day, in whichever process gets to it first.

use std::{convert::Infallible, path::PathBuf, time::Duration};

use shiponce_postgres::{Database, DatabaseError};
use shiponce_service::{
    Poller, Remaining,
    troubles::{self, Trouble},
};
use tokio::{sync::watch, time::sleep};

use super::{Age, Prune};
use crate::Actor;

const POLL: Duration = Duration::from_secs(5);
const DAY: Duration = Duration::from_secs(24 * 3600);
/// It is also how soon a pruning that has failed, or was cut short, is tried again.
const LEASE: Duration = Duration::from_secs(600);
/// The kind of problem.
const FAILS: &str = "prune_fails";

#[derive(Clone)]
pub struct Daily {
    pub archive: PathBuf,
    pub older_than: Age,
}

/// Runs until it is dropped, which is safe at any point.
pub async fn run(database: Database, settings: watch::Receiver<Option<Daily>>) -> Infallible {
    let step = || async {
        let daily = settings.borrow().clone();
        if let Some(daily) = daily
            && lease(&database).await?
        {
            tokio::select! {
                pruned = Box::pin(prune(&database, &daily)) => pruned?,
                never = keep_lease(&database) => match never {},
            }
        }
        Ok::<_, DatabaseError>(Remaining::Nothing)
    };
    Poller::new("see whether pruning is due", POLL)
        .run(step)
        .await
}

async fn prune(database: &Database, daily: &Daily) -> Result<(), DatabaseError> {
    let request = Prune {
        tenant: None,
        older_than: daily.older_than,
        archive: &daily.archive,
        dry_run: false,
    };
    let actor = Actor {
        name: "[prune]".to_owned(),
        note: None,
    };
    match super::run(database, request, &actor, |_, _| ()).await {
        Ok(pruned) => {
            tracing::info!(pruned.receipts, pruned.messages, "pruned");
            troubles::clear_all(FAILS);
            put_off(database, DAY).await
        }
        Err(error) => {
            tracing::warn!(%error, "cannot prune; will try again");
            Trouble::new(FAILS, "prune", error).raise_for(2 * LEASE);
            Ok(())
        }
    }
}

/// A time beyond the longest wait was written by a wrong clock.
async fn lease(database: &Database) -> Result<bool, DatabaseError> {
    let query = sqlx::query!(
        "insert into shiponce.chores as known (name, due_at)
         select 'prune', now() + make_interval(secs => $1) where not exists (
             select from shiponce.chores where name = 'prune' and due_at between now() and now() + interval '2 days')
         on conflict (name) do update set due_at = excluded.due_at
         where known.due_at not between now() and now() + interval '2 days'",
        LEASE.as_secs_f64()
    );
    Ok(query.execute(database).await?.rows_affected() == 1)
}

async fn keep_lease(database: &Database) -> Infallible {
    sleep(LEASE / 3).await;
    let step = || async { put_off(database, LEASE).await.map(|()| Remaining::Nothing) };
    Poller::new("renew the lease for pruning", LEASE / 3)
        .run(step)
        .await
}

async fn put_off(database: &Database, time: Duration) -> Result<(), DatabaseError> {
    let query = sqlx::query!(
        "update shiponce.chores set due_at = now() + make_interval(secs => $1) where name = 'prune'",
        time.as_secs_f64()
    );
    query.execute(database).await?;
    Ok(())
}
