//! `shiponce send`: has an endpoint's adapter compose and sign a sample event, and posts it.

use std::{sync::Arc, time::Duration};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use chrono::{TimeDelta, Utc};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use futures_util::{StreamExt, stream};
use shiponce_domain::{Currency, GatewayRef, Money, OrderKey, Reference, SubscriptionState};
use shiponce_drill::webhook;
use shiponce_endpoints::Secrets;
use shiponce_gateways::{Endpoint, Outgoing, Sample, SampleKind};
use shiponce_operations::{
    Actor,
    orders::shop::{self, Call, Registration},
};
use strum::VariantArray;
use url::Url;

use super::plan_life;
use crate::{arguments::actor_name, client, context::Context, output};

const MAX_AT_ONCE: usize = 256;
/// Long enough to hear from a receiver that waits out a slow old handler.
const ANSWER_DEADLINE: Duration = Duration::from_secs(35);

#[derive(clap::Args)]
#[command(after_help = "\
The payment's ids follow from the reference, so a refund finds the capture that was sent before.
The signature is real: an order that it pays is shipped. The receiver records who sent it.
For a subscription, --number says which period it is, and period 0 has the first payment.

Examples:
  shiponce send razorpay --reference ord_1 --register --times 3 --parallel
  shiponce send razorpay --reference ord_1 --event refund --amount 10000
  shiponce send razorpay --reference ord_1 --event renewal --number 2
  shiponce send stripe --reference plan_1 --register --plan-life
  shiponce send stripe --reference plan_2 --register --event subscription --state trialing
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
    /// Which of the payment's refunds or disputes it concerns, or which period
    #[arg(long, default_value_t = 1, value_name = "N")]
    number: u32,
    /// Refund or dispute the payment of this period
    #[arg(long, value_name = "N")]
    of_period: Option<u32>,
    /// The subscription's state: incomplete, trialing, active, past_due, unpaid, paused or ended
    #[arg(long, default_value = "active")]
    state: SubscriptionState,
    /// The subscription's plan
    #[arg(long, default_value = "basic")]
    plan: GatewayRef,
    /// The subscription ends with its period
    #[arg(long)]
    cancel_at_period_end: bool,
    /// Play a subscription's whole life, from its trial to its end
    #[arg(long, conflicts_with_all = ["event", "number", "of_period", "state", "plan", "cancel_at_period_end"])]
    plan_life: bool,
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
        if let Some(why) = endpoint.cannot_sign() {
            bail!("{endpoint}: {why}");
        }
        if matches!(self.event, SampleKind::Subscription | SampleKind::Renewal) {
            // Gateways order a subscription's events by the second, so each run takes a new one.
            let passed = Duration::from_nanos(Utc::now().timestamp_subsec_nanos().into());
            tokio::time::sleep(Duration::from_secs(1).saturating_sub(passed)).await;
        }
        let sample = self.sample()?;
        let events = if self.plan_life {
            life(endpoint, &sample)?
        } else {
            vec![(
                format!("{} {}", sample.kind, sample.amount),
                compose(endpoint, &sample)?,
            )]
        };
        if self.register {
            self.register(context, endpoint, &sample).await?;
        }
        for (what, outgoing) in events {
            output::line(format!("{endpoint}: {what} for order {}", sample.reference))?;
            let outgoing = endpoint.sent_by(outgoing, &actor_name(self.actor.clone()));
            self.deliver(endpoint, &outgoing).await?;
        }
        Ok(())
    }

    fn sample(&self) -> Result<Sample> {
        let new_reference = || Reference::fitting(&format!("test_{:08x}", rand::random::<u32>()));
        let minor = self
            .amount
            .try_into()
            .map_err(|fault| anyhow!("--amount {fault}"))?;
        let reference = self.reference.clone().unwrap_or_else(new_reference);
        let currency = self.currency.clone();
        let mut sample = Sample::new(self.event, reference, Money { currency, minor }, Utc::now());
        sample.attempt = self.attempt;
        sample.number = self.number;
        sample.of_period = self.of_period;
        sample.terms.state = self.state;
        sample.terms.plan = Some(self.plan.clone());
        sample.terms.cancel_at_period_end = self.cancel_at_period_end;
        Ok(sample)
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

fn sample_kind() -> impl TypedValueParser<Value = SampleKind> {
    PossibleValuesParser::new(SampleKind::VARIANTS.iter().map(|kind| kind.into_str()))
        .try_map(|name| name.parse::<SampleKind>())
}

/// The steps that the gateway has events for, a second apart and ending now.
fn life(endpoint: &Endpoint, base: &Sample) -> Result<Vec<(String, Outgoing)>> {
    let mut steps = plan_life::steps(base);
    for (seconds, (_, sample)) in (1..).zip(steps.iter_mut().rev()) {
        sample.time -= TimeDelta::seconds(seconds);
    }
    compose(endpoint, &steps[0].1)?;
    let event =
        |(what, sample): (&str, Sample)| Some((format!("{what},"), endpoint.compose(&sample)?));
    Ok(steps.into_iter().filter_map(event).collect())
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
