//! Listing orders, newest first.
//!
//! An order has no serial number, so a page ends at a [`Cursor`]: the last order's time and key.
//! Neither ever changes, so orders that are registered or paid meanwhile shift no later page.

use std::{fmt, str::FromStr};

use chrono::{TimeDelta, Utc};
use serde::Serialize;
use serde_json::value::RawValue;
use shiponce_domain::{Currency, OrderStatus, Owner, Reference, Tenant, Time};
use shiponce_postgres::Database;
use sqlx::types::Json;
use utoipa::ToSchema;

use super::{Order, subscriptions::Subscription};
use crate::{OperationError, Paging, Result};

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
pub struct Cursor {
    created_at: Time,
    /// Orders that one transaction registered share their time, so the key breaks ties.
    reference: Reference,
    tenant: Tenant,
}

impl Cursor {
    fn at(order: &Order) -> Self {
        Self {
            created_at: order.created_at,
            reference: order.reference.clone(),
            tenant: order.tenant.clone(),
        }
    }

    fn read(text: &str) -> Option<Self> {
        let (micros, key) = text.split_once('.')?;
        let (tenant, reference) = key.split_once('.')?;
        let reference = String::from_utf8(hex::decode(reference).ok()?).ok()?;
        Some(Self {
            created_at: Time::from_timestamp_micros(micros.parse().ok()?)?,
            reference: reference.parse().ok()?,
            tenant: tenant.parse().ok()?,
        })
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let micros = self.created_at.timestamp_micros();
        let reference = hex::encode(self.reference.as_str());
        write!(f, "{micros}.{}.{reference}", self.tenant)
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
    let paging = Paging { after: None, limit };
    let orders = sqlx::query_as!(
        Order,
        r#"select tenant as "tenant: Tenant", reference as "reference: Reference", status as "status: OrderStatus",
                  amount_minor, currency, refunded_minor, metadata as "metadata: Box<RawValue>",
                  paid_at, handled_by as "handled_by: Owner", created_at, paid_minor, is_shipped, allows_parts, ship_at_minor,
                  shiponce.is_revoked(orders) as "is_revoked!", unshipped_parts_since,
                  shiponce.subscriptions_of(reference, tenant, false) as "subscriptions!: Json<Vec<Subscription>>"
           from shiponce.orders
           where ($1::text is null or tenant || '' = $1) and ($2::text is null or status = $2)
             and ($3::text is null or handled_by = $3) and ($4::text is null or currency = $4)
             and ($5::timestamptz is null or created_at >= $5) and ($6::timestamptz is null or created_at < $6)
             and ($7::boolean is null or allows_parts = $7)
             and ($8::timestamptz is null or unshipped_parts_since < $8)
             and ($9::timestamptz is null or (created_at, reference, tenant) < ($9, $10, $11))
           order by created_at desc, reference desc, tenant desc limit $12"#,
        filter.tenant,
        filter.status.map(<&str>::from),
        filter.handled_by.map(<&str>::from),
        filter.currency.as_ref().map(Currency::as_str),
        filter.since,
        filter.until,
        filter.in_parts,
        filter
            .unshipped_parts
            .then(|| Utc::now() - UNSHIPPED_PARTS_AGE),
        after.map(|cursor| cursor.created_at),
        after.map(|cursor| cursor.reference.as_str()),
        after.map(|cursor| cursor.tenant.as_str()),
        paging.window().limit
    );
    let mut items = orders.fetch_all(database).await?;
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
        let cursor = Cursor {
            created_at: "2026-01-05T10:00:00.000001Z".parse().unwrap(),
            reference: "a.b &₹".parse().unwrap(),
            tenant: "shop".parse().unwrap(),
        };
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
