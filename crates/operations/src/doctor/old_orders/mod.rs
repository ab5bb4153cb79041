//! Finding the orders that 0.1.0 decided otherwise than today's rules would.
//!
//! The orders that 0.1.0 has judged are walked a page at a time, newest first. For each page:
//!
//! | Step                                                                  | Module     |
//! |-----------------------------------------------------------------------|------------|
//! | Load the orders, read their receipts again, and follow what they name | `evidence` |
//! | Apply those events to fresh copies of the orders, and compare         | `replay`   |
//! | Where receipts are gone, look for what the tables still show          | `signs`    |
//!
//! A receipt that 0.1.0 ignored or left waiting belongs to no order, so `strays` first notes which
//! orders those may be for. Nothing is written.

mod evidence;
mod replay;
mod signs;
mod strays;

use std::{collections::BTreeMap, time::Duration};

use shiponce_domain::{EndpointName, EventId, GatewayName, OrderKey, PaymentEvent, Tenant};
use shiponce_store::{
    Database, Result,
    operator::{
        health::MAX_COUNT,
        old_orders::{self as rows, Position},
    },
};
use tokio::time::Instant;

use self::{evidence::Evidence, strays::Strays};
use super::Finding;
use crate::{Actor, OperationError};

const CHECK: &str = "old orders";
const PAGE: usize = 50;
/// The walk stops once it has this many to list.
const MAX_LISTED: usize = 10_000;

/// A webhook as its receipt has kept it.
pub struct StoredWebhook<'a> {
    pub tenant: &'a Tenant,
    pub gateway: &'a GatewayName,
    pub endpoint: &'a EndpointName,
    pub event_id: &'a EventId,
    pub body: &'a [u8],
}

pub enum Reread {
    Payment(Box<PaymentEvent>),
    /// It says nothing of a payment.
    Other,
    /// The settings have no endpoint of its account.
    NoEndpoint,
}

/// Reads a stored webhook with today's adapters, by the settings that the caller has.
pub trait Rereader: Sync {
    fn read(&self, webhook: StoredWebhook) -> Reread;
}

pub struct Recheck<'a> {
    pub reader: &'a dyn Rereader,
    /// No new page is begun after this long.
    pub budget: Duration,
}

struct Walk<'a> {
    database: &'a Database,
    reader: &'a dyn Rereader,
    deadline: Instant,
    strays: Strays,
    /// How each listed order differs.
    listed: BTreeMap<OrderKey, String>,
    replayed: usize,
    from_tables: usize,
    past: Option<Position>,
}

pub(super) async fn check(database: &Database, recheck: &Recheck<'_>) -> Result<Vec<Finding>> {
    let started = Instant::now();
    let mut tx = rows::snapshot(database).await?;
    let has_none = rows::page(&mut tx, None, 1).await?.is_empty();
    tx.commit().await?;
    if has_none {
        return Ok(Vec::new());
    }
    let mut walk = Walk {
        database,
        reader: recheck.reader,
        deadline: started + recheck.budget,
        strays: Strays::find(database, recheck.reader, started + recheck.budget / 2).await?,
        listed: BTreeMap::new(),
        replayed: 0,
        from_tables: 0,
        past: None,
    };
    walk.visit_settled().await?;
    while walk.may_go_on() && walk.next_page().await? {}

    let unchecked = rows::count(database, walk.past.as_ref()).await?;
    let mut findings: Vec<Finding> = walk.listed.iter().map(listed).collect();
    findings.push(walk.summary(unchecked));
    Ok(findings)
}

/// Says that a person has dealt with the order, so that it is listed no more.
pub async fn settle(database: &Database, order: &OrderKey, actor: &Actor) -> crate::Result<()> {
    if rows::settle(database, order, actor).await? {
        return Ok(());
    }
    Err(OperationError::NotFound(format!(
        "tenant {} has no order {:?} that 0.1.0 judged and nobody has settled",
        order.tenant,
        order.reference.as_str()
    )))
}

fn listed((order, difference): (&OrderKey, &String)) -> Finding {
    let OrderKey { tenant, reference } = order;
    let remedy = format!(
        "compare `shiponce orders show` with the gateway, put it right with the buyer, \
         and run `shiponce doctor --tenant {tenant} --settled {:?}`",
        reference.as_str()
    );
    Finding::warn(
        CHECK,
        format!("{tenant}/{reference}: {difference}"),
        &remedy,
    )
}

impl Walk<'_> {
    fn may_go_on(&self) -> bool {
        Instant::now() < self.deadline && self.listed.len() < MAX_LISTED
    }

    /// A settled order may hold the only receipts that name one that is not settled.
    async fn visit_settled(&mut self) -> Result<()> {
        let settled = rows::settled(self.database, MAX_LISTED as i64).await?;
        for orders in settled.chunks(PAGE) {
            if !self.may_go_on() {
                break;
            }
            let mut tx = rows::snapshot(self.database).await?;
            let evidence = Evidence::gather(&mut tx, orders, &self.strays, self.reader).await?;
            tx.commit().await?;
            self.list(&evidence);
        }
        Ok(())
    }

    /// False if no order was left.
    async fn next_page(&mut self) -> Result<bool> {
        let mut tx = rows::snapshot(self.database).await?;
        let mut page = rows::page(&mut tx, self.past.as_ref(), PAGE as i64).await?;
        let orders: Vec<OrderKey> = page.iter().map(|place| place.order.clone()).collect();
        let evidence = Evidence::gather(&mut tx, &orders, &self.strays, self.reader).await?;
        tx.commit().await?;

        self.list(&evidence);
        let replayed = orders.iter().filter(|key| evidence.can_replay(key)).count();
        self.replayed += replayed;
        self.from_tables += orders.len() - replayed;
        let Some(last) = page.pop() else {
            return Ok(false);
        };
        self.past = Some(last);
        Ok(true)
    }

    fn list(&mut self, evidence: &Evidence) {
        let replayed = replay::run(evidence);
        for (key, stored) in &evidence.orders {
            if !stored.record.is_judged_by_0_1 {
                continue;
            }
            let difference = if evidence.can_replay(key) {
                replayed.difference(stored)
            } else {
                signs::find(stored).map(str::to_owned)
            };
            if let Some(difference) = difference {
                self.listed.insert(key.clone(), difference);
            }
        }
    }

    fn summary(&self, unchecked: i64) -> Finding {
        let mut finding = format!(
            "{} listed, of {} replayed and {} checked from the tables alone",
            self.listed.len(),
            self.replayed,
            self.from_tables
        );
        if unchecked == 0 && self.strays.is_whole {
            return Finding::ok(CHECK, finding);
        }
        if unchecked > 0 {
            let or_more = if unchecked == MAX_COUNT {
                " or more"
            } else {
                ""
            };
            finding += &format!("; {unchecked}{or_more} older ones were not checked");
        }
        if !self.strays.is_whole {
            finding += "; the older ignored and waiting receipts were not read";
        }
        let remedy = "give a longer --recheck-for, and settle those that are listed";
        Finding::warn(CHECK, finding, remedy)
    }
}
