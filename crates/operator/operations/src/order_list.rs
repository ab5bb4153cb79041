//! Listing orders, newest first.
//!
//! An order has no serial number, so a page ends at a [`Cursor`]: the last order's time and key.
//! Neither ever changes, so orders that are registered or paid meanwhile shift no later page.

use std::{fmt, str::FromStr};

use chrono::{TimeDelta, Utc};
use serde::Serialize;
use shiponce_domain::{Currency, OrderStatus, Owner, Time};
use shiponce_postgres::{Database, Limits};
use utoipa::ToSchema;

use crate::{
    OperationError, Paging, Result, convert,
    orders::Order,
    queries::{orders as rows, orders::Place},
};

/// Parts that have shipped nothing for this long need a person.
pub const UNSHIPPED_PARTS_AGE: TimeDelta = TimeDelta::days(30);

/// Every field that is given must match.
#[derive(Debug, Default)]
pub struct OrderFilter {
    pub tenant: Option<String>,
    pub status: Option<OrderStatus>,
    pub handled_by: Option<Owner>,
    pub currency: Option<Currency>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub in_parts: Option<bool>,
    /// Only those whose parts have shipped nothing for [`UNSHIPPED_PARTS_AGE`].
    pub unshipped_parts: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct OrderPage {
    pub items: Vec<Order>,
    /// Pass as `after` for the next page. Null on the last.
    pub next: Option<String>,
}

/// Where a page ended. As text it needs no quoting in a shell or a URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cursor(Place);

impl Cursor {
    fn at(order: &Order) -> Self {
        Self(Place {
            created_at: order.created_at,
            reference: order.reference.clone(),
            tenant: order.tenant.clone(),
        })
    }

    fn read(text: &str) -> Option<Self> {
        let (micros, key) = text.split_once('.')?;
        let (tenant, reference) = key.split_once('.')?;
        let reference = String::from_utf8(hex::decode(reference).ok()?).ok()?;
        Some(Self(Place {
            created_at: Time::from_timestamp_micros(micros.parse().ok()?)?,
            reference: reference.parse().ok()?,
            tenant: tenant.parse().ok()?,
        }))
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let micros = self.0.created_at.timestamp_micros();
        let reference = hex::encode(self.0.reference.as_str());
        write!(f, "{micros}.{}.{reference}", self.0.tenant)
    }
}

impl FromStr for Cursor {
    type Err = OperationError;

    fn from_str(text: &str) -> Result<Self> {
        Self::read(text).ok_or_else(|| {
            OperationError::Invalid("`after` must be the `next` of a page of orders".to_owned())
        })
    }
}

pub async fn list(
    database: &Database,
    filter: &OrderFilter,
    after: Option<&Cursor>,
    limit: Option<i64>,
) -> Result<OrderPage> {
    let wanted = rows::OrderFilter {
        tenant: filter.tenant.as_deref(),
        status: filter.status,
        handled_by: filter.handled_by,
        currency: filter.currency.as_ref().map(Currency::as_str),
        since: filter.since,
        until: filter.until,
        allows_parts: filter.in_parts,
        unshipped_before: filter
            .unshipped_parts
            .then(|| Utc::now() - UNSHIPPED_PARTS_AGE),
    };
    let paging = Paging { after: None, limit };
    let after = after.map(|cursor| &cursor.0);
    let mut tx = database.begin(Limits::PATIENT).await?;
    let found = rows::list(&mut tx, wanted, after, paging.window().limit).await?;
    tx.commit().await?;

    let mut items: Vec<Order> = convert(found);
    let mut next = None;
    if items.len() as i64 > paging.size() {
        items.pop();
        next = items.last().map(|last| Cursor::at(last).to_string());
    }
    Ok(OrderPage { items, next })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_carries_any_reference_as_plain_text() {
        let cursor = Cursor(Place {
            created_at: "2026-01-05T10:00:00.000001Z".parse().unwrap(),
            reference: "a.b &₹".parse().unwrap(),
            tenant: "shop".parse().unwrap(),
        });
        let text = cursor.to_string();
        assert!(text.chars().all(|c| c.is_ascii_alphanumeric() || c == '.'));
        assert_eq!(text.parse::<Cursor>().unwrap(), cursor);
    }

    #[test]
    fn anything_else_is_no_cursor() {
        for text in [
            "",
            "7",
            "7.shop",
            "x.shop.61",
            "7.shop.6",
            "7.shop.ff",
            "7.Shop.61",
        ] {
            assert!(text.parse::<Cursor>().is_err(), "{text}");
        }
    }
}
