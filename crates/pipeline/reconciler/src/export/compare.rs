//! The second reading of the file: each batch of rows is looked up, judged and perhaps applied.
//! Then the stored captures from the file's days are looked for among the rows.

use std::{path::Path, sync::Arc};

use chrono::{NaiveTime, TimeDelta, Utc};
use shiponce_domain::Time;
use tokio::{sync::mpsc, task::spawn_blocking};

use super::{
    apply,
    comparison::Comparison,
    entry::{self, Entry},
    error::{CellError, ExportError},
    format::{Format, Notation},
    standing::{ComparedRow, Judge, Standing},
    stored::{self, Batch},
    survey::{Digests, Survey},
    table,
};

const ROWS_AT_ONCE: usize = 1000;
/// A dashboard may date a payment by when it was begun, and shiponce dates it by its capture.
const LONGEST_HOLD: TimeDelta = TimeDelta::days(31);

/// A file that has been read once, and can be compared.
pub struct Export {
    path: Arc<Path>,
    format: Arc<Format>,
    survey: Survey,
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
        if needs_status && self.survey.lacks_status {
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

        let database = comparison.recorder.ingest.database();
        let endpoint = &comparison.recorder.endpoint;
        let (since, until) = self.days();
        let mut judge = Judge::new(self.format.spec.id_advice);
        if self.survey.has_aliases {
            judge.without_alias = stored::without_alias(
                database,
                endpoint,
                since - LONGEST_HOLD,
                until + LONGEST_HOLD,
            )
            .await?;
        }
        while let Some(entries) = batches.recv().await {
            let batch = Batch::load(database, endpoint, &entries).await?;
            let mut rows: Vec<_> = entries
                .iter()
                .map(|entry| judge.row(entry, &batch))
                .collect();
            apply::never_seen(comparison, &self.survey, &entries, &mut rows).await?;
            for compared in &rows {
                if compared.is_applied {
                    judge.payments.insert(&compared.id);
                }
                sink(compared).map_err(ExportError::Output)?;
            }
        }
        reading.await.map_err(std::io::Error::from)??;
        // A file of refunds or disputes alone lacks no payment.
        if self.survey.has_captures || !self.survey.has_returns {
            let days = (
                comparison.since.unwrap_or(since),
                comparison.until.unwrap_or(until),
            );
            list_missing(comparison, days, &judge.payments, sink).await?;
        }
        Ok(())
    }

    /// From the start of the first capture's day to the end of the last one's. All time, if the rows have none.
    fn days(&self) -> (Time, Time) {
        let start_of_day =
            |time: Time| time - (time.with_timezone(&self.format.zone).time() - NaiveTime::MIN);
        let (first, last) = self.survey.times.unwrap_or((Time::UNIX_EPOCH, Utc::now()));
        (start_of_day(first), start_of_day(last) + TimeDelta::days(1))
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

async fn list_missing(
    comparison: &Comparison<'_>,
    (since, until): (Time, Time),
    named: &Digests,
    sink: Sink<'_>,
) -> Result<(), ExportError> {
    let database = comparison.recorder.ingest.database();
    let endpoint = &comparison.recorder.endpoint;
    let mut after = (since, String::new());
    loop {
        let page = stored::captures_after(database, endpoint, (after.0, &after.1), until).await?;
        let Some(last) = page.last() else {
            return Ok(());
        };
        after = (last.made_at, last.payment_id.clone());
        for payment in page
            .into_iter()
            .filter(|payment| !named.contains(&payment.payment_id))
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
