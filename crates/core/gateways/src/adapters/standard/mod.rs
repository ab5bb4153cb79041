//! Standard Webhooks, carrying shiponce's own payload, for any other sender.

mod export;
mod read;
mod sample;
mod settings;
mod verify;

use shiponce_domain::Time;

use self::settings::Settings;
use crate::{
    EndpointSettings, Gateway, Outgoing, Rejection, Sample, SettingError, Unreadable,
    adapter::{Adapter, Parsed, Proof, Request},
    rewrite::BodyFields,
    secrets::Secret,
};

pub(super) static GATEWAY: Gateway = Gateway {
    title: "Standard Webhooks",
    secret_is: "The signing secret, whsec_…",
    own_settings: &["tolerance_seconds", "invoices"],
    has_ids_per_endpoint: true,
    new_adapter,
    body_fields: BODY_FIELDS,
    api: None,
    export: &export::SPEC,
    starter_settings: "",
};

const BODY_FIELDS: BodyFields = BodyFields {
    impersonal_paths: &[
        "type|timestamp",
        "data.reference|payment_id|refund_id|amount_minor|currency",
        "data.dispute_id|dispute_minor|stage|result",
        "data.subscription_id|invoice_id|period_start|period_end|is_proration",
        "data.state|plan|quantity|paid_through|cancel_at_period_end",
    ],
    other_ids: &["reference"],
    account_ids: &[],
    admin_only: &[],
    other_amounts: &[],
};

struct Standard {
    settings: Settings,
}

fn new_adapter(table: &EndpointSettings, secret: Secret) -> Result<Box<dyn Adapter>, SettingError> {
    let settings = Settings::new(table, secret)?;
    Ok(Box::new(Standard { settings }))
}

impl Adapter for Standard {
    fn verify(&self, request: Request) -> Result<Proof, Rejection> {
        verify::verify(&self.settings, request)
    }

    fn tolerance_seconds(&self) -> Option<u32> {
        Some(self.settings.tolerance_seconds)
    }

    fn read(&self, body: &[u8]) -> Result<Parsed, Unreadable> {
        read::read(&self.settings, body)
    }

    fn content(&self, body: &[u8]) -> Vec<u8> {
        read::content(body)
    }

    fn sign(&self, event_id: &str, body: Vec<u8>, now: Time) -> Outgoing {
        verify::sign(&self.settings, event_id, body, now)
    }

    fn sample(&self, sample: &Sample) -> Option<Vec<u8>> {
        sample::body(sample)
    }
}
