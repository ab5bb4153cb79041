//! Locking, loading and saving payments and orders. The lock order is receipt, payment, order.

use std::collections::BTreeSet;

use serde::Serialize;
use shiponce_domain::{Changes, Key, Ledger, Name, PaymentEvent, Snapshot, Time};
use sqlx::types::Json;

use crate::{Result, Tx};

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct GatewayRef<'a> {
    tenant: &'a Name,
    gateway: &'a Name,
    id: &'a Key,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct OrderRef<'a> {
    tenant: &'a Name,
    reference: &'a Key,
}

/// What to load. Sorted, so that every transaction takes its locks in the same order.
#[derive(Debug, Default, Serialize)]
pub struct Wanted<'a> {
    payments: BTreeSet<GatewayRef<'a>>,
    gateway_refs: BTreeSet<GatewayRef<'a>>,
    orders: BTreeSet<OrderRef<'a>>,
}

impl<'a> Wanted<'a> {
    /// The event's payment, and every order that it may belong to. The event must then be recorded.
    pub fn event(&mut self, tenant: &'a Name, gateway: &'a Name, event: &'a PaymentEvent) {
        let gateway_ref = |id| GatewayRef {
            tenant,
            gateway,
            id,
        };
        self.payments.extend(event.payment_id().map(gateway_ref));
        self.gateway_refs
            .extend(event.gateway_refs().map(gateway_ref));
        self.orders.extend(
            event
                .references
                .iter()
                .map(|reference| OrderRef { tenant, reference }),
        );
    }

    pub fn order(&mut self, tenant: &'a Name, reference: &'a Key) {
        self.orders.insert(OrderRef { tenant, reference });
    }
}

/// Locks the payments. Orders that are not locked too may be read, but must not be judged.
pub async fn load(tx: &mut Tx, wanted: &Wanted<'_>, locks_orders: bool) -> Result<Ledger> {
    if wanted.payments.is_empty() && wanted.orders.is_empty() {
        return Ok(Ledger::default());
    }
    let query = sqlx::query_scalar!(
        r#"select shiponce.load_ledger($1, $2) as "snapshot!: Json<Snapshot>""#,
        Json(wanted) as _,
        locks_orders
    );
    Ok(query.fetch_one(tx).await?.0.into())
}

/// The argument of `save_ledger`, which does nothing for a null.
pub(crate) fn unless_empty(changes: &Changes) -> Option<Json<&Changes>> {
    let is_empty =
        changes.payments.is_empty() && changes.orders.is_empty() && changes.messages.is_empty();
    (!is_empty).then_some(Json(changes))
}

/// Brings orders up to date with their facts, after a change that no webhook made.
pub async fn judge(tx: &mut Tx, orders: &[(Name, Key)], now: Time) -> Result<()> {
    let mut wanted = Wanted::default();
    orders
        .iter()
        .for_each(|(tenant, reference)| wanted.order(tenant, reference));
    let mut ledger = load(tx, &wanted, true).await?;
    orders
        .iter()
        .for_each(|(tenant, reference)| ledger.judge(tenant, reference, now));
    if let Some(changes) = unless_empty(&ledger.into_changes()) {
        sqlx::query!("select from shiponce.save_ledger($1)", changes as _)
            .execute(tx)
            .await?;
    }
    Ok(())
}

/// The payment that a gateway's second id stands for.
pub async fn resolve_alias(
    tx: &mut Tx,
    tenant: &Name,
    gateway: &Name,
    alias: &Key,
) -> Result<Option<Key>> {
    let query = sqlx::query_scalar!(
        "select payment_id from shiponce.payment_aliases where alias = $1 and gateway = $2 and tenant = $3",
        alias.as_str(),
        gateway.as_str(),
        tenant.as_str()
    );
    Ok(query
        .fetch_optional(tx)
        .await?
        .map(Key::try_from)
        .transpose()?)
}
