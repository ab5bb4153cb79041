//! Removing a buyer's data from bodies, metadata, settled messages, notes and archives.
//!
//! It goes in small steps, and each stands alone, so an erasure that was cut short is simply run again.
//! A row that is still needed is left whole and reported. The text is matched here and not in SQL, so
//! it reaches neither Postgres's log nor the audit.

mod archived;
mod eraser;
mod needle;
mod notes;
mod report;
mod rows;

use std::path::Path;

use shiponce_postgres::Database;

use self::eraser::Eraser;
pub use self::{
    eraser::Subject,
    needle::Needle,
    report::{EraseError, Erased},
};
use super::archive::{Kind, files::Folder};
use crate::{Actor, Result};

pub async fn run(
    database: &Database,
    subject: &Subject,
    dry_run: bool,
    actor: &Actor,
) -> Result<Erased> {
    let mut eraser = Eraser::begin(database, subject, dry_run, actor).await?;
    eraser.in_database().await?;
    eraser.report.out_of_reach.insert(
        0,
        "archives: name each with `shiponce erase --archive`".to_owned(),
    );
    Ok(eraser.report)
}

pub async fn run_with_archive(
    database: &Database,
    subject: &Subject,
    archive: &Path,
    dry_run: bool,
    actor: &Actor,
) -> std::result::Result<Erased, EraseError> {
    let folder = Folder::for_rewriting(archive)?;
    let mut eraser = Eraser::begin(database, subject, dry_run, actor).await?;
    if !dry_run {
        folder.remove_partial_files()?;
    }
    // Receipts first, because an order's relayed messages are found by them.
    eraser.in_archive(&folder, Kind::Receipt).await?;
    eraser.in_archive(&folder, Kind::Message).await?;
    eraser.in_database().await?;
    Ok(eraser.report)
}
