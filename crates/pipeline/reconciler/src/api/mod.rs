//! A file for each gateway's read API.
//!
//! Each can list a window as [`Lead`]s, fetch the whole of a lead's payment, and look for an order's
//! payments. What they fetch is [`Evidence`], which the endpoint's adapter reads.

mod cashfree;
mod payu;
mod razorpay;
mod stripe;

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use chrono::{FixedOffset, Utc};
use shiponce_domain::{Reference, Time};
use shiponce_gateways::{Endpoint, Object, list_items};

use self::{cashfree::Cashfree, payu::PayU, razorpay::Razorpay, stripe::Stripe};
use crate::{
    Access, AskError, Result, access::Credentials, client::Client, queries::questions::Clues,
};

pub(crate) const INDIA: FixedOffset = FixedOffset::east_opt(5 * 3600 + 1800).expect("under a day");
/// Of any one list, in case a gateway never says that it has ended.
const MAX_PAGES: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub since: Time,
    pub until: Time,
    /// Otherwise a gateway that lists refunds and disputes apart is asked only for payments.
    pub is_thorough: bool,
}

/// A list's word that something happened to a payment.
pub(crate) struct Lead {
    /// The id by which the gateway can be asked for the rest.
    pub subject: String,
    /// What the list itself says, where that is enough to tell whether it is news.
    pub glimpse: Option<String>,
    /// Changes with anything that the list says of it.
    pub fingerprint: u64,
    /// The list says that money of its subject has gone back.
    pub is_refund: bool,
}

/// What a gateway has of one order.
pub(crate) struct OrderAnswer {
    pub evidence: Vec<String>,
    /// Otherwise the order could not be looked up, and its payment can only be found in a list.
    pub is_conclusive: bool,
}

/// A JSON object of the gateway's objects, each as it came.
#[derive(Default)]
struct Evidence(Vec<String>);

pub(crate) enum Api {
    Stripe(Stripe),
    Razorpay(Razorpay),
    PayU(PayU),
    Cashfree(Cashfree),
}

impl Api {
    pub fn new(endpoint: &Arc<Endpoint>, access: &Access, client: Client) -> Self {
        match access.credentials.clone() {
            Credentials::Stripe { secret, account } => Self::Stripe(Stripe {
                client,
                endpoint: endpoint.clone(),
                secret,
                account,
            }),
            Credentials::Razorpay(pair) => Self::Razorpay(Razorpay { client, pair }),
            Credentials::Cashfree(pair) => Self::Cashfree(Cashfree { client, pair }),
            Credentials::PayU {
                pair,
                txnid_is_reference,
            } => Self::PayU(PayU {
                client,
                pair,
                txnid_is_reference,
            }),
        }
    }

    /// Gives `each` a page at a time.
    pub async fn list(
        &self,
        window: Window,
        each: impl AsyncFnMut(Vec<Lead>) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Stripe(api) => api.list(window, each).await,
            Self::Razorpay(api) => api.list(window, each).await,
            Self::PayU(api) => api.list(window, each).await,
            Self::Cashfree(api) => api.list(window, each).await,
        }
    }

    /// The evidence for each payment, in the order in which to record them.
    pub async fn follow(&self, lead: &Lead) -> Result<Vec<String>> {
        let glimpse = Object::parse(lead.glimpse.as_deref().unwrap_or("{}")).unwrap_or_default();
        match self {
            Self::Stripe(api) => api.follow(&lead.subject, &glimpse).await,
            Self::Razorpay(api) => api.follow(&lead.subject, &glimpse).await,
            Self::PayU(api) => api.follow(&lead.subject, &glimpse).await,
            Self::Cashfree(api) => api.follow(&lead.subject).await,
        }
    }

    pub async fn ask_about(&self, reference: &Reference, clues: &Clues) -> Result<OrderAnswer> {
        match self {
            Self::Stripe(api) => api.ask_about(clues).await,
            Self::Razorpay(api) => api.ask_about(reference, clues).await,
            Self::PayU(api) => api.ask_about(reference, clues).await,
            Self::Cashfree(api) => api.ask_about(reference, clues).await,
        }
    }

    pub async fn try_key(&self) -> Result<()> {
        match self {
            Self::Stripe(api) => api.try_key().await,
            Self::Razorpay(api) => api.try_key().await,
            Self::PayU(api) => api.try_key().await,
            Self::Cashfree(api) => api.try_key().await,
        }
    }

    /// Otherwise its lists go by when a payment was created, and miss a late capture.
    pub fn lists_changes(&self) -> bool {
        matches!(self, Self::Stripe(_))
    }
}

impl Lead {
    fn new(subject: String, listed: &str, glimpse: Option<Evidence>) -> Self {
        let mut hasher = DefaultHasher::new();
        listed.hash(&mut hasher);
        Self {
            subject,
            glimpse: glimpse.map(Evidence::finish),
            fingerprint: hasher.finish(),
            is_refund: false,
        }
    }
}

impl Evidence {
    fn with(mut self, name: &str, json: &str) -> Self {
        self.0.push(format!("\"{name}\":{json}"));
        self
    }

    fn with_list<T: AsRef<str>>(self, name: &str, items: impl IntoIterator<Item = T>) -> Self {
        let items: Vec<T> = items.into_iter().collect();
        let items: Vec<&str> = items.iter().map(T::as_ref).collect();
        self.with(name, &format!("[{}]", items.join(",")))
    }

    /// With the time, which tells whether a verdict is later than one that a webhook brought.
    fn with_disputes<T: AsRef<str>>(self, disputes: impl IntoIterator<Item = T>) -> Self {
        let disputes: Vec<T> = disputes.into_iter().collect();
        if disputes.is_empty() {
            return self;
        }
        let now = Utc::now().timestamp().to_string();
        self.with_list("disputes", disputes)
            .with("fetched_at", &now)
    }

    fn finish(self) -> String {
        format!("{{{}}}", self.0.join(","))
    }
}

fn object(text: &str) -> Result<Object<'_>> {
    Object::parse(text).map_err(|_| AskError::Unexpected("it is not a JSON object".to_owned()))
}

/// A list that is missing is an error, or a wrong answer would pass for an empty window.
fn list_in<'a>(reply: &Object<'a>, name: &str) -> Result<Vec<Object<'a>>> {
    let items = reply.raw(name).and_then(list_items);
    items.ok_or_else(|| AskError::Unexpected(format!("it has no list `{name}`")))
}

fn endless_list() -> AskError {
    AskError::Unexpected("its list repeats a page, or never ends".to_owned())
}

/// The payment is left for a later pass, because without its refund it would ship.
pub(crate) fn unlisted_refund(payment_id: &str) -> AskError {
    AskError::Unexpected(format!(
        "{payment_id:?} has a refund that is not listed yet"
    ))
}

/// Whether any of it holds a refund or a dispute.
pub(crate) fn takes_money_back(evidence: &[String]) -> bool {
    evidence.iter().any(|one| {
        let one = Object::parse(one).unwrap_or_default();
        one.has_items("refunds") || one.has_items("disputes")
    })
}

/// Whether it can stand in a URL's path.
fn is_segment(id: &str) -> bool {
    !matches!(id, "" | "." | "..")
}
