//! Flags that several commands have.

use std::{fmt::Display, io};

use anyhow::{anyhow, ensure};
use chrono::{NaiveDate, NaiveTime, TimeDelta, Utc};
use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use serde::Serialize;
use shiponce_domain::{Tenant, Time, UnknownWord};
use shiponce_operations::{Actor, Changed, Page, Paging, endpoints::EndpointKey};
use strum::VariantArray;

use crate::output;

const MAX_AGE_DAYS: i64 = 100 * 365;

#[derive(Args)]
pub struct Scope {
    /// Only this tenant
    #[arg(long, global = true)]
    pub tenant: Option<Tenant>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Scope {
    pub fn tenant(&self) -> Option<&str> {
        self.tenant.as_ref().map(Tenant::as_str)
    }

    pub fn owned_tenant(&self) -> Option<String> {
        self.tenant().map(str::to_owned)
    }

    /// The endpoint that `TENANT/NAME`, or a bare `NAME`, stands for.
    pub fn endpoint_key(&self, endpoint: &str) -> anyhow::Result<EndpointKey> {
        let own = self.tenant.clone().unwrap_or_default();
        let (tenant, name) = endpoint.split_once('/').unwrap_or((own.as_str(), endpoint));
        ensure!(
            self.tenant().is_none_or(|flag| flag == tenant),
            "--tenant names another tenant than the endpoint's"
        );
        let invalid = |problem| anyhow!("each name in TENANT/NAME {problem}");
        Ok(EndpointKey {
            tenant: tenant.parse().map_err(invalid)?,
            name: name.parse().map_err(invalid)?,
        })
    }

    pub fn print<T: Serialize>(
        &self,
        value: &T,
        for_people: impl FnOnce(&T) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        if self.json {
            output::json(value)?;
        } else {
            for_people(value)?;
        }
        Ok(())
    }

    pub fn print_page<T: Serialize>(&self, page: &Page<T>, fields: &[&str]) -> anyhow::Result<()> {
        self.print(page, |page| output::records(fields, &page.items))?;
        self.mention_next_page(page.next);
        Ok(())
    }

    /// JSON has the cursor in it, so only people are told.
    pub fn mention_next_page(&self, next: Option<impl Display>) {
        if let Some(next) = next
            && !self.json
        {
            eprintln!("There are more: add --after {next}");
        }
    }

    pub fn print_changed(&self, changed: &Changed, verb: &str) -> anyhow::Result<()> {
        let prefix = if changed.dry_run {
            "dry run, would be "
        } else {
            ""
        };
        self.print(changed, |changed| {
            for id in &changed.skipped {
                output::line(format!("skipped, because the order has been revoked: {id}"))?;
            }
            output::line(format!("{prefix}{verb}: {}", changed.changed))
        })
    }
}

#[derive(Args)]
pub struct Who {
    /// Who is doing this, for the record [default: $USER]
    #[arg(long, env = "SHIPONCE_ACTOR", hide_env_values = true)]
    actor: Option<String>,
    /// Why, for the record
    #[arg(long)]
    note: Option<String>,
}

impl Who {
    pub fn note(&self) -> Option<String> {
        self.note.clone()
    }

    pub fn actor(self) -> Actor {
        Actor {
            name: actor_name(self.actor),
            note: self.note,
        }
    }
}

/// What `--actor` gave, or else who is logged in.
pub fn actor_name(given: Option<String>) -> String {
    let user = || {
        std::env::var("SUDO_USER")
            .or_else(|_| std::env::var("USER"))
            .ok()
    };
    given.or_else(user).unwrap_or_else(|| "cli".to_owned())
}

#[derive(Args)]
pub struct Range {
    /// From this time: 2026-01-05, 2026-01-05T10:00:00Z, or an age such as 2h or 7d
    #[arg(long, value_parser = time, value_name = "TIME")]
    pub since: Option<Time>,
    /// Before this time
    #[arg(long, value_parser = time, value_name = "TIME")]
    pub until: Option<Time>,
}

#[derive(Args)]
pub struct Pages {
    /// How many rows, at most 1000
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(i64).range(1..=1000))]
    limit: i64,
    /// Where the previous page ended
    #[arg(long, value_name = "NEXT")]
    after: Option<i64>,
}

impl From<Pages> for Paging {
    fn from(Pages { limit, after }: Pages) -> Self {
        Self {
            after,
            limit: Some(limit),
        }
    }
}

pub fn time(text: &str) -> Result<Time, &'static str> {
    time_as_of(Utc::now(), text)
}

fn time_as_of(now: Time, text: &str) -> Result<Time, &'static str> {
    if let Ok(time) = text.parse() {
        return Ok(time);
    }
    if let Ok(date) = text.parse::<NaiveDate>() {
        return Ok(date.and_time(NaiveTime::MIN).and_utc());
    }
    if let Ok(age) = age(text) {
        return Ok(now - age);
    }
    Err("expected a date, a time with its zone such as 2026-01-05T10:00:00Z, or an age such as 7d")
}

pub fn age(text: &str) -> Result<TimeDelta, &'static str> {
    let age = humantime::parse_duration(text)
        .ok()
        .and_then(|age| TimeDelta::from_std(age).ok());
    age.filter(|age| age.num_days() <= MAX_AGE_DAYS)
        .ok_or("expected an age such as 90d or 12h, of at most 100 years")
}

/// Parses one of the domain's words, and lists them in `--help` and in completions.
pub fn word<T>() -> impl TypedValueParser<Value = T>
where
    T: Copy
        + Send
        + Sync
        + VariantArray
        + Into<&'static str>
        + std::str::FromStr<Err = UnknownWord>,
{
    PossibleValuesParser::new(T::VARIANTS.iter().copied().map(T::into))
        .try_map(|text| text.parse::<T>())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Option<String> {
        let now = "2026-01-05T10:00:00Z".parse().unwrap();
        time_as_of(now, text)
            .ok()
            .map(|time| time.format("%F %R").to_string())
    }

    #[test]
    fn a_time_is_an_instant_a_date_or_an_age() {
        assert_eq!(
            read("2026-01-02T05:30:00+05:30").unwrap(),
            "2026-01-02 00:00"
        );
        assert_eq!(read("2026-01-03").unwrap(), "2026-01-03 00:00");
        assert_eq!(read("2h").unwrap(), "2026-01-05 08:00");
    }

    #[test]
    fn a_time_with_no_zone_or_an_age_with_no_unit_or_no_end_is_refused() {
        for text in ["2026-01-02T05:30:00", "7", "101years", ""] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
