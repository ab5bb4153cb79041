//! Razorpay: events about payments, orders, links, invoices, subscriptions, refunds and disputes.

mod api;
mod capture;
mod event;
mod export;
mod fetched;
mod read;
mod sample;
mod settings;
mod subscription;
mod verify;

use shiponce_domain::Time;

use self::settings::Settings;
use crate::{
    EndpointSettings, Gateway, Outgoing, Rejection, Sample, SettingError, Unreadable,
    adapter::{Adapter, Parsed, Proof, Request},
    fetched::Parts,
    json::Object,
    rewrite::BodyFields,
    secrets::Secret,
};

pub(super) static GATEWAY: Gateway = Gateway {
    title: "Razorpay",
    secret_is: "The webhook's secret",
    own_settings: &["invoices", "livemode"],
    has_ids_per_endpoint: false,
    new_adapter,
    body_fields: BODY_FIELDS,
    api: Some(&api::SPEC),
    export: &export::SPEC,
    starter_settings: "",
};

const BODY_FIELDS: BodyFields = BodyFields {
    impersonal_paths: &[
        "entity|account_id|event|contains|created_at",
        "payload.*.entity.id|entity|status|currency|method|captured|international|phase|created_at",
        "payload.*.entity.order_id|payment_id|invoice_id|receipt|reference_id|refund_status|attempts",
        "payload.*.entity.amount|amount_paid|amount_due|amount_refunded|amount_deducted|base_amount|fee|tax",
        "payload.*.entity.subscription_id|paid_count|offer_id|partial_payment|accept_partial",
        "payload.*.entity.plan_id|quantity|start_at|current_start|current_end|billing_start|billing_end",
        "payload.*.entity.notes.$",
    ],
    other_ids: &["receipt"],
    account_ids: &["account_id", "offer_id", "plan_id"],
    admin_only: &[],
    other_amounts: &[],
};

struct Razorpay {
    settings: Settings,
}

fn new_adapter(table: &EndpointSettings, secret: Secret) -> Result<Box<dyn Adapter>, SettingError> {
    let settings = Settings::new(table, secret)?;
    Ok(Box::new(Razorpay { settings }))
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
}
