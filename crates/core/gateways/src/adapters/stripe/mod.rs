//! Stripe: snapshot events about payment intents, charges, Checkout, invoices, subscriptions, refunds and disputes.

mod amount;
mod api;
mod checkout;
mod envelope;
mod event;
mod export;
mod fetched;
mod invoice;
mod read;
mod refund;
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
    title: "Stripe",
    secret_is: "The endpoint's signing secret, whsec_…",
    own_settings: &["tolerance_seconds", "livemode", "account", "invoices"],
    has_ids_per_endpoint: false,
    new_adapter,
    body_fields: BODY_FIELDS,
    api: Some(&api::SPEC),
    export: &export::SPEC,
    starter_settings: "",
};

const BODY_FIELDS: BodyFields = BodyFields {
    impersonal_paths: &[
        "id|object|type|created|livemode|api_version|account|context|pending_webhooks",
        "data.object.id|object|status|payment_status|mode|currency|created|livemode|captured|paid|refunded",
        "data.object.payment_intent|charge|latest_charge|invoice|subscription|client_reference_id",
        "data.object.amount|amount_received|amount_capturable|amount_captured|amount_refunded",
        "data.object.amount_total|amount_subtotal|amount_paid|amount_due",
        "data.object.currency_conversion.amount_total|amount_subtotal|source_currency",
        "data.object.subtotal|total|billing_reason|reason|capture_method",
        "data.object.payment_intent|charge|invoice|subscription.id",
        "data.object.payment.type|payment_intent|charge",
        "data.object|previous_attributes.status|quantity|cancel_at|cancel_at_period_end|current_period_end",
        "data.object|previous_attributes.plan.id",
        "data.object|previous_attributes.items.data.quantity|current_period_end",
        "data.object|previous_attributes.items.data.price|plan.id",
        "data.object.lines.data.proration",
        "data.object.lines.data.period.start|end",
        "data.object.lines.data.parent.*.proration",
        "data.object.metadata.$",
        "data.object.subscription_details.metadata.$",
        "data.object.parent.type",
        "data.object.parent.subscription_details.subscription",
        "data.object.parent.subscription_details.metadata.$",
    ],
    other_ids: &[
        "payment_intent",
        "charge",
        "latest_charge",
        "invoice",
        "subscription",
    ],
    account_ids: &[],
    admin_only: &[],
    other_amounts: &[],
};

struct Stripe {
    settings: Settings,
}

fn new_adapter(table: &EndpointSettings, secret: Secret) -> Result<Box<dyn Adapter>, SettingError> {
    let settings = Settings::new(table, secret)?;
    Ok(Box::new(Stripe { settings }))
}

impl Adapter for Stripe {
    fn verify(&self, request: Request) -> Result<Proof, Rejection> {
        verify::verify(&self.settings, request)
    }

    fn tolerance_seconds(&self) -> Option<u32> {
        Some(self.settings.tolerance_seconds)
    }

    fn read(&self, body: &[u8]) -> Result<Parsed, Unreadable> {
        read::read(&self.settings, body)
    }

    fn read_fetched(&self, evidence: &Object) -> Parts {
        fetched::read(&self.settings, evidence)
    }

    fn content(&self, body: &[u8]) -> Vec<u8> {
        envelope::content(body)
    }

    fn is_same_event(&self, first: &[u8], second: &[u8]) -> bool {
        if envelope::api_version(first) == envelope::api_version(second) {
            return self.content(first) == self.content(second);
        }
        envelope::subject(first) == envelope::subject(second)
    }

    fn sign(&self, _event_id: &str, body: Vec<u8>, now: Time) -> Outgoing {
        verify::sign(&self.settings, body, now)
    }

    fn sample(&self, sample: &Sample) -> Option<Vec<u8>> {
        sample::body(&self.settings, sample)
    }
}
