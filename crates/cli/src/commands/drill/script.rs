//! A capture file as the events to send, and what should come of them.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs::File,
    io::{BufRead, BufReader, Read},
    path::Path,
};

use anyhow::{Context, Result, anyhow, ensure};
use shiponce_domain::{Fact, Key, Money, PaymentEvent};
use shiponce_gateways::{Endpoint, Reading, Verified, fresh_id};
use shiponce_store::operator::drill::{Expected, Order};

use crate::commands::capture::Line;

/// A drill holds its whole file in memory.
const MAX_FILE_BYTES: u64 = 256 << 20;

#[derive(Clone)]
pub struct Event<'a> {
    pub line: usize,
    pub endpoint: &'a Endpoint,
    pub id: Key,
    pub body: Vec<u8>,
    /// Its order's reference and amount, where the file gives them.
    order: Option<(String, Money)>,
}

#[derive(Clone)]
pub struct Script<'a> {
    pub events: Vec<Event<'a>>,
}

impl<'a> Event<'a> {
    fn parse(line: usize, text: &[u8], endpoints: &'a [Endpoint]) -> Result<Self> {
        let parsed: Line = serde_json::from_slice(text).map_err(|error| {
            let problem = error.to_string();
            anyhow!(
                "{}; expected a JSON object with `gateway` and `body`",
                problem.split(" at line ").next().unwrap_or_default()
            )
        })?;
        let likeness = |e: &&Endpoint| {
            (
                e.tenant != parsed.tenant,
                Some(&e.name) != parsed.endpoint.as_ref(),
            )
        };
        let endpoint = endpoints
            .iter()
            .filter(|endpoint| endpoint.format() == parsed.gateway)
            .min_by_key(likeness);
        let endpoint = endpoint.ok_or_else(|| {
            anyhow!(
                "the settings have no {:?} endpoint to sign with",
                parsed.gateway
            )
        })?;
        let body = parsed.body.bytes()?;
        let order = parsed.order.map(|o| {
            (
                o.reference.to_string(),
                Money {
                    currency: o.currency,
                    minor: o.amount_minor,
                },
            )
        });
        Ok(Self {
            line,
            endpoint,
            id: parsed.event_id.unwrap_or_else(|| Key::digest(&body)),
            body,
            order,
        })
    }

    fn reading(&self) -> Reading {
        self.endpoint.read(&Verified::from_receipt(
            self.id.clone(),
            self.body.clone().into(),
        ))
    }
}

impl<'a> Script<'a> {
    /// Keeps the first delivery of each event. The scenarios make their own copies.
    pub fn read(path: &Path, endpoints: &'a [Endpoint]) -> Result<Self> {
        let mut file = File::open(path)
            .with_context(|| format!("cannot read {}", path.display()))?
            .take(MAX_FILE_BYTES);
        let (mut events, mut seen) = (Vec::new(), HashSet::new());
        for (place, line) in BufReader::new(&mut file).split(b'\n').enumerate() {
            let line = line.with_context(|| format!("cannot read {}", path.display()))?;
            let text = line
                .strip_prefix(b"\xEF\xBB\xBF")
                .unwrap_or(&line)
                .trim_ascii();
            if !text.is_empty() {
                let event = Event::parse(place + 1, text, endpoints)
                    .with_context(|| format!("{}, line {}", path.display(), place + 1))?;
                if seen.insert((
                    &event.endpoint.tenant,
                    &event.endpoint.gateway,
                    event.id.clone(),
                )) {
                    events.push(event);
                }
            }
        }
        ensure!(
            file.limit() > 0,
            "{} is over 256 MiB; export less",
            path.display()
        );
        ensure!(!events.is_empty(), "{} holds no events", path.display());
        Ok(Self { events })
    }

    pub fn with_fresh_ids(&self, tag: u32) -> Self {
        let fresh = |event: &Event<'a>| Event {
            id: Key::fitting(&fresh_id(event.id.as_str(), tag)),
            body: event.endpoint.with_fresh_ids(&event.body, tag),
            order: event
                .order
                .clone()
                .map(|(reference, amount)| (fresh_id(&reference, tag), amount)),
            ..*event
        };
        Self {
            events: self.events.iter().map(fresh).collect(),
        }
    }

    /// The orders to create. One that was refunded may rightly ship or not, by the order of its events.
    pub fn orders(&self) -> (Vec<Order>, Expected) {
        let readings: Vec<Reading> = self.events.iter().map(Event::reading).collect();
        let mut payments = BTreeMap::<_, Vec<(&Event, &PaymentEvent)>>::new();
        for (event, reading) in self.events.iter().zip(&readings) {
            if let Some((news, id)) = reading
                .payment_event()
                .and_then(|news| Some((news, news.payment_id()?)))
            {
                payments
                    .entry((&event.endpoint.tenant, &event.endpoint.gateway, id))
                    .or_default()
                    .push((event, news));
            }
        }
        let (mut orders, mut facts) = (Vec::new(), HashMap::<String, Vec<&Fact>>::new());
        for ((tenant, gateway, id), reports) in payments {
            let inferred = || {
                let reference = reports
                    .iter()
                    .find_map(|(_, news)| news.references.first())?;
                Some((
                    reference.to_string(),
                    reports
                        .iter()
                        .find_map(|(_, news)| figure(&news.fact))?
                        .clone(),
                ))
            };
            let Some((reference, amount)) = reports
                .iter()
                .find_map(|(event, _)| event.order.clone())
                .or_else(inferred)
            else {
                continue;
            };
            facts
                .entry(reference.clone())
                .or_default()
                .extend(reports.iter().map(|(_, news)| &news.fact));
            let (tenant, gateway) = (tenant.to_string(), gateway.to_string());
            match orders
                .iter_mut()
                .find(|order: &&mut Order| order.reference == reference && order.tenant == tenant)
            {
                Some(order) if order.gateway == gateway => order.payment_ids.push(id.to_string()),
                Some(_) => {}
                None => orders.push(Order {
                    reference,
                    amount,
                    tenant,
                    gateway,
                    payment_ids: vec![id.to_string()],
                }),
            }
        }
        let mut expected = Expected::default();
        for Order {
            reference, amount, ..
        } in &orders
        {
            let has = |test: &dyn Fn(&Fact) -> bool| {
                facts
                    .get(reference)
                    .into_iter()
                    .flatten()
                    .any(|fact| test(fact))
            };
            expected.all.push(reference.clone());
            if !has(&|fact| matches!(fact, Fact::Captured { .. }) && figure(fact) == Some(amount)) {
                expected.must_not_ship.push(reference.clone());
            } else if !has(&|fact| matches!(fact, Fact::Refund(_))) {
                expected.must_ship.push(reference.clone());
            }
        }
        (orders, expected)
    }
}

fn figure(fact: &Fact) -> Option<&Money> {
    match fact {
        Fact::Authorized { figure } | Fact::Captured { figure, .. } => figure.as_ref(),
        Fact::Pending | Fact::Failed | Fact::Cancelled | Fact::Refund(_) | Fact::Dispute(_) => None,
    }
}
