//! Standard Webhooks, carrying shiponce's own payload, for any other sender.

mod read;
mod sample;
mod settings;
mod verify;

use shiponce_domain::Time;

use self::settings::Settings;
use crate::{
    EndpointSettings, Outgoing, Rejection, Sample, SettingError, Unreadable,
    adapter::{Adapter, Parsed, Proof, Request},
    secrets::Secret,
};

pub(super) struct Standard {
    settings: Settings,
}

impl Standard {
    pub fn new(table: &EndpointSettings, secret: Secret) -> Result<Self, SettingError> {
        let settings = Settings::new(table, secret)?;
        Ok(Self { settings })
    }
}

impl Adapter for Standard {
    fn verify(&self, request: Request) -> Result<Proof, Rejection> {
        verify::verify(&self.settings, request)
    }

    fn tolerance_seconds(&self) -> Option<u32> {
        Some(self.settings.tolerance_seconds)
    }

    fn read(&self, body: &[u8]) -> Result<Parsed, Unreadable> {
        read::read(body)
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

    fn impersonal_paths(&self) -> &'static [&'static str] {
        &[
            "type|timestamp",
            "data.reference|payment_id|refund_id|amount_minor|currency",
        ]
    }
}
