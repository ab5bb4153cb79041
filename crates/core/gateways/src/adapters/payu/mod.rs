//! PayU India. Payments are hashed forms. Refunds and disputes are unsigned JSON. Only the token in
//! the URL can vouch for those, and for the field of a form that tells a capture from a hold.

mod body;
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
    EndpointSettings, Outgoing, Rejection, Sample, SettingError, Unreadable,
    adapter::{Adapter, Parsed, Proof, Request},
    fetched::Parts,
    json::Object,
    secrets::Secret,
};

pub(super) struct PayU {
    settings: Settings,
}

impl PayU {
    pub fn new(table: &EndpointSettings, secret: Secret) -> Result<Self, SettingError> {
        let settings = Settings::new(table, secret)?;
        Ok(Self { settings })
    }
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

    fn impersonal_paths(&self) -> &'static [&'static str] {
        &[
            "$|txnid|mihpayid|status|unmappedstatus|mode|addedon",
            "amount|additionalCharges|additional_charges|net_amount_debit|discount",
            "action|merchantTxnId|request_id|token|amt",
            "type|event|cb_id|txn_id|cb_amount|cb_type|cb_status|created_at|updated_at",
        ]
    }
}
