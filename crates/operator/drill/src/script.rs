//! A capture file as the events to send.
//!
//! Each line is given the endpoint whose secret will sign it. Only the first delivery of an event
//! is kept, because the scenarios make their own copies.

use std::{
    collections::HashSet,
    fs::File,
    io::{BufRead, BufReader, Read},
    path::Path,
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, ensure};
use shiponce_domain::{EventId, Money, Reference};
use shiponce_gateways::{Endpoint, Verified, fresh_id};

use crate::{
    capture::Line,
    payment_line::{GivenOrder, PaymentLine},
};

/// A drill holds its whole file in memory.
const MAX_FILE_BYTES: u64 = 256 << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

#[derive(Clone)]
pub(crate) struct Event<'a> {
    pub line: usize,
    pub endpoint: &'a Endpoint,
    pub id: EventId,
    pub body: Vec<u8>,
    /// The event's order, where the file gives it.
    order: Option<GivenOrder>,
}

pub struct Script<'a> {
    pub(crate) events: Vec<Event<'a>>,
}

impl<'a> Script<'a> {
    pub fn read(path: &Path, endpoints: &'a [Arc<Endpoint>]) -> Result<Self> {
        let name = path.display();
        let unreadable = || format!("cannot read {name}");
        let file = File::open(path).with_context(unreadable)?;
        let mut file = file.take(MAX_FILE_BYTES);
        let mut events = Vec::new();
        let mut seen = HashSet::new();
        for (number, line) in (1..).zip(BufReader::new(&mut file).split(b'\n')) {
            let line = line.with_context(unreadable)?;
            let text = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line);
            let text = text.trim_ascii();
            if text.is_empty() {
                continue;
            }
            let event = Event::parse(number, text, endpoints)
                .with_context(|| format!("{name}, line {number}"))?;
            let endpoint = event.endpoint;
            if seen.insert((&endpoint.tenant, &endpoint.gateway, event.id.clone())) {
                events.push(event);
            }
        }
        ensure!(file.limit() > 0, "{name} is over 256 MiB; export less");
        ensure!(!events.is_empty(), "{name} holds no events");
        Ok(Self { events })
    }

    pub fn event_count(&self) -> usize {
        self.events.len()
    }
}

impl<'a> Event<'a> {
    fn parse(number: usize, text: &[u8], endpoints: &'a [Arc<Endpoint>]) -> Result<Self> {
        let line: Line = serde_json::from_slice(text).map_err(|error| {
            // serde sees one line at a time, so the place that it gives is not the file's.
            let place = format!(" at line {} column {}", error.line(), error.column());
            let problem = error.to_string();
            let problem = problem.trim_end_matches(&place);
            anyhow!("{problem}; expected a JSON object with `gateway` and `body`")
        })?;
        let endpoint = signer(&line, endpoints)?;
        if let Some(why) = endpoint.cannot_sign() {
            anyhow::bail!("{endpoint}: {why}");
        }
        let body = line.body.bytes()?;
        let order = line.order.map(|order| GivenOrder {
            reference: order.reference,
            amount: Money {
                currency: order.currency,
                minor: order.amount_minor,
            },
        });
        Ok(Self {
            line: number,
            endpoint,
            id: line.event_id.unwrap_or_else(|| EventId::digest(&body)),
            body,
            order,
        })
    }

    /// The same event about another order and payment. Events with one `tag` still belong together.
    pub fn with_fresh_ids(&self, tag: u32) -> Result<Self> {
        let mut order = self.order.clone();
        if let Some(order) = &mut order {
            let fresh = fresh_id(order.reference.as_str(), tag);
            order.reference = Reference::try_from(fresh).with_context(|| {
                format!(
                    "line {}: the reference has no room for a fresh id",
                    self.line
                )
            })?;
        }
        Ok(Self {
            line: self.line,
            endpoint: self.endpoint,
            id: EventId::fitting(&fresh_id(self.id.as_str(), tag)),
            body: self.endpoint.with_fresh_ids(&self.body, tag),
            order,
        })
    }

    /// What the event says, if it is about a payment whose id it gives.
    pub fn payment_line(&self) -> Option<PaymentLine> {
        let verified = Verified::from_receipt(self.id.clone(), self.body.clone().into());
        let reading = self.endpoint.read(&verified);
        let event = reading.payment_event()?;
        Some(PaymentLine {
            tenant: self.endpoint.tenant.clone(),
            gateway: self.endpoint.gateway.clone(),
            payment_id: event.payment_id()?.clone(),
            event: event.clone(),
            order: self.order.clone(),
        })
    }
}

/// An endpoint of the line's gateway: of the same tenant if there is one, and then of the same name.
fn signer<'a>(line: &Line, endpoints: &'a [Arc<Endpoint>]) -> Result<&'a Arc<Endpoint>> {
    endpoints
        .iter()
        .filter(|endpoint| endpoint.format() == line.gateway)
        .min_by_key(|endpoint| {
            let is_other_tenant = endpoint.tenant != line.tenant;
            let is_other_name = Some(&endpoint.name) != line.endpoint.as_ref();
            (is_other_tenant, is_other_name)
        })
        .ok_or_else(|| {
            anyhow!(
                "the settings have no {:?} endpoint to sign with",
                line.gateway
            )
        })
}
