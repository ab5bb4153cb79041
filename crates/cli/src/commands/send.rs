//! `shiponce send`: has an endpoint's adapter compose and sign a sample event, and posts it.

use std::{sync::Arc, time::Duration};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use chrono::Utc;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use futures_util::{StreamExt, stream};
use shiponce_domain::{Currency, Money, OrderKey, Reference};
use shiponce_drill::webhook;
use shiponce_endpoints::Secrets;
use shiponce_gateways::{Endpoint, Outgoing, Sample, SampleKind};
use shiponce_operations::{
    Actor,
    orders::shop::{self, Call, Registration},
};
use strum::VariantArray;
use url::Url;

use crate::{arguments::actor_name, client, context::Context, output};

const MAX_AT_ONCE: usize = 256;
/// Long enough to hear from a receiver that waits out a slow old handler.
const ANSWER_DEADLINE: Duration = Duration::from_secs(35);

#[derive(clap::Args)]
#[command(after_help = "\
The payment's ids follow from the reference, so a refund finds the capture that was sent before.
The signature is real: an order that it pays is shipped. The receiver records who sent it.
Stripe and Razorpay also have --event renewal, where --number says which renewal it is.

Examples:
  shiponce send razorpay --reference ord_1 --register --times 3 --parallel
  shiponce send razorpay --reference ord_1 --event refund --amount 10000
  shiponce send razorpay --reference ord_1 --event renewal --number 2
  shiponce send razorpay --reference ord_2 --attempt 2 --amount 20000   # a part, after allow_parts")]
pub struct Send {
    /// NAME or TENANT/NAME, as in the settings [default: the first]
    endpoint: Option<String>,
    /// The kind of event
    #[arg(long, default_value = "captured", value_parser = sample_kind())]
    event: SampleKind,
    /// The order's reference [default: a new one]
    #[arg(long)]
    reference: Option<Reference>,
    /// In minor units, such as paise
    #[arg(long, default_value_t = 49900)]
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
    /// Who is doing this, for the record [default: $USER]
    #[arg(long, env = "SHIPONCE_ACTOR", hide_env_values = true)]
    actor: Option<String>,
    /// The receiver. With no path, the endpoint's is added
    #[arg(long, env = "SHIPONCE_URL", hide_env_values = true, value_parser = client::url, value_name = "URL")]
    #[arg(default_value = "http://127.0.0.1:8080")]
    to: Url,
}

impl Send {
    pub async fn run(self, context: &Context) -> Result<()> {
        let endpoints = context.all_endpoints().await?.build(Secrets::Webhooks)?;
        let endpoint = choose(&endpoints, self.endpoint.as_deref())?;
        let sample = self.sample()?;
        let outgoing =
            endpoint.sent_by(compose(endpoint, &sample)?, &actor_name(self.actor.clone()));
        if self.register {
            self.register(context, endpoint, &sample).await?;
        }
        output::line(format!(
            "{endpoint}: {} {} for order {}",
            sample.kind, sample.amount, sample.reference
        ))?;
        self.deliver(endpoint, &outgoing).await
    }

    fn sample(&self) -> Result<Sample> {
        let new_reference = || Reference::fitting(&format!("test_{:08x}", rand::random::<u32>()));
        let minor = self
            .amount
            .try_into()
            .map_err(|fault| anyhow!("--amount {fault}"))?;
        Ok(Sample {
            kind: self.event,
            reference: self.reference.clone().unwrap_or_else(new_reference),
            amount: Money {
                currency: self.currency.clone(),
                minor,
            },
            attempt: self.attempt,
            number: self.number,
            time: Utc::now(),
        })
    }

    async fn register(
        &self,
        context: &Context,
        endpoint: &Endpoint,
        sample: &Sample,
    ) -> Result<()> {
        let order = Registration {
            amount_minor: self.amount,
            currency: sample.amount.currency.to_string(),
            metadata: None,
        };
        let actor = Actor {
            name: "shiponce send".to_owned(),
            note: None,
        };
        let key = OrderKey {
            tenant: endpoint.tenant.clone(),
            reference: sample.reference.clone(),
        };
        shop::call(context.database()?, &key, &Call::Register(order), &actor).await?;
        Ok(())
    }

    async fn deliver(&self, endpoint: &Endpoint, outgoing: &Outgoing) -> Result<()> {
        let http = client::new(ANSWER_DEADLINE);
        let at_once = if self.parallel { MAX_AT_ONCE } else { 1 };
        let mut answers = stream::iter(0..self.times)
            .map(|_| http.text(webhook::post(&self.to, endpoint, outgoing)))
            .buffer_unordered(at_once);
        let origin = self.to.origin().ascii_serialization();
        let mut refused = 0;
        while let Some(answer) = answers.next().await {
            let answer = answer.with_context(|| format!("is a receiver at {origin}?"))?;
            if !answer.status().is_success() {
                refused += 1;
            }
            output::line(format!(
                "  {} {}",
                answer.status().as_u16(),
                answer.body().trim()
            ))?;
        }
        ensure!(
            refused == 0,
            "{refused} of {} deliveries were refused",
            self.times
        );
        Ok(())
    }
}

/// A renewal is left out of the flag's list, because the text below the flags explains it.
fn sample_kind() -> impl TypedValueParser<Value = SampleKind> {
    let value =
        |kind: &SampleKind| PossibleValue::new(kind.into_str()).hide(*kind == SampleKind::Renewal);
    PossibleValuesParser::new(SampleKind::VARIANTS.iter().map(value))
        .try_map(|name| name.parse::<SampleKind>())
}

fn compose(endpoint: &Endpoint, sample: &Sample) -> Result<Outgoing> {
    if let Some(outgoing) = endpoint.compose(sample) {
        return Ok(outgoing);
    }
    let mut kinds = Vec::new();
    for &kind in SampleKind::VARIANTS {
        let other = Sample {
            kind,
            ..sample.clone()
        };
        if endpoint.compose(&other).is_some() {
            kinds.push(kind.into_str());
        }
    }
    bail!(
        "{} sends no {} event; it has: {}",
        endpoint.format(),
        sample.kind,
        kinds.join(", ")
    )
}

fn choose<'a>(endpoints: &'a [Arc<Endpoint>], wanted: Option<&str>) -> Result<&'a Arc<Endpoint>> {
    let named = |name: &str| {
        endpoints
            .iter()
            .find(|endpoint| endpoint.to_string() == name)
    };
    let found = match wanted {
        None => endpoints.first(),
        Some(name) => named(name).or_else(|| named(&format!("default/{name}"))),
    };
    found.ok_or_else(|| {
        let known: Vec<String> = endpoints.iter().map(ToString::to_string).collect();
        anyhow!(
            "the settings have no endpoint {:?}; they have: {}",
            wanted.unwrap_or_default(),
            known.join(", ")
        )
    })
}
