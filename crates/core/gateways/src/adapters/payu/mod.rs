//! PayU India. Payments are hashed forms. Refunds and disputes are unsigned JSON. Only the token in
//! the URL can vouch for those, and for the field of a form that tells a capture from a hold.

mod api;
mod body;
mod export;
mod fetched;
mod hash;
mod read;
mod sample;
mod settings;
mod verify;

use serde_json::value::RawValue;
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
    title: "PayU",
    secret_is: "The merchant salt",
    own_settings: &["merchant_key", "currency", "url_token", "livemode"],
    has_ids_per_endpoint: false,
    new_adapter,
    body_fields: BODY_FIELDS,
    api: Some(&api::SPEC),
    export: &export::SPEC,
    starter_settings: STARTER_SETTINGS,
};

const BODY_FIELDS: BodyFields = BodyFields {
    impersonal_paths: &[
        "$|txnid|mihpayid|status|unmappedstatus|mode|addedon",
        "amount|additionalCharges|additional_charges|net_amount_debit|discount",
        "action|merchantTxnId|request_id|token|amt",
        "type|event|cb_id|txn_id|cb_amount|cb_type|cb_status|created_at|updated_at",
    ],
    other_ids: &["txnid", "mihpayid", "merchantTxnId", "token"],
    account_ids: &[],
    admin_only: &[],
    other_amounts: &["amt"],
};

const STARTER_SETTINGS: &str = r#"merchant_key = "your key"
url_token = "env:URL_TOKEN"     # a secret of your own, added to the webhook's URL as ?token=
"#;

struct PayU {
    settings: Settings,
}

fn new_adapter(table: &EndpointSettings, secret: Secret) -> Result<Box<dyn Adapter>, SettingError> {
    let settings = Settings::new(table, secret)?;
    Ok(Box::new(PayU { settings }))
}

impl Adapter for PayU {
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

    fn payload(&self, body: &[u8]) -> Result<Box<RawValue>, Unreadable> {
        read::payload(body)
    }

    fn sign(&self, _event_id: &str, body: Vec<u8>, _now: Time) -> Outgoing {
        verify::sign(&self.settings, body)
    }

    fn sample(&self, sample: &Sample) -> Option<Vec<u8>> {
        sample::body(&self.settings, sample)
    }
}
