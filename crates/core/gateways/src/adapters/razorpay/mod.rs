//! Razorpay: events about payments, orders, links, invoices, subscriptions, refunds and disputes.

mod capture;
mod event;
mod fetched;
mod read;
mod sample;
mod settings;
mod verify;

use shiponce_domain::Time;

use self::settings::Settings;
use crate::{
    EndpointSettings, Outgoing, Rejection, Sample, SettingError, Unreadable,
    adapter::{Adapter, Parsed, Proof, Request},
    fetched::Parts,
    json::Object,
    secrets::Secret,
};

pub(super) struct Razorpay {
    settings: Settings,
}

impl Razorpay {
    pub fn new(table: &EndpointSettings, secret: Secret) -> Result<Self, SettingError> {
        let settings = Settings::new(table, secret)?;
        Ok(Self { settings })
    }
}

impl Adapter for Razorpay {
    fn verify(&self, request: Request) -> Result<Proof, Rejection> {
        verify::verify(&self.settings, request)
    }

    fn tolerance_seconds(&self) -> Option<u32> {
        None
    }

    fn read(&self, body: &[u8]) -> Result<Parsed, Unreadable> {
        read::read(&self.settings, body)
    }

    fn read_fetched(&self, evidence: &Object) -> Parts {
        fetched::read(&self.settings, evidence)
    }

    fn content(&self, body: &[u8]) -> Vec<u8> {
        read::content(body)
    }

    fn sign(&self, event_id: &str, body: Vec<u8>, _now: Time) -> Outgoing {
        verify::sign(&self.settings, event_id, body)
    }

    fn sample(&self, sample: &Sample) -> Option<Vec<u8>> {
        sample::body(&self.settings, sample)
    }

    fn impersonal_paths(&self) -> &'static [&'static str] {
        &[
            "entity|account_id|event|contains|created_at",
            "payload.*.entity.id|entity|status|currency|method|captured|international|phase|created_at",
            "payload.*.entity.order_id|payment_id|invoice_id|receipt|reference_id|refund_status|attempts",
            "payload.*.entity.amount|amount_paid|amount_due|amount_refunded|amount_deducted|base_amount|fee|tax",
            "payload.*.entity.subscription_id|paid_count|offer_id|partial_payment|accept_partial",
            "payload.*.entity.notes.$",
        ]
    }
}
