//! Loading a page of orders with all that bears on them.
//!
//! An order leads to its payments' receipts. Read again, a receipt may name another order, or share
//! an id with a stray receipt. Those are loaded in the next round, until nothing new is named.

use std::collections::{BTreeMap, BTreeSet};

use shiponce_domain::{
    GatewayKey, Order, OrderKey, Payment, PaymentEvent, ReceiptSource, Reference,
};
use shiponce_store::{
    Result, Tx,
    ledger::{self, Load, Locks},
    operator::old_orders::{self as rows, Receipt, Record},
};

use super::{Reread, Rereader, StoredWebhook, strays::Strays};

/// A session leads to its invoice, that to the payment, and that to its refund, in four.
const MAX_ROUNDS: usize = 6;

pub(super) type Links = BTreeMap<GatewayKey, Reference>;

#[derive(Default)]
pub(super) struct Evidence {
    pub orders: BTreeMap<OrderKey, Stored>,
    /// By receipt id, which is the order of arrival.
    pub heard: BTreeMap<i64, Heard>,
    pub links: Links,
    /// These have a receipt of an endpoint that is not in the settings.
    unreadable: BTreeSet<OrderKey>,
}

/// An order as it stands.
pub(super) struct Stored {
    pub order: Order,
    pub record: Record,
    /// Those that are held or captured.
    pub payments: Vec<Payment>,
}

/// A receipt without its body, and what that says today.
pub(super) struct Heard {
    pub receipt: Receipt,
    pub event: PaymentEvent,
}

#[derive(Default)]
pub(super) struct Read {
    pub heard: Vec<Heard>,
    unreadable: Vec<OrderKey>,
}

impl Evidence {
    pub async fn gather(
        tx: &mut Tx,
        orders: &[OrderKey],
        strays: &Strays,
        reader: &dyn Rereader,
    ) -> Result<Self> {
        let mut evidence = Self::default();
        let mut asked_orders = BTreeSet::new();
        let mut asked_receipts = BTreeSet::new();
        let mut orders = orders.to_vec();
        let mut receipts = Vec::new();
        for _ in 0..MAX_ROUNDS {
            orders.retain(|order| asked_orders.insert(order.clone()));
            for stored in load(tx, &orders).await? {
                receipts.extend(&stored.record.receipt_ids);
                receipts.extend(strays.of_order(&stored.record.order));
                evidence.orders.insert(stored.order.key(), stored);
            }
            receipts.retain(|id| asked_receipts.insert(*id));
            if receipts.is_empty() {
                break;
            }
            let read = read(tx, &receipts, reader).await?;
            evidence.unreadable.extend(read.unreadable);
            evidence.links.extend(links_of(tx, &read.heard).await?);

            orders.clear();
            receipts.clear();
            for heard in read.heard {
                orders.extend(heard.orders(&evidence.links));
                for key in heard.gateway_keys() {
                    receipts.extend(strays.of_gateway_ref(&key));
                }
                evidence.heard.insert(heard.receipt.id, heard);
            }
        }
        Ok(evidence)
    }

    pub fn can_replay(&self, order: &OrderKey) -> bool {
        let stored = self.orders.get(order);
        stored.is_some_and(|stored| stored.record.has_all_receipts)
            && !self.unreadable.contains(order)
    }
}

impl Heard {
    pub fn order_key(&self, reference: &Reference) -> OrderKey {
        OrderKey {
            tenant: self.receipt.tenant.clone(),
            reference: reference.clone(),
        }
    }

    pub fn gateway_key<Id>(&self, id: Id) -> GatewayKey<Id> {
        GatewayKey {
            tenant: self.receipt.tenant.clone(),
            gateway: self.receipt.gateway.clone(),
            id,
        }
    }

    pub fn gateway_keys(&self) -> Vec<GatewayKey> {
        let ids = self.event.gateway_refs().into_iter();
        ids.map(|id| self.gateway_key(id)).collect()
    }

    /// Every order that it may be for.
    pub fn orders(&self, links: &Links) -> BTreeSet<OrderKey> {
        let keys = self.gateway_keys();
        let linked = keys.iter().filter_map(|key| links.get(key));
        let claimed = self.event.claims.iter().map(|claim| &claim.reference);
        let references = linked.chain(claimed).chain(&self.receipt.reference);
        references.map(|one| self.order_key(one)).collect()
    }
}

async fn load(tx: &mut Tx, orders: &[OrderKey]) -> Result<Vec<Stored>> {
    if orders.is_empty() {
        return Ok(Vec::new());
    }
    let mut load = Load::new(Locks::Payments);
    for order in orders {
        load.wanted.order(&order.tenant, &order.reference);
    }
    let snapshot = ledger::load(tx, &load).await?;
    let mut loaded = Vec::new();
    for record in rows::records(tx, orders).await? {
        let mut orders = snapshot.orders.iter();
        let Some(order) = orders.find(|order| order.key() == record.order) else {
            continue;
        };
        let payments = snapshot.payments.iter().filter(|payment| {
            payment.tenant == order.tenant && payment.reference.as_ref() == Some(&order.reference)
        });
        loaded.push(Stored {
            order: order.clone(),
            payments: payments.cloned().collect(),
            record,
        });
    }
    Ok(loaded)
}

/// What the shop has recorded is left out: the replay takes that from the stored payment.
pub(super) async fn read(tx: &mut Tx, ids: &[i64], reader: &dyn Rereader) -> Result<Read> {
    let mut read = Read::default();
    let mut past = 0;
    while ids.iter().any(|id| *id > past) {
        let receipts = rows::receipts(tx, ids, past).await?;
        let Some(last) = receipts.last() else { break };
        past = last.id;
        for mut receipt in receipts {
            if receipt.source != ReceiptSource::Webhook {
                continue;
            }
            let body = std::mem::take(&mut receipt.body);
            let reread = reader.read(StoredWebhook {
                tenant: &receipt.tenant,
                gateway: &receipt.gateway,
                endpoint: &receipt.endpoint,
                event_id: &receipt.event_id,
                body: &body,
            });
            match (reread, receipt.reference.clone()) {
                (Reread::Payment(event), _) => read.heard.push(Heard {
                    receipt,
                    event: *event,
                }),
                (Reread::NoEndpoint, Some(reference)) => read.unreadable.push(OrderKey {
                    tenant: receipt.tenant,
                    reference,
                }),
                (Reread::NoEndpoint, None) | (Reread::Other, _) => {}
            }
        }
    }
    Ok(read)
}

pub(super) async fn links_of(tx: &mut Tx, all: &[Heard]) -> Result<Links> {
    let keys: Vec<GatewayKey> = all.iter().flat_map(Heard::gateway_keys).collect();
    let links = rows::links(tx, &keys).await?.into_iter();
    Ok(links.map(|link| (link.key, link.reference)).collect())
}
