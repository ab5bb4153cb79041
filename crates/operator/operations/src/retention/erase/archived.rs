//! Erasing from an archive.
//!
//! A file that holds the subject is written again under a hidden name, and renamed over the old one. So
//! after a crash it is either as it was or erased. Other files are only read.

use std::path::Path;

use chrono::Utc;
use serde::Deserialize;
use serde_json::{json, value::RawValue};

use super::{
    eraser::{Eraser, Subject},
    notes,
    report::{AffectedOrder, EraseError, Erased},
    rows::{self, OrderRows},
};
use crate::retention::archive::{
    ArchiveError, Kind, Row,
    files::{Draft, Folder, Reader, whole_files},
};

/// The members of an archived row that may quote its body.
const NOTES: [&str; 2] = ["reason", "last_error"];

/// The rows of one kind that are to be erased.
struct Selection<'a> {
    subject: &'a Subject,
    kind: Kind,
    /// What the database knows, where the subject is an order.
    order: Option<OrderRows>,
}

#[derive(Deserialize)]
struct Delivery {
    body_hex: Option<String>,
}

impl Eraser<'_> {
    pub(super) async fn in_archive(
        &mut self,
        folder: &Folder,
        kind: Kind,
    ) -> Result<(), EraseError> {
        let order = match self.subject {
            Subject::Order(order) => Some(rows::rows_of(self.database, order).await?),
            Subject::Containing { .. } => None,
        };
        if order.as_ref().is_some_and(|order| order.is_open) {
            return Ok(());
        }
        let selection = Selection {
            subject: self.subject,
            kind,
            order,
        };
        for path in whole_files(&folder.path)? {
            let count = selection.report_on(&path, &mut self.report)?;
            if count > 0 && !self.report.dry_run {
                self.rewrite(&path, &selection).await?;
            }
        }
        Ok(())
    }

    async fn rewrite(&self, path: &Path, selection: &Selection<'_>) -> Result<(), EraseError> {
        let failed = |error| ArchiveError::Rewrite(path.to_owned(), error);
        let mut reader = Reader::open(path)?;
        let mut draft = Draft::new(path).map_err(failed)?;
        while let Some((mut row, _)) = reader.row()? {
            if selection.takes(&row)? {
                blank(&mut row, selection.kind);
                if selection.kind == Kind::Receipt {
                    let columns =
                        serde_json::to_string(&row).map_err(|error| failed(error.into()))?;
                    rows::remember(self.database, &columns).await?;
                }
            }
            draft.push(&row).map_err(failed)?;
        }
        Ok(draft.finish().map_err(failed)?)
    }
}

impl Selection<'_> {
    /// Returns how many rows of the file it takes.
    fn report_on(&self, path: &Path, report: &mut Erased) -> Result<u64, ArchiveError> {
        let mut reader = Reader::open(path)?;
        let mut count = 0;
        while let Some((row, _)) = reader.row()? {
            if self.takes(&row)? {
                count += 1;
                report.affected_orders.extend(order_of(&row));
            }
        }
        report.archived += count;
        Ok(count)
    }

    fn takes(&self, row: &Row) -> Result<bool, ArchiveError> {
        let is_elsewhere = self
            .subject
            .tenant()
            .is_some_and(|tenant| tenant.as_str() != row.text("tenant"));
        if row.kind() != Some(self.kind) || row.is_erased() || is_elsewhere {
            return Ok(false);
        }
        Ok(match self.subject {
            Subject::Order(order) => {
                row.text("reference") == order.reference.as_str()
                    || row.text("ordering_key").strip_prefix("order:")
                        == Some(order.reference.as_str())
                    || self.order.as_ref().is_some_and(|known| {
                        known.payment_ids.contains(&format!(
                            "{}:{}",
                            row.text("gateway"),
                            row.text("payment_id")
                        )) || known.relayed_ids.contains(&row.text("dedupe_key"))
                    })
            }
            Subject::Containing { needle, .. } => {
                needle.is_in(&row.body()?)
                    || conflicting_bodies(row).any(|body| needle.is_in(&body))
                    || NOTES
                        .iter()
                        .any(|name| needle.is_in(row.text(name).as_bytes()))
            }
        })
    }
}

fn order_of(row: &Row) -> Option<AffectedOrder> {
    let of_message = || Some(row.text("ordering_key").strip_prefix("order:")?.to_owned());
    Some(AffectedOrder {
        tenant: row.text("tenant"),
        reference: row.get("reference").or_else(of_message)?,
    })
}

fn conflicting_bodies(row: &Row) -> impl Iterator<Item = Vec<u8>> + use<> {
    let deliveries: Vec<Delivery> = row.get("deliveries").unwrap_or_default();
    deliveries
        .into_iter()
        .filter_map(|delivery| hex::decode(delivery.body_hex?).ok())
}

/// Erases an archived row as `rows` erases a table's.
fn blank(row: &mut Row, kind: Kind) {
    row.set("erased_at", &Utc::now());
    for name in NOTES {
        if !row.text(name).is_empty() {
            row.set(name, &notes::MARK);
        }
    }
    if kind == Kind::Message {
        let stub =
            json!({ "id": row.text("dedupe_key"), "type": row.text("event_type"), "erased": true });
        row.set_body(stub.to_string().into_bytes());
        return;
    }
    row.set_body(Vec::new());
    let deliveries: Vec<Box<RawValue>> = row.get("deliveries").unwrap_or_default();
    let without_body = |delivery: &RawValue| {
        let mut delivery = Row::parse(delivery.get()).ok()?;
        delivery.set("body_hex", &());
        serde_json::value::to_raw_value(&delivery).ok()
    };
    row.set(
        "deliveries",
        &Vec::from_iter(
            deliveries
                .iter()
                .filter_map(|delivery| without_body(delivery)),
        ),
    );
}
