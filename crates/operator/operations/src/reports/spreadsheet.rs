//! The report of duplicates as CSV.
//!
//! It is one table: a row for each endpoint, and then one for each event. A cell that does not apply
//! to its kind of row is empty.

use std::io;

use serde::Serialize;

use super::duplicates::DuplicatesReport;

const HEADINGS: [&str; 10] = [
    "kind",
    "tenant",
    "endpoint",
    "event_id",
    "event_type",
    "reference",
    "deliveries",
    "duplicates",
    "duplicate_rate",
    "conflicts",
];

#[derive(Default, Serialize)]
struct Row {
    kind: &'static str,
    tenant: String,
    endpoint: String,
    event_id: String,
    event_type: String,
    reference: Option<String>,
    deliveries: i64,
    duplicates: Option<i64>,
    duplicate_rate: Option<String>,
    conflicts: Option<i64>,
}

/// A cell that a spreadsheet will not run as a formula.
pub fn inert(text: &str, escape: fn(&str) -> String) -> String {
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{}", escape(text))
    } else {
        escape(text)
    }
}

/// `escape` makes text from outside safe for wherever the caller will write it.
pub fn write_csv(
    report: &DuplicatesReport,
    escape: fn(&str) -> String,
    output: impl io::Write,
) -> io::Result<()> {
    let cell = |text: &str| inert(text, escape);
    // The headings are written by hand, so that a report with no rows has them too.
    let mut csv = csv::WriterBuilder::new()
        .has_headers(false)
        .from_writer(output);
    csv.write_record(HEADINGS)?;
    for traffic in &report.endpoints {
        csv.serialize(Row {
            kind: "endpoint",
            tenant: cell(traffic.tenant.as_str()),
            endpoint: cell(traffic.endpoint.as_str()),
            deliveries: traffic.deliveries,
            duplicates: Some(traffic.duplicates),
            duplicate_rate: Some(format!("{:.4}", traffic.duplicate_rate)),
            conflicts: Some(traffic.conflicts),
            ..Row::default()
        })?;
    }
    for event in report.delivered_over_five_times.rows() {
        csv.serialize(Row {
            kind: "event",
            tenant: cell(event.tenant.as_str()),
            endpoint: cell(event.endpoint.as_str()),
            event_id: cell(event.event_id.as_str()),
            event_type: cell(event.event_type.as_str()),
            reference: event
                .reference
                .as_ref()
                .map(|reference| cell(reference.as_str())),
            deliveries: event.count,
            ..Row::default()
        })?;
    }
    csv.flush()
}

#[cfg(test)]
mod tests {
    use shiponce_domain::Time;

    use super::*;
    use crate::reports::{CountedEvent, Period};

    #[test]
    fn a_cell_is_escaped_quoted_and_never_a_formula() {
        let event = CountedEvent {
            tenant: "shop".parse().unwrap(),
            endpoint: "stripe".parse().unwrap(),
            event_id: " =1+1".parse().unwrap(),
            event_type: "a,b".parse().unwrap(),
            reference: Some("@x\u{1b}".parse().unwrap()),
            count: 6,
        };
        let report = DuplicatesReport {
            period: Period::ending(Time::UNIX_EPOCH, None, None),
            endpoints: Vec::new(),
            delivered_over_five_times: [event].into_iter().collect(),
        };
        let mut csv = Vec::new();
        write_csv(&report, |text| text.replace('\u{1b}', "ESC"), &mut csv).unwrap();
        let csv = String::from_utf8(csv).unwrap();
        assert_eq!(
            csv.lines().nth(1),
            Some(r#"event,shop,stripe,' =1+1,"a,b",'@xESC,6,,,"#)
        );
    }
}
