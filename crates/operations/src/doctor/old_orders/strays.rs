//! The receipts that reached no order, and that today's adapters read as news of a payment.
//!
//! No table leads from an order to them. So they are read once, newest first, and noted under each
//! order and each of the gateway's ids that they name. Only their own ids are kept.

use std::collections::BTreeMap;

use shiponce_domain::{GatewayKey, OrderKey};
use shiponce_store::{Database, Result, Tx, operator::old_orders as rows};
use tokio::time::Instant;

use super::{
    Rereader,
    evidence::{self, Heard},
};

const MAX_STRAYS: usize = 50_000;
/// Of one order or id. A subscription's renewals all name the same.
const MAX_PER_LEAD: usize = 300;

#[derive(Default)]
pub(super) struct Strays {
    by_order: BTreeMap<OrderKey, Vec<i64>>,
    by_gateway_ref: BTreeMap<GatewayKey, Vec<i64>>,
    count: usize,
    /// The oldest receipt was reached.
    pub is_whole: bool,
}

impl Strays {
    pub async fn find(
        database: &Database,
        reader: &dyn Rereader,
        deadline: Instant,
    ) -> Result<Self> {
        let mut strays = Self::default();
        let mut past = i64::MAX;
        while !strays.is_whole && Instant::now() < deadline && strays.count < MAX_STRAYS {
            let mut tx = rows::snapshot(database).await?;
            let stride = rows::strays(&mut tx, past).await?;
            let read = evidence::read(&mut tx, &stride.ids, reader).await?;
            strays.note(&mut tx, &read.heard).await?;
            tx.commit().await?;
            match stride.last_id {
                Some(last_id) => past = last_id,
                None => strays.is_whole = true,
            }
        }
        Ok(strays)
    }

    async fn note(&mut self, tx: &mut Tx, all: &[Heard]) -> Result<()> {
        let links = evidence::links_of(tx, all).await?;
        for heard in all {
            for order in heard.orders(&links) {
                add(self.by_order.entry(order).or_default(), heard);
            }
            for key in heard.gateway_keys() {
                add(self.by_gateway_ref.entry(key).or_default(), heard);
            }
        }
        self.count += all.len();
        Ok(())
    }

    pub fn of_order(&self, order: &OrderKey) -> &[i64] {
        self.by_order.get(order).map_or(&[], Vec::as_slice)
    }

    pub fn of_gateway_ref(&self, key: &GatewayKey) -> &[i64] {
        self.by_gateway_ref.get(key).map_or(&[], Vec::as_slice)
    }
}

fn add(ids: &mut Vec<i64>, heard: &Heard) {
    if ids.len() < MAX_PER_LEAD {
        ids.push(heard.receipt.id);
    }
}
