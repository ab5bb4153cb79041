//! PayPal: Orders and Payments v2.

mod api;
mod export;
mod fetched;
mod read;
mod sample;
mod settings;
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
    title: "PayPal",
    secret_is: "The webhook's id",
    own_settings: &["tolerance_seconds", "livemode", "certificate", "invoices"],
    has_ids_per_endpoint: false,
    new_adapter,
    body_fields: BODY_FIELDS,
    api: Some(&api::SPEC),
    export: &export::SPEC,
    starter_settings: "# Only PayPal can sign for a live endpoint, so `shiponce send` needs livemode = false.\n",
};

const BODY_FIELDS: BodyFields = BodyFields {
    impersonal_paths: &[
        "id|event_type|resource_type|create_time",
        "links.href|rel",
        "resource.id|status|custom_id|invoice_id|create_time|update_time|dispute_id|dispute_life_cycle_stage",
        "resource.amount|dispute_amount.value|currency_code",
        "resource.links.href|rel",
        "resource.supplementary_data.related_ids.*",
        "resource.disputed_transactions.seller_transaction_id|transaction_status",
        "resource.dispute_outcome.outcome_code",
        "resource.dispute_outcome.amount_refunded.value|currency_code",
    ],
    // A link ends in an id.
    other_ids: &["href"],
    account_ids: &[],
    admin_only: &[],
    other_amounts: &["value"],
};

struct PayPal {
    settings: Settings,
}

fn new_adapter(table: &EndpointSettings, secret: Secret) -> Result<Box<dyn Adapter>, SettingError> {
    let settings = Settings::new(table, secret)?;
    Ok(Box::new(PayPal { settings }))
}

impl Adapter for PayPal {
    fn verify(&self, request: Request) -> Result<Proof, Rejection> {
        verify::verify(&self.settings, request)
    }

    fn certificate_wanted(&self, request: Request) -> Option<(String, i64)> {
        verify::certificate_wanted(&self.settings, request)
    }

    fn cannot_sign(&self) -> Option<&'static str> {
        verify::cannot_sign(&self.settings)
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
        read::content(body)
    }

    fn sign(&self, _event_id: &str, body: Vec<u8>, now: Time) -> Outgoing {
        verify::sign(&self.settings, body, now)
    }

    fn sample(&self, sample: &Sample) -> Option<Vec<u8>> {
        sample::body(&self.settings, sample)
    }
}
