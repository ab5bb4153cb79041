//! The second reading of the file: each batch of rows is looked up, judged and perhaps applied.
//! Then the stored captures from the file's days are looked for among the rows.

use std::{collections::HashMap, path::Path, sync::Arc};

use chrono::{FixedOffset, NaiveTime, TimeDelta};
use shiponce_domain::Time;
use shiponce_postgres::audit::Actor;
use tokio::{sync::mpsc, task::spawn_blocking};

use super::{
    ExportError, Format, Notation, Problem, Standing, Verdict, apply,
    entry::{self, Entry, Kind},
    survey::{Digests, Survey},
    table, verdict,
};
use crate::{
    Recorder,
    account::place_of,
    queries::{exports, exports::StoredPayment},
};

const ROWS_AT_ONCE: usize = 1000;

pub struct Comparison<'a> {
    pub recorder: &'a Recorder<'a>,
    /// Present to record what was never seen.
    pub applier: Option<Applier>,
    /// In place of the first and the last of the file's days.
    pub since: Option<Time>,
    pub until: Option<Time>,
}

pub struct Applier {
    pub actor: Actor,
    /// The operator's word for a file with no status.
    pub is_all_captured: bool,
}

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

type Sink<'a> = &'a mut dyn FnMut(&Verdict) -> std::io::Result<()>;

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

    /// Gives `sink` a verdict for each row, and then one for each capture that the file lacks.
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
            let mut verdicts = self.judge(comparison, &entries, &mut seen).await?;
            apply::never_seen(comparison, &self.survey, &entries, &mut verdicts).await?;
            for verdict in &verdicts {
                sink(verdict).map_err(ExportError::Output)?;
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
    ) -> Result<Vec<Verdict>, ExportError> {
        let database = comparison.recorder.ingest.database();
        let place = place_of(&comparison.recorder.source);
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
            refunds = exports::refunds(database, place, &refund_ids).await?;
        }

        let mut verdicts = Vec::new();
        for entry in entries {
            let payment = stored.get(&entry.id);
            let mut verdict = verdict::of(entry, payment, &refunds);
            if matches!(entry.kind, Kind::Capture { .. }) {
                seen.has_captures = true;
                seen.note_day(entry.made_at, self.format.zone);
                let is_repeat =
                    payment.is_some_and(|payment| !seen.payments.insert(&payment.payment_id));
                if is_repeat && verdict.note.is_none() {
                    verdict.note = Some("an earlier row is the same payment".to_owned());
                }
            }
            verdicts.push(verdict);
        }
        Ok(verdicts)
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
            Err(Problem::Wrong(cause) | Problem::Unclear(cause)) => {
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

/// By the row's id. A row under another id, such as a Stripe charge's, is taken for its order's
/// capture if that has only one.
async fn stored_captures(
    comparison: &Comparison<'_>,
    entries: &[Entry],
) -> Result<HashMap<String, StoredPayment>, ExportError> {
    let database = comparison.recorder.ingest.database();
    let place = place_of(&comparison.recorder.source);
    let captures = || {
        entries
            .iter()
            .filter(|entry| matches!(entry.kind, Kind::Capture { .. }))
    };
    let ids: Vec<&str> = captures().map(|entry| entry.id.as_str()).collect();
    let mut stored = exports::captures(database, place, &ids).await?;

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
    let own_ids = exports::only_captures(database, place, &references).await?;
    let ids: Vec<&str> = own_ids.values().map(String::as_str).collect();
    let by_own_id = exports::captures(database, place, &ids).await?;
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
    let place = place_of(&comparison.recorder.source);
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
        let held = exports::held(database, place, since, &past_id).await?;
        let Some(last) = held.last() else {
            return Ok(());
        };
        past_id = last.payment_id.clone();
        for payment in held {
            if (since..until).contains(&payment.made_at)
                && !seen.payments.contains(&payment.payment_id)
            {
                let verdict = Verdict {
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
                sink(&verdict).map_err(ExportError::Output)?;
            }
        }
    }
}
