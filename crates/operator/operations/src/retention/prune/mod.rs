//! Archiving and deleting finished receipts and settled messages.
//!
//! It walks each table by id. A batch is deleted in a transaction, written to the archive, and only
//! then committed: a crash between the two archives rows twice, where the reverse would lose them.

pub mod daily;
mod rows;

use std::path::Path;

use chrono::TimeDelta;
use serde::Serialize;
use shiponce_domain::{Tenant, Time};
use shiponce_postgres::{Database, DatabaseError, Limits, audit};

use self::rows::{OldRow, Removed};
use super::archive::{ArchiveError, Kind, Row, files::Folder};
use crate::{Actor, health::server};

/// Gateways can resend an event for up to a month, and until then its receipt names it a duplicate.
const SAFE_AGE: TimeDelta = TimeDelta::days(35);
const FORGOTTEN_AT_ONCE: i64 = 5000;
const MAX_BATCH_BYTES: usize = 8 << 20;

#[derive(Debug, thiserror::Error)]
pub enum PruneError {
    #[error(transparent)]
    Store(#[from] DatabaseError),
    #[error(transparent)]
    Archive(#[from] ArchiveError),
}

#[derive(Debug, thiserror::Error)]
#[error("gateways resend events for up to a month, so an age under 35 days needs --force")]
pub struct TooYoung;

/// How old a row must be to go.
#[derive(Clone, Copy, Debug)]
pub struct Age(TimeDelta);

impl Age {
    pub fn checked(age: TimeDelta) -> Result<Self, TooYoung> {
        if age < SAFE_AGE {
            return Err(TooYoung);
        }
        Ok(Self(age))
    }

    pub fn forced(age: TimeDelta) -> Self {
        Self(age)
    }
}

pub struct Prune<'a> {
    pub tenant: Option<&'a Tenant>,
    pub older_than: Age,
    pub archive: &'a Path,
    /// Only count the rows.
    pub dry_run: bool,
}

#[derive(Debug, Serialize)]
pub struct Pruned {
    pub receipts: u64,
    pub messages: u64,
    pub before: Time,
    pub dry_run: bool,
    /// Each keeps the published messages that it has not acknowledged.
    pub queues_with_dead_letters: Vec<String>,
}

struct Pruner<'a> {
    database: &'a Database,
    tenant: Option<&'a Tenant>,
    before: Time,
    /// The archive's folder, which a dry run does not open.
    folder: Option<Folder>,
    actor: &'a Actor,
}

/// Archives and deletes the old rows. Tells `progress` the kind of row that it is at, and the count so
/// far.
pub async fn run(
    database: &Database,
    prune: Prune<'_>,
    actor: &Actor,
    progress: impl Fn(Kind, u64),
) -> Result<Pruned, PruneError> {
    let before = server::read(database).await?.now - prune.older_than.0;
    let folder = if prune.dry_run {
        None
    } else {
        Some(Folder::for_adding(prune.archive)?)
    };
    let pruner = Pruner {
        database,
        tenant: prune.tenant,
        before,
        folder,
        actor,
    };
    if !prune.dry_run {
        let tenant = prune.tenant.map(Tenant::as_str);
        while rows::forget_acknowledgements(database, tenant, FORGOTTEN_AT_ONCE).await? > 0 {}
        while rows::excuse_captures(database, tenant, before, FORGOTTEN_AT_ONCE).await? > 0 {}
    }
    let receipts = pruner.all(Kind::Receipt, &progress).await?;
    let messages = pruner.all(Kind::Message, &progress).await?;
    if !prune.dry_run {
        rows::retire_keys(database, prune.tenant.map(Tenant::as_str)).await?;
    }
    Ok(Pruned {
        receipts,
        messages,
        before,
        dry_run: prune.dry_run,
        queues_with_dead_letters: rows::queues_with_dead_letters(database).await?,
    })
}

impl Pruner<'_> {
    async fn all(&self, kind: Kind, progress: impl Fn(Kind, u64)) -> Result<u64, PruneError> {
        let mut count = 0;
        let mut past = 0;
        progress(kind, count);
        loop {
            let scan = rows::scan(self.database, kind, self.tenant, self.before, past).await?;
            let Some(last_id) = scan.last_id else {
                return Ok(count);
            };
            past = last_id;
            for batch in scan.old.chunks(batch_size(&scan.old)) {
                let ids: Vec<i64> = batch.iter().map(|row| row.id).collect();
                count += self.batch(kind, &ids).await?;
                progress(kind, count);
            }
        }
    }

    async fn batch(&self, kind: Kind, ids: &[i64]) -> Result<u64, PruneError> {
        let mut tx = self.database.begin(Limits::PATIENT).await?;
        let Some(folder) = &self.folder else {
            let closed = rows::closed(&mut tx, kind, ids).await?;
            tx.commit().await?;
            return Ok(closed.len() as u64);
        };
        let removed = rows::remove(&mut tx, kind, ids).await?;
        let count = removed.len() as u64;
        if count > 0 {
            let adding = folder.add(kind, |file| {
                for Removed { columns, body } in removed {
                    let mut row = Row::parse(&columns)?;
                    row.set("kind", &kind);
                    row.set_body(body);
                    file.push(&row)?;
                }
                Ok(())
            });
            let target = format!(
                "{count} {kind}s to {}",
                adding.map_err(ArchiveError::Write)?
            );
            audit::record(&mut tx, self.actor, "prune", self.tenant, &target).await?;
        }
        tx.commit().await?;
        Ok(count)
    }
}

/// As many rows as fit in a batch if each were as large as the largest, and at least one.
fn batch_size(rows: &[OldRow]) -> usize {
    let largest = rows
        .iter()
        .map(|row| row.body_bytes as usize)
        .max()
        .unwrap_or_default();
    (MAX_BATCH_BYTES / largest.max(1)).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_within_which_gateways_resend_is_refused() {
        assert!(Age::checked(TimeDelta::days(34)).is_err());
        assert!(Age::checked(TimeDelta::days(35)).is_ok());
    }

    #[test]
    fn the_largest_row_sizes_the_batch() {
        let row = |body_bytes| OldRow { id: 1, body_bytes };
        assert_eq!(batch_size(&[row(0), row(1 << 20)]), 8);
        assert_eq!(batch_size(&[row(100 << 20)]), 1);
        assert!(batch_size(&[]) > 0);
    }
}
