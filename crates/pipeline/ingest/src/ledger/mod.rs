//! Locking, loading and saving payments and orders. The lock order is receipt, payment, subscription, order.

pub(crate) mod json;

use std::collections::BTreeSet;

use serde::Serialize;
use shiponce_domain::{
    Changes, GatewayKey, GatewayName, GatewayRef, Ledger, OrderKey, PaymentEvent, PaymentId,
    PaymentKey, Reference, RefundId, Snapshot, Tenant, Time,
};
use shiponce_postgres::{DatabaseError, Prepared, Result, Tx};
use sqlx::types::Json;

use self::json::{Loaded, PaymentRow, Saved};

/// Several times what a full batch of ordinary orders comes to.
pub(crate) const BOUNDED_BYTES: i32 = 512 << 10;

#[derive(Debug)]
pub struct Load {
    pub wanted: Wanted,
    pub locks: Locks,
    /// It fails if it comes to too many bytes, for a caller that can go on one at a time.
    pub is_bounded: bool,
}

/// What to load. Sorted, so that every transaction takes its locks in the same order.
#[derive(Debug, Default, Serialize)]
pub struct Wanted {
    payments: BTreeSet<GatewayKey<PaymentId>>,
    refunds: BTreeSet<RefundKey>,
    invoices: BTreeSet<GatewayKey>,
    purchases: BTreeSet<GatewayKey>,
    subscriptions: BTreeSet<GatewayKey>,
    gateway_refs: BTreeSet<GatewayKey>,
    orders: BTreeSet<OrderKey>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct RefundKey {
    tenant: Tenant,
    gateway: GatewayName,
    payment_id: PaymentId,
    refund_id: RefundId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Locks {
    All,
    /// The orders may then be read, but must not be judged.
    Payments,
    /// Nothing that follows from what is loaded may be saved.
    None,
}

impl Wanted {
    /// The event's payment, and every order that it may belong to.
    pub fn event(&mut self, tenant: &Tenant, gateway: &GatewayName, event: &PaymentEvent) {
        let key = |id| GatewayKey {
            tenant: tenant.clone(),
            gateway: gateway.clone(),
            id,
        };
        if let Some(id) = event.payment_id() {
            self.payments.insert(GatewayKey {
                tenant: tenant.clone(),
                gateway: gateway.clone(),
                id: id.clone(),
            });
            self.refunds.extend(event.refunds().map(|refund| RefundKey {
                tenant: tenant.clone(),
                gateway: gateway.clone(),
                payment_id: id.clone(),
                refund_id: refund.refund_id.clone(),
            }));
        }
        self.invoices
            .extend(event.invoice().map(|invoice| key(invoice.id.clone())));
        self.purchases
            .extend(event.closed_purchases().cloned().map(key));
        self.subscriptions
            .extend(event.subscription().cloned().map(key));
        self.gateway_refs
            .extend(event.gateway_refs().into_iter().map(key));
        for claim in &event.claims {
            self.order(tenant, &claim.reference);
        }
    }

    pub fn order(&mut self, tenant: &Tenant, reference: &Reference) {
        self.orders.insert(OrderKey {
            tenant: tenant.clone(),
            reference: reference.clone(),
        });
    }
}

impl Load {
    pub fn new(locks: Locks) -> Self {
        Self {
            wanted: Wanted::default(),
            locks,
            is_bounded: false,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        let wanted = &self.wanted;
        wanted.payments.is_empty() && wanted.subscriptions.is_empty() && wanted.orders.is_empty()
    }

    pub(crate) fn max_bytes(&self) -> i32 {
        if self.is_bounded {
            BOUNDED_BYTES
        } else {
            i32::MAX
        }
    }
}

/// Locks the wanted payments, and loads them with their orders.
pub async fn load(tx: &mut Tx, load: &Load) -> Result<Snapshot> {
    if load.is_empty() {
        return Ok(Snapshot::default());
    }
    let query = sqlx::query_scalar!(
        r#"select shiponce.load_payments($1, $2, $3, $4) as "loaded: Json<Loaded>""#,
        Json(&load.wanted) as _,
        load.locks != Locks::None,
        load.locks == Locks::All,
        load.max_bytes()
    );
    let loaded = query.fetch_one(Prepared(tx)).await?;
    loaded.ok_or(DatabaseError::TooLarge)?.0.into_snapshot()
}

pub async fn save(tx: &mut Tx, changes: &Changes) -> Result<()> {
    if let Some(saved) = Saved::of(changes) {
        sqlx::query!("select from shiponce.save_payments($1)", Json(saved) as _)
            .execute(tx)
            .await?;
    }
    Ok(())
}

/// Brings orders up to date with their facts, after a change that no event made.
pub async fn judge(tx: &mut Tx, orders: &[OrderKey], now: Time) -> Result<()> {
    let mut rows = Load::new(Locks::All);
    rows.is_bounded = orders.len() > 1;
    for order in orders {
        rows.wanted.order(&order.tenant, &order.reference);
    }
    let mut ledger = Ledger::from(load(tx, &rows).await?);
    for order in orders {
        ledger.judge(order, now);
    }
    save(tx, &ledger.into_changes()).await
}

/// Writes the ledger's rows for the money that has gone back from these payments, which the caller has locked.
pub async fn list_returns(tx: &mut Tx, payments: BTreeSet<GatewayKey<PaymentId>>) -> Result<()> {
    let mut rows = Load::new(Locks::None);
    rows.wanted.payments = payments;
    let mut loaded = load(tx, &rows).await?.payments;
    loaded.retain(|one| {
        rows.wanted
            .payments
            .contains(&GatewayKey::of_payment(&one.tenant, &one.key))
    });
    let payments: Vec<PaymentRow> = loaded.iter().map(PaymentRow::from).collect();
    sqlx::query!("select from shiponce.save_returns($1)", Json(payments) as _)
        .execute(tx)
        .await?;
    Ok(())
}

/// Locks a stored payment and an order, for an operator's decision on them.
pub async fn lock(tx: &mut Tx, order: &OrderKey, payment: &PaymentKey) -> Result<Ledger> {
    let mut rows = Load::new(Locks::All);
    rows.wanted
        .payments
        .insert(GatewayKey::of_payment(&order.tenant, payment));
    rows.wanted.order(&order.tenant, &order.reference);
    Ok(Ledger::from(load(tx, &rows).await?))
}

/// The payment that a gateway's second id stands for.
pub async fn resolve_alias(
    tx: &mut Tx,
    tenant: &Tenant,
    gateway: &GatewayName,
    alias: &GatewayRef,
) -> Result<Option<PaymentId>> {
    let query = sqlx::query_scalar!(
        "select payment_id from shiponce.payment_aliases where alias = $1 and gateway = $2 and tenant = $3",
        alias.as_str(),
        gateway.as_str(),
        tenant.as_str()
    );
    let found = query.fetch_optional(tx).await?;
    Ok(found.map(PaymentId::try_from).transpose()?)
}
