//! One order's story, in the order in which it happened.

use serde::Serialize;
use shiponce_domain::{Key, Money, Name, Time};
use shiponce_store::{
    Database, Limits,
    operator::{
        actions::{self, Action},
        history::{self, Delivery, Payment, Refund, Transition},
        messages::{self, Message},
        orders::{self, Order, Review},
    },
};
use utoipa::ToSchema;

use super::{MAX_PAGE, Paging, orders::require};
use crate::error::Result;

#[derive(Debug, Serialize, ToSchema)]
pub struct Timeline {
    pub order: Order,
    pub payments: Vec<Payment>,
    pub refunds: Vec<Refund>,
    pub reviews: Vec<Review>,
    pub entries: Vec<Entry>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Entry {
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
    #[serde(flatten)]
    pub what: Happening,
}

/// An entry has one of these as its other member.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Happening {
    Delivery(Delivery),
    Transition(Transition),
    Message(Message),
    Action(Action),
}

pub async fn of_order(database: &Database, tenant: &Name, reference: &Key) -> Result<Timeline> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    let order = require(&mut tx, tenant, reference).await?;
    let reviews = orders::reviews(&mut tx, tenant, reference).await?;
    let history = history::of_order(&mut tx, tenant, reference).await?;
    tx.commit().await?;

    let messages = messages::by_keys(database, &history.dedupe_keys).await?;
    let mut targets = history.dedupe_keys;
    targets.extend(
        history
            .deliveries
            .iter()
            .map(|delivery| format!("{}:{}", delivery.gateway, delivery.event_id)),
    );
    targets.push(reference.to_string());
    let actions = actions::list(
        database,
        Some(tenant.as_str()),
        Some(&targets),
        Paging::first(MAX_PAGE).window(),
    )
    .await?;

    let mut entries = Vec::new();
    entries.extend(history.deliveries.into_iter().map(|d| Entry {
        at: d.received_at,
        what: Happening::Delivery(d),
    }));
    entries.extend(actions.into_iter().map(|a| Entry {
        at: a.at,
        what: Happening::Action(a),
    }));
    entries.extend(history.transitions.into_iter().map(|t| Entry {
        at: t.at,
        what: Happening::Transition(t),
    }));
    entries.extend(messages.into_iter().map(|m| Entry {
        at: m.created_at,
        what: Happening::Message(m),
    }));
    entries.sort_by_key(|entry| entry.at);
    Ok(Timeline {
        order,
        payments: history.payments,
        refunds: history.refunds,
        reviews,
        entries,
    })
}

/// An entry in words, the same at the terminal and in the console.
pub struct Wording {
    pub kind: &'static str,
    pub what: String,
    /// One word for how it went.
    pub result: String,
    pub id: String,
    pub details: Vec<String>,
}

/// In major units, such as `499.00 INR`.
pub fn amount(minor: i64, currency: &str) -> String {
    let money = minor
        .try_into()
        .ok()
        .zip(currency.parse().ok())
        .map(|(minor, currency)| Money { currency, minor });
    money.map_or_else(|| format!("{minor} {currency}"), |money| money.to_string())
}

pub fn clock(time: Time) -> String {
    time.format("%Y-%m-%d %H:%M:%S%.3f").to_string()
}

impl Entry {
    pub fn wording(&self) -> Wording {
        let (kind, what, result, id, details) = match &self.what {
            Happening::Delivery(d) => {
                let details = vec![
                    d.gateway_time
                        .map(|time| format!("gateway's time {}", time.format("%Y-%m-%d %H:%M:%S"))),
                    d.fact.clone().filter(|fact| fact.contains(' ')),
                    (d.mode != "enforce").then(|| format!("in {}", d.mode)),
                    d.forward_status
                        .map(|status| format!("old handler answered {status}")),
                ];
                (
                    "delivery",
                    format!("{} {}", d.endpoint, d.event_type),
                    &d.outcome,
                    d.event_id.clone(),
                    details,
                )
            }
            Happening::Transition(t) => (
                "status",
                format!("{} →", t.from),
                &t.to,
                String::new(),
                Vec::new(),
            ),
            Happening::Message(m) => {
                let details = vec![
                    m.published_at
                        .map(|time| format!("published {}", clock(time))),
                    (m.attempts > 1).then(|| format!("{} attempts", m.attempts)),
                    m.last_error.clone(),
                ];
                (
                    "message",
                    m.event_type.clone(),
                    &m.state,
                    m.dedupe_key.clone(),
                    details,
                )
            }
            Happening::Action(a) => (
                "operator",
                a.actor.clone(),
                &a.action,
                a.target.clone(),
                vec![a.note.clone()],
            ),
        };
        Wording {
            kind,
            what,
            result: result.clone(),
            id,
            details: details.into_iter().flatten().collect(),
        }
    }
}
