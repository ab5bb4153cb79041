//! The second reading of the file: each batch of rows is looked up, judged and perhaps applied.
//! Then the stored captures from the file's days are looked for among the rows.

use std::{collections::HashMap, path::Path, sync::Arc};

use chrono::{FixedOffset, NaiveTime, TimeDelta};
use shiponce_domain::Time;
use tokio::{sync::mpsc, task::spawn_blocking};

use super::{
    apply,
    comparison::Comparison,
    entry::{self, Entry, Kind},
    error::{CellError, ExportError},
    format::{Format, Notation},
    standing::{self, ComparedRow, Standing},
    stored::{self, StoredPayment},
    survey::{Digests, Survey},
    table,
};

const ROWS_AT_ONCE: usize = 1000;

/// A file that has been read once, and can be compared.
pub struct Export {
    path: Arc<Path>,
    format: Arc<Format>,
    survey: Survey,
}

/// What the rows so far have shown.
#[derive(Default)]
struct Seen {
    payments: Digests,
    /// From the start of the first capture's day to the end of the last one's.
    days: Option<(Time, Time)>,
    has_refunds: bool,
    has_captures: bool,
}

type Sink<'a> = &'a mut dyn FnMut(&ComparedRow) -> std::io::Result<()>;

impl Export {
    pub fn open(path: &Path, format: Format) -> Result<Self, ExportError> {
        Ok(Self {
            survey: Survey::of(path, &format)?,
            path: path.into(),
            format: Arc::new(format),
        })
    }

    pub fn check(&self, comparison: &Comparison) -> Result<(), ExportError> {
        let applier = comparison.applier.as_ref();
        let needs_status = applier.is_some_and(|applier| !applier.is_all_captured);
        if needs_status && !self.survey.tells_captures {
            return Err(ExportError::File(
                "no column says which rows are captured, so --apply could ship a failed payment; \
                 pass --column status=HEADING, or --all-captured"
                    .to_owned(),
            ));
        }
        Ok(())
    }

    /// Gives `sink` the standing of each row, and then each capture that the file lacks.
    pub async fn compare(
        &self,
        comparison: &Comparison<'_>,
        sink: Sink<'_>,
    ) -> Result<(), ExportError> {
        self.check(comparison)?;
        let (sender, mut batches) = mpsc::channel(2);
        let path = self.path.clone();
        let format = self.format.clone();
        let notation = self.survey.notation;
        let reading = spawn_blocking(move || read_in_batches(&path, &format, notation, &sender));

        let mut seen = Seen::default();
        while let Some(entries) = batches.recv().await {
            let mut rows = self.judge(comparison, &entries, &mut seen).await?;
            apply::never_seen(comparison, &self.survey, &entries, &mut rows).await?;
            for compared in &rows {
                sink(compared).map_err(ExportError::Output)?;
            }
        }
        reading.await.map_err(std::io::Error::from)??;
        // A file of refunds alone lacks no payment.
        if seen.has_captures || !seen.has_refunds {
            list_missing(comparison, &seen, sink).await?;
        }
        Ok(())
    }

    async fn judge(
        &self,
        comparison: &Comparison<'_>,
        entries: &[Entry],
        seen: &mut Seen,
    ) -> Result<Vec<ComparedRow>, ExportError> {
        let database = comparison.recorder.ingest.database();
        let endpoint = &comparison.recorder.endpoint;
        let stored = stored_captures(comparison, entries).await?;
        let mut refund_ids = Vec::new();
        for entry in entries {
            if matches!(entry.kind, Kind::Refund(_)) {
                refund_ids.extend(entry.other_ids.iter().map(String::as_str));
                refund_ids.push(entry.id.as_str());
            }
        }
        let mut refunds = Vec::new();
        if !refund_ids.is_empty() {
            seen.has_refunds = true;
            refunds = stored::refunds(database, endpoint, &refund_ids).await?;
        }

        let mut rows = Vec::new();
        for entry in entries {
            let payment = stored.get(&entry.id);
            let mut compared = standing::of(entry, payment, &refunds);
            if matches!(entry.kind, Kind::Capture { .. }) {
                seen.has_captures = true;
                seen.note_day(entry.made_at, self.format.zone);
                let is_repeat =
                    payment.is_some_and(|payment| !seen.payments.insert(&payment.payment_id));
                if is_repeat && compared.note.is_none() {
                    compared.note = Some("an earlier row is the same payment".to_owned());
                }
            }
            rows.push(compared);
        }
        Ok(rows)
    }
}

impl Seen {
    fn note_day(&mut self, time: Option<Time>, zone: FixedOffset) {
        let Some(time) = time else { return };
        let start = time - (time.with_timezone(&zone).time() - NaiveTime::MIN);
        let end = start + TimeDelta::days(1);
        let (first, last) = self.days.unwrap_or((start, end));
        self.days = Some((first.min(start), last.max(end)));
    }
}

fn read_in_batches(
    path: &Path,
    format: &Format,
    mut notation: Notation,
    batches: &mpsc::Sender<Vec<Entry>>,
) -> Result<(), ExportError> {
    let send = |batch| {
        batches
            .blocking_send(batch)
            .map_err(|_| ExportError::File("the comparison has stopped".to_owned()))
    };
    let mut batch = Vec::new();
    table::read(path, format, &mut |layout, line| {
        match entry::read(layout, line, format, &mut notation) {
            Ok(entry) => batch.extend(entry),
            Err(CellError::Wrong(cause) | CellError::Unclear(cause)) => {
                return Err(ExportError::Row {
                    number: line.number,
                    cause,
                });
            }
        }
        if batch.len() >= ROWS_AT_ONCE {
            send(std::mem::take(&mut batch))?;
        }
        Ok(())
    })?;
    send(batch)
}

/// The stored captures by the row's id. A row under another id, such as a Stripe charge's, is taken
/// for its order's capture if that has only one.
async fn stored_captures(
    comparison: &Comparison<'_>,
    entries: &[Entry],
) -> Result<HashMap<String, StoredPayment>, ExportError> {
    let database = comparison.recorder.ingest.database();
    let endpoint = &comparison.recorder.endpoint;
    let captures = || {
        entries
            .iter()
            .filter(|entry| matches!(entry.kind, Kind::Capture { .. }))
    };
    let ids: Vec<&str> = captures().map(|entry| entry.id.as_str()).collect();
    let mut stored = stored::captures(database, endpoint, &ids).await?;

    let mut by_reference = Vec::new();
    for entry in captures().filter(|entry| !entry.is_own_id && !stored.contains_key(&entry.id)) {
        if let Some((_, reference)) = entry.claims.first() {
            by_reference.push((&entry.id, reference.as_str()));
        }
    }
    if by_reference.is_empty() {
        return Ok(stored);
    }
    let references: Vec<&str> = by_reference
        .iter()
        .map(|(_, reference)| *reference)
        .collect();
    let own_ids = stored::only_captures(database, endpoint, &references).await?;
    let ids: Vec<&str> = own_ids.values().map(String::as_str).collect();
    let by_own_id = stored::captures(database, endpoint, &ids).await?;
    for (id, reference) in by_reference {
        if let Some(payment) = own_ids
            .get(reference)
            .and_then(|own_id| by_own_id.get(own_id))
        {
            stored.insert(id.clone(), payment.clone());
        }
    }
    Ok(stored)
}

async fn list_missing(
    comparison: &Comparison<'_>,
    seen: &Seen,
    sink: Sink<'_>,
) -> Result<(), ExportError> {
    let database = comparison.recorder.ingest.database();
    let endpoint = &comparison.recorder.endpoint;
    let since = comparison
        .since
        .or(seen.days.map(|(first, _)| first))
        .unwrap_or(Time::UNIX_EPOCH);
    let until = comparison
        .until
        .or(seen.days.map(|(_, last)| last))
        .unwrap_or(Time::MAX_UTC);
    let mut past_id = String::new();
    loop {
        let page = stored::captures_after(database, endpoint, since, &past_id).await?;
        let Some(last) = page.last() else {
            return Ok(());
        };
        past_id = last.payment_id.clone();
        for payment in page {
            if (since..until).contains(&payment.made_at)
                && !seen.payments.contains(&payment.payment_id)
            {
                let compared = ComparedRow {
                    row: None,
                    standing: Standing::NotInFile,
                    id: payment.payment_id,
                    reference: payment.reference,
                    amount_minor: Some(payment.charged_minor),
                    currency: Some(payment.currency),
                    made_at: Some(payment.made_at),
                    is_applied: false,
                    note: None,
                };
                sink(&compared).map_err(ExportError::Output)?;
            }
        }
    }
}
