//! Cashfree Payment Gateway, payload versions 2022-09-01 to 2025-01-01.

mod api;
mod event;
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
    title: "Cashfree",
    secret_is: "The API's secret key",
    own_settings: &["tolerance_seconds", "livemode"],
    has_ids_per_endpoint: false,
    new_adapter,
    body_fields: BODY_FIELDS,
    api: Some(&api::SPEC),
    export: &export::SPEC,
    starter_settings: "",
};

const BODY_FIELDS: BodyFields = BodyFields {
    impersonal_paths: &[
        "type|event_time",
        "data.order|order_details.order_id|order_amount|order_currency|cf_payment_id|payment_amount|payment_currency",
        "data.order.order_tags.$|cf_link_id|link_id",
        "data.order.transaction_id|transaction_status",
        "data.cf_link_id|link_id|link_status|link_currency|link_amount|link_amount_paid",
        "data.link_notes.$",
        "data.payment.payment_message|is_captured",
        "data.payment.authorization.action|status|captured_amount",
        "data.payment.cf_payment_id|payment_status|payment_amount|payment_currency|payment_time|payment_group",
        "data.refund|auto_refund.cf_refund_id|cf_payment_id|refund_id|order_id|created_at|processed_at",
        "data.refund|auto_refund.refund_amount|refund_currency|refund_status|refund_type",
        "data.dispute.dispute_id|dispute_type|dispute_status|dispute_amount|dispute_amount_currency|created_at",
    ],
    other_ids: &[],
    account_ids: &[],
    admin_only: &[],
    other_amounts: &[],
};

struct Cashfree {
    settings: Settings,
}

fn new_adapter(table: &EndpointSettings, secret: Secret) -> Result<Box<dyn Adapter>, SettingError> {
    let settings = Settings::new(table, secret)?;
    Ok(Box::new(Cashfree { settings }))
}

impl Adapter for Cashfree {
    fn verify(&self, request: Request) -> Result<Proof, Rejection> {
        verify::verify(&self.settings, request)
    }

    fn tolerance_seconds(&self) -> Option<u32> {
        self.settings.tolerance_seconds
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
        sample::body(sample)
    }
}
