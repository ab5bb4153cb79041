//! VyaparGateway. It publishes no specification, so this follows what its integrators report,
//! and the header names are settings.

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
    title: "VyaparGateway",
    secret_is: "The webhook's secret",
    own_settings: &[
        "tolerance_seconds",
        "currency",
        "signature_header",
        "timestamp_header",
    ],
    has_ids_per_endpoint: false,
    new_adapter,
    body_fields: BODY_FIELDS,
    api: None,
    export: &export::SPEC,
    starter_settings: "",
};

const BODY_FIELDS: BodyFields = BodyFields {
    impersonal_paths: &[
        "event|event_id|status|order_id|client_txn_id|upi_txn_id|amount|currency|timestamp",
    ],
    other_ids: &[],
    account_ids: &[],
    admin_only: &[],
    other_amounts: &[],
};

struct Vyapar {
    settings: Settings,
}

fn new_adapter(table: &EndpointSettings, secret: Secret) -> Result<Box<dyn Adapter>, SettingError> {
    let settings = Settings::new(table, secret)?;
    Ok(Box::new(Vyapar { settings }))
}

impl Adapter for Vyapar {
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

    fn sign(&self, _event_id: &str, body: Vec<u8>, now: Time) -> Outgoing {
        verify::sign(&self.settings, body, now)
    }

    fn sample(&self, sample: &Sample) -> Option<Vec<u8>> {
        sample::body(sample)
    }
}
