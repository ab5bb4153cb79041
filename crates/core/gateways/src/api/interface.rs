//! What the reconciler can ask of any gateway, and the shapes of the answers.

use std::{
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use async_trait::async_trait;
use shiponce_domain::{Reference, Time};

use super::{error::Result, evidence::Evidence};
use crate::json::Object;

/// The most pages of any one list, in case a gateway never says that it has ended.
pub(crate) const MAX_PAGES: usize = 10_000;

#[async_trait(?Send)]
pub trait Api {
    /// Gives `handler` what happened in the window, a page at a time.
    async fn list(&self, window: Window, handler: &mut dyn PageHandler) -> Result<()>;

    /// The evidence for each payment of a [`ListItem`], in the order in which to record them. The summary
    /// is empty for an item that is being tried again.
    async fn fetch(&self, id: &str, summary: &Object<'_>) -> Result<Vec<String>>;

    async fn look_up(&self, reference: &Reference, hints: &OrderHints) -> Result<OrderAnswer>;

    /// Gives `handler` every dispute, at a gateway whose windows do not show them.
    async fn list_disputes(&self, _handler: &mut dyn PageHandler) -> Result<()> {
        Ok(())
    }

    /// Gives `handler` every subscription, at a gateway whose windows do not show their changes.
    async fn list_subscriptions(&self, _handler: &mut dyn PageHandler) -> Result<()> {
        Ok(())
    }

    /// The evidence of how a subscription stands now. `None` if the gateway has no such subscription.
    async fn fetch_subscription(&self, _id: &str) -> Result<Option<String>> {
        Ok(None)
    }

    /// Makes the smallest request of each kind that the key must allow.
    async fn try_key(&self) -> Result<()>;
}

#[async_trait(?Send)]
pub trait PageHandler {
    async fn handle(&mut self, page: Vec<ListItem>) -> Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub since: Time,
    pub until: Time,
    /// If false, a gateway that lists refunds and disputes apart is asked only for payments.
    pub is_thorough: bool,
}

/// A row of a list, which says that something happened to a payment.
pub struct ListItem {
    /// The id by which the gateway can be asked for the rest.
    pub id: String,
    /// The row as evidence, where it says enough to tell whether the payment has changed.
    pub summary: Option<String>,
    /// A hash of the row, which changes with anything that the list says of the payment.
    pub fingerprint: u64,
    /// The row says that money has gone back.
    pub is_refund: bool,
    /// The summary is all the evidence, and nothing need be fetched.
    pub is_whole: bool,
}

impl ListItem {
    pub(crate) fn new(id: String, row: &str, summary: Option<Evidence>) -> Self {
        let mut hasher = DefaultHasher::new();
        row.hash(&mut hasher);
        Self {
            id,
            summary: summary.map(Evidence::finish),
            fingerprint: hasher.finish(),
            is_refund: false,
            is_whole: false,
        }
    }

    pub(crate) fn whole(id: String, evidence: Evidence) -> Self {
        Self {
            is_whole: true,
            ..Self::new(id, "", Some(evidence))
        }
    }
}

/// What is stored of an order at one gateway, and helps to look it up.
#[derive(Debug)]
pub struct OrderHints {
    pub registered_at: Time,
    /// A payment may yet come for the order. That includes a cancelled one, which then needs a review.
    pub is_open: bool,
    pub pending_refund_ids: Vec<String>,
    /// The state of one of its subscriptions is unknown, in doubt or overdue.
    pub has_unclear_plan: bool,
    pub subscription_ids: Vec<String>,
    pub links: Vec<String>,
    pub payment_ids: Vec<String>,
}

impl OrderHints {
    /// Each id under which the gateway may know one of the order's payments, once.
    pub(crate) fn ids_with<'a>(&'a self, reference: &'a Reference) -> BTreeSet<&'a str> {
        let stored = self.links.iter().chain(&self.payment_ids);
        stored
            .map(String::as_str)
            .chain([reference.as_str()])
            .collect()
    }
}

/// What a gateway has of one order.
pub struct OrderAnswer {
    pub evidence: Vec<String>,
    /// If false, the order could not be looked up, and its payment can only be found in a list.
    pub is_conclusive: bool,
}
