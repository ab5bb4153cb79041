//! The entities of a Razorpay event, and the ids in them that tie it to a payment and an order.

use shiponce_domain::{
    Claim, Currency, Fact, GatewayRef, Invoice, Money, PaymentEvent, Period, Rank, Time,
};

use super::{settings::Settings, subscription};
use crate::{
    Meaning, Unreadable,
    fields::{Field, claims},
    json::Object,
};

/// The most that Razorpay takes to authorise a mandate, in paise.
const MANDATE_MINOR: i64 = 500;

/// The entities that an event lacks are empty.
pub(super) struct Event<'a> {
    pub settings: &'a Settings,
    pub event_type: &'a str,
    /// When Razorpay said so.
    pub time: Option<Time>,
    pub payment: Object<'a>,
    pub order: Object<'a>,
    pub payment_link: Object<'a>,
    pub invoice: Object<'a>,
    pub refund: Object<'a>,
    pub dispute: Object<'a>,
    pub subscription: Object<'a>,
    pub virtual_account: Object<'a>,
    pub qr_code: Object<'a>,
}

impl<'a> Event<'a> {
    pub fn new(settings: &'a Settings, event_type: &'a str, payload: &Object<'a>) -> Self {
        Self::of_entities(settings, event_type, |name| {
            payload.object(name).object("entity")
        })
    }

    pub fn of_entities(
        settings: &'a Settings,
        event_type: &'a str,
        entity: impl Fn(&str) -> Object<'a>,
    ) -> Self {
        let billing_entity = |name| {
            if settings.reads_invoices {
                entity(name)
            } else {
                Object::default()
            }
        };
        Self {
            settings,
            event_type,
            time: None,
            payment: entity("payment"),
            order: entity("order"),
            payment_link: entity("payment_link"),
            invoice: billing_entity("invoice"),
            refund: entity("refund"),
            dispute: entity("dispute"),
            subscription: billing_entity("subscription"),
            virtual_account: entity("virtual_account"),
            qr_code: entity("qr_code"),
        }
    }

    pub fn report(&self, fact: Fact) -> Result<Meaning, Unreadable> {
        let claims = self.claims()?;
        let mut report = PaymentEvent::new(self.payment_id().id()?, fact);
        if self.may_be_mandate() {
            report.facts.push(Fact::Mandate);
        } else {
            report.facts.extend(self.paid_invoice().map(Fact::Invoice));
        }
        if self.time.is_some() && self.subscription.field("status").is_present() {
            let change = subscription::report(self, None)?;
            report.facts.push(Fact::Subscription(Box::new(change)));
        }
        report.links = self.purchases();
        for collector in [&self.virtual_account, &self.qr_code] {
            report.links.extend(collector.field("id").optional_id());
        }
        report.claims = claims;
        Ok(report.into())
    }

    pub fn claims(&self) -> Result<Vec<Claim>, Unreadable> {
        let note = |entity: &Object| entity.object("notes").field(&self.settings.reference_key);
        claims(&[
            (Rank::Key, note(&self.order)),
            (Rank::Key, note(&self.payment_link)),
            (Rank::Key, note(&self.invoice)),
            (Rank::Key, note(&self.virtual_account)),
            (Rank::Key, note(&self.qr_code)),
            (Rank::SubscriptionKey, note(&self.subscription)),
            (Rank::Field, self.order.field("receipt")),
            (Rank::Field, self.payment_link.field("reference_id")),
            (Rank::Field, self.invoice.field("receipt")),
            (Rank::Browser, note(&self.payment)),
        ])
    }

    /// The Razorpay order and the link that the payment goes towards.
    pub fn purchases(&self) -> Vec<GatewayRef> {
        let order_id = self
            .payment
            .field("order_id")
            .or(self.order.field("id"))
            .or(self.invoice.field("order_id"));
        let ids = [order_id, self.payment_link.field("id")];
        ids.iter().filter_map(Field::optional_id).collect()
    }

    /// A token amount for no invoice, which leaves a token for later charges.
    pub fn may_be_mandate(&self) -> bool {
        let is_small = |amount: Money| {
            amount.currency == Currency::inr() && amount.minor.get() <= MANDATE_MINOR
        };
        let is_authentication = self.event_type == "subscription.authenticated";
        let leaves_token = self.payment.field("token_id").is_present()
            || self.payment.field("recurring").flag() == Some(true);
        let is_for_invoice = self.payment.field("invoice_id").is_present()
            || self.event_type == "subscription.charged";
        (is_authentication || (leaves_token && !is_for_invoice))
            && self.payment_amount().is_ok_and(is_small)
    }

    fn paid_invoice(&self) -> Option<Invoice> {
        if !self.settings.reads_invoices {
            return None;
        }
        let id = self
            .invoice
            .field("id")
            .or(self.payment.field("invoice_id"));
        if !self.subscription.is_empty() {
            // Each charge has one invoice, so the payment's id will do for one that is not named.
            let id = id.or(self.payment_id()).optional_id()?;
            let number = self.subscription.field("paid_count").text().parse().ok();
            return Some(Invoice {
                is_described: true,
                subscription: self.subscription.field("id").optional_id(),
                is_first: number == Some(1),
                number,
                issued_at: self.payment.field("created_at").time(),
                period: period(&self.subscription, "current_start", "current_end"),
                ..Invoice::named(id)
            });
        }
        Some(Invoice {
            is_described: !self.invoice.is_empty(),
            subscription: self.invoice.field("subscription_id").optional_id(),
            issued_at: self.invoice.field("created_at").time(),
            period: period(&self.invoice, "billing_start", "billing_end"),
            ..Invoice::named(id.optional_id()?)
        })
    }

    pub fn payment_id(&self) -> Field<'static> {
        self.payment
            .field("id")
            .or(self.refund.field("payment_id"))
            .or(self.dispute.field("payment_id"))
    }

    pub fn payment_amount(&self) -> Result<Money, Unreadable> {
        let currency = self.payment.field("currency").currency()?;
        self.payment.field("amount").minor(currency)
    }
}

fn period(entity: &Object, start: &str, end: &str) -> Option<Period> {
    Period::between(entity.field(start).time(), entity.field(end).time())
}
