//! Times, as people and spreadsheets write them.
//!
//! `25/12/2026` shows that the day comes first, and `01/02/2026` does not. So the first date that
//! shows it decides for the whole file, and until then such a date is unclear.

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};
use shiponce_domain::{Time, UnknownWord};
use shiponce_gateways::{INDIA, UTC};
use strum::{EnumString, IntoStaticStr, VariantArray};

use super::error::CellError;

const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];
const EXCEL_DAY_ZERO: NaiveDate = NaiveDate::from_ymd_opt(1899, 12, 30).expect("a date");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(strum::Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum DateOrder {
    #[strum(serialize = "dmy")]
    DayFirst,
    #[strum(serialize = "mdy")]
    MonthFirst,
}

/// `zone` is for a time that names none.
pub(super) fn read(
    text: &str,
    zone: FixedOffset,
    order: &mut Option<DateOrder>,
) -> Result<Time, CellError> {
    if let Ok(time) = DateTime::parse_from_rfc3339(text) {
        return Ok(time.to_utc());
    }
    let not_a_time = || CellError::Wrong(format!("{text:?} is not a date"));
    if let Some(time) = from_number(text, zone) {
        return Ok(time);
    }
    let (date, clock, named_zone) = split(text).ok_or_else(not_a_time)?;
    let date = match dates(date) {
        Dates::One(date) => date,
        Dates::None => return Err(not_a_time()),
        Dates::Either {
            day_first,
            month_first,
        } => match (*order, day_first, month_first) {
            (Some(DateOrder::DayFirst), Some(date), _)
            | (Some(DateOrder::MonthFirst), _, Some(date)) => date,
            (_, None, None) => return Err(not_a_time()),
            (Some(order), _, _) => {
                return Err(CellError::Wrong(format!(
                    "{text:?} does not fit the file's order of dates, {order}"
                )));
            }
            (None, Some(one), Some(other)) if one == other => one,
            (None, Some(_), Some(_)) => {
                return Err(CellError::Unclear(format!(
                    "{text:?} may begin with the day or the month; pass --dates dmy or --dates mdy"
                )));
            }
            (None, Some(date), None) => {
                *order = Some(DateOrder::DayFirst);
                date
            }
            (None, None, Some(date)) => {
                *order = Some(DateOrder::MonthFirst);
                date
            }
        },
    };
    in_zone(date.and_time(clock), named_zone.unwrap_or(zone)).ok_or_else(not_a_time)
}

fn in_zone(time: NaiveDateTime, zone: FixedOffset) -> Option<Time> {
    Some(time.and_local_timezone(zone).single()?.to_utc())
}

/// A spreadsheet's count of days, `20261225`, or Unix seconds or milliseconds. For any date of this
/// century they differ in size.
fn from_number(text: &str, zone: FixedOffset) -> Option<Time> {
    let number: f64 = text.replace(',', ".").parse().ok()?;
    match number {
        // Days since 1899, for the years 2000 to 2099.
        36_526.0..73_051.0 => {
            let seconds = TimeDelta::seconds((number * 86_400.0).round() as i64);
            in_zone(EXCEL_DAY_ZERO.and_time(NaiveTime::MIN) + seconds, zone)
        }
        // Year, month and day in eight digits.
        2e7..2.1e7 => in_zone(NaiveDate::parse_from_str(text, "%Y%m%d").ok()?.into(), zone),
        // Unix seconds, and then milliseconds.
        9e8..4.2e9 => DateTime::from_timestamp(number as i64, 0),
        9e11..4.2e12 => DateTime::from_timestamp_millis(number as i64),
        _ => None,
    }
}

/// The date's text, the time of day, and any zone after it.
fn split(text: &str) -> Option<(&str, NaiveTime, Option<FixedOffset>)> {
    let Some(colon) = text.find(':') else {
        return Some((text, NaiveTime::MIN, None));
    };
    let date = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    let rest = &text[date.len()..];
    let clock_length = rest.find(|c: char| !c.is_ascii_digit() && c != ':' && c != '.');
    let (clock, after) = rest.split_at(clock_length.unwrap_or(rest.len()));
    let after = after.to_lowercase().replace(['.', '\u{202f}', ' '], "");
    let half = ["am", "pm"]
        .into_iter()
        .find(|half| after.starts_with(half));

    let formats = match half {
        Some(_) => ["%I:%M:%S%.f%p", "%I:%M%p"],
        None => ["%H:%M:%S%.f", "%H:%M"],
    };
    let clock = format!("{clock}{}", half.unwrap_or_default());
    let clock = formats
        .iter()
        .find_map(|format| NaiveTime::parse_from_str(&clock, format).ok())?;
    let zone = match &after[half.map_or(0, str::len)..] {
        "" => None,
        "z" | "utc" | "gmt" => Some(UTC),
        "ist" => Some(INDIA),
        offset => Some(
            offset
                .trim_start_matches(char::is_alphabetic)
                .parse()
                .ok()?,
        ),
    };
    Some((date.trim_end_matches('T'), clock, zone))
}

enum Dates {
    None,
    One(NaiveDate),
    Either {
        day_first: Option<NaiveDate>,
        month_first: Option<NaiveDate>,
    },
}

fn dates(text: &str) -> Dates {
    let lowercase = text.to_lowercase();
    let mut month = None;
    let mut numbers = Vec::new();
    for word in lowercase.split(|c: char| !c.is_alphanumeric()) {
        // As in `25th`. Other words, such as a weekday, say nothing more.
        let digits = word.trim_end_matches(char::is_alphabetic);
        if let Ok(number) = digits.parse::<u32>() {
            numbers.push(number);
        } else if let Some(index) = MONTHS.iter().position(|name| word.starts_with(name)) {
            month = Some(index as u32 + 1);
        }
    }
    let date = |year: u32, month, day| {
        let year = if year < 100 { 2000 + year } else { year };
        NaiveDate::from_ymd_opt(year.cast_signed(), month, day)
            .filter(|_| (2000..2100).contains(&year))
    };
    let only = match (month, numbers.as_slice()) {
        (Some(month), &[year @ (100..), day]) | (Some(month), &[day, year]) => {
            date(year, month, day)
        }
        (None, &[year @ (100..), month, day]) => date(year, month, day),
        // Nobody writes the month first with dots.
        (None, &[day, month, year]) if text.contains('.') => date(year, month, day),
        (None, &[first, second, year]) => {
            return Dates::Either {
                day_first: date(year, second, first),
                month_first: date(year, first, second),
            };
        }
        _ => None,
    };
    only.map_or(Dates::None, Dates::One)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utc(text: &str, mut order: Option<DateOrder>) -> Result<String, CellError> {
        read(text, INDIA, &mut order).map(|time| time.format("%F %R").to_string())
    }

    #[test]
    fn the_usual_spellings_give_one_time() {
        for text in [
            "2026-03-25 18:00:00",
            "2026-03-25T18:00",
            "2026/3/25 18:00",
            "2026-03-25T12:30:00Z",
            "2026-03-25 12:30:00 UTC",
            "2026-03-25 14:30:00 +0200",
            "25/03/2026 18:00:00",
            "3/25/26 6:00 PM",
            "25.03.2026 18:00",
            "25-Mar-2026 18:00",
            "Wed, March 25th, 2026 at 6:00:00 p.m. IST",
            "46106.75",
            "46106,75",
            "1774441800",
        ] {
            assert_eq!(utc(text, None).as_deref(), Ok("2026-03-25 12:30"), "{text}");
        }
    }

    #[test]
    fn a_day_that_could_be_a_month_needs_the_rest_of_the_file() {
        assert!(matches!(
            utc("01/02/2026 12:00", None),
            Err(CellError::Unclear(_))
        ));
        assert_eq!(
            utc("01/02/2026 12:00", Some(DateOrder::DayFirst)).unwrap(),
            "2026-02-01 06:30"
        );
        assert_eq!(
            utc("01/02/2026 12:00", Some(DateOrder::MonthFirst)).unwrap(),
            "2026-01-02 06:30"
        );
        assert!(utc("02/02/2026", None).is_ok());
    }

    #[test]
    fn what_is_no_date_or_breaks_the_files_habit_is_refused() {
        for text in [
            "soon",
            "31/31/2026",
            "2026-02-30",
            "12",
            "########",
            "2026-03-25 25:00",
        ] {
            assert!(
                matches!(utc(text, None), Err(CellError::Wrong(_))),
                "{text}"
            );
        }
        assert!(utc("3/25/2026", Some(DateOrder::DayFirst)).is_err());
    }
}
