//! `shiponce reconcile --file`

use std::{path::Path, sync::Arc};

use anyhow::{Context as _, Result, anyhow};
use chrono::FixedOffset;
use shiponce_domain::Currency;
use shiponce_endpoints::Catalog;
use shiponce_gateways::Endpoint;
use shiponce_ingest::Ingest;
use shiponce_reconciler::{
    Options, Recorder,
    export::{
        Applier, Comparison, DateOrder, DecimalMark, Encoding, Export, ExportError, Field, Format,
        Notation,
    },
};

use super::{
    Reconcile,
    printer::{Printer, Style},
};
use crate::{arguments::word, context::Context, output};

#[derive(clap::Args)]
#[command(next_help_heading = "With --file")]
pub(super) struct FileFlags {
    /// Record the unrefunded captures that were never seen
    #[arg(long, requires = "file")]
    apply: bool,
    /// Print every row as CSV
    #[arg(long, requires = "file", conflicts_with = "json")]
    csv: bool,
    /// Which heading holds a field: payment, amount, currency, buyer_amount, buyer_currency, status, time,
    /// reference, receipt,
    /// order, refunded, captured, type, refund, refund_of, dispute, notes, order_notes or mode. Repeat it for each
    #[arg(long, requires = "file", value_parser = column, value_name = "FIELD=HEADING")]
    column: Vec<(Field, String)>,
    /// The decimal mark, where no amount shows it
    #[arg(long, requires = "file", value_parser = word::<DecimalMark>(), value_name = "MARK")]
    decimal: Option<DecimalMark>,
    /// Whether dates begin with the day or the month, where none shows it
    #[arg(long, requires = "file", value_parser = word::<DateOrder>(), value_name = "ORDER")]
    dates: Option<DateOrder>,
    /// Of times that name none [default: +00:00 for Stripe, +05:30 for the Indian gateways]
    #[arg(
        long,
        requires = "file",
        allow_hyphen_values = true,
        value_name = "OFFSET"
    )]
    zone: Option<FixedOffset>,
    /// Of rows that name none
    #[arg(long, requires = "file")]
    currency: Option<Currency>,
    /// Amounts are in paise or cents
    #[arg(long, requires = "file")]
    minor_units: bool,
    /// Of a CSV file that is not UTF-8 or UTF-16, such as windows-1252
    #[arg(long, requires = "file", value_parser = encoding, value_name = "NAME")]
    encoding: Option<&'static Encoding>,
    /// The file has no status, and every row of it is a capture
    #[arg(long, requires = "apply")]
    all_captured: bool,
}

fn column(text: &str) -> Result<(Field, String)> {
    let (field, heading) = text
        .split_once('=')
        .context("expected FIELD=HEADING, such as amount=Total")?;
    let field = match field {
        "id" | "payment_id" => Field::Payment,
        "date" => Field::Time,
        other => other.parse()?,
    };
    Ok((field, heading.to_owned()))
}

fn encoding(name: &str) -> Result<&'static Encoding> {
    Encoding::for_label(name.as_bytes()).context("expected a name such as windows-1252")
}

impl FileFlags {
    fn format(&self, endpoint: &Endpoint) -> Format {
        let mut format = Format::of(endpoint);
        format.columns = self.column.iter().cloned().collect();
        format.notation = Notation {
            decimal_mark: self.decimal,
            date_order: self.dates,
        };
        format.zone = self.zone.unwrap_or(format.zone);
        format.currency = self.currency.clone().or(format.currency.take());
        format.encoding = self.encoding.unwrap_or(format.encoding);
        format.is_in_minor_units = self.minor_units;
        format
    }
}

pub(super) async fn run(
    command: Reconcile,
    context: &Context,
    endpoint: &Arc<Endpoint>,
    path: &Path,
) -> Result<()> {
    let flags = &command.file_flags;
    let name = path.display();
    let about_file = |error| match error {
        // A closed pipe is otherwise no failure.
        ExportError::Output(error) if flags.apply => {
            anyhow!("cannot print ({error}), so later rows were not applied; run it again")
        }
        ExportError::Output(error) => anyhow::Error::from(error),
        ExportError::Store(_) | ExportError::Recording(_) => error.into(),
        ExportError::File(_) | ExportError::Row { .. } | ExportError::Io(_) => {
            anyhow::Error::from(error).context(name.to_string())
        }
    };
    let bar = output::progress("rows compared");
    let export = Export::open(path, flags.format(endpoint)).map_err(about_file)?;

    let ingest = Ingest::start(
        context.database()?.clone(),
        Catalog::fixed(std::slice::from_ref(endpoint)),
    );
    let options = Options {
        is_dry_run: false,
        includes_history: command.include_history,
    };
    let mut actor = command.who.actor();
    actor.note = Some(match actor.note {
        Some(note) => format!("from {name}: {note}"),
        None => format!("from {name}"),
    });
    let comparison = Comparison {
        recorder: &Recorder::new(&ingest, endpoint, options).await?,
        applier: flags.apply.then_some(Applier {
            actor,
            is_all_captured: flags.all_captured,
        }),
        since: command.range.since,
        until: command.range.until,
    };
    export.check(&comparison).map_err(about_file)?;

    let mut printer = Printer::start(match (command.scope.json, flags.csv) {
        (true, _) => Style::Json,
        (false, true) => Style::Csv,
        (false, false) => Style::Text,
    })?;
    let mut sink = |compared: &_| {
        bar.inc(1);
        printer.add(compared)
    };
    Box::pin(export.compare(&comparison, &mut sink))
        .await
        .map_err(about_file)?;
    drop(bar);
    Ok(printer.finish()?)
}
