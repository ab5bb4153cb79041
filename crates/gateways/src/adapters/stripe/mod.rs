//! Stripe: snapshot events about payment intents, charges, Checkout, refunds and disputes.

mod meaning;

use serde_json::json;
use shiponce_domain::Time;

use crate::{
    EndpointSettings, Outgoing, Rejection, Request, Sample, SampleKind, Unreadable,
    adapter::{Adapter, Parsed, Proof},
    json::{self, Object},
    signature::{any_match, hmac_sha256, unix_seconds},
};

const SIGNATURE: &str = "stripe-signature";

pub struct Stripe;

impl Adapter for Stripe {
    fn name(&self) -> &'static str {
        "stripe"
    }

    fn own_settings(&self) -> &'static [&'static str] {
        &["tolerance_seconds", "livemode", "account"]
    }

    fn default_tolerance_seconds(&self) -> Option<u32> {
        Some(300)
    }

    fn verify(&self, settings: &EndpointSettings, request: Request) -> Result<Proof, Rejection> {
        let header = request.header(SIGNATURE)?;
        let items = |prefix| {
            header
                .split(',')
                .filter_map(move |item| item.trim().strip_prefix(prefix))
        };
        let timestamp = items("t=").next().ok_or(Rejection::Malformed)?;
        let offered: Vec<_> = items("v1=").flat_map(hex::decode).collect();
        any_match(
            settings
                .keys()
                .map(|key| hmac_sha256(key, &[timestamp.as_bytes(), b".", request.body])),
            &offered,
        )?;
        Ok(Proof {
            signed_at: Some(unix_seconds(timestamp)?),
            event_id: None,
        })
    }

    fn parse(&self, settings: &EndpointSettings, body: &[u8]) -> Result<Parsed, Unreadable> {
        let text = json::repair(body);
        let event = Object::parse(&text)?;
        Ok(Parsed {
            event_id: event.field("id").event_id(),
            event_type: event.field("type").text().to_owned(),
            gateway_time: event.field("created").time(),
            meaning: meaning::of(settings, &event).map_err(|fault| {
                fault.about(meaning::payment_id(&event.object("data").object("object")))
            }),
        })
    }

    fn content(&self, body: &[u8]) -> Vec<u8> {
        json::canonical(body, |name| {
            matches!(name, "type" | "data" | "livemode" | "account")
        })
    }

    fn sign(
        &self,
        settings: &EndpointSettings,
        _event_id: &str,
        body: Vec<u8>,
        now: Time,
    ) -> Outgoing {
        let timestamp = now.timestamp().to_string();
        let signature = hex::encode(hmac_sha256(
            settings.signing_key(),
            &[timestamp.as_bytes(), b".", &body],
        ));
        Outgoing::json(
            body,
            &[(SIGNATURE, &format!("t={timestamp},v1={signature}"))],
        )
    }

    fn compose(&self, settings: &EndpointSettings, sample: &Sample) -> Option<Vec<u8>> {
        let (amount, currency) = (
            meaning::on_the_wire(&sample.amount),
            sample.amount.currency.as_str().to_lowercase(),
        );
        let (intent_id, time) = (
            format!("pi_{}", sample.payment_id()),
            sample.time.timestamp(),
        );
        let intent = |status: &str, received: i64, capturable: i64| {
            json!({ "id": intent_id, "object": "payment_intent", "status": status, "amount": amount,
                "amount_received": received, "amount_capturable": capturable, "currency": currency,
                "metadata": { settings.reference_key(): sample.reference }, "created": time })
        };
        let session = |status: &str, payment_status: &str| {
            json!({ "id": format!("cs_{}", sample.payment_id()), "object": "checkout.session", "mode": "payment",
                "status": status, "payment_status": payment_status, "payment_intent": intent_id,
                "client_reference_id": sample.reference, "amount_subtotal": amount, "amount_total": amount,
                "currency": currency, "customer_details": { "email": "buyer@example.com" }, "created": time })
        };
        let case = |object: &str, prefix: &str, status: &str| {
            json!({ "id": format!("{prefix}_{}", sample.case_id()), "object": object, "status": status,
                "payment_intent": intent_id, "amount": amount, "currency": currency, "created": time })
        };
        let (event_type, object) = match sample.kind {
            SampleKind::Pending => ("checkout.session.completed", session("complete", "unpaid")),
            SampleKind::Authorized => (
                "payment_intent.amount_capturable_updated",
                intent("requires_capture", 0, amount),
            ),
            SampleKind::Captured => ("payment_intent.succeeded", intent("succeeded", amount, 0)),
            SampleKind::OrderPaid => ("checkout.session.completed", session("complete", "paid")),
            SampleKind::Failed => (
                "payment_intent.payment_failed",
                intent("requires_payment_method", 0, 0),
            ),
            SampleKind::Expired => ("checkout.session.expired", session("expired", "unpaid")),
            SampleKind::Refund => ("refund.created", case("refund", "re", "succeeded")),
            SampleKind::RefundFailed => ("refund.failed", case("refund", "re", "failed")),
            SampleKind::DisputeOpened => (
                "charge.dispute.created",
                case("dispute", "du", "needs_response"),
            ),
            SampleKind::DisputeClosed => ("charge.dispute.closed", case("dispute", "du", "won")),
        };
        let mut body = json!({ "id": sample.event_id(), "object": "event", "type": event_type, "created": time,
            "livemode": settings.livemode.unwrap_or(true), "pending_webhooks": 1, "data": { "object": object } });
        if let Some(account) = &settings.account {
            body["account"] = json!(account);
        }
        Some(body.to_string().into_bytes())
    }

    fn impersonal_paths(&self) -> &'static [&'static str] {
        &[
            "id|object|type|created|livemode|api_version|account|pending_webhooks",
            "data.object.id|object|status|payment_status|mode|currency|created|livemode|captured|paid|refunded",
            "data.object.payment_intent|charge|latest_charge|invoice|subscription|client_reference_id",
            "data.object.amount|amount_received|amount_capturable|amount_captured|amount_refunded",
            "data.object.amount_total|amount_subtotal|amount_paid|amount_due",
            "data.object.currency_conversion.amount_total|amount_subtotal|source_currency",
            "data.object.metadata.$",
        ]
    }
}
