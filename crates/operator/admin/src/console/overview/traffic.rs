//! Deliveries, duplicates and the backlog over a range of time.

use maud::{Markup, html};
use shiponce_domain::UnknownWord;
use shiponce_operations::{
    Result,
    health::{
        history::{self, Span},
        status::Status,
    },
};
use strum::{EnumString, IntoStaticStr, VariantArray};

use super::chart::bars;
use crate::console::{params::Params, session::Session};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(strum::Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum Range {
    Hour,
    Day,
    Week,
}

impl Range {
    fn span(self) -> Span {
        match self {
            Self::Hour => Span {
                bucket_seconds: 60,
                buckets: 60,
            },
            Self::Day => Span {
                bucket_seconds: 30 * 60,
                buckets: 48,
            },
            Self::Week => Span {
                bucket_seconds: 3 * 60 * 60,
                buckets: 56,
            },
        }
    }
}

pub(super) async fn charts(session: &Session, params: &Params, status: &Status) -> Result<Markup> {
    let range = params.optional("range")?.unwrap_or(Range::Hour);
    let tenant = session.tenant_in(params);
    let buckets = history::buckets(session.database(), tenant.as_deref(), range.span()).await?;
    let deliveries: i64 = buckets.iter().map(|bucket| bucket.deliveries).sum();
    let duplicates: i64 = buckets.iter().map(|bucket| bucket.duplicates).sum();
    let percent = 100.0 * duplicates as f64 / deliveries.max(1) as f64;
    let rate = format!("{duplicates} · {percent:.1}%");
    let backlog = status.pending + status.dead.unwrap_or_default() + status.held;
    Ok(html! {
        nav aria-label="Range" {
            @for name in Range::VARIANTS {
                a href=(params.clone().with("range", name.into_str()).href("/"))
                    aria-current=[(*name == range).then_some("true")] { "Last " (name) }
            }
        }
        .charts {
            (bars("Deliveries", &deliveries.to_string(), "traffic", &buckets, |bucket| bucket.deliveries))
            (bars("Duplicates", &rate, "duplicates", &buckets, |bucket| bucket.duplicates))
            (bars("Backlog", &backlog.to_string(), "backlog", &buckets, |bucket| bucket.backlog))
        }
    })
}
