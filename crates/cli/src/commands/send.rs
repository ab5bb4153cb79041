//! `shiponce send`

use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use chrono::Utc;
use futures_util::{StreamExt, stream};
use shiponce_admin::operations::orders;
use shiponce_domain::{Currency, Key, Money};
use shiponce_gateways::{Endpoint, Sample, SampleKind};
use shiponce_store::operator::{
    actions::Actor,
    orders::{Call, Registration},
};
use url::Url;

use crate::{arguments::word, client, context::Context, output};

const MAX_AT_ONCE: usize = 256;

#[derive(clap::Args)]
#[command(after_help = "\
The payment's ids follow from the reference, so a refund finds the capture that was sent before.
The signature is real: an order that it pays is shipped.

Examples:
  shiponce send razorpay --reference ord_1 --register --times 3 --parallel
  shiponce send razorpay --reference ord_1 --event refund --amount 10000")]
pub struct Send {
    /// NAME or TENANT/NAME, as in the settings [default: the first]
    endpoint: Option<String>,
    /// The kind of event
    #[arg(long, default_value = "captured", value_parser = word(SampleKind::ALL, SampleKind::as_str))]
    event: SampleKind,
    /// The order's reference [default: a new one]
    #[arg(long)]
    reference: Option<Key>,
    /// In minor units, such as paise
    #[arg(long, default_value_t = 49900, visible_alias = "amount-minor")]
    amount: i64,
    #[arg(long, default_value = "INR")]
    currency: Currency,
    /// Register the order first, which needs DATABASE_URL
    #[arg(long)]
    register: bool,
    /// Which of the order's payments it concerns
    #[arg(long, default_value_t = 1, value_name = "N")]
    attempt: u32,
    /// Which of the payment's refunds or disputes it concerns
    #[arg(long, default_value_t = 1, value_name = "N")]
    number: u32,
    /// Deliver the one event this many times
    #[arg(long, default_value_t = 1, value_name = "N")]
    times: usize,
    /// Deliver the copies at once
    #[arg(long)]
    parallel: bool,
    /// The receiver. With no path, the endpoint's is added
    #[arg(long, env = "SHIPONCE_URL", hide_env_values = true, value_parser = client::url, value_name = "URL")]
    #[arg(default_value = "http://127.0.0.1:8080")]
    to: Url,
}

impl Send {
    pub async fn run(self, context: &Context) -> Result<()> {
        let endpoints = context.settings()?.endpoints()?;
        let endpoint = choose(&endpoints, self.endpoint.as_deref())?;
        let sample = Sample {
            kind: self.event,
            reference: self
                .reference
                .unwrap_or_else(|| Key::fitting(&format!("test_{:08x}", rand::random::<u32>()))),
            amount: Money {
                currency: self.currency,
                minor: self
                    .amount
                    .try_into()
                    .map_err(|fault| anyhow!("--amount {fault}"))?,
            },
            attempt: self.attempt,
            number: self.number,
            time: Utc::now(),
        };
        let Some(outgoing) = endpoint.compose(&sample) else {
            let has = |kind: &&SampleKind| {
                endpoint
                    .compose(&Sample {
                        kind: **kind,
                        ..sample.clone()
                    })
                    .is_some()
            };
            let kinds: Vec<_> = SampleKind::ALL
                .iter()
                .filter(has)
                .map(|kind| kind.as_str())
                .collect();
            bail!(
                "{} sends no {} event; it has: {}",
                endpoint.format(),
                sample.kind,
                kinds.join(", ")
            );
        };
        if self.register {
            let order = Registration {
                amount_minor: self.amount,
                currency: sample.amount.currency.to_string(),
                metadata: None,
            };
            let actor = Actor {
                name: "shiponce send".to_owned(),
                note: None,
            };
            orders::call(
                context.database()?,
                &endpoint.tenant,
                &sample.reference,
                &Call::Register(order),
                &actor,
            )
            .await?;
        }

        output::line(format!(
            "{endpoint}: {} {} for order {}",
            sample.kind, sample.amount, sample.reference
        ))?;
        let http = client::new(Duration::from_secs(35))?;
        let copies = stream::iter(0..self.times)
            .map(|_| client::answer(client::post(&http, &self.to, endpoint, &outgoing)));
        let (mut answers, mut refused) = (
            copies.buffer_unordered(if self.parallel { MAX_AT_ONCE } else { 1 }),
            0,
        );
        while let Some(answer) = answers.next().await {
            let (status, body) = answer.with_context(|| {
                format!(
                    "is a receiver at {}?",
                    self.to.origin().ascii_serialization()
                )
            })?;
            refused += usize::from(!status.is_success());
            output::line(format!("  {} {}", status.as_u16(), body.trim()))?;
        }
        ensure!(
            refused == 0,
            "{refused} of {} deliveries were refused",
            self.times
        );
        Ok(())
    }
}

fn choose<'a>(endpoints: &'a [Endpoint], wanted: Option<&str>) -> Result<&'a Endpoint> {
    let named = |name: &str| {
        endpoints
            .iter()
            .find(|endpoint| endpoint.to_string() == name)
    };
    let found = match wanted {
        None => endpoints.first(),
        Some(name) => named(name).or_else(|| named(&format!("default/{name}"))),
    };
    let known = || {
        endpoints
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(", ")
    };
    found.ok_or_else(|| {
        anyhow!(
            "the settings have no endpoint {:?}; they have: {}",
            wanted.unwrap_or_default(),
            known()
        )
    })
}
