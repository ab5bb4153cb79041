//! The parts of a Cashfree event, and the ids in them.
//!
//! Cashfree sends no event id, so one is made from the type and from the id and status of the
//! thing reported. A hold and its capture both have the status `SUCCESS`, so the id of a
//! pre-authorised payment also says how its [`Hold`] stands.

use shiponce_domain::{Claim, EventId, Fact, PaymentEvent, Rank, Time};
use strum::IntoStaticStr;

use super::settings::Settings;
use crate::{
    Meaning, Unreadable,
    fields::{Field, claims, derived_event_id},
    json::Object,
};

const PRE_AUTHORIZED_MESSAGE_PREFIX: &str = "PRE_AUTH|";
/// Cashfree makes such an order for each payment of a link. Its id is never the shop's reference.
const GENERATED_ORDER_PREFIX: &str = "CFPay_";

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Hold {
    #[strum(serialize = "held")]
    Open,
    Captured,
    Voided,
}

/// The parts of `data` that an event lacks are empty.
pub(super) struct Event<'a> {
    pub event_type: String,
    /// When Cashfree said so.
    pub time: Option<Time>,
    pub order: Object<'a>,
    pub payment: Object<'a>,
    pub refund: Object<'a>,
    pub dispute: Object<'a>,
    pub link: Object<'a>,
}

impl<'a> Event<'a> {
    pub fn new(envelope: &Object<'a>) -> Self {
        let data = envelope.object("data");
        let event_type = envelope.text("type");
        Self {
            time: envelope.field("event_time").time(),
            order: data.object("order").or(data.object("order_details")),
            payment: data.object("payment"),
            refund: data.object("refund").or(data.object("auto_refund")),
            dispute: data.object("dispute"),
            link: match event_type.as_str() {
                "PAYMENT_LINK_EVENT" => data,
                _ => Object::default(),
            },
            event_type,
        }
    }

    pub fn report(&self, settings: &Settings, fact: Fact) -> Result<Meaning, Unreadable> {
        let claims = self.claims(&settings.reference_key)?;
        let links = [self.order_id(), self.of_link("cf_link_id")];
        let mut report = PaymentEvent::new(self.payment_id().id()?, fact);
        report.links = links.iter().filter_map(Field::optional_id).collect();
        report.claims = claims;
        Ok(report.into())
    }

    fn claims(&self, reference_key: &str) -> Result<Vec<Claim>, Unreadable> {
        let mut candidates = vec![
            (
                Rank::Key,
                self.order.object("order_tags").field(reference_key),
            ),
            (
                Rank::Key,
                self.link.object("link_notes").field(reference_key),
            ),
        ];
        if !self.order_id().text().starts_with(GENERATED_ORDER_PREFIX) {
            candidates.push((Rank::Field, self.order_id()));
        }
        candidates.push((Rank::Field, self.of_link("link_id")));
        claims(&candidates)
    }

    /// A payment's own event has its link's ids among the order's tags.
    fn of_link(&self, name: &'static str) -> Field<'static> {
        let tags = self.order.object("order_tags");
        self.link.field(name).or(tags.field(name))
    }

    pub fn authorization(&self) -> Object<'a> {
        self.payment.object("authorization")
    }

    /// Returns `None` for a payment that was not pre-authorised.
    pub fn hold(&self) -> Option<Hold> {
        let authorization = self.authorization();
        let action = authorization.field("action").lowercase();
        let is_done = authorization.field("status").lowercase() == "success";
        if self.status().lowercase() == "void" || (action == "void" && is_done) {
            return Some(Hold::Voided);
        }
        if action == "capture" && is_done {
            return Some(Hold::Captured);
        }
        let message = self.payment.field("payment_message");
        let is_pre_authorized = message.text().starts_with(PRE_AUTHORIZED_MESSAGE_PREFIX);
        match self.payment.field("is_captured").flag() {
            Some(false) => Some(Hold::Open),
            Some(true) => is_pre_authorized.then_some(Hold::Captured),
            None => is_pre_authorized.then_some(Hold::Open),
        }
    }

    pub fn event_id(&self) -> Option<EventId> {
        let subject = self
            .refund
            .field("cf_refund_id")
            .or(self.dispute.field("dispute_id"))
            .or(self.payment.field("cf_payment_id"))
            .or(self.of_link_payment("transaction_id"));
        if !subject.is_present() {
            return None;
        }
        let status = self.status();
        let link_status = self.link.field("link_status");
        let mut parts = vec![self.event_type.as_str(), subject.text(), status.text()];
        if status.lowercase() == "success" {
            parts.extend(self.hold().map(|hold| hold.into_str()));
        }
        if link_status.is_present() {
            parts.push(link_status.text());
        }
        Some(derived_event_id(&parts))
    }

    /// A link's event has its payment's id and status in the order.
    fn of_link_payment(&self, name: &'static str) -> Field<'static> {
        self.link.object("order").field(name)
    }

    pub fn status(&self) -> Field<'static> {
        self.refund
            .field("refund_status")
            .or(self.dispute.field("dispute_status"))
            .or(self.of_link_payment("transaction_status"))
            .or(self.payment.field("payment_status"))
    }

    pub fn payment_id(&self) -> Field<'static> {
        if !self.link.is_empty() {
            return self.of_link_payment("transaction_id");
        }
        self.payment
            .field("cf_payment_id")
            .or(self.refund.field("cf_payment_id"))
            .or(self.order.field("cf_payment_id"))
    }

    pub fn order_id(&self) -> Field<'static> {
        self.order
            .field("order_id")
            .or(self.refund.field("order_id"))
    }

    pub fn currency(&self) -> Field<'static> {
        self.refund
            .field("refund_currency")
            .or(self.link.field("link_currency"))
            .or(self.order.field("order_currency"))
    }
}
