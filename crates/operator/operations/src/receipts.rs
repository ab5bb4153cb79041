//! Looking at receipts, and replaying or dismissing them.
//!
//! Only a receiver applies a receipt, so a replay just marks the receipt as due.
//! [`await_replay`] then watches for a receiver's sweep to try it.

use std::time::Duration;

use chrono::Utc;
use serde::{Deserialize, Serialize};
use shiponce_domain::{
    EndpointName, EventId, GatewayEventType, GatewayName, Mode, Outcome, PaymentId, ReceiptSource,
    Reference, Tenant, Time,
};
use shiponce_postgres::{Database, Limits};
use strum::IntoStaticStr;
use utoipa::{IntoParams, ToSchema};

pub use crate::queries::receipts::Shortlist;
use crate::{
    Actor, Bulk, Changed, OperationError, Page, Paging, Result, Rights,
    bulk::step_after,
    convert,
    paging::MAX_PAGE,
    queries::{history, receipts as rows},
    text::diff,
};

const REPLAY_POLL: Duration = Duration::from_millis(100);
const REPLAY_POLLS: u32 = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(strum::Display, IntoStaticStr)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Change {
    /// The receivers try it again within a second or so. That never ships twice.
    Replay,
    /// An unfinished receipt becomes `ignored`, so that it stops alerting and can be pruned.
    Dismiss,
    /// Its conflicts stop alerting.
    Acknowledge,
}

impl Change {
    fn applies_to(self, outcome: Outcome) -> bool {
        match self {
            Self::Replay | Self::Acknowledge => true,
            Self::Dismiss => outcome.is_unfinished(),
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Receipt {
    pub id: i64,
    #[schema(value_type = String)]
    pub tenant: Tenant,
    #[schema(value_type = String)]
    pub gateway: GatewayName,
    #[schema(value_type = String)]
    pub event_id: EventId,
    #[schema(value_type = String)]
    pub event_type: GatewayEventType,
    /// `webhook`, or `shop` for a payment that the shop recorded.
    #[schema(value_type = String)]
    pub source: ReceiptSource,
    #[schema(value_type = Option<String>)]
    pub reference: Option<Reference>,
    #[schema(value_type = Option<String>)]
    pub payment_id: Option<PaymentId>,
    #[schema(value_type = String)]
    pub outcome: Outcome,
    pub reason: Option<String>,
    pub body_sha256: String,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub gateway_time: Option<Time>,
    #[schema(value_type = String, format = DateTime)]
    pub received_at: Time,
    /// When a receiver will next try it.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub retry_at: Option<Time>,
    /// When its body was erased.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub erased_at: Option<Time>,
    #[serde(skip)]
    pub tries: i32,
    #[serde(skip)]
    pub endpoint: EndpointName,
}

impl From<rows::Receipt> for Receipt {
    fn from(row: rows::Receipt) -> Self {
        Self {
            id: row.id,
            tenant: row.tenant,
            gateway: row.gateway,
            event_id: row.event_id,
            event_type: row.event_type,
            source: row.source,
            reference: row.reference,
            payment_id: row.payment_id,
            outcome: row.outcome,
            reason: row.reason,
            body_sha256: row.body_sha256,
            gateway_time: row.gateway_time,
            received_at: row.received_at,
            retry_at: row.retry_at,
            erased_at: row.erased_at,
            tries: row.tries,
            endpoint: row.endpoint,
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Delivery {
    pub receipt_id: i64,
    #[schema(value_type = String)]
    pub gateway: GatewayName,
    #[schema(value_type = String)]
    pub endpoint: EndpointName,
    #[schema(value_type = String)]
    pub event_id: EventId,
    #[schema(value_type = String)]
    pub event_type: GatewayEventType,
    /// What the event says of its payment.
    pub fact: Option<String>,
    #[schema(value_type = String)]
    pub mode: Mode,
    #[schema(value_type = String)]
    pub outcome: Outcome,
    pub forward_status: Option<i32>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub gateway_time: Option<Time>,
    #[schema(value_type = String, format = DateTime)]
    pub received_at: Time,
}

impl From<history::Delivery> for Delivery {
    fn from(row: history::Delivery) -> Self {
        Self {
            receipt_id: row.receipt_id,
            gateway: row.gateway,
            endpoint: row.endpoint,
            event_id: row.event_id,
            event_type: row.event_type,
            fact: row.fact,
            mode: row.mode,
            outcome: row.outcome,
            forward_status: row.forward_status,
            gateway_time: row.gateway_time,
            received_at: row.received_at,
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ReceiptDetail {
    pub receipt: Receipt,
    /// Bytes that are not UTF-8 show as U+FFFD. The table has the exact ones. Null for the role `read`.
    pub body: Option<String>,
    pub deliveries: Vec<Delivery>,
    /// For each other body that came under this event id, how it differs.
    pub conflict_diffs: Vec<String>,
    /// Those bodies, in the same order.
    pub conflicting_bodies: Vec<String>,
}

/// Every field that is given must match.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, IntoParams, ToSchema)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct ReceiptFilter {
    pub id: Option<i64>,
    pub tenant: Option<String>,
    pub gateway: Option<String>,
    pub event_id: Option<String>,
    pub event_type: Option<String>,
    pub payment_id: Option<String>,
    /// `conflict` and `duplicate` find the receipts that have had such a delivery.
    #[param(value_type = Option<String>)]
    #[schema(value_type = Option<String>)]
    pub outcome: Option<Outcome>,
    /// First received at or after this time.
    #[param(value_type = Option<String>, format = DateTime)]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub since: Option<Time>,
    /// First received before this time.
    #[param(value_type = Option<String>, format = DateTime)]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub until: Option<Time>,
    #[serde(skip)]
    pub shortlist: Option<Shortlist>,
}

impl From<ReceiptFilter> for rows::ReceiptFilter {
    fn from(filter: ReceiptFilter) -> Self {
        Self {
            ids: filter.id.map(|id| vec![id]),
            shortlist: filter.shortlist,
            tenant: filter.tenant,
            gateway: filter.gateway,
            event_id: filter.event_id,
            event_type: filter.event_type,
            payment_id: filter.payment_id,
            outcome: filter.outcome,
            since: filter.since,
            until: filter.until,
        }
    }
}

impl ReceiptFilter {
    pub fn by_id(id: i64) -> Self {
        Self {
            id: Some(id),
            ..Self::default()
        }
    }

    /// Whether it matches every receipt of a tenant.
    fn is_empty(&self) -> bool {
        *self
            == Self {
                tenant: self.tenant.clone(),
                ..Self::default()
            }
    }
}

/// Newest first.
pub async fn list(
    database: &Database,
    filter: &ReceiptFilter,
    paging: Paging,
) -> Result<Page<Receipt>> {
    let found = rows::find(database, &filter.clone().into(), paging.window()).await?;
    Ok(paging.page(convert(found), |receipt: &Receipt| receipt.id))
}

/// Newest first.
pub(crate) async fn by_ids(database: &Database, ids: Vec<i64>) -> Result<Vec<Receipt>> {
    let window = Paging::first(MAX_PAGE).window();
    let filter = rows::ReceiptFilter {
        ids: Some(ids),
        ..rows::ReceiptFilter::default()
    };
    Ok(convert(rows::find(database, &filter, window).await?))
}

/// The only receipt that matches.
pub async fn one(database: &Database, filter: &ReceiptFilter) -> Result<Receipt> {
    let mut found = list(database, filter, Paging::first(2)).await?.items;
    if found.len() > 1 {
        return Err(OperationError::Invalid(
            "several receipts match; name the tenant and gateway too".to_owned(),
        ));
    }
    found.pop().ok_or_else(|| {
        OperationError::NotFound("no such receipt; it may have been pruned".to_owned())
    })
}

pub async fn show(database: &Database, filter: &ReceiptFilter) -> Result<ReceiptDetail> {
    let receipt = one(database, filter).await?;
    let body = rows::body(database, receipt.id).await?;
    let others = rows::conflicting_bodies(database, receipt.id).await?;
    Ok(ReceiptDetail {
        deliveries: convert(rows::deliveries(database, receipt.id).await?),
        conflict_diffs: others.iter().map(|other| diff(&body, other)).collect(),
        body: Some(String::from_utf8_lossy(&body).into_owned()),
        conflicting_bodies: others
            .iter()
            .map(|other| String::from_utf8_lossy(other).into_owned())
            .collect(),
        receipt,
    })
}

/// As much of it as these rights may see.
pub async fn show_to(database: &Database, id: i64, rights: &Rights) -> Result<ReceiptDetail> {
    let filter = ReceiptFilter {
        tenant: rights.narrow(None),
        ..ReceiptFilter::by_id(id)
    };
    let mut detail = show(database, &filter).await?;
    if !rights.may_operate() {
        detail.body = None;
        detail.conflict_diffs.clear();
        detail.conflicting_bodies.clear();
    }
    Ok(detail)
}

/// Tells `progress` the count so far.
pub async fn change(
    database: &Database,
    bulk: Bulk<Change, ReceiptFilter>,
    actor: &Actor,
    progress: impl Fn(u64),
) -> Result<Changed> {
    let Bulk {
        change,
        mut filter,
        dry_run,
    } = bulk;
    if filter.is_empty() {
        return Err(OperationError::Invalid(format!(
            "name a receipt or give a filter; {change} does not take everything"
        )));
    }
    if filter.id.is_some() || filter.event_id.is_some() {
        let receipt = one(database, &filter).await?;
        if receipt.erased_at.is_some() && change == Change::Replay {
            return Err(OperationError::Conflict(
                "that receipt has been erased".to_owned(),
            ));
        }
        if !change.applies_to(receipt.outcome) {
            return Err(OperationError::Conflict(
                "that receipt is finished".to_owned(),
            ));
        }
    } else {
        // Without an end, it would chase live traffic for ever.
        filter.until.get_or_insert_with(Utc::now);
    }

    let filter = rows::ReceiptFilter::from(filter);
    let mut changed = 0;
    let mut past = None;
    loop {
        let found = rows::find(database, &filter, step_after(past)).await?;
        let Some(last) = found.last() else { break };
        past = Some(last.id);
        let ids: Vec<i64> = found
            .iter()
            .filter(|receipt| change.applies_to(receipt.outcome))
            .map(|receipt| receipt.id)
            .collect();
        changed += if dry_run {
            ids.len() as u64
        } else {
            apply(database, change, &ids, actor).await?
        };
        progress(changed);
    }
    Ok(Changed::new(changed, dry_run))
}

async fn apply(database: &Database, change: Change, ids: &[i64], actor: &Actor) -> Result<u64> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    let count = match change {
        Change::Replay => rows::replay(&mut tx, ids, actor).await?,
        Change::Acknowledge => rows::acknowledge(&mut tx, ids, actor).await?,
        Change::Dismiss => rows::dismiss(&mut tx, ids, actor).await?,
    };
    tx.commit().await?;
    Ok(count)
}

/// Replays or dismisses a receipt with the unfinished ones of its payment, so that none is left behind.
/// Acknowledging takes the receipt alone.
pub async fn change_with_payment(
    database: &Database,
    change: Change,
    receipt: &Receipt,
    actor: &Actor,
) -> Result<()> {
    let mut ids = vec![receipt.id];
    if let Some(payment_id) = &receipt.payment_id
        && change != Change::Acknowledge
    {
        let filter = ReceiptFilter {
            tenant: Some(receipt.tenant.to_string()),
            gateway: Some(receipt.gateway.to_string()),
            payment_id: Some(payment_id.to_string()),
            ..ReceiptFilter::default()
        };
        let siblings = list(database, &filter, Paging::first(MAX_PAGE))
            .await?
            .items;
        let unfinished = siblings
            .iter()
            .filter(|sibling| sibling.outcome.is_unfinished());
        ids.extend(unfinished.map(|sibling| sibling.id));
    }
    apply(database, change, &ids, actor).await?;
    Ok(())
}

/// The receipt after a receiver has tried it once more, if one does so within a few seconds.
pub async fn await_replay(database: &Database, before: &Receipt) -> Result<Option<Receipt>> {
    let filter = ReceiptFilter::by_id(before.id);
    for _ in 0..REPLAY_POLLS {
        tokio::time::sleep(REPLAY_POLL).await;
        let now = one(database, &filter).await?;
        if now.tries > before.tries {
            return Ok(Some(now));
        }
    }
    Ok(None)
}
