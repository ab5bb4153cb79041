//! PhonePe Payment Gateway, v2.

mod api;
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
    fetched::Parts,
    json::Object,
    rewrite::BodyFields,
    secrets::Secret,
};

pub(super) static GATEWAY: Gateway = Gateway {
    title: "PhonePe",
    secret_is: "The webhook's username and password, as username:password",
    own_settings: &["livemode", "client_version"],
    has_ids_per_endpoint: false,
    new_adapter,
    body_fields: BODY_FIELDS,
    api: Some(&api::SPEC),
    export: &export::SPEC,
    starter_settings: "",
};

const BODY_FIELDS: BodyFields = BodyFields {
    impersonal_paths: &[
        "event|type",
        "payload.merchantOrderId|orderId|originalMerchantOrderId|merchantRefundId|refundId|state|amount|timestamp",
        "payload.metaInfo.$",
        "payload.paymentDetails.transactionId|state|amount|timestamp|paymentMode",
    ],
    other_ids: &[
        "merchantOrderId",
        "orderId",
        "originalMerchantOrderId",
        "merchantRefundId",
        "refundId",
        "transactionId",
    ],
    account_ids: &[],
    admin_only: &[],
    other_amounts: &[],
};

struct PhonePe {
    settings: Settings,
}

fn new_adapter(table: &EndpointSettings, secret: Secret) -> Result<Box<dyn Adapter>, SettingError> {
    let settings = Settings::new(table, secret)?;
    Ok(Box::new(PhonePe { settings }))
}

impl Adapter for PhonePe {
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
        read::fetched(&self.settings, evidence)
    }

    fn content(&self, body: &[u8]) -> Vec<u8> {
        read::content(&self.settings, body)
    }

    fn sign(&self, _event_id: &str, body: Vec<u8>, _now: Time) -> Outgoing {
        verify::sign(&self.settings, body)
    }

    fn sample(&self, sample: &Sample) -> Option<Vec<u8>> {
        sample::body(&self.settings, sample)
    }
}
