//! Stored webhooks. This file lists and shows them.

pub(crate) mod apply;
pub mod change;
pub mod deliveries;
pub mod readings;
pub mod summary;

use serde::{Deserialize, Serialize};
use shiponce_domain::{
    EndpointName, EventId, GatewayEventType, GatewayName, Outcome, PaymentId, ReceiptSource,
    Reference, Tenant, Time, UnknownWord,
};
use shiponce_gateways::GatewayKind;
use shiponce_postgres::Database;
use strum::{EnumString, IntoStaticStr, VariantArray};
use utoipa::{IntoParams, ToSchema};

use self::deliveries::Delivery;
use crate::{
    OperationError, Page, Paging, Result, Rights,
    paging::{MAX_PAGE, Window},
    text::diff,
};

/// The receipts behind one of the counts of `status`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(strum::Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum Shortlist {
    /// The unfinished ones of a capture that has no order.
    WithoutOrder,
    OpenConflict,
    /// Captures that were found by asking in the last day, and whose webhook has not come.
    WithoutWebhook,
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
    /// Any of these ids. `id` wins where both are given.
    #[serde(skip)]
    pub ids: Option<Vec<i64>>,
}

impl ReceiptFilter {
    pub fn by_id(id: i64) -> Self {
        Self {
            id: Some(id),
            ..Self::default()
        }
    }

    /// Whether the filter matches every receipt of a tenant.
    fn is_empty(&self) -> bool {
        *self
            == Self {
                tenant: self.tenant.clone(),
                ..Self::default()
            }
    }
}

/// Lists the matching receipts, newest first.
pub async fn list(
    database: &Database,
    filter: &ReceiptFilter,
    paging: Paging,
) -> Result<Page<Receipt>> {
    let found = find(database, filter, paging.window()).await?;
    Ok(paging.page(found, |receipt| receipt.id))
}

/// Reads these receipts, newest first.
pub(crate) async fn by_ids(database: &Database, ids: Vec<i64>) -> Result<Vec<Receipt>> {
    let window = Paging::first(MAX_PAGE).window();
    let filter = ReceiptFilter {
        ids: Some(ids),
        ..ReceiptFilter::default()
    };
    find(database, &filter, window).await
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
    let body = body(database, receipt.id).await?;
    let others = conflicting_bodies(database, receipt.id).await?;
    Ok(ReceiptDetail {
        deliveries: deliveries::of_receipt(database, receipt.id).await?,
        conflict_diffs: others.iter().map(|other| diff(&body, other)).collect(),
        body: Some(String::from_utf8_lossy(&body).into_owned()),
        conflicting_bodies: others
            .iter()
            .map(|other| String::from_utf8_lossy(other).into_owned())
            .collect(),
        receipt,
    })
}

/// Shows as much of a receipt as these rights may see.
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
    } else if !rights.is_admin()
        && let Ok(kind) = detail.receipt.gateway.as_str().parse::<GatewayKind>()
    {
        let hide = |body: &String| {
            String::from_utf8_lossy(&kind.gateway().without_admin_only(body.as_bytes()))
                .into_owned()
        };
        detail.body = detail.body.as_ref().map(hide);
        detail.conflicting_bodies = detail.conflicting_bodies.iter().map(hide).collect();
        let first = detail.body.as_deref().unwrap_or_default().as_bytes();
        let others = detail.conflicting_bodies.iter();
        detail.conflict_diffs = others
            .map(|other| crate::text::diff(first, other.as_bytes()))
            .collect();
    }
    Ok(detail)
}

async fn find(database: &Database, filter: &ReceiptFilter, window: Window) -> Result<Vec<Receipt>> {
    let receipts = sqlx::query_as!(
        Receipt,
        r#"select id, tenant as "tenant: Tenant", gateway as "gateway: GatewayName",
                endpoint as "endpoint: EndpointName", event_id as "event_id: EventId",
                event_type as "event_type: GatewayEventType", source as "source: ReceiptSource",
                reference as "reference: Reference", payment_id as "payment_id: PaymentId",
                outcome as "outcome: Outcome", reason, body_sha256, gateway_time, received_at, retry_at, tries, erased_at
         from shiponce.webhook_receipts r
         where ($1::bigint[] is null or id = any($1)) and ($2::text is null or tenant || '' = $2)
           and ($3::text is null or gateway = $3) and ($4::text is null or event_id = $4)
           and ($5::text is null or lower(event_type) = lower($5)) and ($6::text is null or payment_id = $6)
           and case when $7::text in ('conflict', 'duplicate')
                    then id = any(array(select receipt_id from shiponce.webhook_deliveries where outcome = $7))
                    else $7 is null or outcome = $7 end
           and case $13::text
               when 'open_conflict' then id = any(array(
                   select receipt_id from shiponce.webhook_deliveries where outcome = 'conflict' and acknowledged_at is null))
               when 'without_order' then outcome in ('waiting', 'unmatched', 'error') and exists (
                   select from shiponce.payments p
                   where (p.payment_id, p.gateway, p.tenant) = (r.payment_id, r.gateway, r.tenant)
                     and p.status = 'captured' and p.reference is null
                     and not shiponce.is_someone_elses(r.tenant, r.endpoint, r.gateway, r.payment_id))
               when 'without_webhook' then source = 'api' and fact = 'captured'
                   and received_at between now() - interval '1 day' and now() - interval '5 minutes' and not exists (
                   select from shiponce.webhook_receipts w
                   where (w.payment_id, w.gateway, w.tenant) = (r.payment_id, r.gateway, r.tenant)
                     and w.source = 'webhook' and w.fact = 'captured')
               else true end
           and ($8::timestamptz is null or received_at >= $8) and ($9::timestamptz is null or received_at < $9)
           and ($10::bigint is null or case when $11 then id > $10 else id < $10 end)
         order by case when $11 then id end, case when not $11 then id end desc limit $12"#,
        filter
            .id
            .as_ref()
            .map(std::slice::from_ref)
            .or(filter.ids.as_deref()),
        filter.tenant,
        filter.gateway,
        filter.event_id,
        filter.event_type,
        filter.payment_id,
        filter.outcome.map(<&str>::from),
        filter.since,
        filter.until,
        window.past,
        window.is_oldest_first,
        window.limit,
        filter.shortlist.map(|shortlist| shortlist.into_str())
    );
    Ok(receipts.fetch_all(database).await?)
}

async fn body(database: &Database, id: i64) -> Result<Vec<u8>> {
    let body = sqlx::query_scalar!(
        "select body from shiponce.webhook_receipts where id = $1",
        id
    );
    Ok(body.fetch_optional(database).await?.unwrap_or_default())
}

/// The first few different bodies that came under this receipt's event id.
async fn conflicting_bodies(database: &Database, id: i64) -> Result<Vec<Vec<u8>>> {
    let bodies = sqlx::query_scalar!(
        r#"select body as "body!" from shiponce.webhook_deliveries where receipt_id = $1 and body is not null
           group by body order by min(id) limit 5"#,
        id
    );
    Ok(bodies.fetch_all(database).await?)
}
