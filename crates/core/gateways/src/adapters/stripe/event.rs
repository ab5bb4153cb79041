//! A Stripe event's object, and the fields that several kinds of object have in common.

use shiponce_domain::{Fact, GatewayRef, Invoice, Money, PaymentEvent, PaymentId, Rank, Time};

use super::{amount, settings::Settings};
use crate::{
    Meaning, Unreadable,
    fields::{Field, claims},
    json::Object,
};

pub(super) struct Event<'a> {
    pub settings: &'a Settings,
    pub event_type: &'a str,
    pub created: Option<Time>,
    pub object: Object<'a>,
    /// What an update has changed, as it was before.
    pub previous: Object<'a>,
}

/// An expanded object stands in place of its id.
pub(super) fn id_in(object: &Object, name: &'static str) -> Field<'static> {
    let expanded = object.object(name);
    object.field(name).or(expanded.field("id"))
}

/// A charge that is not a card's has an id that begins with `py_`.
pub(super) fn is_charge(id: &str) -> bool {
    id.starts_with("ch_") || id.starts_with("py_")
}

impl<'a> Event<'a> {
    pub fn new(settings: &'a Settings, event_type: &'a str, envelope: &Object<'a>) -> Self {
        let data = envelope.object("data");
        Self {
            settings,
            event_type,
            created: envelope.field("created").time(),
            object: data.object("object"),
            previous: data.object("previous_attributes"),
        }
    }

    /// Adds the ids that tie the fact to a payment and an order.
    pub fn report(&self, fact: Fact) -> Result<PaymentEvent, Unreadable> {
        let key = &self.settings.reference_key;
        let subscription_metadata = self.subscription_details().object("metadata");
        let claims = claims(&[
            (Rank::Key, self.object.object("metadata").field(key)),
            (Rank::SubscriptionKey, subscription_metadata.field(key)),
            (Rank::Field, self.object.field("client_reference_id")),
        ])?;
        let mut report = PaymentEvent::new(self.payment_id().id()?, fact);
        report.claims = claims;
        report.alias = self
            .charge_id()
            .filter(|charge| charge.as_str() != self.payment_id().text());
        Ok(report)
    }

    /// Dashboards and exports name a payment by its charge. Before API version 2022-11-15, an intent lists its charges.
    fn charge_id(&self) -> Option<GatewayRef> {
        let listed = self
            .object
            .object("charges")
            .objects("data")
            .into_iter()
            .next();
        let ids = [
            id_in(&self.object, "latest_charge"),
            id_in(&self.object, "charge"),
            listed.unwrap_or_default().field("id"),
            self.object.field("id"),
        ];
        ids.iter().find(|id| is_charge(id.text()))?.optional_id()
    }

    /// An object that names no other payment is the payment, or stands in for it.
    pub fn payment_id(&self) -> Field<'static> {
        self.named_payment().or(self.object.field("id"))
    }

    /// The older Charges API has no intent, and there the charge is the payment. An invoice
    /// payment has both ids one level down.
    pub fn named_payment(&self) -> Field<'static> {
        let inner = self.object.object("payment");
        id_in(&self.object, "payment_intent")
            .or(id_in(&self.object, "charge"))
            .or(id_in(&inner, "payment_intent"))
            .or(id_in(&inner, "charge"))
    }

    /// Returns `None` at an endpoint that leaves invoices alone.
    pub fn named_invoice(&self) -> Option<Invoice> {
        if !self.settings.reads_invoices {
            return None;
        }
        let id = id_in(&self.object, "invoice").optional_id()?;
        Some(Invoice::named(id))
    }

    /// An invoice has these under `parent` from API version 2025-03-31.
    pub fn subscription_details(&self) -> Object<'a> {
        let parent = self.object.object("parent");
        let details = parent.object("subscription_details");
        details.or(self.object.object("subscription_details"))
    }

    pub fn money(&self, name: &str) -> Result<Money, Unreadable> {
        amount::from_wire(self.object.field(name), self.object.field("currency"))
    }

    pub fn amount(&self) -> Result<Money, Unreadable> {
        self.money("amount")
    }

    /// The amount in the field `part`, such as what was captured, or else the whole amount.
    pub fn part_or_whole(&self, part: &str) -> Result<Money, Unreadable> {
        if self.object.field(part).is_present() {
            self.money(part)
        } else {
            self.amount()
        }
    }

    pub fn authorized(&self, held: &Money) -> Fact {
        let figure = self.settings.amount_basis.figure_of_charge(held);
        Fact::Authorized {
            held: held.clone(),
            figure,
        }
    }

    /// A refund or a dispute is no payment, so its own id must not be taken for one.
    pub fn require_named_payment(&self) -> Result<(), Unreadable> {
        if self.named_payment().is_present() {
            return Ok(());
        }
        Err(Unreadable::new(
            "`payment_intent` and `charge`",
            "are missing",
        ))
    }

    pub fn unknown_type(&self) -> Unreadable {
        Unreadable::unknown("`type`", self.event_type)
    }

    /// The object may be anything, such as a customer, so only an intent's id counts as a payment's.
    pub fn unhandled(&self) -> Meaning {
        let id = id_in(&self.object, "payment_intent").or(self.object.field("id"));
        let id: Option<PaymentId> = id.optional_id();
        Meaning::unhandled_type(id.filter(|id| id.as_str().starts_with("pi_")))
    }
}
