//! Paystack.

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
    title: "Paystack",
    secret_is: "The API's secret key, sk_…",
    own_settings: &["livemode", "invoices"],
    has_ids_per_endpoint: false,
    new_adapter,
    body_fields: BODY_FIELDS,
    api: Some(&api::SPEC),
    export: &export::SPEC,
    starter_settings: "",
};

const BODY_FIELDS: BodyFields = BodyFields {
    impersonal_paths: &[
        "event",
        "data.id|domain|status|reference|amount|requested_amount|captured_amount|currency|paid_at|created_at|updated_at",
        "data.transaction_reference|refund_reference|refund_amount|resolution|resolvedAt",
        "data.metadata.$",
        "data.transaction.id|reference|amount|currency",
        "data.transaction.metadata.$",
    ],
    other_ids: &["reference", "transaction_reference", "refund_reference"],
    account_ids: &[],
    admin_only: &["authorization_code", "email_token"],
    other_amounts: &[],
};

struct Paystack {
    settings: Settings,
}

fn new_adapter(table: &EndpointSettings, secret: Secret) -> Result<Box<dyn Adapter>, SettingError> {
    let settings = Settings::new(table, secret)?;
    Ok(Box::new(Paystack { settings }))
}

impl Adapter for Paystack {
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

    fn sign(&self, _event_id: &str, body: Vec<u8>, _now: Time) -> Outgoing {
        verify::sign(&self.settings, body)
    }

    fn sample(&self, sample: &Sample) -> Option<Vec<u8>> {
        sample::body(&self.settings, sample)
    }
}
